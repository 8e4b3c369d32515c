"""A long row's rounds, with a stand-in for the model that reads `NAME=JSON;` off its prompt."""

import json
import random
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from solq.api_errors import APIError
from solq.batches.records import Continue
from solq.kinds.maps import long_rows
from solq.kinds.maps.options import MapOptions
from solq.kinds.maps.planner import Planner
from solq.kinds.maps.rounds import Rounds
from solq.prompting.builder import ModelCard
from solq.prompting.upstream import builder_for
from testkit.tiny_model import CHAT_TEMPLATE

CONTEXT, TASKS = 1500, ["generate", "score"]
QUOTE = {"type": "string", "format": "quote"}


@pytest.fixture(scope="module")
def builder(tiny_model):
    tokenizer = (Path(tiny_model) / "tokenizer.json").read_text()
    return builder_for(ModelCard("m", "w", CONTEXT, 420, tokenizer, CHAT_TEMPLATE, tasks=TASKS))


def spaced(*parts):
    """Each part is in a section of its own."""
    return ("The river runs on. " * 120).join(f"{part} " for part in parts)


def reply(request):
    shown = request.chat[-1].content
    stated = {name: json.loads(value) for name, value in re.findall(r"(\w+)=(.*?);", shown)}
    if request.score:
        answers = []
        for question in request.score.questions:
            if request.score.exact:
                # A check believes what has a "!" after it, and the more of them the more.
                marks = re.search(rf'{re.escape(str(question.choices[0]))}"?;(!*)', shown)[1]
                sure = 1 - 0.9 / (1 + len(marks)) ** 2
                stated[question.name] = [sure, 1 - sure]
            even = [1 / len(question.choices)] * len(question.choices)
            answers.append(question.answer(stated.get(question.name, even)))
        return {"result": {"answers": answers}}
    if not request.response_format:
        return {"output": "+".join(re.findall(r"\d+", shown))}
    schema = request.response_format.json_schema.definition
    if "Notes on each" in shown:
        notes = shown.split("in order:\n\n")[1].split("\n\nAnswer in JSON")[0]
        merged = "+".join(re.findall(r"\d+", notes))
        stated = {name: [merged] if "list" in name else merged for name in schema["properties"]}
    if "properties" not in schema:
        return {"output": json.dumps(stated.get("all", []))}
    forced = {
        name: None if "null" in str(part) else 0 for name, part in schema["properties"].items()
    }
    return {"output": json.dumps({name: stated.get(name, forced[name]) for name in forced})}


def run(builder, *texts, prompt="{{A}}", schema=None, reply=reply, **options):
    """The answer, and the requests of each round."""
    if schema:
        options["response_format"] = {"type": "json_schema", "json_schema": {"schema": schema}}
    template = MapOptions(prompt=prompt, **options).template([*"ABC"])
    rounds, asked = Rounds(Planner(template, "ann", "m", None), lambda: builder), []
    step = rounds.first(texts)
    while isinstance(step, Continue):
        requests = [
            it.template.request(it.texts) if it.template else it.request for it in step.jobs
        ]
        asked.append(requests)
        ended = [end(builder, request, reply) for request in requests]
        step = rounds.next(texts, json.loads(json.dumps(step.progress)), ended)
    return step, asked


def end(builder, request, reply):
    record = {"request": request.as_stored(), "state": "succeeded", "finish_reason": "stop"}
    record |= dict.fromkeys(["error", "result", "notice"])
    record |= {"prompt_tokens": 10, "completion_tokens": 1, "cached_tokens": 0}
    try:
        builder.build(request, 0)
    except APIError as error:
        failed = {"state": "failed", "error": {"code": error.code, "message": error.message}}
        return SimpleNamespace(**record | failed)
    return SimpleNamespace(**record | reply(request))


def test_the_best_supported_fact_wins_with_its_place_and_an_unsupported_one_is_null(builder):
    text = spaced('q="one";! n=1;', 'r="no";', '😀 q="two";!! n=2;!', 'q="three"; d="2024-02-29";!')
    fields = ["q:quote", "r:quote", "s:quote", "n:int", "d:date"]
    answer, asked = run(builder, text, fields=fields)
    assert answer.output == {"q": "two", "r": None, "s": None, "n": 2, "d": "2024-02-29"}
    start = text.index("two")
    assert answer.places == {"q": {"column": "A", "start": start, "end": start + 3}}
    assert answer.usage["completion_tokens"] == sum(map(len, asked))


def test_a_fact_is_weighed_as_an_answer_against_none(builder):
    text = spaced('q="one";! t="not mentioned";', 'n=2;! d="2024-02-29";!')
    answer, (first, checks) = run(builder, text, fields=["q:quote", "t:text?", "n:int?", "d:date?"])
    assert answer.output == {"q": "one", "t": None, "n": 2, "d": "2024-02-29"}
    assert "Question: What is the q?" in first[0].chat[-1].content
    assert [[each.choices for each in check.score.questions] for check in checks] == [
        [["one", None], ["one", "not mentioned"]],
        [["not mentioned", None]],
        [[2, None]],
        [["2024-02-29", None], ["2024-02-29", "not mentioned"]],
    ]
    assert "d: a date as YYYY-MM-DD, or null" in checks[-1].score.questions[0].text


def test_a_quote_that_its_section_overlooks_is_found_in_the_passage_with_its_words(builder):
    def overlooking(request):
        is_section = not request.score and "river" in request.chat[-1].content
        return {"output": '{"ferry": null}'} if is_section else reply(request)

    text = spaced("", 'The boat is known as ferry="Swan";!! in town.', "")
    answer, _ = run(
        builder, "x", text, prompt="{{A}} {{B}}", fields=["ferry:quote"], reply=overlooking
    )
    start = text.index("Swan")
    assert answer.places == {"ferry": {"column": "B", "start": start, "end": start + 4}}


def test_the_words_for_no_quote_are_no_quote_even_where_the_text_has_them(builder):
    answer, _ = run(builder, spaced('q="not mentioned";!!', 'q="x";!'), fields=["q:quote"])
    assert answer.output == {"q": "x"}


def test_a_date_that_came_as_an_object_is_not_weighed_as_a_choice(builder):
    either = {"anyOf": [{"type": "string", "format": "date"}, {"type": "object"}, {"type": "null"}]}
    answer, _ = run(builder, spaced('d={"a": 1};', ""), schema={"properties": {"d": either}})
    assert answer.output == {"d": {"a": 1}}


def test_a_place_is_in_the_section_that_gave_it(builder):
    text = spaced('q="x";', "", "", 'q="x";!')
    answer, _ = run(builder, text, fields=["q:quote"])
    assert answer.places["q"]["start"] == text.rindex("x")


def test_a_bool_needs_one_section_and_a_choice_the_most_on_average(builder):
    parts = ["b=[0.1,0.9]; c=[0.6,0.4]; o=[0,0,1];", "b=[0.7,0.3]; c=[0.0,1]; o=[0.1,0.8,0.1];"]
    text = spaced(parts[0], parts[1], parts[0])

    def without_blanks(request):
        if "=" not in request.chat[-1].content:
            request.chat[-1].content += parts[0]
        return reply(request)

    answer, _ = run(builder, text, fields=["b:bool", "c:x,y", "o:x,y?"], reply=without_blanks)
    assert answer.output["b"] is True and answer.output["o"] == "y"
    assert answer.probabilities["b"] == [0.7, 0.3]
    share = 0.6 * (1 - 1 / len(answer.sections))
    assert answer.probabilities["c"] == pytest.approx([share, 1 - share])


def test_written_choices_are_counted(builder):
    text = spaced('c="x"; b=false;', 'c="y"; b=true;', 'c="y"; b=false;')
    answer, _ = run(builder, text, fields=["c:x,y", "b:bool"], temperature=1)
    assert (answer.output, answer.probabilities) == ({"c": "y", "b": True}, {})


def test_lists_are_joined_and_what_is_too_many_or_no_fact_is_rewritten(builder):
    few = {"type": "array", "items": {"type": "string"}, "maxItems": 1}
    properties = {"names": {"type": "array", "items": QUOTE}, "list": few, "t": {"type": "string"}}
    text = spaced(
        r'names=["Ann", "Bo"]; list=["1"]; t="\u0041 1";', r'names=["Bo", "Cy"]; list=["2"]; t="2";'
    )
    answer, _ = run(builder, text, schema={"properties": properties})
    assert answer.output == {"names": ["Ann", "Bo", "Cy"], "list": ["1+2"], "t": "1+2"}
    assert [text[at["start"] : at["end"]] for at in answer.places["names"]] == ["Ann", "Bo", "Cy"]


def test_rewriting_takes_as_many_rounds_as_the_answers_need(builder):
    parts = [rf't="\u0041 {number} {"and_so_on_" * 15}";' for number in range(12)]
    answer, asked = run(builder, spaced(*parts), fields=["t"])
    assert answer.output == {"t": "+".join(map(str, range(12)))} and len(asked) > 2


def test_only_a_required_field_that_no_section_has_is_forced(builder):
    number = {"type": "integer"}
    schema = {"properties": {"must": number, "may": number}, "required": ["must"]}
    assert run(builder, spaced("", "", ""), schema=schema)[0].output == {"must": 0}


def test_an_answer_that_is_one_list_is_joined(builder):
    answer, _ = run(
        builder, spaced("all=[1];", "", "", "all=[2];"), schema={"type": "array", "items": {}}
    )
    assert answer.output == [1, 2]


def test_free_text_is_cut_only_once_it_does_not_fit_and_then_joined(builder):
    answer, asked = run(builder, spaced(1, "", 2, "", 3))
    assert answer.output.split() == ["1", "2", "3"] and len(asked[0]) == 1


@pytest.mark.parametrize("seed", range(3))
def test_the_sections_cover_the_long_cells_and_each_shows_the_short_one(builder, seed):
    chance, pieces = random.Random(seed), ["東京", "a river ", "\n", "x" * 50, ". "]
    a, c = ("".join(chance.choices(pieces, k=chance.randrange(150, 500))) for _ in range(2))
    answer, (requests,) = run(builder, a, "Who?", c, prompt="{{A}}{{B}}{{C}}", fields=["q:quote"])
    spans = [span for section in answer.sections for span in section["spans"]]
    assert "".join((a, "", c)[at][start:end] for at, start, end in spans) == a + c
    assert all("Who?" in request.chat[-1].content for request in requests)
    assert answer.error is None


def test_the_work_grows_with_the_row_and_a_round_has_a_limit(builder, monkeypatch):
    monkeypatch.setattr(long_rows, "_MOST_JOBS_A_ROUND", 7)
    counts = []
    for length in (4, 12):
        answer, asked = run(builder, spaced(*[""] * length, 'q="x";!'), fields=["q:quote", "r?"])
        assert answer.output == {"q": "x", "r": None} and max(map(len, asked)) == 7
        counts.append(sum(map(len, asked)))
    assert counts[1] <= 3.2 * counts[0]


def test_an_upstream_is_sent_each_section_once():
    upstream = builder_for(ModelCard("m", "w", CONTEXT, engine="vllm", tasks=TASKS))
    answer, asked = run(upstream, spaced('q="x";!', "", "", "", ""), fields=["q:quote", "r:quote"])
    assert answer.output == {"q": "x", "r": None} and len(asked[0]) == len(answer.sections)


def test_a_section_that_fails_fails_the_row(builder):
    def failing(request):
        error = {"code": "worker_failed", "message": "It broke."}
        is_bad = "bad" in request.chat[-1].content
        return {"state": "failed", "error": error} if is_bad else reply(request)

    answer, _ = run(builder, spaced('q="x";!', "bad", ""), fields=["q:quote"], reply=failing)
    assert answer.error["code"] == "worker_failed"
