"""A batch's input: sends rows and documents to the service."""

import asyncio
import io
import json
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

from solq_client.errors import APIError
from solq_client.folders import walk
from solq_client.tables import Table
from solq_client.transport import Transport, encode, segment

MAPS, SUMMARIES, EMBEDDINGS = "/v1/maps", "/v1/summaries", "/v1/embedding_batches"
DIGESTS = "/v1/digests"
Document = str | os.PathLike[str]

# A worker reads a file whole, so a large table goes as several.
_BYTES_PER_FILE = 4 << 20
_MOST_TEXTS_IN_A_BODY = 50_000
_LONGEST_PATH = 1024


def json_arrays(
    rows: Iterable[dict[str, Any]],
    size: int,
    columns: Iterable[str] = (),
    encode: Callable[[Any], bytes] = encode,
) -> Iterator[bytes]:
    """Packs rows into arrays of about `size` bytes.

    The first row of each names all the `columns`, as the service needs.
    """
    blank, array, filled = dict.fromkeys(columns), list[bytes](), 0
    for row in rows:
        array.append(encode(row if array else blank | row))
        filled += len(array[-1])
        if filled >= size:
            yield b"[%s]" % b",".join(array)
            array, filled = [], 0
    if array:
        yield b"[%s]" % b",".join(array)


async def upload(transport: Transport, name: str, file: IO[bytes] | bytes) -> str:
    return str((await transport.request("POST", "/v1/files", files={"file": (name, file)}))["id"])


async def send_rows(
    transport: Transport, rows: Table, fields: dict[str, Any], key: str | None
) -> tuple[Any, list[str]]:
    """Returns the batch, and the ids of the files that held its rows if they were too many."""
    pieces = json_arrays(
        rows.as_json(), _BYTES_PER_FILE, await asyncio.to_thread(rows.column_names)
    )
    first, second = await asyncio.to_thread(lambda: (next(pieces, b"[]"), next(pieces, None)))
    if second is None:
        body = fields | {"rows": json.loads(first)}
        if batch := await _post_if_small(transport, MAPS, body, key):
            return batch, []
    files, file_ids = chain([first], filter(None, [second]), pieces), []
    try:
        while piece := await asyncio.to_thread(next, files, b""):
            file_ids.append(await upload(transport, "rows.json", piece))
        body = fields | {"file_id": file_ids}
        return await transport.request("POST", MAPS, json=body, idempotency_key=key), file_ids
    except APIError as error:
        if error.status < 500:  # Otherwise the batch may exist, and need them.
            await delete_files(transport, file_ids)
        raise


async def delete_files(transport: Transport, file_ids: list[str]) -> None:
    """Empties the list, so that no file is deleted twice."""
    while file_ids:
        try:
            await transport.request("DELETE", f"/v1/files/{segment(file_ids.pop())}")
        except APIError as error:
            if error.status != 404:
                raise


async def send_documents(
    transport: Transport,
    route: str,
    documents: list[Document],
    fields: dict[str, Any],
    key: str | None,
) -> Any:
    texts = [document for document in documents if isinstance(document, str)]
    files: list[tuple[str, bytes | _LazyFile]]
    if len(texts) < len(documents):
        files = [
            (str(number), _utf8(each)) if isinstance(each, str) else (_name(each), _LazyFile(each))
            for number, each in enumerate(documents, 1)
        ]
    else:
        if len(texts) <= _MOST_TEXTS_IN_A_BODY and sum(map(len, texts)) <= _BYTES_PER_FILE:
            body = fields | {"documents": [{"text": text} for text in texts]}
            if batch := await _post_if_small(transport, route, body, key):
                return batch
        lines = (encode({"id": number, "text": text}) for number, text in enumerate(texts, 1))
        files = [("texts.jsonl", await asyncio.to_thread(b"\n".join, lines))]
        fields = fields | {"id_column": "id", "text_column": "text"}
    # The service compares a form's files by content, so the key also holds for a second run.
    return await transport.request(
        "POST",
        route,
        data={name: _form_field(value) for name, value in fields.items() if value is not None},
        files=[("files", file) for file in files],
        idempotency_key=key,
    )


def list_texts(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str):
        raise TypeError("`texts` takes a list of texts. For one text, use generate.")
    if hasattr(texts, "columns"):
        raise TypeError("`texts` takes one column, not a table. For a table, use map.")
    return list(texts.to_pylist() if hasattr(texts, "to_pylist") else texts)


class _Listed(list[Document]):
    """Documents that have been checked, with each folder replaced by its files."""


def list_documents(given: Document | Iterable[Document]) -> list[Document]:
    """A `str` is always a text, so that no one's text can make the client read a file."""
    if isinstance(given, _Listed):
        return given
    if hasattr(given, "columns") or isinstance(given, dict):
        raise TypeError("This takes texts or paths. Pass one column, or a dict's values.")
    documents = _Listed()
    for each in [given] if isinstance(given, str | os.PathLike) else given:
        if isinstance(each, os.PathLike):
            documents += _files_in(Path(each))
        elif isinstance(each, str):
            if len(each) < _LONGEST_PATH and os.path.splitext(each)[1] and os.path.isfile(each):
                message = f"{each!r} is taken as a text. For the file, pass a pathlib.Path."
                warnings.warn(message, stacklevel=3)
            documents.append(each)
        else:
            raise TypeError(f"This takes texts or paths, but not {each!r:.100}.")
    return documents


async def _post_if_small(
    transport: Transport, path: str, body: dict[str, Any], key: str | None
) -> Any:
    """Returns None if the body is over the service's limit, which its operator chooses."""
    try:
        return await transport.request("POST", path, json=body, idempotency_key=key)
    except APIError as error:
        if error.status != 413:
            raise
        return None


def _files_in(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for found in walk(str(path), set()):
        if found.fault:
            warnings.warn(f"Left out {found.path}. {found.fault}", stacklevel=4)
        elif not found.left_out:
            yield Path(found.path)


def _name(path: os.PathLike[str]) -> str:
    return _utf8(Path(path).name).decode()


def _utf8(text: str) -> bytes:
    """Half of a surrogate pair becomes U+FFFD, as it does in a JSON body."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


def _form_field(value: Any) -> str:
    return _utf8(value).decode() if isinstance(value, str) else encode(value).decode()


class _LazyFile(io.RawIOBase):
    """Open only while it is read, since a folder may hold more files than a process can open."""

    def __init__(self, path: os.PathLike[str]) -> None:
        self._path, self._position = path, 0
        with open(path, "rb") as file:
            self._size = file.seek(0, os.SEEK_END)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        left = self._size - self._position  # The request has stated its length.
        with open(self._path, "rb") as file:
            file.seek(self._position)
            data = file.read(left if size < 0 else min(size, left))
        if left and not data:
            raise OSError(f"{os.fspath(self._path)} changed while it was being sent.")
        self._position += len(data)
        return data
