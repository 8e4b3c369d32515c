"""What the store and the workers raise. Each states a fact.

`advice.py` adds what an operator can do about it, and the API's `http/errors.py` its status.
"""

from solq_client.errors import SolqError as SolqError


class StoreUnavailableError(SolqError):
    """The database is down, full, busy or not migrated. Trying again later may work."""

    @property
    def may_be_starting(self) -> bool:
        """A server that refuses the password or lacks the database has started."""
        return "FATAL" not in str(self) or "the database system is" in str(self)


class DiskFullError(StoreUnavailableError):
    def __init__(self) -> None:
        super().__init__("The database's disk is full.")


class OldSchemaError(StoreUnavailableError):
    """The database has no tables, or those of an earlier version."""


class NewerSchemaError(StoreUnavailableError):
    pass


class BadDatabaseUrlError(SolqError):
    def __init__(self) -> None:
        super().__init__("The database's URL cannot be read.")


class BadEncryptionKeyError(SolqError):
    def __init__(self) -> None:
        super().__init__("An encryption key is not 32 bytes in URL-safe base64.")


class MissingKeyError(SolqError):
    def __init__(self) -> None:
        super().__init__("Stored data is encrypted with a key that this process lacks.")


class UnknownKeyNameError(SolqError):
    def __init__(self, name: str) -> None:
        super().__init__(f"There is no active key named {name!r}.")


class KeyNameTakenError(SolqError):
    def __init__(self, name: str) -> None:
        super().__init__(f"There is a key named {name!r} already.")


class FileDeletedError(SolqError):
    def __init__(self, file_id: str) -> None:
        super().__init__(f"The file {file_id} has been deleted.")
        self.file_id = file_id


class WrongStatusError(SolqError):
    def __init__(self, status: str, action: str) -> None:
        super().__init__(f"A batch that is {status} cannot be {action}.")


class JobInBatchError(SolqError):
    def __init__(self, batch_id: str) -> None:
        super().__init__(f"This job is part of {batch_id}.")


class IdempotencyConflictError(SolqError):
    def __init__(self, first_id: str) -> None:
        super().__init__(f"This Idempotency-Key already made {first_id}, from a different request.")
