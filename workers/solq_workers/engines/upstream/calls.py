"""Tool calls through an upstream: forcing one with a schema, and checking those that come back."""

import json
import re

import jsonschema_rs

from solq.jobs.request import JobRequest
from solq.json_text import Json
from solq.prompting.grammar import arguments_schema
from solq.prompting.schemas import rewritten
from solq_workers.engines.upstream.errors import RefusedError

_HEAD = re.compile(r'\s*{\s*"name"\s*:\s*"([^"]+)"\s*,\s*"arguments"\s*:\s*')
_HERMES_CALL = re.compile(r"<tool_call>(.*?)(?:(?<=})\s*</tool_call>|\Z)", re.DOTALL)


def call_schema(request: JobRequest) -> Json:
    """Of one call, for a server that cannot be made to call a tool but can follow a schema."""
    definitions, choices = {}, []
    for at, tool in enumerate(request.callable_tools):
        place = f"#/$defs/tool{at}"
        definitions[f"tool{at}"] = _moved(arguments_schema(tool), place)
        properties = {"name": {"type": "string", "enum": [tool.name]}, "arguments": {"$ref": place}}
        shape = {"properties": properties, "required": list(properties)}
        choices.append({"type": "object", **shape, "additionalProperties": False})
    return (choices[0] if len(choices) == 1 else {"anyOf": choices}) | {"$defs": definitions}


def calls_in(text: str) -> list[Json]:
    """From an answer to `call_schema`, which the cap may have cut short."""
    try:
        call = json.loads(text)
        return [
            {"name": call["name"], "arguments": json.dumps(call["arguments"], ensure_ascii=False)}
        ]
    except (ValueError, KeyError, TypeError):
        head = _HEAD.match(text)
        return [{"name": head[1], "arguments": text[head.end() :]}] if head else []


def calls_left_in(text: str) -> tuple[str, list[Json]]:
    """The answer and the calls in a text that the server did not parse.

    llama.cpp learns a model's format from how its template shows calls, and SmolLM3's shows none.
    """
    calls = [call for written in _HERMES_CALL.findall(text) for call in calls_in(written)]
    return (text.partition("<tool_call>")[0] if calls else text), calls


def check_calls(request: JobRequest, calls: list[Json]) -> None:
    """Not every server binds a call to its schema, or obeys `tool_choice`."""
    if request.must_call and not calls:
        cause = "the upstream made no tool call, though `tool_choice` demands one"
        raise RefusedError(cause, code="schema_violation")
    schemas = {tool.name: tool.parameters or {} for tool in request.callable_tools}
    for call in calls:
        if call["name"] not in schemas:
            cause = "the upstream called a tool that it was not offered"
            raise RefusedError(cause, quote=call["name"][:100], code="schema_violation")
        check_schema(call["arguments"], schemas[call["name"]] | {"type": "object"}, "tool call")


def check_schema(text: str, schema: Json, noun: str) -> None:
    """Servers skip the parts of a schema that they cannot enforce, and do not say so."""
    try:
        validator = jsonschema_rs.validator_for(
            schema, validate_formats=True, retriever=_refuse_to_fetch
        )
        validator.validate(json.loads(text))
    except ValueError as error:
        reason = str(error).partition("\n")[0][:300]
        cause = f"the upstream's {noun} does not follow the schema"
        raise RefusedError(cause, quote=reason, code="schema_violation") from None


def _moved(schema: Json, place: str) -> Json:
    def move(part: Json) -> Json:
        target = part.get("$ref")
        is_local = isinstance(target, str) and target.startswith("#")
        return part | {"$ref": place + str(target)[1:]} if is_local else part

    moved: Json = rewritten(schema, move)
    return moved


def _refuse_to_fetch(uri: str) -> Json:
    raise ValueError(f"{uri} is outside the schema")
