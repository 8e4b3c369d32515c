"""A chat and its tools as a template takes them, with text for what the template would lose."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from solq.jobs.request import Function, JobRequest, Message, ToolCall
from solq.json_text import Json, parse_json
from solq.prompting.schemas import spelled_out
from solq.prompting.tool_formats import GEMMA4, PLAIN, ToolFormat


@dataclass(frozen=True)
class ToolSupport:
    """What a chat template does with tools."""

    form: ToolFormat = PLAIN
    shows_tools: bool = False
    shows_calls: bool = False  # those of earlier turns
    shows_results: bool = False
    needs_short_ids: bool = False  # Mistral's templates take only ids of nine characters.


@dataclass(frozen=True)
class Chat:
    """In the shape of OpenAI's API, except that a call's arguments are an object."""

    messages: list[Json]
    tools: list[Json] | None = None


def chat_for(
    request: JobRequest,
    messages: Sequence[Message],
    support: ToolSupport,
    hide: Callable[[str, str], str] = lambda text, role: text,
) -> Chat:
    """`hide` gets each text that the user gave, with the role of its message."""

    def hidden(value: Any, role: str = "tool") -> Any:
        if isinstance(value, dict):
            return {hide(key, role): hidden(item, role) for key, item in value.items()}
        if isinstance(value, list):
            return [hidden(item, role) for item in value]
        return hide(value, role) if isinstance(value, str) else value

    def call_id(given: str) -> str:
        short = hashlib.sha256(given.encode()).hexdigest()[:9]
        return short if support.needs_short_ids else hide(given, "tool")

    turns: list[Json] = []
    follows_result = False
    for message in messages:
        turn: Json = {"role": message.role, "content": hide(message.content, message.role)}
        if not (message.tool_calls or message.role == "tool" or follows_result):
            turns.append(turn)
            continue
        calls = [
            {"id": call_id(call.id), "type": "function", "function": hidden(_function_of(call))}
            for call in message.tool_calls or ()
        ]
        if calls and support.shows_calls:
            turn["tool_calls"] = calls
            if support.form is GEMMA4:  # Its template ends the turn after the results, on any text.
                turn["content"] = ""
        elif calls:
            written = support.form.write(
                (call["function"]["name"], arguments_text(call["function"]["arguments"]))
                for call in calls
            )
            turn["content"] = "\n".join(filter(None, [turn["content"], written]))
        is_result_as_text = message.role == "tool" and not support.shows_results
        if is_result_as_text:
            turn = {"role": "user", "content": f"The tool's result: {turn['content']}"}
        elif message.role == "tool":
            turn["tool_call_id"] = call_id(message.tool_call_id or "")
        if follows_result and turn["role"] == "user":  # Some templates demand that roles alternate.
            turns[-1]["content"] += "\n\n" + turn["content"]
        else:
            turns.append(turn)
            follows_result = is_result_as_text

    if not request.callable_tools:
        return Chat(turns)
    if support.shows_tools:
        offered = [hidden(_offered(tool.function)) for tool in request.tools or ()]
        for each in offered if support.form is GEMMA4 else ():
            each["parameters"] = spelled_out(each["parameters"])
        return Chat(turns, [{"type": "function", "function": each} for each in offered])
    # Not every template takes a system message.
    first = next((turn for turn in turns if turn["role"] == "user"), turns[0])
    listed = "\n".join(
        json.dumps(hidden(_offered(tool)), ensure_ascii=False) for tool in request.callable_tools
    )
    first["content"] = f"Answer in JSON, with a call to a tool:\n{listed}\n\n{first['content']}"
    return Chat(turns)


def arguments_text(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)


def _function_of(call: ToolCall) -> Json:
    try:
        arguments = parse_json(call.function.arguments or "{}")
    except ValueError:  # The cap cut this call short.
        arguments = call.function.arguments
    return {"name": call.function.name, "arguments": arguments}


def _offered(function: Function) -> Json:
    parameters = function.parameters or {"type": "object", "properties": {}}
    description = function.description or ""
    return {"name": function.name, "description": description, "parameters": parameters}
