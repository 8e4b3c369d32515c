import hashlib
import io

import pytest

from solq.documents.document import Columns
from solq.documents.prose import ocr
from solq.documents.sandbox import Sandbox
from solq.summaries.options import SummaryOptions
from solq.summaries.results import failed_result
from solq_cli.commands.resumable.inputs import InputFile, Inputs
from solq_cli.commands.resumable.ledger import Ledger, digest
from solq_cli.commands.resumable.survey import Entry, Survey
from solq_cli.commands.summarize.memory import Memory


@pytest.fixture
def ledger(tmp_path):
    with Ledger(tmp_path / "out.solq") as opened:
        yield opened


def test_what_the_first_readers_made_of_a_file_is_not_served(ledger, tmp_path):
    def old_hash(file):
        return digest(hashlib.sha256(b"One.").hexdigest(), file.name[1:], 1)

    text, page = (InputFile(name, str(tmp_path / name)) for name in ("a.debian", "a.html"))
    for file in text, page:
        (tmp_path / file.name).write_bytes(b"One.")
    refusal = ["", None, False, "", ["unsupported_format", "No."], []]
    ledger.put(f"file:{digest(old_hash(text), None, None)}", [refusal])
    with Sandbox() as sandbox:
        survey = Survey(Inputs(), Columns(), ledger, sandbox, io.BytesIO())
        assert survey.text(*survey.entries(text)) == "One."
        assert survey.entries(page)[0].content != old_hash(page)
        named = Survey(Inputs(), Columns(), ledger, sandbox, io.BytesIO(), "cp1250")
        assert named.entries(page)[0].content != survey.entries(page)[0].content


@pytest.mark.parametrize("outcome", [{}, {"error": None, "flags": ["scanned_pages"]}])
def test_a_scan_is_tried_again_once_when_ocr_arrives(ledger, monkeypatch, outcome):
    entries = [Entry("a.pdf", InputFile("a.pdf", "a.pdf"), "hash", unread=True)]
    result = {"id": "item", **failed_result("a.pdf", "scanned_pdf", "Scanned."), **outcome}
    memory = Memory(ledger, SummaryOptions())
    monkeypatch.setattr(ocr, "is_installed", lambda: False)
    memory.record(memory.key(entries[0]), result)
    assert not memory.missing(entries)
    assert Memory(ledger, SummaryOptions(), has_service=lambda: True).missing(entries)
    monkeypatch.setattr(ocr, "is_installed", lambda: True)
    assert memory.missing(entries)
    memory.record(memory.key(entries[0]), result)
    assert not memory.missing(entries)
    assert "ocr_tried" not in next(memory.results(entries))
