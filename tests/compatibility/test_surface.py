"""Nothing that a release offered may go."""

from tests.compatibility import surface


def test_nothing_is_removed_and_every_addition_is_recorded():
    now, promised = surface.current(), surface.recorded()
    assert sorted(promised - now) == [], "these were released, and must keep working"
    assert sorted(now - promised) == [], "run: python -m tests.compatibility.surface"
