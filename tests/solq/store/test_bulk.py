"""Cancelling and moving all of a model's work."""

from collections import Counter

from solq.store import bulk
from solq.store.batches import control as batch_control
from solq.store.batches import progress as batch_progress
from solq.store.batches import read as read_batches
from solq.store.db import schema
from solq.store.jobs.claims import Claimant
from tests.solq.store import rows
from tests.solq.store.test_closing import new_batch


def carry_out(database, change):
    pieces = 1
    with database.write() as tx:
        while change.do_some(tx):
            pieces += 1
        found = tx.execute(schema.jobs.select())
        return Counter((job.owner, job.model, job.state) for job in found), pieces


def test_cancelling_reaches_batches_and_running_jobs_of_one_key_and_model(database):
    batch = new_batch(database, items=3, jobs_each=2)
    rows.submit(database, 600)
    rows.claim(database, 4)
    rows.submit(database, owner="bob")
    rows.submit(database, model="other")

    states, pieces = carry_out(database, change := bulk.Cancellation(rows.MODEL, "ann"))
    assert (change.jobs, change.batches) == (600, 1)
    assert pieces > 3
    assert states == {
        ("ann", rows.MODEL, "cancelled"): 606,
        ("bob", rows.MODEL, "queued"): 1,
        ("ann", "other", "queued"): 1,
    }
    with database.read() as tx:
        assert read_batches.get(tx, batch.id).status == "cancelled"
    states, _ = carry_out(database, bulk.Cancellation(None, None))
    assert {state for _, _, state in states} == {"cancelled"}


def test_moving_leaves_jobs_with_output_and_keeps_a_batch_paused(database):
    rows.submit(database, 2)
    begun, _of_a_dead_worker = rows.claim(database, 2)
    rows.save(database, begun, "half")
    rows.submit(database, 300)
    rows.submit(database, owner="bob")
    batch = new_batch(database, items=2, jobs_each=1)
    with database.write() as tx:
        batch_control.set_paused(tx, batch_progress.lock(tx, [batch.id])[batch.id], True)

    states, _ = carry_out(database, change := bulk.Move(rows.MODEL, "ann", "new"))
    assert (change.jobs, change.batches) == (303, 1)
    assert states == {
        ("ann", "new", "queued"): 303,
        ("ann", rows.MODEL, "queued"): 1,
        ("bob", rows.MODEL, "queued"): 1,
    }
    with database.read() as tx:
        assert change.left(tx) == [(begun.id, "queued", 4)]
        assert read_batches.get(tx, batch.id).model == "new"
    assert len(rows.claim(database, 999, Claimant("worker", "new", "weights"))) == 301
