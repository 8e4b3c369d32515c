"""What is particular to summaries: a document's way to the service, and to the output."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import BinaryIO

from solq.api_errors import APIError
from solq.batches.eta import Work
from solq.defaults import CAPABLE_MODEL
from solq.documents.document import SCANNED_PAGES, SCANNED_PDF
from solq.documents.encoding import GUESSED_ENCODING, clean
from solq.documents.formats import suffix
from solq.documents.prose import ocr
from solq.jobs.request import validated
from solq.json_text import Json
from solq.kinds.documents import MAX_ID_LENGTH
from solq.kinds.summaries.extraction import template_for
from solq.kinds.summaries.flags import is_foreign_to
from solq.kinds.summaries.options import (
    FEWEST_PARAMETERS_TO_WRITE,
    ROUTE,
    SummaryOptions,
)
from solq.kinds.summaries.results import failed_result
from solq.kinds.summaries.rounds import CHECK_TOKENS
from solq.kinds.summaries.splitting import estimate_tokens
from solq.kinds.summaries.tree import RECIPE_VERSION, SummaryTree
from solq_cli.commands.summarize import outputs
from solq_cli.commands.summarize.old_ledgers import old_summary
from solq_cli.output import plain, print_text
from solq_cli.runner.estimate import TEMPLATE_TOKENS, DocumentsEstimate, UnloadedModel
from solq_cli.runner.inputs import InputDocument, file_hash
from solq_cli.runner.ledger import CONVERTED, digest
from solq_cli.runner.runner import Runner, Uploads
from solq_cli.runtime.connection import find_service

_SHAPING = {"model", "instruction", "max_tokens", "temperature", "seed", "response_format"}
_QUOTED_TOKENS_PER_SECOND = 150_000  # at the lowest effort, on one recent server core
# The same bytes would fail the same way, so a rerun doesn't try them again.
_LASTING_FAULTS = (
    "empty_document",
    "encrypted_file",
    "scanned_pdf",
    "unsupported_format",
    "unknown_encoding",
    "corrupt_file",
)
# Marks a stored result whose scanned pages even OCR could not read.
_OCR_TRIED = "ocr_tried"
_NOT_RUN = (
    "not_run",
    "Its batch was cancelled, or its file changed meanwhile. Run the command again.",
)


@dataclass
class SummaryEstimate(DocumentsEstimate):
    already_done: int = 0
    to_summarize: int = 0

    def lines(self) -> Iterator[str]:
        return self.work_lines("summarize", self.to_summarize, self.already_done)


class SummaryRunner(Runner[InputDocument]):
    verb, title, nouns, route = "summarize", "Summarizing", "documents", ROUTE
    label, suffixes = "document_id", outputs.SUFFIXES
    _warned_of_script = False

    def read(self) -> list[InputDocument]:
        options = validated(SummaryOptions, self.request_fields())
        if options.has_schema:
            template_for(options)
        if options.effort == "medium":
            options.embedding_model = self.settings.chosen_embedding_model
        model = self.choose_model(options.work) if options.effort != "low" else self.settings.model
        self.options = options.model_copy(update={"model": model})
        # A release's keys, in which these are left out at their defaults, as the first had none.
        self._old_shaping = self._shaping() | options.model_dump(
            include={"style", "language", "effort"}, exclude_defaults=True
        )
        self.needs_model = options.needs_model(model)
        if not self.needs_model:
            self.options = options.model_copy(update={"model": None, "effort": "low"})
        self._recipe = digest(self._shaping(), RECIPE_VERSION, *self._mode())
        self._reader = self.document_reader(options.columns)
        return self._reader.read(self.display, self.flags.sample)

    def _shaping(self) -> Json:
        return self.options.model_dump(include=_SHAPING)

    def _mode(self) -> tuple[str | None, ...]:
        """The same for all the ways of asking for one thing."""
        options = self.options
        # Where the model's size decides, there is an effort for a small and for a large one.
        return options.language, *map(options.effort_for, (None, FEWEST_PARAMETERS_TO_WRITE))

    def key(self, item: InputDocument) -> str | None:
        return None if item.error else f"result:{digest(item.content, self._recipe)}"

    def is_settled(self, result: Json) -> bool:
        if _has_unread_scans(result) and _OCR_TRIED not in result:
            # A running service may have been given the extra meanwhile, and is quick to ask.
            return not (ocr.is_installed() or self._has_service)
        return not result["error"] or result["error"]["code"] in _LASTING_FAULTS

    def missing(self) -> Iterator[tuple[str, InputDocument]]:
        is_json, is_old = self.options.has_schema, CONVERTED in self.ledger
        for key, document in super().missing():
            old = is_old and old_summary(
                document, self._old_shaping, is_json, self._reader, self.cache
            )
            if old:
                self.ledger.put(self.cache.key(key), old)
            if not (old and self.is_settled(old)):
                yield key, document

    def request(self, uploads: Uploads) -> tuple[Json, dict[str, str]]:
        """A file that needs a parser travels as it is, and texts many to a file."""
        keys: dict[str, str] = {}
        files: list[Json] = []

        def texts() -> Iterator[Json]:
            for key, document in self.display.track("Uploading", [*self.missing()]):
                name = clean(document.id[: MAX_ID_LENGTH // 4])  # as the service will spell it
                if not name or name in keys:
                    name = f"{name}~{key}"
                if document.unread:
                    if file_id := self._upload_unread(key, document, uploads):
                        keys[name] = key
                        files.append({"id": name, "file_id": file_id})
                elif text := self._reader.text(document):
                    self._check_script(document.id, text)
                    keys[name] = key
                    yield {"id": name, "text": text}

        bundles = [{"file_id": file_id} for file_id in uploads.add_rows(texts())]
        reading = {"sheet", "header_row"}
        body = self.options.model_dump(exclude=reading, exclude_defaults=True, by_alias=True)
        body |= {"text_column": "text", "id_column": "id", "bare_row_ids": True}
        return body | {"documents": bundles + files}, keys

    def _upload_unread(self, key: str, document: InputDocument, uploads: Uploads) -> str | None:
        try:
            if earlier := uploads.earlier(document.content):
                return earlier
            with open(document.file.path, "rb") as file:
                name = f"document{suffix(document.file.name)}"
                file_id = uploads.add_file(name, file, document.content)
            if file_hash(document.file, self._reader.encoding) == document.content:
                return file_id
            uploads.delete(document.content)
        except OSError:
            pass  # Like a file that changed, it is reported as not run.
        except APIError as error:
            if error.status != 413:
                raise
            failure = failed_result(document.id, "too_large", error.message)
            self.cache.put(key, {"id": f"item_{document.content[:28]}", **failure})
        return None

    def keep(self, key: str | None, result: Json) -> None:
        if not key and result["error"]:  # A whole file of texts failed.
            self.display.say(f"{result['document_id']}: {result['error']['message']}")
        if "english_only_model" in result["flags"]:
            self._warn_of_script(result["document_id"])
        # Its place in one run's batch is not its place in the output.
        kept = {name: value for name, value in result.items() if name not in ("index", "part")}
        if _has_unread_scans(result) and ocr.is_installed() and not self._has_service:
            kept[_OCR_TRIED] = True
        super().keep(key, kept)

    def _results(self) -> Iterator[Json]:
        seen = set()
        for position, document in enumerate(self.items):
            key, own_id = self.key(document), f"item_{digest(position, document.id)[:28]}"
            labels = {"index": position, **self._labels}
            if not (key and (result := self.cache.get(key))):
                failure = failed_result(document.id, *(document.error or _NOT_RUN))
                yield {"id": own_id, **labels, **failure}
                continue
            result.pop(_OCR_TRIED, None)
            reused = key in seen or key not in self.cache.fresh
            yield {"id": None, **labels, **result} | {
                "id": own_id if key in seen else result["id"],
                "document_id": document.id,
                "flags": [*result["flags"], *document.flags],
                "cached": result["cached"] or (reused and not result["error"]),
            }
            seen.add(key)

    def write(self, file: BinaryIO, format_name: str) -> int:
        return outputs.write_output(self._results, file, format_name, self.options.has_quote_fields)

    def report(self) -> int:
        if self.flags.as_json or not self.outputs.written:
            as_pieces = outputs.as_jsonl if self.flags.as_json else outputs.as_text
            print_text(map(plain, as_pieces(self._results)))
        return self.conclude("summarized", self._named_results())

    def _named_results(self) -> Iterator[tuple[str, Json]]:
        """After the last, it says what a reader should know of them."""
        unchecked = 0
        for result in self._results():
            yield result["document_id"], result
            unchecked += bool(result["summary"]) and not (result["sentences"] or self.flags.schema)
            if "english_only_model" in result["flags"]:
                self._warn_of_script(result["document_id"])
        self._say_guesses()
        if unchecked:
            self.display.say(
                f"Kept {unchecked:,} that an earlier release wrote, with no evidence. "
                "To make them again, add --style quoted or --style written."
            )

    def estimate(self) -> SummaryEstimate:
        model = UnloadedModel(self.settings) if self.needs_model else None
        effort = self.options.effort_for(model.card.parameters if model else None)
        cost_of = self._cost_by(model) if model and effort == "high" else _cost_of_quoting
        missing = dict(self.missing())
        found, cost = SummaryEstimate(len(self.items)), 0.0
        faults: dict[str | None, Json | None] = dict.fromkeys(missing)
        for key, document in self.display.track("Counting", missing.items()):
            read = self._reader.parsed(document)
            if read.error:
                faults[key] = {"code": read.error[0], "message": read.error[1]}
                continue
            text = self._reader.text(read) or ""
            self._check_script(document.id, text)
            tokens, its_cost = cost_of(text)
            found.tokens += tokens
            found.to_summarize += 1
            cost += its_cost
        for document, result in zip(self.items, self._results(), strict=True):
            if error := faults.get(self.key(document), result["error"]):
                found.unreadable.append({"document_id": document.id, **error})
        found.already_done = found.documents - found.to_summarize - len(found.unreadable)
        if model and effort != "low":
            model.add_time(found, cost, self.ledger)
        else:
            found.seconds = round(cost / _QUOTED_TOKENS_PER_SECOND, 1)
        self._say_guesses()
        return found

    def _cost_by(self, model: UnloadedModel) -> Callable[[str], tuple[int, float]]:
        """Gives a text's tokens, and the `Work.cost` of its summary."""
        options = self.options
        tree = SummaryTree(
            model.tokenizer,
            model.card.context_length,
            TEMPLATE_TOKENS,
            options.instruction,
            options.max_tokens,
            options.language_request(None),
        )

        def cost_of(text: str) -> tuple[int, float]:
            parts = tree.split(text)
            tokens = sum(part.tokens for part in parts)
            later_jobs, later_tokens = tree.forecast(len(parts))
            jobs = len(parts) + later_jobs
            prompts = tokens + len(parts) * tree.overhead + later_tokens + CHECK_TOKENS
            return tokens, Work(jobs, prompts, jobs * tree.max_tokens / 2).cost

        return cost_of

    @cached_property
    def _has_service(self) -> bool:
        return bool(find_service(self.settings))

    @cached_property
    def _labels(self) -> Json:
        """For what never reached the service. Only the service knows the model's size."""
        options = self.options
        guess = {"model": options.model, "style": options.style_for(None)}
        guess["effort"] = options.effort_for(None)
        known = (result for _, result in self._stored(self.items) if "effort" in result)
        example = next((result for result in known if result["effort"]), guess)
        return {name: example[name] for name in guess}

    def _stored(self, documents: Iterable[InputDocument]) -> Iterator[tuple[str, Json]]:
        for document in documents:
            if (key := self.key(document)) and (result := self.cache.get(key)):
                yield document.id, result

    def _say_guesses(self) -> None:
        """The workers read some files, so only their results can tell."""
        read_there = self._stored(document for document in self.items if document.unread)
        flagged = (name for name, result in read_there if GUESSED_ENCODING in result["flags"])
        self._reader.say_guesses(self.display, flagged)

    def _check_script(self, document_id: str, text: str) -> None:
        """A quoted summary needs no warning, and the models that this warns of are all small."""
        may_warn = not self._warned_of_script and self.options.style_for(None) != "quoted"
        if may_warn and is_foreign_to(self.settings.model, text):
            self._warn_of_script(document_id)

    def _warn_of_script(self, document_id: str) -> None:
        if not self._warned_of_script:
            self._warned_of_script = True
            self.display.say(
                f"Warning: {document_id} is not in the Latin script, and this model knows English "
                "only. Use --style quoted, or a model that knows the language, such as "
                f"--model {CAPABLE_MODEL}."
            )


def _cost_of_quoting(text: str) -> tuple[int, float]:
    tokens = estimate_tokens(text)
    return tokens, tokens


def _has_unread_scans(result: Json) -> bool:
    return SCANNED_PAGES in result["flags"] or (result["error"] or {}).get("code") == SCANNED_PDF
