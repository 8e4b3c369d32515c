"""List the files in a zip, a tar or an e-mail, within the limits on what it unpacks to."""

import contextlib
import functools
import io
import itertools
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

from solq.documents import compression
from solq.documents.document import MB, ReadLimits, UnreadableError
from solq.documents.encoding import clean, decode_name
from solq.documents.formats import suffix
from solq.documents.prose import mail

# What macOS, Windows and Office leave beside people's files.
LITTER = re.compile(
    r"(^|/)(__MACOSX(/.*)?|\.DS_Store|\._[^/]*|~\$[^/]*|Thumbs\.db|desktop\.ini)$", re.IGNORECASE
)
MAX_NESTING = 3
ENCRYPTED_FLAG, UTF8_NAME_FLAG = 0x1, 0x800

Member = tuple[str, Callable[[], bytes]]


class _Entry(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes]]


def natural_order(path: str) -> list[list[str]]:
    """Sorts `2.txt` before `10.txt`, and a folder's files together."""
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.casefold())
    return [padded.split("/"), [path]]


class Unpacker:
    def __init__(self, limits: ReadLimits) -> None:
        self._limits = limits
        self._bytes_left = limits.unpacked_bytes
        self._members_left = limits.zip_members

    def members(self, path: str, file: IO[bytes], depth: int = 0) -> Iterator[Member]:
        """Each file's path and a function that loads it or raises `UnreadableError`."""
        load = functools.partial(self._load_whole, file)
        try:
            if not _holds_files(path) and not _is_nameless_zip(path, file):
                yield path, load
                return
            if suffix(path) == ".eml":
                yield path, load
            entries = self._entries(path, file, depth)
        except UnreadableError as error:
            failed = f"{path}/attachments" if suffix(path) == ".eml" else path
            yield failed, functools.partial(_fail, error)
            return
        for entry in entries:
            name, load = f"{path}/{entry.name}", functools.partial(self._load_entry, entry)
            if not _holds_files(name):
                yield name, load
                continue
            try:
                yield from self.members(name, io.BytesIO(load()), depth + 1)
            except UnreadableError as error:
                yield name, functools.partial(_fail, error)

    def _entries(self, path: str, file: IO[bytes], depth: int) -> list[_Entry]:
        is_mail = suffix(path) == ".eml"
        with _unpacking("The zip" if suffix(path) in ("", ".zip") else "The file"):
            if is_mail:
                listed = self._attachments(file)
            else:
                is_plain = compression.plain_name(path) == path
                file = file if is_plain else io.BytesIO(self._load_whole(file))
                listed = _tar_entries(file) if suffix(path) == ".tar" else _zip_entries(file)
            wanted = (entry for entry in listed if not LITTER.search(entry.name))
            entries = list(itertools.islice(wanted, self._members_left + 1))
        if entries and depth >= MAX_NESTING:
            raise UnreadableError("too_large", f"Archives are nested more than {MAX_NESTING} deep.")
        if not entries and not is_mail:
            raise UnreadableError("empty_document", "The archive holds no files.")
        # No entry is unpacked past the size that it declares, so these can be trusted.
        self._spend(sum(entry.size for entry in entries), len(entries))
        return sorted(entries, key=lambda entry: natural_order(entry.name))

    def _attachments(self, file: IO[bytes]) -> Iterator[_Entry]:
        # Reading the message itself has already reported these faults.
        with contextlib.suppress(UnreadableError, RecursionError):
            for name, data in mail.attachments(self._load_whole(file)):
                yield _Entry(clean(name), len(data), functools.partial(io.BytesIO, data))

    def _load_whole(self, file: IO[bytes]) -> bytes:
        self._check_size(file.seek(0, io.SEEK_END))
        file.seek(0)
        return self._decompressed(file.read())

    def _load_entry(self, entry: _Entry) -> bytes:
        self._check_size(entry.size)
        with _unpacking("The file"), entry.open() as file:
            return self._decompressed(file.read(entry.size + 1))

    def _decompressed(self, data: bytes, depth: int = 0) -> bytes:
        if (stream := compression.opened(data)) is None:
            return data
        if depth >= MAX_NESTING:
            raise UnreadableError("too_large", f"The file is compressed over {MAX_NESTING} times.")
        unpacked = io.BytesIO()
        with _unpacking("The file"), stream:
            while piece := stream.read(MB):
                self._spend(unpacked.write(piece), 0)
                if unpacked.tell() > self._limits.file_bytes:
                    limit = f"{self._limits.file_bytes // MB:,} MB"
                    raise UnreadableError("too_large", f"The file unpacks to over {limit}.")
        return self._decompressed(unpacked.getvalue(), depth + 1)

    def _spend(self, size: int, members: int) -> None:
        if size > self._bytes_left or members > self._members_left:
            raise UnreadableError(
                "too_large",
                f"The archive unpacks to more than {self._limits.unpacked_bytes // MB:,} MB or "
                f"{self._limits.zip_members:,} files. Unpack it, and give the folder instead.",
            )
        self._bytes_left -= size
        self._members_left -= members

    def _check_size(self, size: int) -> None:
        if size > self._limits.file_bytes:
            raise UnreadableError(
                "too_large",
                f"The file has {size:,} bytes and the limit is {self._limits.file_bytes // MB} MB.",
            )


@contextlib.contextmanager
def _unpacking(subject: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, UnreadableError):
        raise
    except Exception as error:  # Each decompressor has its own.
        raise UnreadableError("corrupt_file", f"{subject} is damaged: {error}.") from error


def _holds_files(path: str) -> bool:
    return suffix(path) in (".zip", ".tar", ".eml")


def _is_nameless_zip(path: str, file: IO[bytes]) -> bool:
    if suffix(path) or file.read(4) != b"PK\x03\x04":
        return False
    try:
        # Office files, OpenDocument files and EPUBs are zips too.
        return not {"[Content_Types].xml", "mimetype"} & {*zipfile.ZipFile(file).namelist()}
    except zipfile.BadZipFile:
        return True


def _zip_entries(file: IO[bytes]) -> Iterator[_Entry]:
    archive = zipfile.ZipFile(file)

    def open_entry(entry: zipfile.ZipInfo) -> IO[bytes]:
        if entry.flag_bits & ENCRYPTED_FLAG:
            raise UnreadableError(
                "encrypted_file", "The file is encrypted in its zip. Unpack it with its password."
            )
        return archive.open(entry)

    for entry in archive.infolist():
        if not (name := _entry_name(entry)).endswith("/"):
            yield _Entry(name, entry.file_size, functools.partial(open_entry, entry))


def _tar_entries(file: IO[bytes]) -> Iterator[_Entry]:
    archive = tarfile.TarFile(fileobj=file, encoding="utf-8")

    def open_entry(entry: tarfile.TarInfo) -> IO[bytes]:
        if not entry.isfile() or (content := archive.extractfile(entry)) is None:
            raise UnreadableError("unsupported_format", "It is a link, or not a regular file.")
        return content

    for entry in archive:
        if not entry.isdir():
            name = decode_name(entry.name.encode(errors="surrogateescape")).removeprefix("./")
            yield _Entry(name, entry.size, functools.partial(open_entry, entry))


def _entry_name(entry: zipfile.ZipInfo) -> str:
    stored = entry.filename.encode()
    # From Python 3.12, zipfile takes the name from the Unicode field that WinRAR and 7-Zip add.
    if not entry.flag_bits & UTF8_NAME_FLAG and entry.filename == entry.orig_filename:
        stored = entry.filename.encode("cp437")
    return decode_name(stored).replace("\\", "/")


def _fail(error: UnreadableError) -> bytes:
    raise error
