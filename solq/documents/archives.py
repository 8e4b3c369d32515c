"""List the files in a zip, a tar, a mailbox or an e-mail, within limits on what it unpacks to."""

import contextlib
import functools
import io
import itertools
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

from solq.documents import compression, mailbox
from solq.documents.document import MB, EncryptedError, ReadLimits, UnreadableError
from solq.documents.encoding import clean, decode_name
from solq.documents.formats import MAIL_START, fault_of, mail_format, may_be_mail, suffix
from solq.documents.prose import mail
from solq_client.folders import natural_order

# What macOS, Windows, Office and Thunderbird leave beside people's files.
_LITTER = re.compile(
    r"(?i)(^|/)(__MACOSX(/.*)?|\.DS_Store|\._[^/]*|~\$[^/]*|Thumbs\.db|desktop\.ini|[^/]*\.msf)$"
)
MAX_NESTING = 3
ENCRYPTED_FLAG, UTF8_NAME_FLAG = 0x1, 0x800

Member = tuple[str, Callable[[], bytes]]


class _Entry(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes]]


class Unpacker:
    def __init__(self, limits: ReadLimits) -> None:
        self._limits = limits
        self._bytes_left = limits.unpacked_bytes
        self._members_left = limits.zip_members

    def members(self, path: str, file: IO[bytes], depth: int = 0) -> Iterator[Member]:
        """Each file's path and a function that loads it or raises `UnreadableError`."""
        load = functools.partial(self._load_whole, file)
        kind = _container(path, _start(path, lambda: contextlib.nullcontext(file)))
        kind = kind or ("zip" if _is_nameless_zip(path, file) else None)
        if kind in (None, "e-mail"):
            yield path, load
        try:
            entries = self._entries(kind, file, depth) if kind else []
        except UnreadableError as error:
            failed = f"{path}/attachments" if kind == "e-mail" else path
            yield failed, functools.partial(_fail, error)
            return
        for entry in entries:
            name, load = f"{path}/{entry.name}", functools.partial(self._load_entry, entry)
            if not _container(name, _start(name, entry.open)):
                yield name, load
                continue
            try:
                yield from self.members(name, io.BytesIO(load()), depth + 1)
            except UnreadableError as error:
                yield name, functools.partial(_fail, error)

    def _entries(self, kind: str, file: IO[bytes], depth: int) -> list[_Entry]:
        is_mail = kind == "e-mail"
        with _unpacking("The zip" if kind == "zip" else "The file"):
            if is_mail:
                listed = self._attachments(file)
            else:
                file.seek(0)
                if compression.opened(file.read(16)):
                    file = io.BytesIO(self._load_whole(file))
                file.seek(0)
                listers = {"zip": _zip_entries, "tar": _tar_entries, "mailbox": self._mails}
                listed = listers[kind](file)
            wanted = (entry for entry in listed if not _LITTER.search(entry.name))
            entries = list(itertools.islice(wanted, self._members_left + 1))
        if entries and depth >= MAX_NESTING:
            raise UnreadableError("too_large", f"Archives are nested more than {MAX_NESTING} deep.")
        if not entries and not is_mail:
            holder = "mailbox holds no mail" if kind == "mailbox" else "archive holds no files"
            raise UnreadableError("empty_document", f"The {holder}.")
        # No entry is unpacked past the size that it declares, so these can be trusted.
        self._spend(sum(entry.size for entry in entries), len(entries))
        return sorted(entries, key=lambda entry: natural_order(entry.name))

    def _attachments(self, file: IO[bytes]) -> Iterator[_Entry]:
        # Reading the message itself has already reported these faults.
        with contextlib.suppress(UnreadableError), _unpacking("The file"):
            for name, data in mail.attachments(self._load_whole(file)):
                yield _Entry(clean(name), len(data), functools.partial(io.BytesIO, data))

    def _mails(self, file: IO[bytes]) -> Iterator[_Entry]:
        if b"\0" in file.read(4):  # UTF-16
            file = io.BytesIO(mail.in_eight_bits(self._load_whole(file)))
        for number, (offset, size) in enumerate(mailbox.spans(file), 1):
            opened = functools.partial(mailbox.opened, file, offset, size)
            yield _Entry(f"{number}.eml", size, opened)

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
        raise fault_of(error, f"{subject} is damaged") from error


def _container(path: str, start: bytes) -> str | None:
    """The format of a file that holds others."""
    return suffix(path)[1:] if suffix(path) in (".zip", ".tar") else mail_format(path, start)


def _start(path: str, opened: Callable[[], contextlib.AbstractContextManager[IO[bytes]]]) -> bytes:
    """Enough of a file to tell whether it is mail. Any fault in it is reported when it is read."""
    if may_be_mail(path):
        with contextlib.suppress(UnreadableError), _unpacking("The file"), opened() as file:
            is_plain = compression.plain_name(path) == path
            data = file.read(MAIL_START if is_plain else MB)  # bzip2 unpacks only whole blocks
            return stream.read(MAIL_START) if (stream := compression.opened(data)) else data
    return b""


def _is_nameless_zip(path: str, file: IO[bytes]) -> bool:
    file.seek(0)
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
            raise EncryptedError("The file is encrypted in its zip. Unpack it with its password.")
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
