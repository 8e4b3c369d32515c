"""Turns a `response_format` into a grammar for constrained decoding."""

from functools import lru_cache
from json import dumps

from llguidance import LLMatcher

from solq.errors import APIError
from solq.request import ResponseFormat
from solq.schema_formats import with_exact_formats

MAX_SCHEMA_BYTES = 256_000


def grammar_for(response_format: ResponseFormat | None) -> str | None:
    """Raises `APIError` for a schema that decoding could not guarantee."""
    if response_format is None or response_format.type == "text":
        return None
    given = response_format.json_schema
    schema = with_exact_formats(given.definition) if given else {"type": "object"}
    # That key could make the compiler lenient, and so void the guarantee.
    return _compile(dumps({key: value for key, value in schema.items() if key != "x-guidance"}))


@lru_cache(maxsize=64)
def _compile(schema: str) -> str:
    if len(schema) > MAX_SCHEMA_BYTES:
        raise _unsupported(f"it is over {MAX_SCHEMA_BYTES} bytes")
    try:
        # Small models that are free to emit whitespace may emit nothing else.
        grammar = LLMatcher.grammar_from_json_schema(
            schema,
            overrides={"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "},
        )
    except ValueError as error:
        raise _unsupported(str(error)) from None
    if problem := LLMatcher.validate_grammar(grammar):
        raise _unsupported(problem.splitlines()[0][:300])
    return grammar


def _unsupported(reason: str) -> APIError:
    message = f"This JSON schema cannot be enforced: {reason}. Simplify or correct it."
    return APIError(400, "unsupported_schema", message, "response_format")
