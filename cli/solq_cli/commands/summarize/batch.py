"""Getting the missing summaries from the service."""

from collections.abc import Sequence

from solq.batches.kinds import SUMMARIES_ENDPOINT
from solq.documents.formats import READER_VERSION
from solq.json_text import Json
from solq.settings import Settings
from solq.summaries.options import SummaryOptions
from solq_cli.commands.resumable.batch import PENDING, BatchRun, Kind, batch_run
from solq_cli.commands.resumable.survey import Entry, Survey, as_first_hashed
from solq_cli.commands.summarize.display import Display
from solq_cli.commands.summarize.memory import Memory
from solq_cli.commands.summarize.uploads import Uploads

_KIND = Kind("summarize", "Summarizing", "documents", SUMMARIES_ENDPOINT, "document_id")


class SummaryBatch:
    def __init__(self, memory: Memory, display: Display, options: SummaryOptions) -> None:
        self._memory, self._display, self._options = memory, display, options
        self._ledger = memory.ledger

    def complete(
        self, settings: Settings, entries: Sequence[Entry], survey: Survey
    ) -> Sequence[Entry]:
        """Returns the entries under which the ledger has the results."""
        with batch_run(settings, _KIND, self._ledger, self._display, self._keep) as run:
            if self._is_from_first_readers():
                entries = self._end_first_readers_batch(run, entries)
                goes_on = False
            else:
                goes_on = run.take_up_earlier(lambda: self._memory.missing(entries).keys())
            if goes_on or self._submit(run, entries, survey):
                run.follow()
        return entries

    def _is_from_first_readers(self) -> bool:
        return PENDING in self._ledger and "reader_version" not in self._ledger.get(PENDING)

    def _end_first_readers_batch(self, run: BatchRun, entries: Sequence[Entry]) -> list[Entry]:
        """Its summaries of PDFs and the like keep their old keys, so they serve this run only."""
        begun = [as_first_hashed(entry) for entry in entries]
        # Newer readers find more documents and other texts.
        if run.take_up_earlier(lambda: self._memory.missing(begun).keys(), exactly=False):
            run.follow()
        done = {key for key in run.answered if not self._ledger.get(key)["error"]}
        pairs = zip(begun, entries, strict=True)
        return [old if self._memory.key(old) in done else new for old, new in pairs]

    def _submit(self, run: BatchRun, entries: Sequence[Entry], survey: Survey) -> bool:
        uploads = Uploads(run.uploader, self._memory, survey.encoding)
        for key, entry in self._display.track("Uploading", self._memory.missing(entries).items()):
            text = None if entry.unread else survey.text(entry)
            self._display.check_script(self._options, entry.id, text or "")
            uploads.add(key, entry, text)
        uploads.flush()
        if not uploads.documents:
            return False
        body = self._options.model_dump(exclude_defaults=True, by_alias=True)
        body |= {"text_column": "text", "id_column": "id", "bare_row_ids": True}
        body |= {"documents": uploads.documents}
        run.submit(body, uploads.keys, reader_version=READER_VERSION)
        return True

    def _keep(self, key: str | None, result: Json) -> None:
        if key:
            # Its place in one run's batch is not its place in the output.
            self._memory.record(
                key, {n: v for n, v in result.items() if n not in ("index", "part")}
            )
            if "english_only_model" in result["flags"]:
                self._display.warn_of_script(result["document_id"])
        elif result["error"]:  # a whole bundle failed
            self._display.say(f"{result['document_id']}: {result['error']['message']}")
