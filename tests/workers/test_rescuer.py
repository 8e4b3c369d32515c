"""When a silent worker counts as dead."""

from solq.store.fleet import Lease
from solq_workers.rescuer import Watch

LEASE = Lease("worker", until=0, seconds=5, presence=7)


def watched(*looks, seconds_each=0.25):
    watch = Watch(default_lease_seconds=1)
    for lease, present in looks:
        watch.note([lease], present, seconds_each)
    return bool(watch.gone), bool(watch.expired)


def test_a_stalled_worker_has_its_whole_lease():
    assert watched(*[(LEASE, {7})] * 20) == (False, False)
    assert watched(*[(LEASE, {7})] * 21) == (False, True)


def test_a_worker_whose_lock_stays_free_is_gone():
    assert watched(*[(LEASE, set())] * 4) == (True, False)
    assert watched(*[(LEASE, set()), (LEASE, set()), (LEASE, {7})] * 3) == (False, False)
    assert watched(*[(LEASE, None)] * 9) == (False, False)
    assert watched(*[(Lease("worker", 0, 5, None), set())] * 9) == (False, False)


def test_any_renewal_counts_whatever_the_clock_shows():
    jumping = [(Lease("worker", (-1) ** look * 1e6 + look, 5, 7), set()) for look in range(99)]
    assert watched(*jumping) == (False, False)
    assert watched(*[(Lease("worker", 1e12, 5, 7), {7})] * 21) == (False, True)


def test_time_in_which_the_watcher_slept_does_not_count():
    assert watched((LEASE, set()), (LEASE, set()), seconds_each=60) == (False, False)
