"""What a person can do about an error. Responses, commands and logs all word it through here."""

from solq import errors

_REMEDIES: dict[type[BaseException], str] = {
    errors.OldSchemaError: "Run `solq migrate`.",
    errors.NewerSchemaError: "Upgrade solq.",
    errors.BadDatabaseUrlError: (
        "SOLQ_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/NAME."
    ),
    errors.BadEncryptionKeyError: (
        "Check SOLQ_ENCRYPTION_KEYS. Make a key with: openssl rand -base64 32 | tr '+/' '-_'"
    ),
    errors.MissingKeyError: (
        "Add that key to SOLQ_ENCRYPTION_KEYS after the current one, in every process."
    ),
    errors.UnknownKeyNameError: "See `solq keys list`.",
    errors.KeyNameTakenError: "Revoke it, or pick another name.",
    errors.JobInBatchError: "Delete the batch instead.",
    errors.IdempotencyConflictError: "Use a new key for each new request.",
}


def explain(error: BaseException) -> str:
    """The error's own message, followed by its remedy if it has one."""
    remedy = _REMEDIES.get(type(error))
    return f"{error} {remedy}" if remedy else str(error)
