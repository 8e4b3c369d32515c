"""The files that a command's paths name, and the documents in them."""

import contextlib
import dataclasses
import hashlib
import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from shutil import copyfileobj
from typing import Any, BinaryIO

from solq.documents.document import Columns, document_id
from solq.documents.encoding import GUESSED_ENCODING, decode_name
from solq.documents.formats import READER_VERSION, SUFFIXES, needs_a_parser, suffix
from solq.documents.prose import ocr
from solq.documents.sandbox import Sandbox
from solq.errors import SolqError
from solq_cli.output import ProgressDisplay
from solq_cli.runner.ledger import Ledger, digest
from solq_client.folders import walk

STDIN = "-"
_MOST_NAMED = 10

# These may not happen again, so a file that had one is read anew on the next run.
PASSING_FAULTS = ("unreadable_file", "extraction_timeout")


@dataclass(frozen=True, slots=True)
class InputFile:
    name: str
    path: str
    fault: str | None = None  # why it can't be opened


@dataclass
class Inputs:
    files: list[InputFile] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # a sentence for each
    outs: set[Path] = field(default_factory=set)  # those of --out that lie among the inputs
    sole_file: str | None = None  # its name, if the paths name one file and no folder


def find_inputs(paths: Sequence[str], outs: Sequence[Path], scratch: Path) -> Inputs:
    """In the order of the output. What comes through a pipe is copied into `scratch`."""
    inputs, seen = Inputs(), set[str]()
    existing = [(_identity(out), out) for out in outs if out.exists()]
    for given in paths:
        refuse_as_output(given, outs)
        if given == STDIN or Path(given).is_fifo():
            inputs.files.append(_spool(given, scratch / f"pipe{len(inputs.files)}"))
            continue
        if not os.path.lexists(given):
            raise SolqError(f"There is no file or folder {given!r}.")
        for path, fault, left_out in walk(str(Path(given)), seen):
            identity = existing and _identity(path)
            if same := {out for its, out in existing if its == identity}:
                inputs.outs |= same
            elif left_out:
                inputs.left_out.append(f"Left out {path}: {left_out}.")
            else:
                name = "/".join(decode_name(os.fsencode(part)) for part in path.split(os.sep))
                inputs.files.append(InputFile(name, path, fault))
    inputs.outs |= {out for out in outs if os.path.dirname(os.path.realpath(out)) in seen}
    if len(paths) == 1 and not os.path.isdir(paths[0]):
        inputs.sole_file = inputs.files[0].name
    return inputs


def refuse_as_output(given: str | Path, outs: Sequence[Path]) -> None:
    """Raises if one of `outs` is this file, under any name."""
    identity = _identity(0 if given == STDIN else given)
    if identity and identity in map(_identity, outs):
        name = "The file on stdin" if given == STDIN else repr(str(given))
        raise SolqError(f"{name} is both an input and --out. Choose another --out.")


def _identity(file: str | Path | int) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        found = os.stat(file)
        return found.st_dev, found.st_ino
    return None


def _spool(given: str, copy: Path) -> InputFile:
    if given == STDIN and sys.stdin.isatty():
        print("Reading the document from the keyboard; end it with Ctrl-D.", file=sys.stderr)
    with copy.open("wb") as target:
        if given == STDIN:
            copyfileobj(sys.stdin.buffer, target)
            return InputFile("stdin", str(copy))
        with open(given, "rb") as source:
            copyfileobj(source, target)
    return InputFile(given, str(copy))


@dataclass(frozen=True, slots=True)
class InputDocument:
    """A document, which makes one line of the output."""

    id: str
    file: InputFile
    content: str = ""  # a hash of the text, or of the file if `unread`
    unread: bool = False
    error: tuple[str, str] | None = None
    flags: tuple[str, ...] = ()


class DocumentReader:
    """Finds the documents in the input files, each with a hash of its content.

    A file that is slow to read and holds one document, such as a PDF, can go to the workers
    unread. The rest are read here, since each row of a table and each member of an archive needs
    its own hash.
    """

    def __init__(
        self,
        inputs: Inputs,
        columns: Columns,
        encoding: str | None,
        ledger: Ledger,
        sandbox: Sandbox,
        stash: BinaryIO,
    ) -> None:
        """`stash` is a scratch file that keeps the texts out of memory."""
        self._inputs, self._columns, self.encoding = inputs, columns, encoding
        self._ledger, self._sandbox, self._stash = ledger, sandbox, stash
        self._stashed: dict[str, tuple[int, int]] = {}
        self._read_files: set[InputFile] = set()
        self._notes: list[str] = []  # what was left out of each table, or guessed
        self._guessed: list[str] = []  # the other documents whose encoding was a guess

    def read(
        self, display: ProgressDisplay, most: int | None, *, parse: bool = False
    ) -> list[InputDocument]:
        """With `parse`, no file is left unread."""
        documents: list[InputDocument] = []
        for file in display.track("Reading", self._inputs.files):
            documents += self._documents_in(file, parse)
            if most and len(documents) >= most:
                break
        display.note(self._inputs.left_out, every=False)
        display.note(self._notes)
        return documents[:most]

    def parsed(self, document: InputDocument) -> InputDocument:
        """Reads it here, if it was left for the workers."""
        return self._documents_in(document.file, parse=True)[0] if document.unread else document

    def text(self, document: InputDocument) -> str | None:
        """`None` if the file has changed since its documents were found."""
        if document.content not in self._stashed and document.file not in self._read_files:
            self._read(document.file)
        if document.content not in self._stashed:
            return None
        offset, size = self._stashed[document.content]
        self._stash.seek(offset)
        return self._stash.read(size).decode()

    def say_guesses(self, display: ProgressDisplay, others: Iterable[str] = ()) -> None:
        """Names the documents whose encoding was a guess. The workers guessed that of `others`."""
        say_guesses(display, [*self._guessed, *others])

    def _documents_in(self, file: InputFile, parse: bool) -> list[InputDocument]:
        try:
            if file.fault:
                return [InputDocument(file.name, file, error=("unreadable_file", file.fault))]
            content = file_hash(file, self.encoding)
            if needs_a_parser(file.name) and os.path.getsize(file.path) and not parse:
                return [InputDocument(file.name, file, content, unread=True)]
        except OSError as error:
            fault = "unreadable_file", f"The file can't be opened: {error.strerror}."
            return [InputDocument(file.name, file, error=fault)]
        documents = []
        for inner, row, row_is_id, text_hash, fault, flags, notes in self._contents(file, content):
            name = document_id(file.name + inner, row, row_is_id, self._inputs.sole_file)
            self._notes += (f"{file.name}{inner}: {note}" for note in notes)
            if GUESSED_ENCODING in flags and row is None:
                self._guessed.append(name)
            documents.append(
                InputDocument(name, file, text_hash, False, fault and (*fault,), (*flags,))
            )
        return documents

    def _contents(self, file: InputFile, content: str) -> Sequence[Sequence[Any]]:
        # An archive may hold scans, which read differently once OCR is installed.
        reading = dataclasses.asdict(self._columns), ocr.is_installed()
        key = f"file:{digest(content, *reading)}"
        self._ledger.in_use.add(key)
        if known := self._ledger.get(key):
            return list(known)
        records = self._read(file)
        settled = not any(fault and fault[0] in PASSING_FAULTS for *_, fault, _, _ in records)
        with contextlib.suppress(OSError):
            # The hash differs if the file was being written meanwhile.
            if settled and file_hash(file, self.encoding) == content:
                self._ledger.put(key, records)
        return records

    def _read(self, file: InputFile) -> list[Sequence[Any]]:
        self._read_files.add(file)
        return [
            (
                found.path.removeprefix(file.name),
                found.row,
                found.row_is_id,
                "" if found.error else self._put_in_stash(found.text.encode()),
                found.error,
                found.flags,
                found.notes,
            )
            for found in self._sandbox.extract(
                file.name, Path(file.path), self._columns, self.encoding
            )
        ]

    def _put_in_stash(self, text: bytes) -> str:
        content = hashlib.sha256(text).hexdigest()[:32]
        if content not in self._stashed:
            self._stashed[content] = self._stash.seek(0, os.SEEK_END), len(text)
            self._stash.write(text)
        return content


def say_guesses(display: ProgressDisplay, guessed: Iterable[str]) -> None:
    if names := [*dict.fromkeys(guessed)]:
        more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
        guess = f"The encoding of {', '.join(names[:_MOST_NAMED])}{more} was guessed."
        display.note([f"{guess} If letters look wrong, name it with --encoding."])


def sha256_of(file: InputFile) -> str:
    with open(file.path, "rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def file_hash(file: InputFile, encoding: str | None) -> str:
    """Of all that decides which texts the file gives."""
    content, ending = sha256_of(file), suffix(file.name)
    # Of the files that the workers read, only those made of web pages may not state an encoding.
    is_affected = not needs_a_parser(file.name) or SUFFIXES[ending] in ("HTML", "MHTML", "EPUB")
    return digest(content, ending, READER_VERSION, encoding if is_affected else None)
