"""Who is claimed next."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from solq.jobs.lifecycle import HIGH, LOW, NORMAL
from solq.jobs.scheduling import Capacity
from solq.store.jobs import backlog, leases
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
