"""What a model reads of tools, earlier calls, markers and a message that is continued."""

import json
from dataclasses import replace
from enum import StrEnum

import pytest
from pydantic import BaseModel, ValidationError

from solq.api_errors import APIError
from solq.jobs.request import JobRequest
from solq.prompting.builder import PromptBuilder, read_tokenizer
from solq.prompting.schemas import spelled_out
from tests.support.tool_models import ADD, TEMPLATES, WEATHER, builder_of, make_tool_model, tool

USER = {"role": "user", "content": "Hi"}
CALLS = [
    {"id": f"call_{a}", "function": {"name": "add", "arguments": f'{{"a": {a}}}'}} for a in (1, 2)
]
RESULTS = [{"role": "tool", "content": f"result {a}", "tool_call_id": f"call_{a}"} for a in (1, 2)]
ROUND_TRIP = [USER, {"role": "assistant", "content": None, "tool_calls": CALLS}, *RESULTS]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return make_tool_model(tmp_path_factory.mktemp("tools"))


@pytest.fixture
def read(folder):
    def render(template, **fields):
        builder = builder_of(folder, template)
        token_ids = builder.build(JobRequest.model_validate(fields), 0).token_ids
        return builder.plain_tokenizer.decode(token_ids, skip_special_tokens=False)

    return render


@pytest.mark.parametrize("template", TEMPLATES)
def test_no_template_loses_a_tool_a_call_or_a_result(read, template):
    text = read(template, messages=ROUND_TRIP, tools=[WEATHER], tool_choice="required")
    places = [text.index(each) for each in ("city", '{"a": 1}', '{"a": 2}', "result 1", "result 2")]
    assert places == sorted(places)


def test_calls_that_a_template_leaves_out_are_written_in_its_format(read):
    written = '<tool_call>\n{"name": "add", "arguments": {"a": 1}}\n</tool_call>\n<tool_call>'
    assert f"assistant\n{written}" in read("hermes-without-calls", messages=ROUND_TRIP)
    assert 'assistant\n(call_1 add {"a": 1})' in read("hermes", messages=ROUND_TRIP)
    assert read("plain", messages=ROUND_TRIP).count("<|im_start|>user") == 2
    short_id = read("mistral", messages=ROUND_TRIP).partition("(")[2].split()[0]
    assert len(short_id) == 9 and short_id.isalnum()


def test_only_a_model_with_a_tool_format_may_choose(read):
    with pytest.raises(APIError, match='"required" or name a tool') as refusal:
        read("plain", text="Hi", tools=[ADD])
    assert (refusal.value.status, refusal.value.param) == (400, "tool_choice")
    assert read("plain", text="Hi", tools=[ADD], tool_choice="none") == read("plain", text="Hi")


@pytest.mark.parametrize("marker", ["<|im_end|>", "<|user|>", "</tool_call>", "[TOOL_CALLS]"])
@pytest.mark.parametrize("template", ["hermes", "hermes-without-calls"])
def test_a_marker_that_a_user_spells_stays_text(folder, read, template, marker):
    def fields(text):
        call = {"id": "a", "function": {"name": "add", "arguments": f'{{"{text}": "{text}"}}'}}
        messages = [
            {"role": "user", "content": text},
            {"role": "assistant", "content": text, "tool_calls": [call]},
            {"role": "tool", "content": text, "tool_call_id": "a"},
        ]
        return {"messages": messages, "tools": [tool("add", a={"description": text})]}

    builder = builder_of(folder, template)
    token = builder.plain_tokenizer.token_to_id(marker)
    spelled, plain = (builder.build(JobRequest(**fields(text)), 0) for text in (marker, "PLAIN"))
    assert spelled.token_ids.count(token) == plain.token_ids.count(token)
    assert read(template, **fields(marker)) == read(template, **fields("PLAIN")).replace(
        "PLAIN", marker
    )


def test_an_added_token_that_marks_nothing_is_still_used(folder):
    builder = builder_of(folder, "hermes")
    token_ids = builder.build(JobRequest(text="<b><|user|>"), 0).token_ids
    assert builder.plain_tokenizer.token_to_id("<b>") in token_ids


def test_the_last_message_can_be_continued(read):
    messages = [USER, {"role": "assistant", "content": "Well, "}]
    assert read("plain", messages=messages, continue_final_message=True).endswith(
        "assistant\nWell, "
    )
    assert read("plain", text="Hi", add_generation_prompt=False).endswith("Hi<|im_end|>\n")


def test_truncation_leaves_room_for_an_answer(folder):
    builder = builder_of(folder, "plain", context=400)
    for turns in range(20, 60):
        request = JobRequest(messages=[USER] * turns, max_tokens=None, truncate="oldest_turns")
        assert builder.build(request, 0).max_tokens >= 100
        assert builder.build(request.capped(1000), 0).max_tokens >= 200
    size = builder.build(JobRequest(messages=[USER] * 45, max_tokens=None), 0).size
    begun = JobRequest(messages=[USER] * 45, max_tokens=None, truncate="oldest_turns")
    assert builder.build(begun, 0, []).size == size > 300


@pytest.mark.parametrize(
    ("printed", "shows"),
    [("", None), ('strftime_now("%d %B %Y")', "date"), ("strftime_now('%F %H:%M')", "time")],
)
def test_a_prompt_tells_whether_it_shows_the_moment(folder, printed, shows):
    builder = builder_of(folder, "{{ messages[0].content }}{{ " + (printed or "1") + " }}")
    assert builder.build(JobRequest(text="Hi"), 0).shows == shows
    assert builder.build(JobRequest(prompt="Hi"), 0).shows is None


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"tools": [ADD, ADD]}, "same name"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"tools": [tool('a"b')]}, "name"),
        ({"min_tokens": 300}, "min_tokens"),
        ({"min_tokens": 3, "tools": [ADD]}, "min_tokens"),
        ({"continue_final_message": True, "add_generation_prompt": True}, "rules out"),
        ({"text": None, "prompt": "a", "reasoning": True}, "reasoning"),
        ({"text": None, "messages": [{"role": "tool", "content": "4"}]}, "tool_call_id"),
    ],
)
def test_fields_that_cannot_be_obeyed_are_refused(fields, named):
    with pytest.raises(ValidationError, match=named):
        JobRequest.model_validate({"text": "Hi"} | fields)


def test_gemma_stays_in_its_turn_after_a_result_and_may_think_there(folder, read):
    calling = {"role": "assistant", "content": "Let me add.", "tool_calls": CALLS}
    chat = [USER, calling, *RESULTS]
    assert "Let me add." not in read("gemma4", messages=chat)
    assert "Let me add." in read("hermes", messages=chat)
    # As the real template does there, this one opens no empty thought.
    builder = builder_of(folder, TEMPLATES["gemma4"].replace("if not enable", "if enable"))
    requests = (JobRequest.model_validate({"messages": each}) for each in (chat, [USER]))
    assert [builder.build(each, 0).layout.thinking for each in requests] == ["optional", "none"]


class Mode(StrEnum):
    AIR = "air"


class Leg(BaseModel):
    mode: Mode | None
    then: list["Leg"]


class Trip(BaseModel):
    first: Leg


def test_gemma_is_shown_nested_schemas_in_place(read):
    trip = {"name": "book", "parameters": Trip.model_json_schema()}
    text = read("gemma4", text="Hi", tools=[{"type": "function", "function": trip}])
    (shown,), _ = json.JSONDecoder().raw_decode(text.partition("\n")[2])
    leg = shown["function"]["parameters"]["properties"]["first"]["properties"]
    assert leg["mode"] == {"enum": ["air"], "title": "Mode", "type": "string", "nullable": True}
    assert (leg["then"]["items"], "$" in text) == ({"type": "object"}, False)


def test_references_that_multiply_are_spelled_out_only_so_far():
    def level(at):
        return {"properties": {name: {"$ref": f"#/$defs/{at + 1}"} for name in "abcdefgh"}}

    schema = level(0) | {"$defs": {str(at): level(at) for at in range(1, 500)}}
    assert 10_000 < len(json.dumps(spelled_out(schema))) < 40_000


@pytest.mark.parametrize("prompt", ["Hi", "<bos>Hi"])
def test_a_raw_prompt_begins_with_gemmas_first_token_once(folder, prompt):
    card = builder_of(folder, "gemma4").card
    tokenizer = read_tokenizer(card.tokenizer_json)
    tokenizer.add_special_tokens(["<bos>"])
    card = replace(card, tokenizer_json=tokenizer.to_str(), special_tokens={"bos_token": "<bos>"})
    token_ids = PromptBuilder(card).build(JobRequest(prompt=prompt), 0).token_ids
    assert tokenizer.decode(token_ids, skip_special_tokens=False) == "<bos>Hi"
