import pytest

from solq_cli.commands.resumable.ledger import Ledger, LedgerError


def test_a_crash_at_any_byte_loses_only_the_record_being_written(tmp_path):
    path = tmp_path / "out.solq"
    with Ledger(path) as ledger:
        ledger.put("a", {"summary": "世\n"})
        ledger.put("b", [2])
    whole = path.read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        with Ledger(path) as ledger:
            ledger.put("c", 3)
        with Ledger(path) as ledger:
            first = {"summary": "世\n"} if size >= whole.index(b"b [") else None
            assert [ledger.get(key) for key in "abc"] == [first, None, 3]


def test_the_last_record_counts_and_compacting_keeps_what_is_in_use(tmp_path):
    path = tmp_path / "out.solq"
    with Ledger(path) as ledger:
        for number in range(11_000):
            ledger.put(f"key{number % 100}", number)
        ledger.put("key1", None)
        ledger.compact(["key0", "key1"])
    with Ledger(path, read_only=True) as ledger:
        assert [ledger.get(f"key{number}") for number in range(3)] == [10_900, None, None]


def test_two_runs_cannot_share_a_ledger(tmp_path):
    with Ledger(tmp_path / "out.solq"), pytest.raises(LedgerError, match="Another solq"):
        Ledger(tmp_path / "out.solq")


def test_someone_elses_file_is_left_alone(tmp_path):
    (tmp_path / "out.solq").write_text("my notes")
    with pytest.raises(LedgerError, match="not a ledger"):
        Ledger(tmp_path / "out.solq")
    assert (tmp_path / "out.solq").read_text() == "my notes"
