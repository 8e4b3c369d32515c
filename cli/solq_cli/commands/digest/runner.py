"""What is particular to a digest: all the documents have one result between them."""

import hashlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import BinaryIO

import orjson

from solq.batches.eta import Work
from solq.batches.options import with_shared_fields
from solq.errors import SolqError
from solq.jobs.embedding import in_runs
from solq.jobs.request import validated
from solq.json_text import Json
from solq.kinds.digests.allowance import usual_work
from solq.kinds.digests.options import RECIPE_VERSION, ROUTE, DigestOptions, check_size
from solq.kinds.digests.pages import FORMATS, as_markdown, extent, write_digest
from solq.kinds.digests.pile import gist, unique_ids
from solq.kinds.digests.results import notes_on
from solq.kinds.documents import ReadingOptions
from solq.kinds.groups import GROUP_CHARACTERS
from solq.kinds.summaries.splitting import estimate_tokens
from solq_cli.output import plain, print_json, print_text
from solq_cli.runner.documents import StoredDocument, StoredDocuments
from solq_cli.runner.estimate import DocumentsEstimate, UnloadedModel
from solq_cli.runner.ledger import digest
from solq_cli.runner.runner import SOME_FAILED, Runner, Uploads
from solq_client import Batch

_SHAPING = {"model", "effort", "instruction", "themes", "group_by"}
_PREVIOUS = "digest"  # The ledger has under this key the batch of the last whole digest.
_TOKENS_PER_SECOND = 100_000  # that are grouped by their words


@dataclass
class DigestEstimate(DocumentsEstimate):
    is_done: bool

    def lines(self) -> Iterator[str]:
        yield from self.fault_lines()
        done = ", and their digest is done" * self.is_done
        yield f"Documents: {self.documents:,} ({len(self.unreadable):,} unreadable){done}"
        yield from self.time_lines(not self.is_done)


class DigestRunner(Runner[StoredDocument]):
    verb, title, nouns, route = "digest", "Digesting", "documents", ROUTE
    label, suffixes = "type", tuple(f".{name}" for name in FORMATS)

    def read(self) -> StoredDocuments:
        options = validated(with_shared_fields(DigestOptions), self.request_fields())
        self.needs_model = options.work is not None
        if options.work:
            options.embedding_model = self.settings.chosen_embedding_model
            options.model = self.choose_model(options.work)
        self.options = options
        self._documents = StoredDocuments(
            self.inputs, options.columns, options.encoding, self.ledger
        )
        self._documents.read(self.sandbox, self.display, self.flags.sample)
        self.sandbox.close()  # It keeps the memory that its largest table took.
        self._survey()
        return self._documents

    def _survey(self) -> None:
        """Refuses a pile that has no digest, before any model is loaded."""
        self._failed, self._flags = list[Json](), set[str]()
        labels, content = set[str](), hashlib.sha256()
        for document in self._documents:
            name = self._documents.id_of(document)
            if document.error:
                error = {"code": document.error[0], "message": document.error[1]}
                self._failed.append({"document_id": name, "error": error})
            else:
                content.update(orjson.dumps([name, document.text, document.label]))
                labels.add(document.label)
                self._flags.update(document.flags)
        self._readable = len(self._documents) - len(self._failed)
        if not self._readable:
            why = (f" {it['document_id']}: {it['error']['message']}" for it in self._failed)
            raise SolqError(f"There is no document that can be read.{next(why, '')}")
        check_size(self._readable, labels, self.options.group_by)
        embedder = self.needs_model and self.settings.embedding_model
        recipe = self.options.model_dump(include=_SHAPING), embedder, RECIPE_VERSION
        self._key = f"result:{digest(content.hexdigest(), *recipe)}"

    def key(self, item: StoredDocument) -> str | None:
        return None if item.error else self._key

    def count(self, keys: Collection[str]) -> int:
        return self._readable if keys else 0

    def is_settled(self, result: Json) -> bool:
        """A document that was sent has no fault of its own, so it may do better next time."""
        return not result["failed"]

    def request(self, uploads: Uploads) -> tuple[Json, dict[str, str]]:
        """A file is one of the service's groups, so that most are the same after a change."""
        if not any(self.missing()):
            return {}, {}
        names = unique_ids(map(self._documents.id_of, self._sound()))
        rows = (
            {"id": name, "text": document.text, "group": document.label}
            for name, document in zip(names, self._sound(), strict=True)
        )
        files: list[Json] = []
        with self.display.following("Uploading") as show:
            for group in in_runs(rows, lambda row: row["text"], GROUP_CHARACTERS):
                files.append({"file_id": uploads.add_array(orjson.dumps(group))})
                show(len(files), 0, "groups")
        body = self.options.model_dump(
            exclude=set(ReadingOptions.model_fields), exclude_defaults=True
        )
        body |= {"text_column": "text", "id_column": "id", "bare_row_ids": True}
        body |= {"group_by": self.options.group_by and "group", "documents": files}
        body |= {"previous": self.ledger.get(_PREVIOUS), "metadata": self._metadata}
        return body, {"digest": self._key}

    def keep(self, key: str | None, result: Json) -> None:
        if key and not result["error"]:
            assert self.batch
            self.cache.put(key, result["digest"])
            if not self.flags.sample:
                self.ledger.put(_PREVIOUS, self.batch.id)

    def close(self, batch: Batch) -> None:
        """If no digest came, the service says why."""
        if self.cache.get(self._key) is None:
            error = batch.digest()["failed"][0]["error"]
            raise SolqError(f"Every document failed. {error['message']}")

    def write(self, file: BinaryIO, format_name: str) -> int:
        write_digest(file, format_name, self._digest, self._metadata["name"])
        return 0

    def report(self) -> int:
        made = self._digest
        if self.flags.as_json:
            print_json(made)
        elif not self.outputs.written:
            print_text(map(plain, as_markdown(made, self._metadata["name"])))
        failed = made["failed"]
        self.display.say_some(
            [f"Failed {it['document_id']}: {it['error']['message']}" for it in failed]
        )
        reused = " Nothing had changed." * (self._key not in self.cache.fresh)
        written = ", ".join(map(str, self.outputs.written))
        self.display.say(f"{extent(made)}{reused}{written and f' Wrote {written}.'}")
        return SOME_FAILED if failed else 0

    def estimate(self) -> DigestEstimate:
        """It counts on no reuse."""
        found = DigestEstimate(len(self.items), is_done=not any(self.missing()))
        found.unreadable = [{"document_id": it["document_id"]} | it["error"] for it in self._failed]
        if found.is_done:
            return found
        options, settings = self.options, self.settings
        found.tokens = sum(estimate_tokens(gist(document.text)) for document in self._sound())
        if not self.needs_model:
            found.seconds = round(found.tokens / _TOKENS_PER_SECOND, 1)
            return found
        self.choose_model("embeddings")
        UnloadedModel(self.settings).add_time(found, Work(0, found.tokens, 0).cost, self.ledger)
        if options.effort == "high":
            themes = len({each.label for each in self._sound()}) if options.group_by else None
            work = usual_work(
                self._readable, found.tokens, themes or options.themes, options.instruction
            )
            embedding = found.seconds or 0
            UnloadedModel(settings).add_time(found, work.cost, self.ledger)
            found.tokens += round(work.prompt_tokens)
            found.seconds = found.seconds and round(found.seconds + embedding, 1)
        return found

    @cached_property
    def _digest(self) -> Json:
        """With what became of the documents as this command read them."""
        made: Json = self.cache.get(self._key)
        notes = notes_on(self._flags) + made["notes"]
        return made | {"failed": self._failed + made["failed"], "notes": notes}

    @property
    def _metadata(self) -> Json:
        return dict(self.request_fields()["metadata"])

    def _sound(self) -> Iterator[StoredDocument]:
        return (document for document in self._documents if not document.error)
