"""API keys. Only their hashes are stored; a key has 256 random bits, so a fast hash will do."""

import hashlib
import re
import secrets
from dataclasses import dataclass

import sqlalchemy as sa

from solq.errors import KeyNameTakenError, SolqError, UnknownKeyNameError
from solq.store.db.database import Transaction
from solq.store.db.schema import api_keys

# This owner has the work that is submitted with SOLQ_API_KEY, or with no key at all.
DEFAULT_OWNER = "default"
# A command that runs without a server uses an owner with this prefix. A key's name cannot contain a
# colon, so the two never clash.
LOCAL_OWNER = "local:"


@dataclass(frozen=True)
class KeyRecord:
    hash: str
    name: str
    hint: str
    admin: bool
    requests_per_minute: int | None
    tokens_per_minute: int | None
    created_at: float
    revoked_at: float | None


def hash_key(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def create(
    tx: Transaction,
    name: str,
    admin: bool = False,
    requests_per_minute: int | None = None,
    tokens_per_minute: int | None = None,
) -> str:
    """Work belongs to a key's name, so a key with a revoked key's name takes it over."""
    if not re.fullmatch(r"\w[\w.@-]{0,63}", name) or name == DEFAULT_OWNER:
        raise SolqError(
            "A key's name has up to 64 letters, digits, dots, dashes, @ and underscores, "
            f"and is not {DEFAULT_OWNER!r}."
        )
    if any(key.name == name and not key.revoked_at for key in every(tx)):
        raise KeyNameTakenError(name)
    key = f"solq_{secrets.token_urlsafe(32)}"
    record = KeyRecord(
        hash_key(key), name, key[:9], admin, requests_per_minute, tokens_per_minute, tx.now, None
    )
    tx.execute(api_keys.insert(), vars(record))
    return key


def revoke(tx: Transaction, name: str) -> None:
    active = api_keys.update().where(api_keys.c.name == name, api_keys.c.revoked_at.is_(None))
    if not tx.execute(active.values(revoked_at=tx.now)).rowcount:
        raise UnknownKeyNameError(name)


def every(tx: Transaction) -> list[KeyRecord]:
    rows = tx.execute(sa.select(api_keys).order_by(api_keys.c.created_at))
    return [KeyRecord(**row._asdict()) for row in rows]
