"""What is particular to embeddings: texts travel in groups, and each is embedded only once."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, BinaryIO

import orjson

from solq.batches.eta import Work
from solq.batches.options import with_shared_fields
from solq.documents.exports.passages import Passages, json_lines, write_passages
from solq.jobs.embedding import in_runs
from solq.jobs.request import validated
from solq.json_text import Json
from solq.kinds.documents import ReadingOptions
from solq.kinds.embeddings.options import ROUTE, EmbeddingOptions
from solq.kinds.groups import GROUP_CHARACTERS
from solq_cli.commands.embed.vectors import Place, StoredVectors, size_of, text_hash
from solq_cli.output import plain, print_text
from solq_cli.runner.documents import StoredDocument, StoredDocuments
from solq_cli.runner.estimate import DocumentsEstimate, UnloadedModel
from solq_cli.runner.ledger import digest
from solq_cli.runner.runner import Runner, Uploads

_SHAPING = {"model", "dimensions", "prompt_name", "passage_tokens"}
_COUNTED_CHARACTERS = 1_000_000  # A dry run takes the rest to be like these.
_COUNTED_OF_EACH = 20_000
_NOT_RUN = {"code": "not_run", "message": "Its batch was cancelled. Run the command again."}


@dataclass
class EmbeddingEstimate(DocumentsEstimate):
    already_done: int = 0
    to_embed: int = 0

    def lines(self) -> Iterator[str]:
        return self.work_lines("embed", self.to_embed, self.already_done)


class EmbeddingRunner(Runner[StoredDocument]):
    verb, title, nouns, route = "embed", "Embedding", "documents", ROUTE
    suffixes = (".parquet", ".jsonl")

    def read(self) -> StoredDocuments:
        options = validated(with_shared_fields(EmbeddingOptions), self.request_fields())
        self.options = options.model_copy(update={"model": self.choose_model("embeddings")})
        recipe = digest(self.options.model_dump(include=_SHAPING))
        self._vectors = StoredVectors(self.ledger, self.cache, recipe)
        self._errors: dict[bytes, Json] = {}  # of this run, by the text's hash
        self._documents = StoredDocuments(
            self.inputs, options.columns, options.encoding, self.ledger
        )
        self._documents.read(self.sandbox, self.display, self.flags.sample)
        self.sandbox.close()  # It keeps the memory that its largest table took.
        return self._documents

    def key(self, item: StoredDocument) -> str | None:
        """That of the group in which it was embedded."""
        place = self._place(item)
        return place and place.group.key

    def count(self, keys: Collection[str]) -> int:
        return sum(map(size_of, keys))

    def missing(self) -> Iterator[tuple[str, Any]]:
        """Each group of texts that have no vectors, as a dict by their hashes.

        The service would cut them into the same groups. Once some have been embedded, the rest
        still fall into the groups that they had, so that a batch can be continued.
        """

        def texts() -> Iterator[tuple[bytes, str]]:
            seen = set()
            for document in self._documents:
                hashed = text_hash(document.text)
                if not (document.error or hashed in seen or self._vectors.find(hashed)):
                    seen.add(hashed)
                    yield hashed, document.text

        for group in map(dict, in_runs(texts(), lambda pair: pair[1], GROUP_CHARACTERS)):
            yield self._vectors.key_of(group), group

    def request(self, uploads: Uploads) -> tuple[Json, dict[str, str]]:
        keys: dict[str, str] = {}
        files: list[Json] = []
        with self.display.following("Uploading") as show:
            for key, group in self.missing():
                rows = [{"id": hashed.hex(), "text": text} for hashed, text in group.items()]
                keys[str(len(files))] = key
                files.append({"file_id": uploads.add_array(orjson.dumps(rows))})
                show(len(files), 0, "groups")
        body = self.options.model_dump(
            exclude=set(ReadingOptions.model_fields), exclude_defaults=True
        )
        body |= {"text_column": "text", "id_column": "id", "bare_row_ids": True}
        return body | {"documents": files}, keys

    def keep(self, key: str | None, result: Json) -> None:
        if key and self._vectors.has(key):
            return
        assert self.batch
        whole = self.batch.whole_result(result["id"])
        if whole["rows"]:
            self._vectors.put(whole["rows"])
        for failure in whole["failed"]:
            try:
                self._errors[bytes.fromhex(failure["document_id"])] = failure["error"]
            except ValueError:  # It failed before its file was read, as when the model can't load.
                self._errors[b""] = failure["error"]

    def write(self, file: BinaryIO, format_name: str) -> int:
        write_passages(file, format_name, self._passages())
        return 0

    def report(self) -> int:
        if self.flags.as_json or not self.outputs.written:
            print_text(plain(json_lines(each).decode()) for each in self._passages())
        return self.conclude("embedded", self._named_results())

    def estimate(self) -> EmbeddingEstimate:
        model, found = UnloadedModel(self.settings), EmbeddingEstimate(len(self.items))
        characters = counted = tokens = 0
        for _, group in self.missing():
            found.to_embed += len(group)
            characters += sum(map(len, group.values()))
            if counted < _COUNTED_CHARACTERS:
                texts = [text[:_COUNTED_OF_EACH] for text in group.values()]
                counted += sum(map(len, texts))
                tokens += sum(map(len, model.tokenizer.encode_batch_fast(texts)))
        for document in self._documents:
            if document.error:
                code, message = document.error
                name = self._documents.id_of(document)
                found.unreadable.append({"document_id": name, "code": code, "message": message})
        found.tokens = tokens * characters // max(1, counted)
        found.already_done = found.documents - found.to_embed - len(found.unreadable)
        model.add_time(found, Work(0, found.tokens, 0).cost, self.ledger)
        return found

    def _place(self, document: StoredDocument) -> Place | None:
        return None if document.error else self._vectors.find(text_hash(document.text))

    def _passages(self) -> Iterator[Passages]:
        placed = ((each, place) for each in self._documents if (place := self._place(each)))
        for run in in_runs(placed, lambda pair: pair[0].text, GROUP_CHARACTERS):
            rows = [
                (self._documents.id_of(document), start, end, document.text[start:end])
                for document, place in run
                for start, end in pairwise((0, *(place.ends or [len(document.text)])))
            ]
            names, starts, ends, texts = map(list, zip(*rows, strict=True))
            yield Passages(names, starts, ends, texts, self._vectors.read([at for _, at in run]))

    def _named_results(self) -> Iterator[tuple[str, Json]]:
        for document in self._documents:
            if place := self._place(document):
                yield "", {"cached": place.group.key not in self.cache.fresh}
                continue
            error = self._errors.get(text_hash(document.text)) or self._errors.get(b"", _NOT_RUN)
            error = {"message": document.error[1]} if document.error else error
            yield self._documents.id_of(document), {"error": error}
