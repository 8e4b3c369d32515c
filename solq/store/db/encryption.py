"""Column types. All of users' content passes through `Content`, and so through the codec."""

import hashlib
import hmac
import json
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from sqlalchemy import Dialect, LargeBinary, String, TypeDecorator
from sqlalchemy.types import TypeEngine

from solq.errors import BadEncryptionKeyError, MissingKeyError
from solq.store.db.large_values import noticed

_PLAIN = b"\x00"
_FERNET = b"\x01"


class Codec:
    """A stored value is a format byte, then the data. The first key writes; all keys read."""

    def __init__(self, keys: Sequence[str] = ()) -> None:
        try:
            self._fernet = MultiFernet([Fernet(key) for key in keys]) if keys else None
        except ValueError:
            raise BadEncryptionKeyError from None
        self._hash_keys = [
            hashlib.sha256(f"content hash {key}".encode()).digest() for key in (*keys, "")
        ]
        # Names this set of keys, in any order, without giving them away.
        self.keyring = hashlib.sha256(b"".join(sorted(set(self._hash_keys)))).hexdigest()[:16]

    def encode(self, data: bytes) -> bytes:
        return _FERNET + self._fernet.encrypt(data) if self._fernet else _PLAIN + data

    def decode(self, stored: bytes) -> bytes:
        if stored[:1] == _PLAIN:
            return stored[1:]
        if self._fernet is None:
            raise MissingKeyError
        try:
            return self._fernet.decrypt(stored[1:])
        except InvalidToken:
            raise MissingKeyError from None

    def hash(self, data: bytes) -> str:
        """Keyed, so that a stolen database cannot confirm a guess at a prompt."""
        return hmac.digest(self._hash_keys[0], data, "sha256").hex()

    def hashes(self, data: bytes) -> list[str]:
        """What `hash` gave under each key and under none, to find rows from before a rotation."""
        return [hmac.digest(key, data, "sha256").hex() for key in self._hash_keys]


# A column type sees only the dialect, and each SQLAlchemy engine has its own dialect object.
CODECS: WeakKeyDictionary[Dialect, Codec] = WeakKeyDictionary()


class Content(TypeDecorator[Any]):
    impl = LargeBinary
    cache_ok = True

    def to_bytes(self, value: Any) -> bytes:
        return bytes(value)

    def from_bytes(self, data: bytes) -> Any:
        return data

    def process_bind_param(self, value: Any, dialect: Dialect) -> bytes | None:
        return None if value is None else noticed(CODECS[dialect].encode(self.to_bytes(value)))

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Any:
        return None if value is None else self.from_bytes(CODECS[dialect].decode(noticed(value)))


class JsonContent(Content):
    cache_ok = True

    def to_bytes(self, value: Any) -> bytes:
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        return text.encode(errors="surrogatepass")

    def from_bytes(self, data: bytes) -> Any:
        return json.loads(data.decode(errors="surrogatepass"))


class Name(TypeDecorator[str]):
    """An id or other short name, ordered by its bytes on both databases."""

    impl = String
    cache_ok = True

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[Any]:
        return String(collation="C") if dialect.name == "postgresql" else String()

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        # PostgreSQL refuses NUL, which a user can put in any id that we look up.
        return value if value is None else value.replace("\x00", "\ufffd")
