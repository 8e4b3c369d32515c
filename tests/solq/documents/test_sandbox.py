import signal
import subprocess
import sys

import openpyxl
import psutil
import pytest

from solq.documents.document import MB, ReadLimits
from solq.documents.sandbox import Sandbox
from tests.solq.documents.samples import CHINESE, archive, saved


def outcomes(documents):
    return [(found.path, found.error[0] if found.error else found.text) for found in documents]


def test_it_reads_local_files_and_streams(tmp_path):
    data = CHINESE.encode("gb18030")
    (tmp_path / "a.txt").write_bytes(data)
    with Sandbox() as sandbox:
        for source in (tmp_path / "a.txt", lambda: [data[:5], b"", data[5:]]):
            assert outcomes(sandbox.extract("a.txt", source)) == [("a.txt", CHINESE)]
        assert outcomes(sandbox.extract("b", tmp_path / "b")) == [("b", "unreadable_file")]


def test_a_file_over_the_time_limit_costs_only_that_file():
    data = archive({"1.txt": "One.", "2.csv": "id,text\n" + "1,a\n" * 3_000_000, "3.txt": "Three."})
    with Sandbox(ReadLimits(seconds=0.2)) as sandbox:
        assert outcomes(sandbox.extract("z.zip", lambda: [data])) == [
            ("z.zip/1.txt", "One."),
            ("z.zip/2.csv", "extraction_timeout"),
            ("z.zip/3.txt", "Three."),
        ]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps a process's memory")
def test_a_file_over_the_memory_limit_costs_only_that_file():
    with Sandbox(ReadLimits(memory_bytes=64 * MB)) as sandbox:
        (big,) = sandbox.extract("big.txt", lambda: [b"a" * MB] * 80)
        assert big.error == ("too_large", "Reading the file took over 64 MB of memory. Split it.")
        assert outcomes(sandbox.extract("a.txt", lambda: [b"Hi."])) == [("a.txt", "Hi.")]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps a process's memory")
@pytest.mark.parametrize("corner", ["XFD6000", "XFD1000000"])
def test_a_native_reader_that_is_refused_memory_says_so(corner):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active[corner] = "far apart"
    with Sandbox(ReadLimits(memory_bytes=1024 * MB)) as sandbox:
        found = sandbox.extract("a.xlsx", lambda: [saved(book)])
        assert outcomes(found) == [("a.xlsx", "too_large")]


@pytest.mark.parametrize(
    ("death", "code"),
    [
        (signal.SIGSEGV, "corrupt_file"),
        (signal.SIGTERM, "unreadable_file"),
        (signal.SIGKILL, "unreadable_file"),
    ],
)
def test_a_crash_is_the_files_fault_but_a_kill_is_not(death, code):
    before = set(psutil.Process().children())

    def kill_the_reader():
        (child,) = set(psutil.Process().children()) - before
        child.send_signal(death)
        yield b"Hello."

    with Sandbox() as sandbox:
        assert outcomes(sandbox.extract("a", kill_the_reader)) == [("a", code)]
        assert outcomes(sandbox.extract("b", lambda: [b"Hi."])) == [("b", "Hi.")]
    assert set(psutil.Process().children()) <= before


def test_stopping_halfway_leaves_nothing_for_the_next_file():
    with Sandbox() as sandbox:
        rows = sandbox.extract("a.csv", lambda: [b"text\nOne.\nTwo.\n"])
        assert next(rows).text == "One."
        rows.close()
        assert outcomes(sandbox.extract("b", lambda: [b"Hi."])) == [("b", "Hi.")]


def test_its_process_starts_without_the_client():
    code = "import sys, solq.documents.sandbox_child; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "solq_client.errors" in imported and {"httpx", "pydantic"}.isdisjoint(imported)
