"""The chores on a real store, with a stand-in for the model."""

import threading
from pathlib import Path

import pytest

from solq.batches.kinds import SUMMARIES_ENDPOINT
from solq.batches.records import NewItem
from solq.prompting.builder import ModelCard
from solq.settings import Settings
from solq.store import chores, files, model_cards
from solq.store.batches import create as create_batches
from solq.store.batches import items
from solq.store.batches import read as read_batches
from solq.store.batches.create import NewBatch
from solq.store.db import schema
from solq.store.files import FileRecord
from solq.store.jobs.finish import Outcome
from solq_workers.chores import summaries
from solq_workers.chores.runner import ChoreContext
from tests.solq.store import rows
from tests.support.tiny_model import CHAT_TEMPLATE

START, ADVANCE = summaries.KINDS
CONTEXT = 512


@pytest.fixture
def context(database, tiny_model):
    tokenizer = (Path(tiny_model) / "tokenizer.json").read_text()
    card = ModelCard(rows.MODEL, rows.WEIGHTS, CONTEXT, 420, tokenizer, CHAT_TEMPLATE, {})
    with database.write() as tx:
        model_cards.register(tx, card)
    rows.sign_on(database)
    settings = Settings(model=rows.MODEL)
    return ChoreContext(settings, database, model_cards.PromptBuilders(), threading.Event())


def new_batch(context, *inputs, **options):
    new = NewBatch(
        "ann", SUMMARIES_ENDPOINT, rows.MODEL, {"options": options}, "https://example.com/hook"
    )
    new_items = [NewItem(at, {"id": str(at), **given}) for at, given in enumerate(inputs)]
    return create_batches.create_filled(context.database, new, new_items)


def run_chores(context, kind, handler=None):
    while True:
        with context.database.write() as tx:
            held = chores.claim(tx, kind.name, "worker", kind.per_run)
        if not held:
            return
        (handler or kind.run)(context, held)


def run_jobs(context, answer="Short.", outcome=rows.SUCCESS):
    """One job at a time, in the queue's order. Returns the requests."""
    requests = []
    run_chores(context, START)
    while claimed := rows.claim(context.database):
        requests.append(claimed[0].request)
        rows.save(context.database, claimed[0], answer, outcome)
        run_chores(context, ADVANCE)
    return requests


def results(context, batch):
    with context.database.read() as tx:
        return [result.content for result in read_batches.results_after(tx, batch.id, 0, 10_000)]


def test_all_of_a_document_ten_times_the_context_reaches_the_model(context):
    sentences = [f"Sentence {number} is about the river." for number in range(300)]
    batch = new_batch(context, {"text": " ".join(sentences)}, {"text": "Hello."})
    # Its summaries get no shorter than what it read.
    requests = run_jobs(context, answer="A river runs through the old town. " * 40)
    prompts = "\n".join(request["text"] for request in requests)
    assert all(prompts.count(sentence) == 1 for sentence in sentences)
    assert all(request["temperature"] == 0 for request in requests)
    long, short = results(context, batch)
    assert len(long["sections"]) > 10
    # The first document's merges went before the second document.
    assert (long["document_id"], short["document_id"]) == ("0", "1")
    with context.database.read() as tx:
        ended = read_batches.get(tx, batch.id)
        assert (ended.status, ended.jobs_left, ended.tokens_left) == ("completed", 0, 0)
        assert [row.event for row in tx.execute(schema.webhooks.select())] == ["batch.completed"]


def test_a_summary_that_is_cut_off_ends_on_a_whole_sentence(context):
    batch = new_batch(context, {"text": "It rained for 2 days."})
    run_jobs(context, " It rained for 3 days. Then it", Outcome("succeeded", "length"))
    (result,) = results(context, batch)
    assert (result["summary"], result["flags"]) == (
        "It rained for 3 days.",
        ["cut_off", "new_number"],
    )


def test_a_crash_while_a_table_is_expanded_neither_loses_nor_repeats_a_row(context, monkeypatch):
    data = ("id,text\n" + "".join(f"r{number},\n" for number in range(600))).encode()
    with context.database.write() as tx:
        files.put(tx, FileRecord("file_a", "ann", "a.csv", "user_data", len(data), True, None, 0))
        files.add_part(tx, "file_a", 0, data)
    batch = new_batch(context, {"file_id": "file_a"}, bare_row_ids=True)
    add = items.add_from_file

    def crash_in_the_second_piece(tx, item, inputs, added):
        add(tx, item, inputs, added)
        return 1 / (added == 0)

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(items, "add_from_file", crash_in_the_second_piece)
        run_chores(context, START)
    with context.database.write() as tx:
        assert read_batches.get(tx, batch.id).total == 251
        chores.hand_back(tx, "worker")
    run_chores(context, START)
    found = sorted(result["document_id"] for result in results(context, batch))
    assert found == sorted(f"r{number}" for number in range(600))


def test_what_can_never_run_fails_and_says_why(context):
    no_room = new_batch(context, {"text": "Hello."}, max_tokens=CONTEXT)
    deleted = new_batch(context, {"file_id": "file_gone"})
    run_chores(context, START)
    hopeless = new_batch(context, {"text": "Hello."})
    run_chores(context, START, START.give_up)
    codes = [results(context, batch)[0]["error"]["code"] for batch in (no_room, deleted, hopeless)]
    assert codes == ["context_length_exceeded", "file_not_found", "worker_failed"]
