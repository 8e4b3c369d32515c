"""Sending documents to the service, through `/v1/files`."""

import codecs
import io
import json
from typing import IO

from solq.api_errors import APIError
from solq.documents.encoding import clean
from solq.documents.formats import suffix
from solq.summaries.options import MAX_ID_LENGTH
from solq.summaries.results import failed_result
from solq_cli.commands.summarize.ledger import Ledger
from solq_cli.commands.summarize.memory import Memory
from solq_cli.commands.summarize.survey import Entry, file_hash
from solq_client.client import Client

# A worker reads a file whole, so small ones keep its memory flat.
BUNDLE_BYTES = 1 << 19
UPLOAD = "upload:"


class Uploads:
    """Texts travel many to a JSONL file, and a file that needs a parser as it is."""

    def __init__(self, client: Client, memory: Memory, encoding: str | None = None) -> None:
        self._client, self._memory, self._encoding = client, memory, encoding
        self._bundle: list[bytes] = []
        self._bundle_bytes = 0
        self.documents: list[dict[str, str]] = []
        self.keys: dict[str, str] = {}  # by the `document_id` that the service will report

    def add(self, key: str, entry: Entry, text: str | None) -> None:
        name = clean(entry.id[: MAX_ID_LENGTH // 4])  # as the service's reader will spell it
        if not name or name in self.keys:
            name = f"{name}~{key}"
        if entry.unread:
            if file_id := self._upload_unread(key, entry):
                self.keys[name] = key
                self.documents.append({"id": name, "file_id": file_id})
        elif text:
            self.keys[name] = key
            self._bundle.append(json.dumps({"id": name, "text": text}, ensure_ascii=False).encode())
            self._bundle_bytes += len(self._bundle[-1])
            if self._bundle_bytes > BUNDLE_BYTES:
                self.flush()

    def flush(self) -> None:
        if self._bundle:
            # The mark leaves the worker nothing to guess, whatever the texts hold.
            content = codecs.BOM_UTF8 + b"\n".join(self._bundle)
            file_id = self._upload("texts.jsonl", io.BytesIO(content))
            self.documents.append({"file_id": file_id})
            self._bundle, self._bundle_bytes = [], 0

    def _upload_unread(self, key: str, entry: Entry) -> str | None:
        ledger, note = self._memory.ledger, f"{UPLOAD}{entry.content}"
        try:
            if (earlier := ledger.get(note)) and _exists(self._client, f"/v1/files/{earlier}"):
                return str(earlier)
            with open(entry.file.path, "rb") as file:
                file_id = self._upload(f"document{suffix(entry.file.name)}", file, note)
            if file_hash(entry.file, self._encoding) == entry.content:
                return file_id
            ledger.put(note, None)
            _delete_file(self._client, file_id)
        except OSError:
            pass  # Like a file that changed, it is reported as not run.
        except APIError as error:
            if error.status != 413:
                raise
            failure = failed_result(entry.id, "too_large", error.message)
            self._memory.record(key, {"id": f"item_{entry.content[:28]}", **failure})
        return None

    def _upload(self, name: str, content: IO[bytes], note: str | None = None) -> str:
        uploaded = self._client.request("POST", "/v1/files", files={"file": (name, content)})
        file_id: str = uploaded["id"]
        self._memory.ledger.put(note or f"{UPLOAD}{file_id}", file_id)
        return file_id


def delete_uploads(client: Client, ledger: Ledger) -> None:
    """Or each run would leave a copy of its input in the database until retention removes it."""
    for note in ledger.keys(UPLOAD):
        _delete_file(client, ledger.get(note))
        ledger.put(note, None)


def _delete_file(client: Client, file_id: str) -> None:
    _exists(client, f"/v1/files/{file_id}", "DELETE")


def _exists(client: Client, path: str, method: str = "GET") -> bool:
    try:
        client.request(method, path)
    except APIError as error:
        if error.status != 404:
            raise
        return False
    return True
