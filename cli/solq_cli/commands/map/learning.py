"""`solq map --learn`. An answer then depends on the other rows, so the ledger keys the table."""

import hashlib
from collections.abc import Collection, Iterator
from functools import cached_property, lru_cache
from typing import Any

import orjson

from solq.json_text import Json
from solq.kinds.maps.learning.samples import FIRST_LOOK, RECIPE_VERSION, draw_samples
from solq.kinds.maps.questions import spelled
from solq_cli.commands.map.report import learning_lines
from solq_cli.commands.map.runner import KEPT, MapRunner, Row
from solq_cli.runner.ledger import PENDING, digest
from solq_cli.runner.runner import Uploads
from solq_client import Batch

_TABLE = "table"  # its label among the keys of a pending batch
_KEPT = (*KEPT, "source", "sources")
_RESULTS_PER_PAGE = 500
_OPEN_PAGES = 32


class LearningRunner(MapRunner):
    """The ledger gets the results in pages, as they arrive, and last a record of the whole table.

    A table that has changed, or in which a row failed, is sent again. The service's result cache
    then has the model's answers and the embeddings.
    """

    measures_speed = False  # Most of its tokens are the embedding model's.
    _receiving: str | None = None  # the id of the batch whose results are arriving
    _is_own = False  # Otherwise that batch is an earlier table's.
    _arrived = 0
    _ended: Json | None = None  # the record of a batch that was cancelled

    @cached_property
    def _table_key(self) -> tuple[str, int]:
        """With the number of rows that can run."""
        hashed, count = hashlib.sha256(), 0
        for row in self._runnable():
            hashed.update(orjson.dumps([row.key, self._labels_of(row)]))
            count += 1
        options = self.options
        shaping = options.seed or 0, options.promised_agreement, self.settings.embedding_model
        return f"result:{digest(hashed.hexdigest(), shaping, RECIPE_VERSION)}", count

    def _runnable(self) -> Iterator[Row]:
        return (row for row in self.items if row.key)

    @cached_property
    def _label_columns(self) -> dict[str, str]:
        """By field, under names that the prompt does not use."""
        names = (name for name in self.options.label_columns if name in self.options.questions)
        return {name: f"solq_label_{at}" for at, name in enumerate(names)}

    def _labels_of(self, row: Row) -> Json:
        labels = row.labels or {}
        return {
            column: spelled(labels[name]) if name in labels else None
            for name, column in self._label_columns.items()
        }

    def missing(self) -> Iterator[tuple[str, Any]]:
        key, count = self._table_key
        if not count or ((record := self.cache.get(key)) and not record["failed"]):
            return iter(())
        if self.flags.dry_run:
            return ((row.key, row) for row in self.items if row.key)
        return iter([(key, None)])

    def count(self, keys: Collection[str]) -> int:
        return self._table_key[1]

    def count_answered(self, keys: Collection[str]) -> int:
        assert self.batch
        self.display.note(note for note in self.batch.notes if note not in self.display.notes)
        return self._arrived if self._receiving == self.batch.id else 0

    def request(self, uploads: Uploads) -> tuple[Json, dict[str, str]]:
        if not any(self.missing()):
            return {}, {}
        labels = (row.labels or {} for row in self._runnable())
        if asked := len(draw_samples(self.options, enumerate(labels)).to_ask(FIRST_LOOK)):
            self.display.say(f"No row ends until the model has answered {asked:,} or more.")
        rows = (self.named_cells(row) | self._labels_of(row) for row in self._runnable())
        body = self.body() | {"labels": self._label_columns, "file_id": uploads.add_rows(rows)}
        if named := self.settings.chosen_embedding_model:
            body["embedding_model"] = named
        return body, {_TABLE: self._table_key[0]}

    def keep(self, key: str | None, result: Json) -> None:
        if key:  # It is from the batch of a map that did not learn.
            return super().keep(key, result)
        assert self.batch
        table_key, count = self._table_key
        if self._receiving != self.batch.id:
            self._is_own = self.ledger.get(PENDING)["keys"].get(_TABLE) == table_key
            self._receiving, self._arrived, self._ended = self.batch.id, 0, None
            self._page_of: list[int | None] = [None] * count
            self._page: Json = {}
            self._pages, self._failed = 0, set[int]()
        if not self._is_own:
            return None
        index = result["index"]
        self._arrived += self._page_of[index] is None
        self._page_of[index] = self._pages
        self._page[str(index)] = {name: result[name] for name in _KEPT if name in result}
        (self._failed.add if result["error"] else self._failed.discard)(index)
        if self._arrived == count:
            self.cache.put(table_key, self._record(self.batch))
        elif len(self._page) == _RESULTS_PER_PAGE:
            self._save_page()
        return None

    def close(self, batch: Batch) -> None:
        super().close(batch)
        if self._receiving == batch.id and self._is_own and self._arrived < self._table_key[1]:
            self._ended = self._record(batch)

    def _save_page(self) -> None:
        key = self.cache.key(f"result:{self._receiving}:{self._pages}")
        if self.ledger.get(key) != self._page:
            self.ledger.put(key, self._page)
        self._page, self._pages = {}, self._pages + 1

    def _record(self, batch: Batch) -> Json:
        self._save_page()
        places = {"batch_id": batch.id, "page_of": self._page_of}
        return places | {"failed": len(self._failed), "report": batch.report_so_far()}

    @cached_property
    def _table_record(self) -> Json:
        """Once no more results can arrive."""
        record: Json | None = self._ended or self.cache.get(self._table_key[0])
        return record or {"page_of": (), "report": ()}

    def stored(self) -> Iterator[tuple[Row, Json | None]]:
        record, is_reused = self._table_record, self._table_key[0] not in self.cache.fresh

        @lru_cache(_OPEN_PAGES)
        def page(number: int) -> Json:
            self.ledger.in_use.add(key := self.cache.key(f"result:{record['batch_id']}:{number}"))
            return self.ledger.get(key) or {}

        self.ledger.in_use.add(self.cache.key(self._table_key[0]))
        places = enumerate(record["page_of"])
        for row in self.items:
            index, number = next(places, (0, None)) if row.key else (0, None)
            result = None if number is None else page(number).get(str(index))
            yield row, result and result | {"cached": is_reused and not self._ended}

    def report(self) -> int:
        status = super().report()
        for line in learning_lines(self._table_record["report"]):
            self.display.say(line)
        return status
