"""The files that a run sends through `/v1/files`. The ledger lists them, so that none is left."""

import codecs
import io
import json
from typing import IO

from solq.api_errors import APIError
from solq.json_text import Json
from solq_cli.commands.resumable.ledger import Ledger
from solq_client.client import Client

# A worker reads a file whole, so small ones keep its memory flat.
BUNDLE_BYTES = 1 << 19
_UPLOAD = "upload:"


class Uploader:
    def __init__(self, client: Client, ledger: Ledger) -> None:
        self._client, self._ledger = client, ledger

    def upload(self, name: str, file: IO[bytes], content_hash: str | None = None) -> str:
        uploaded = self._client.request("POST", "/v1/files", files={"file": (name, file)})
        file_id: str = uploaded["id"]
        self._ledger.put(f"{_UPLOAD}{content_hash or file_id}", file_id)
        return file_id

    def earlier(self, content_hash: str) -> str | None:
        """The id under which a run that was stopped sent this file, if it is still there."""
        file_id = self._ledger.get(f"{_UPLOAD}{content_hash}")
        return str(file_id) if file_id and self._is_found("GET", file_id) else None

    def delete(self, content_hash: str) -> None:
        self._is_found("DELETE", self._ledger.get(f"{_UPLOAD}{content_hash}"))
        self._ledger.put(f"{_UPLOAD}{content_hash}", None)

    def delete_all(self) -> None:
        """Or each run would leave a copy of its input in the database until retention ends."""
        for note in self._ledger.keys(_UPLOAD):
            self.delete(note.removeprefix(_UPLOAD))

    def _is_found(self, method: str, file_id: str) -> bool:
        try:
            self._client.request(method, f"/v1/files/{file_id}")
        except APIError as error:
            if error.status != 404:
                raise
            return False
        return True


class Bundles:
    """Sends rows, many to a JSON file."""

    def __init__(self, uploader: Uploader) -> None:
        self._uploader = uploader
        self._rows: list[bytes] = []
        self._size = 0

    def add(self, row: Json) -> str | None:
        """Returns a file's id if this row has filled it."""
        self._rows.append(json.dumps(row, ensure_ascii=False).encode())
        self._size += len(self._rows[-1])
        return self.flush() if self._size > BUNDLE_BYTES else None

    def flush(self) -> str | None:
        if not self._rows:
            return None
        # The mark and the brackets leave the worker nothing to guess, whatever the rows hold.
        content = codecs.BOM_UTF8 + b"[" + b",".join(self._rows) + b"]"
        self._rows, self._size = [], 0
        return self._uploader.upload("rows.json", io.BytesIO(content))
