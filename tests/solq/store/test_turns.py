"""Who is claimed next."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from solq.jobs.lifecycle import HIGH, LOW, NORMAL
from solq.jobs.scheduling import Capacity, Load, count_displaced
from solq.store.db import schema
from solq.store.jobs import backlog, flows, leases
from solq.store.jobs.claims import Claimant
from tests.solq.store import rows


def test_higher_priorities_go_first_and_each_in_order(database):
    made = {name: rows.submit(database, 2, priority=name) for name in ("low", "normal", "high")}
    expected = [job.id for name in ("high", "normal", "low") for job in made[name]]
    with database.read() as tx:
        places = backlog.places(tx, [job for some in made.values() for job in some])
    assert sorted(places, key=places.get) == expected
    assert sorted(places.values()) == [1, 2, 3, 4, 5, 6]
    assert [job.id for job in rows.claim(database, 6)] == expected


def test_no_priority_starves(database):
    for name in ("high", "normal", "low"):
        rows.submit(database, 64, priority=name)
    claimant = Claimant("worker", rows.MODEL, rows.WEIGHTS)
    served = Counter(job.priority for _ in range(16) for job in rows.claim(database, 4, claimant))
    assert served == {HIGH: 56, NORMAL: 7, LOW: 1}


def test_keys_take_turns_however_much_each_has_queued(database):
    rows.submit(database, 50, owner="ann")
    rows.submit(database, 3, owner="bob")
    owners = [job.owner for count in (1, 1, 4) for job in rows.claim(database, count)]
    assert owners in (["ann", "bob"] * 3, ["bob", "ann"] * 3)


def test_a_position_beyond_the_cap_is_unknown(database):
    made = rows.submit(database, 1001)
    with database.read() as tx:
        assert list(backlog.places(tx, made[-2:]).values()) == [1000, None]


def test_racing_workers_never_share_a_job(database):
    made = rows.submit(database, 200)

    def claim_all(name):
        claimant, taken = Claimant(name, rows.MODEL, rows.WEIGHTS), []
        while some := rows.claim(database, 5, claimant):
            taken += [job.id for job in some]
        return taken

    with ThreadPoolExecutor(4) as pool:
        taken = [job_id for some in pool.map(claim_all, "abcd") for job_id in some]
    assert sorted(taken) == [job.id for job in made]


def test_a_worker_takes_only_its_model_and_owner(database):
    rows.submit(database, model="other")
    rows.submit(database, owner="bob")
    (own,) = rows.submit(database, owner="ann")
    claimed = rows.claim(database, 9, Claimant("worker", rows.MODEL, rows.WEIGHTS, "ann"))
    assert [job.id for job in claimed] == [own.id]


def test_a_retry_waits_out_a_jittered_backoff(database):
    rows.submit(database, 5)
    claimed = rows.claim(database, 5)
    with database.write() as tx:
        leases.retry_if_held(tx, {job.id: job.epoch for job in claimed}, 4, "it crashed")
        now = tx.now
    waits = {rows.read(database, job).not_before - now for job in claimed}
    assert len(waits) == 5
    assert all(0.24 < wait < 0.51 for wait in waits)


def test_bulk_work_leaves_slots_and_kv_room_free():
    def fill(room, priority, tokens):
        taken = 0
        while room.admits(priority):
            room.hold(priority, tokens, tokens, started=True)
            taken += 1
        return taken

    by_slots, by_kv = Capacity(16, 10**6, 512), Capacity(100, 8000, 512)
    assert [fill(by_slots, priority, 10) for priority in (LOW, NORMAL, HIGH)] == [14, 2, 2]
    assert fill(by_kv, LOW, 1000) == 7
    assert by_kv.admits(NORMAL)


def test_a_worker_claims_no_more_prompts_than_it_can_start_soon():
    room = Capacity(100, 10**6, step_tokens=500)
    for _ in range(2):
        room.hold(LOW, 1000, 1000, started=False)
    assert not room.admits(LOW)
    assert room.admits(NORMAL)


def test_many_batches_of_a_key_take_turns_and_crowd_out_no_other_key(database):
    made = rows.open_batches(database, 100, jobs_each=2, owner="bob")
    for owner in ("ann", "cyd"):
        rows.submit(database, 100, owner=owner)
    claimed = [job for count in (1, 2, 150, 147) for job in rows.claim(database, count)]
    assert Counter(job.owner for job in claimed) == {"ann": 100, "bob": 100, "cyd": 100}
    assert {job.batch_id for job in claimed} == {job.batch_id for job in made} | {None}


def test_more_keys_than_a_page_of_flows_all_get_a_turn(database):
    for number in range(25):
        rows.open_batches(database, 3, jobs_each=1, owner=f"key {number}")
    assert len({job.owner for job in rows.claim(database, 25)}) == 25
    assert len(rows.claim(database, 100)) == 50


def test_a_position_behind_many_batches_is_estimated(database):
    rows.open_batches(database, 100, jobs_each=3, priority="high")
    (job,) = rows.submit(database)
    with database.read() as tx:
        assert backlog.places(tx, [job]) == {job.id: 301}
        assert [backlog.depth(tx, "ann", cap) for cap in (7, 1000)] == [7, 301]


def test_only_flows_with_nothing_to_run_are_removed(database):
    for owner in ("ended", "running"):
        rows.submit(database, owner=owner)
    ended = next(job for job in rows.claim(database, 2) if job.owner == "ended")
    rows.save(database, ended, "done", rows.SUCCESS)
    rows.submit(database, owner="queued")
    with database.write() as tx:
        flows.remove_idle(tx)
        assert {flow.owner for flow in tx.execute(schema.flows.select())} == {"running", "queued"}


def test_a_flow_is_never_removed_from_under_a_submission(database):
    is_over = threading.Event()

    def sweep():
        while not is_over.wait(0.001):
            with database.write() as tx:
                flows.remove_idle(tx)

    with ThreadPoolExecutor(1) as pool:
        sweeping = pool.submit(sweep)
        try:
            for _ in range(40):
                rows.submit(database)
                (job,) = rows.claim(database)
                rows.save(database, job, "done", rows.SUCCESS)
        finally:
            is_over.set()
        sweeping.result()


def test_rescued_jobs_displace_no_more_than_they_must_and_none_more_urgent():
    def displaced(arrivals, running, slots=16):
        room = Capacity(slots, 10**6, 512)
        running = [Load(priority, 10, 300, True) for priority in running]
        for load in running:
            room.hold(*load)
        return count_displaced(room, [Load(each, 10, 300, False) for each in arrivals], running)

    assert displaced([NORMAL] * 3, [NORMAL] * 13) == 0
    assert displaced([NORMAL] * 3, [NORMAL] * 15) == 2
    assert displaced([NORMAL] * 5, [LOW] * 2 + [HIGH] * 14) == 2
    assert displaced([LOW], [NORMAL] * 16) == 0
    assert displaced([LOW] * 20, [LOW] * 14) == 14
    assert displaced([NORMAL], [LOW] + [HIGH] * 17) == 0
