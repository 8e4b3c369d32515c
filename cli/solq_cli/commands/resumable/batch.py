"""Getting the missing results from the service: in a new batch, or in an earlier run's."""

import contextlib
import os
import secrets
import time
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass

from solq.api_errors import APIError
from solq.batches.kinds import SUMMARIES_ENDPOINT
from solq.errors import SolqError
from solq.jobs.lifecycle import batch_has_ended
from solq.json_text import Json
from solq.settings import Settings
from solq_cli.commands.batches import batch_path, results_after
from solq_cli.commands.resumable.ledger import Ledger, digest
from solq_cli.commands.resumable.speed import Speedometer
from solq_cli.commands.resumable.uploads import Uploader
from solq_cli.output.progress import ProgressDisplay, batch_note
from solq_cli.runtime.connection import ServiceConnection, connect
from solq_client.errors import UnreachableError

PENDING = "batch"
# Polls take CPU time from an engine on this machine, so they are rarer while the end is far off.
_POLL_SECONDS, _RARE_POLL_SECONDS = 0.25, 1.0
_FAR_OFF_SECONDS = 5
_OUTAGE_PAUSE_SECONDS = 5


@dataclass(frozen=True)
class Kind:
    verb: str  # the command's name
    title: str  # of the progress bar
    items: str  # what the bar counts
    endpoint: str
    label: str  # the field of a result that says which item it belongs to


# Takes a result, and its key in the ledger if it has one.
Keep = Callable[[str | None, Json], None]


class BatchRun:
    """The ledger gets the request before the service does, so no crash can lose the batch."""

    def __init__(
        self,
        service: ServiceConnection,
        kind: Kind,
        ledger: Ledger,
        display: ProgressDisplay,
        keep: Keep,
    ) -> None:
        self._client, self._is_embedded = service.client, service.is_embedded
        self._kind, self._ledger, self._display, self._keep = kind, ledger, display, keep
        self.uploader = Uploader(service.client, ledger)
        self.answered: set[str] = set()
        self._id = ""
        self._keys: dict[str, str] = {}
        self._after = ""

    def take_up_earlier(self, missing: Callable[[], Set[str]], *, exactly: bool = True) -> bool:
        """Keeps its results. The batch goes on if the rest of it is `exactly` what is missing.

        Otherwise half of the rest is enough.
        """
        if PENDING not in self._ledger:
            return False
        pending = self._ledger.get(PENDING)
        try:
            batch = self._open(pending)
        except APIError as error:
            if error.status not in (400, 404):  # It has expired, or was on another service.
                raise
            return False
        if batch["endpoint"] != self._kind.endpoint:  # The other command had this --out.
            self._steer("cancel")
            return False
        self._collect()
        wanted = missing() - self.answered
        # An embedded service runs no batch that a server began.
        can_run = batch["status"] in ("validating", "in_progress") and (
            pending.get("embedded") or not self._is_embedded
        )
        rest = {*self._keys.values()} - self.answered
        if can_run and (wanted == rest if exactly else 2 * len(wanted & rest) >= len(rest)):
            self._steer("resume")
            self._display.say(f"Continuing {self._id}.")
            return True
        self._steer("cancel")
        self._collect()
        return False

    def submit(self, body: Json, keys: dict[str, str], **notes: object) -> None:
        """`keys` has the ledger's key for each label that the results will bear."""
        pending = {
            "endpoint": self._kind.endpoint,
            "body": body,
            "idempotency_key": secrets.token_hex(16),
            "keys": keys,
            "embedded": self._is_embedded,
            **notes,
        }
        self._ledger.put(PENDING, pending)
        self._ledger.sync()
        self._open(pending)
        self._display.say(f"Started {self._id}, to {self._kind.verb} {len(keys):,}.")

    def follow(self) -> None:
        speedometer = Speedometer()
        with self._display.following(self._kind.title) as show:
            while True:
                batch = self._poll()
                speedometer.note(batch)
                speed = speedometer.tokens_per_second
                state = f"{speed:,.0f} tokens/s" if speed else "measuring the speed"
                note = batch_note(batch, f"{self._kind.items}, {state}")
                show(len(self.answered), len(self._keys), note)
                if batch_has_ended(batch["status"]):
                    break
                is_far_off = (batch["eta_seconds"] or 0) > _FAR_OFF_SECONDS
                time.sleep(_RARE_POLL_SECONDS if is_far_off else _POLL_SECONDS)
        speedometer.save(self._ledger, batch["model"])
        if batch["errors"]:
            self.close()
            raise SolqError(batch["errors"]["data"][0]["message"])

    def close(self) -> None:
        self._ledger.put(PENDING, None)
        self.uploader.delete_all()
        self._ledger.sync()

    def leave(self, *, can_continue: bool) -> None:
        """After Ctrl-C."""
        if self._id and not can_continue:
            self._steer("cancel")
        elif self._id and not self._is_embedded:
            self._display.say(f"The service goes on, unless you `solq batches cancel {self._id}`.")

    def _steer(self, action: str) -> None:
        try:
            self._client.request("POST", f"{batch_path(self._id)}/{action}")
        except APIError as error:
            if error.status != 409:  # It has ended.
                raise

    def _open(self, pending: Json) -> Json:
        key = pending["idempotency_key"]
        if known := self._ledger.get(f"{PENDING}:{key}"):
            batch = self._client.request("GET", batch_path(known))
        else:
            path, body = pending.get("endpoint", SUMMARIES_ENDPOINT), pending["body"]
            batch = self._client.request("POST", path, json=body, idempotency_key=key)
            self._ledger.put(f"{PENDING}:{key}", batch["id"])
        self._id, self._keys = batch["id"], pending["keys"]
        self.answered, self._after = set(), ""
        return dict(batch)

    def _poll(self) -> Json:
        """Nobody may be watching, so it outwaits an outage of any length."""
        while True:
            try:
                batch = self._client.request("GET", batch_path(self._id))
                self._collect()  # after the status, so that an ended batch's results are all in
                return dict(batch)
            except (UnreachableError, APIError) as error:
                if isinstance(error, APIError) and error.status < 500:
                    raise
                self._display.say(f"{error} Still trying.")
                time.sleep(_OUTAGE_PAUSE_SECONDS)

    def _collect(self) -> None:
        before = self._after
        for result in results_after(self._client, self._id, before):
            self._after = result["id"]
            if key := self._keys.get(str(result[self._kind.label])):
                self.answered.add(key)
            self._keep(key, result)
        if self._after != before:
            self._ledger.sync()


@contextlib.contextmanager
def batch_run(
    settings: Settings, kind: Kind, ledger: Ledger, display: ProgressDisplay, keep: Keep
) -> Iterator[BatchRun]:
    """With no service running, this loads the model."""
    work = f"{kind.verb}-{digest(os.path.realpath(ledger.path))}"
    with connect(settings, work=work) as service:
        run = BatchRun(service, kind, ledger, display, keep)
        try:
            yield run
            run.close()
        except KeyboardInterrupt:
            run.leave(can_continue=not ledger.is_temporary)
            raise
