"""Getting the missing results from the service: in a new batch, or in an earlier run's."""

import secrets
import time
from collections.abc import Sequence

from solq.api_errors import APIError
from solq.documents.formats import READER_VERSION
from solq.jobs.lifecycle import batch_has_ended
from solq.json_text import Json
from solq.summaries.options import SummaryOptions
from solq_cli.commands.batches import batch_path, results_after
from solq_cli.commands.summarize.display import Display
from solq_cli.commands.summarize.memory import Memory
from solq_cli.commands.summarize.speed import Speedometer
from solq_cli.commands.summarize.survey import Entry, Survey, as_first_hashed
from solq_cli.commands.summarize.uploads import Uploads, delete_uploads
from solq_cli.output.progress import batch_note
from solq_cli.runtime.connection import ServiceConnection
from solq_client.errors import UnreachableError

PENDING = "batch"
_POLL_SECONDS = 0.25
_OUTAGE_PAUSE_SECONDS = 5


class BatchRun:
    """The ledger gets the request before the service does, so no crash can lose the batch."""

    def __init__(
        self, service: ServiceConnection, memory: Memory, display: Display, options: SummaryOptions
    ) -> None:
        self._client, self._is_embedded = service.client, service.is_embedded
        self._memory, self._display, self._options = memory, display, options
        self._ledger = memory.ledger
        self._id = ""
        self._keys: dict[str, str] = {}
        self._answered: set[str] = set()
        self._after = ""

    def complete(self, entries: Sequence[Entry], survey: Survey) -> Sequence[Entry]:
        """Returns the entries under which the ledger has the results."""
        if self._is_from_first_readers():
            entries = self._end_first_readers_batch(entries)
            has_batch = self._submit(entries, survey)
        else:
            has_batch = self._take_up_earlier(entries) or self._submit(entries, survey)
        if has_batch:
            self._follow()
        self._ledger.put(PENDING, None)
        delete_uploads(self._client, self._ledger)
        self._ledger.sync()
        return entries

    def leave(self, *, can_continue: bool) -> None:
        """After Ctrl-C."""
        if self._id and not can_continue:
            self._steer("cancel")
        elif self._id and not self._is_embedded:
            self._display.say(f"The service goes on, unless you `solq batches cancel {self._id}`.")

    def _is_from_first_readers(self) -> bool:
        return PENDING in self._ledger and "reader_version" not in self._ledger.get(PENDING)

    def _end_first_readers_batch(self, entries: Sequence[Entry]) -> list[Entry]:
        """Its summaries of PDFs and the like keep their old keys, so they serve this run only."""
        begun = [as_first_hashed(entry) for entry in entries]
        if self._take_up_earlier(begun, exactly=False):
            self._follow()
        done = {key for key in self._answered if not self._ledger.get(key)["error"]}
        pairs = zip(begun, entries, strict=True)
        return [old if self._memory.key(old) in done else new for old, new in pairs]

    def _take_up_earlier(self, entries: Sequence[Entry], *, exactly: bool = True) -> bool:
        """Keeps its results. The batch goes on if the rest of it is `exactly` what is missing.

        Newer readers find more documents and other texts, so then half of the rest is enough.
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
        self._collect()
        missing = self._memory.missing(entries).keys() - self._answered
        # An embedded service runs no batch that a server began.
        can_run = batch["status"] == "in_progress" and (
            pending.get("embedded") or not self._is_embedded
        )
        rest = {*self._keys.values()} - self._answered
        if can_run and (missing == rest if exactly else 2 * len(missing & rest) >= len(rest)):
            self._steer("resume")
            self._display.say(f"Continuing {self._id}.")
            return True
        self._steer("cancel")
        self._collect()
        return False

    def _steer(self, action: str) -> None:
        try:
            self._client.request("POST", f"{batch_path(self._id)}/{action}")
        except APIError as error:
            if error.status != 409:  # It has ended.
                raise

    def _submit(self, entries: Sequence[Entry], survey: Survey) -> bool:
        uploads = Uploads(self._client, self._memory, survey.encoding)
        for key, entry in self._display.track("Uploading", self._memory.missing(entries).items()):
            text = None if entry.unread else survey.text(entry)
            self._display.check_script(self._options, entry.id, text or "")
            uploads.add(key, entry, text)
        uploads.flush()
        if not uploads.documents:
            return False
        body = self._options.model_dump(exclude_defaults=True, by_alias=True)
        body |= {"text_column": "text", "id_column": "id", "bare_row_ids": True}
        pending = {
            "body": body | {"documents": uploads.documents},
            "idempotency_key": secrets.token_hex(16),
            "keys": uploads.keys,
            "embedded": self._is_embedded,
            "reader_version": READER_VERSION,
        }
        self._ledger.put(PENDING, pending)
        self._ledger.sync()
        self._open(pending)
        self._display.say(f"Started {self._id}, to summarize {len(uploads.keys):,}.")
        return True

    def _open(self, pending: Json) -> Json:
        key = pending["idempotency_key"]
        if known := self._ledger.get(f"{PENDING}:{key}"):
            batch = self._client.request("GET", batch_path(known))
        else:
            body = pending["body"]
            batch = self._client.request("POST", "/v1/summaries", json=body, idempotency_key=key)
            self._ledger.put(f"{PENDING}:{key}", batch["id"])
        self._id, self._keys = batch["id"], pending["keys"]
        self._answered, self._after = set(), ""
        return dict(batch)

    def _follow(self) -> None:
        speedometer = Speedometer()
        with self._display.following("Summarizing") as show:
            while True:
                batch = self._poll()
                speedometer.note(batch)
                speed = speedometer.tokens_per_second
                state = f"{speed:,.0f} tokens/s" if speed else "measuring the speed"
                show(len(self._answered), len(self._keys), batch_note(batch, f"documents, {state}"))
                if batch_has_ended(batch["status"]):
                    break
                time.sleep(_POLL_SECONDS)
        speedometer.save(self._ledger, batch["model"])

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
            self._keep(result)
        if self._after != before:
            self._ledger.sync()

    def _keep(self, result: Json) -> None:
        if key := self._keys.get(result["document_id"]):
            self._answered.add(key)
            self._memory.record(key, result)
            if "english_only_model" in result["flags"]:
                self._display.warn_of_script(result["document_id"])
        elif result["error"]:  # a whole bundle failed
            self._display.say(f"{result['document_id']}: {result['error']['message']}")
