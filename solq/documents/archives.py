"""List the files that a zip holds, within the limits on what it unpacks to."""

import functools
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from typing import IO

from solq.documents.document import MB, ReadLimits, UnreadableError
from solq.documents.encoding import decode_name
from solq.documents.formats import suffix

# What macOS, Windows and Office leave beside people's files.
LITTER = re.compile(
    r"(^|/)(__MACOSX(/.*)?|\.DS_Store|\._[^/]*|~\$[^/]*|Thumbs\.db|desktop\.ini)$", re.IGNORECASE
)
MAX_NESTING = 3
ENCRYPTED_FLAG, UTF8_NAME_FLAG = 0x1, 0x800

Member = tuple[str, Callable[[], bytes]]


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
        try:
            if not _is_archive(path, file):
                yield path, functools.partial(self._load_whole, file)
                return
            archive, entries = self._open(path, file, depth)
        except UnreadableError as error:
            yield path, functools.partial(_fail, error)
            return
        for name, entry in entries:
            load = functools.partial(self._load_entry, archive, entry)
            if suffix(name) != ".zip":
                yield name, load
                continue
            try:
                yield from self.members(name, io.BytesIO(load()), depth + 1)
            except UnreadableError as error:
                yield name, functools.partial(_fail, error)

    def _open(
        self, path: str, file: IO[bytes], depth: int
    ) -> tuple[zipfile.ZipFile, list[tuple[str, zipfile.ZipInfo]]]:
        if depth >= MAX_NESTING:
            raise UnreadableError("too_large", f"Zips are nested more than {MAX_NESTING} deep.")
        try:
            archive = zipfile.ZipFile(file)
        except (zipfile.BadZipFile, ValueError, OSError, NotImplementedError) as error:
            raise UnreadableError("corrupt_file", f"The zip is damaged: {error}.") from error
        named = ((f"{path}/{_entry_name(entry)}", entry) for entry in archive.infolist())
        entries = [
            pair for pair in named if not pair[0].endswith("/") and not LITTER.search(pair[0])
        ]
        if not entries:
            raise UnreadableError("empty_document", "The zip holds no files.")
        # zipfile never unpacks more than an entry declares, so these sizes can be trusted.
        size = sum(entry.file_size for _, entry in entries)
        if size > self._bytes_left or len(entries) > self._members_left:
            raise UnreadableError(
                "too_large",
                f"The zip unpacks to more than {self._limits.unpacked_bytes // MB:,} MB or "
                f"{self._limits.zip_members:,} files. Unpack it, and give the folder instead.",
            )
        self._bytes_left -= size
        self._members_left -= len(entries)
        return archive, sorted(entries, key=lambda pair: natural_order(pair[0]))

    def _load_whole(self, file: IO[bytes]) -> bytes:
        self._check_size(file.seek(0, io.SEEK_END))
        file.seek(0)
        return file.read()

    def _load_entry(self, archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
        if entry.flag_bits & ENCRYPTED_FLAG:
            raise UnreadableError(
                "encrypted_file", "The file is encrypted in its zip. Unpack it with its password."
            )
        self._check_size(entry.file_size)
        try:
            with archive.open(entry) as file:
                return file.read(entry.file_size + 1)
        except MemoryError:
            raise
        except Exception as error:  # each decompressor has its own
            raise UnreadableError(
                "corrupt_file", f"The file can't be unpacked: {error}."
            ) from error

    def _check_size(self, size: int) -> None:
        if size > self._limits.file_bytes:
            raise UnreadableError(
                "too_large",
                f"The file has {size:,} bytes and the limit is {self._limits.file_bytes // MB} MB.",
            )


def _is_archive(path: str, file: IO[bytes]) -> bool:
    if suffix(path):
        return suffix(path) == ".zip"
    if file.read(4) != b"PK\x03\x04":
        return False
    try:
        return "[Content_Types].xml" not in zipfile.ZipFile(file).namelist()  # DOCX and XLSX
    except zipfile.BadZipFile:
        return True


def _entry_name(entry: zipfile.ZipInfo) -> str:
    stored = entry.filename.encode()
    # From Python 3.12, zipfile takes the name from the Unicode field that WinRAR and 7-Zip add.
    if not entry.flag_bits & UTF8_NAME_FLAG and entry.filename == entry.orig_filename:
        stored = entry.filename.encode("cp437")
    return decode_name(stored).replace("\\", "/")


def _fail(error: UnreadableError) -> bytes:
    raise error
