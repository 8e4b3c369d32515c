"""The chores on a real store, with a stand-in for the model."""

import threading
from dataclasses import replace
from pathlib import Path

import pytest

from solq.batches.records import NewItem
from solq.jobs.records import Segment
from solq.jobs.request import JobRequest
from solq.kinds.base import Context
from solq.kinds.summaries.prose import point_in
from solq.prompting.builder import ModelCard, PromptBuilder
from solq.settings import Settings
from solq.store import chores, files, model_cards
from solq.store.batches import control as batch_control
from solq.store.batches import create as create_batches
from solq.store.batches import items
from solq.store.batches import progress as batch_progress
from solq.store.batches import read as read_batches
from solq.store.batches.create import NewBatch
from solq.store.db import schema
from solq.store.files import FileRecord
from solq.store.jobs import leases
from solq.store.jobs.finish import Outcome
from solq_workers.chores.batches import batch_chores
from testkit.tiny_model import CHAT_TEMPLATE
from tests.solq.documents.samples import CHINESE
from tests.solq.kinds.summaries.test_talk import meeting
from tests.solq.store import rows

START, ADVANCE = (each for each in batch_chores() if each.name.startswith("summary."))
CONTEXT = 512
GERMAN = "Der Drucker im zweiten Stock ist seit Montag kaputt und wird nicht repariert."


@pytest.fixture
def context(database, tiny_model):
    tokenizer = (Path(tiny_model) / "tokenizer.json").read_text()
    card = ModelCard(rows.MODEL, rows.WEIGHTS, CONTEXT, 420, tokenizer, CHAT_TEMPLATE, {})
    card = replace(card, tasks=("generate", "score"))
    with database.write() as tx:
        model_cards.register(tx, card)
    rows.sign_on(database)
    settings = Settings(model=rows.MODEL)
    return Context(settings, database, model_cards.PromptBuilders(), threading.Event())


def register(context, **changes):
    with context.database.write() as tx:
        card = replace(context.prompt_builders.get(tx, rows.MODEL).card, **changes)
        model_cards.register(tx, card)
    context.prompt_builders.remember(PromptBuilder(card))


def new_batch(context, *inputs, model=rows.MODEL, **options):
    """With no `style`, it is stored as the release before styles stored it."""
    new = NewBatch(
        "ann", "summary", "/v1/summaries", model, {"options": options}, "https://example.com/hook"
    )
    new_items = [NewItem(at, {"id": str(at), **given}) for at, given in enumerate(inputs)]
    return create_batches.create_filled(context.database, new, new_items)


def run_chores(context, kind, handler=None):
    while True:
        with context.database.write() as tx:
            held = chores.claim(tx, kind.name, "worker", kind.per_run)
        if not held:
            return
        (handler or kind.run)(context, held)


def decide(context, job, support):
    """A bool is the answer of an upstream that tells no probabilities."""
    (question,) = job.parsed_request().score.questions
    answer = question.answer([support, 1 - support])
    if isinstance(support, bool):
        answer = question.unscored_answer(int(not support))
    segment = Segment(0, [], "", result={"answers": [answer]})
    with context.database.write() as tx:
        save = leases.Save(job.id, job.epoch, segment, rows.SUCCESS, prompt_tokens=5)
        assert not leases.save_if_held(tx, [save], rows.WEIGHTS)


def run_jobs(context, answer="Short.", outcome=rows.SUCCESS, judge=lambda text: 0.9):
    """One job at a time, in the queue's order. Returns the requests."""
    requests = []
    run_chores(context, START)
    while claimed := rows.claim(context.database):
        requests.append(claimed[0].request)
        if "score" in claimed[0].request:
            decide(context, claimed[0], judge(claimed[0].request["text"]))
        else:
            rows.save(context.database, claimed[0], answer, outcome)
        run_chores(context, ADVANCE)
    return requests


def results(context, batch):
    with context.database.read() as tx:
        return [result.content for result in read_batches.results_after(tx, batch.id, 0, 10_000)]


def test_all_of_a_document_ten_times_the_context_reaches_the_model(context):
    sentences = [f"Sentence {number} is about the river." for number in range(300)]
    batch = new_batch(context, {"text": " ".join(sentences)}, {"text": "Hello."})
    # Its summaries get no shorter than what it read.
    requests = run_jobs(context, answer="A river runs through the old town. " * 40)
    requests = [request for request in requests if "score" not in request]
    prompts = "\n".join(request["text"] for request in requests)
    assert all(prompts.count(sentence) == 1 for sentence in sentences)
    assert all(JobRequest.from_stored(request).temperature == 0 for request in requests)
    long, short = results(context, batch)
    assert len(long["sections"]) > 10
    # The first document's merges went before the second document.
    assert (long["document_id"], short["document_id"]) == ("0", "1")
    with context.database.read() as tx:
        ended = read_batches.get(tx, batch.id)
        assert (ended.status, ended.jobs_left, ended.tokens_left) == ("completed", 0, 0)
        assert [row.event for row in tx.execute(schema.webhooks.select())] == ["batch.completed"]


def test_a_summary_that_is_cut_off_ends_on_a_whole_sentence(context):
    batch = new_batch(context, {"text": "It rained for 2 days. Then it snowed."})
    run_jobs(context, " It rained for 2 days. Then it", Outcome("succeeded", "length"))
    (result,) = results(context, batch)
    assert (result["summary"], result["flags"]) == ("It rained for 2 days.", ["cut_off"])


def test_a_crash_while_a_table_is_expanded_neither_loses_nor_repeats_a_row(context, monkeypatch):
    data = ("id,text\n" + "".join(f"r{number},\n" for number in range(600))).encode()
    with context.database.write() as tx:
        files.put(tx, FileRecord("file_a", "ann", "a.csv", "user_data", len(data), True, None, 0))
        files.add_part(tx, "file_a", 0, data)
    batch = new_batch(context, {"file_id": "file_a"}, bare_row_ids=True)
    add = items.add_from_file

    def crash_in_the_second_piece(tx, item, inputs, added):
        add(tx, item, inputs, added)
        return 1 / (added == 0)

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(items, "add_from_file", crash_in_the_second_piece)
        run_chores(context, START)
    with context.database.write() as tx:
        assert read_batches.get(tx, batch.id).total == 251
        chores.hand_back(tx, "worker")
    run_chores(context, START)
    found = sorted(result["document_id"] for result in results(context, batch))
    assert found == sorted(f"r{number}" for number in range(600))


def test_what_can_never_run_fails_and_says_why(context):
    no_room = new_batch(context, {"text": "Hello."}, max_tokens=CONTEXT)
    deleted = new_batch(context, {"file_id": "file_gone"})
    run_chores(context, START)
    hopeless = new_batch(context, {"text": "Hello."})
    run_chores(context, START, START.give_up)
    codes = [results(context, batch)[0]["error"]["code"] for batch in (no_room, deleted, hopeless)]
    assert codes == ["context_length_exceeded", "file_not_found", "worker_failed"]
    for batch in (no_room, deleted, hopeless):
        assert (
            results(context, batch)[0].items() >= {"model": rows.MODEL, "style": "written"}.items()
        )


@pytest.mark.parametrize(
    ("parameters", "options", "style"),
    [
        (None, {}, "quoted"),
        (1_999_999_999, {}, "quoted"),
        (2_000_000_000, {}, "written"),
        (None, {"instruction": "Be brief."}, "written"),
        (None, {"language": "French"}, "written"),
        (None, {"response_format": {"type": "json_object"}}, "written"),
        (None, {"response_format": {"type": "text"}}, "quoted"),
        (3_000_000_000, {"style": "quoted", "instruction": "Be brief."}, "quoted"),
        (3_000_000_000, {"effort": "low", "instruction": "Be brief."}, "quoted"),
        (None, {"effort": "high"}, "written"),
    ],
)
def test_the_style_follows_the_model_and_the_options(context, parameters, options, style):
    register(context, parameters=parameters)
    text = "The ferry leaves the island at noon."
    batch = new_batch(context, {"text": text}, {"text": " "}, **{"style": "auto", **options})
    said = '{"a": "A ferry goes."}' if "json" in str(options) else "A ferry goes."
    run_jobs(context, said)
    failed, done = sorted(results(context, batch), key=lambda each: each["status"])
    assert failed.keys() == done.keys()
    labels = (None, style, "low") if style == "quoted" else (rows.MODEL, style, "high")
    assert {(each["model"], each["style"], each["effort"]) for each in (failed, done)} == {labels}
    assert done["summary"] == (text if style == "quoted" else said)


def test_a_long_quoted_summary_takes_no_job_and_draws_on_every_stretch(context):
    text = "😀 " + " ".join(f"Sentence {number} is about the river." for number in range(1200))
    batch = new_batch(context, {"text": text}, style="quoted", max_tokens=200)
    requests = run_jobs(context, "The moon is cheese.")
    (result,) = results(context, batch)
    assert not requests and len(result["sections"]) > 3
    evidence = [passage for each in result["sentences"] for passage in each["evidence"]]
    assert " ".join(text[each["start"] : each["end"]] for each in evidence) == result["summary"]
    assert [int(4.1 * each["start"] / len(text)) for each in evidence] == [0, 1, 2, 3]
    assert all(section["summary"] in text for section in result["sections"])
    with context.database.read() as tx:
        assert read_batches.get(tx, batch.id).jobs_left == 0


def test_the_lowest_effort_needs_no_model_and_can_be_paused(context):
    batch = new_batch(context, {"text": CHINESE}, {"text": GERMAN}, model=None, style="auto")
    with context.database.write() as tx:
        tx.execute(schema.batches.update().values(paused=True))
    run_chores(context, START)
    assert not results(context, batch)
    with context.database.write() as tx:
        tx.execute(schema.batches.update().values(paused=False))
        tx.execute(schema.chores.update().where(schema.chores.c.kind == START.name), {"due_at": 0})
    run_chores(context, START)
    found = [(each["summary"], each["flags"], each["cached"]) for each in results(context, batch)]
    assert found == [(CHINESE, [], False), (GERMAN, [], False)]


@pytest.mark.parametrize(
    ("options", "ending"),
    [
        ({}, "comment. Write in German."),
        ({"language": "fr"}, "comment. Write in French."),
        ({"instruction": "Kurz."}, "Kurz. Write in German, unless another language was asked for."),
    ],
)
def test_every_step_of_a_written_summary_names_the_language(context, options, ending):
    batch = new_batch(context, {"text": f"{GERMAN} " * 12}, style="written", **options)
    requests = [request for request in run_jobs(context) if "score" not in request]
    assert len(requests) > len(results(context, batch)[0]["sections"]) > 1
    assert all(request["text"].endswith(ending) for request in requests)


DEPTH = {"properties": {"depth": {"type": "string", "format": "quote", "description": "How deep"}}}
DEPTH_FORMAT = {"type": "json_schema", "json_schema": {"schema": DEPTH}}


@pytest.mark.parametrize("filler", [0, 150])
def test_every_section_is_asked_for_the_schema_and_a_quote_has_its_place(context, filler):
    register(context, context_length=1200)
    text = "The river is wide. " * filler + "It is 12 feet deep. " + "The river is wide. " * filler
    options = {"response_format": DEPTH_FORMAT, "instruction": "Be {{{exact}}}."}
    batch = new_batch(context, {"text": text}, style="auto", **options)
    run_chores(context, START)
    while claimed := rows.claim(context.database):
        request = claimed[0].parsed_request()
        if request.score:
            answers = request.score.result([[1, 0], [1, 0, 0]])
            save = leases.Save(
                claimed[0].id, claimed[0].epoch, Segment(0, [], "", result=answers), rows.SUCCESS
            )
            with context.database.write() as tx:
                leases.save_if_held(tx, [save], rows.WEIGHTS)
        else:
            assert all(it in request.chat[-1].content for it in ("How deep", "{exact}"))
            said = '"12 feet"' if "12 feet" in request.chat[-1].content else "null"
            rows.save(context.database, claimed[0], f'{{"depth": {said}}}', rows.SUCCESS)
        run_chores(context, ADVANCE)
    (result,) = results(context, batch)
    assert (result["summary"], result["flags"]) == ('{"depth": "12 feet"}', [])
    start = text.index("12")
    assert result["evidence"] == {"depth": {"column": "text", "start": start, "end": start + 7}}
    assert (len(result["sections"]) > 1) == bool(filler)


def test_a_document_that_an_earlier_release_began_under_a_schema_begins_again(context):
    batch = new_batch(context, {"text": "It is 12 feet deep."})
    run_chores(context, START)
    with context.database.write() as tx:
        spec = {"options": {"response_format": DEPTH_FORMAT}}
        tx.execute(schema.batches.update(), {"spec": spec})
    assert len(run_jobs(context, '{"depth": "12 feet"}')) == 2
    assert results(context, batch)[0]["evidence"]["depth"]["start"] == 6


def test_a_translation_is_not_flagged_for_being_one(context):
    batch = new_batch(context, {"text": GERMAN}, style="auto", language="Chinese")
    _, check = run_jobs(context, "二楼的打印机坏了。")
    (result,) = results(context, batch)
    assert (result["flags"], result["sentences"][0]["support"]) == ([], 0.9)
    assert GERMAN in check["text"]


def test_a_batch_from_before_styles_is_written_even_when_retried(context):
    batch = new_batch(context, {"text": GERMAN}, {"text": GERMAN})
    run_chores(context, START)
    with context.database.write() as tx:
        for row in tx.execute(schema.items.select()).all():
            then = ("characters", "sections", "flags", "cached", "usage")
            progress = {name: row.progress[name] for name in then}
            tx.execute(
                schema.items.update().where(schema.items.c.id == row.id), {"progress": progress}
            )
    error = {"code": "engine_failed", "message": "It broke."}
    rows.save(context.database, rows.claim(context.database)[0], "", Outcome("failed", error=error))
    requests = run_jobs(context, GERMAN)
    with context.database.write() as tx:
        batch_control.retry_failed(tx, batch_progress.lock(tx, [batch.id])[batch.id])
    requests += run_jobs(context, GERMAN)
    prompt = (
        f"{GERMAN}\n\nSummarize the text above in one sentence. "
        "Keep each sentence under 25 words, and add no comment. Write in German."
    )
    assert [request["text"] for request in requests] == [prompt] * 2
    found = [(each["style"], each["summary"]) for each in results(context, batch)]
    assert found == [("written", None), ("written", GERMAN), ("written", GERMAN)]


DECK = "The inspectors found that 46 planks of the old timber deck are rotten."
STEEL = "The two steel girders under the walkway have kept their strength."
BRIDGE = f"{DECK} People cross it daily. {STEEL}"
TRUE, FALSE = "The timber deck has rotten planks.", "The steel girders have lost their strength."


def written(context, answer, judge=lambda text: 0.2 if FALSE in text else 0.95, **options):
    batch = new_batch(context, {"text": BRIDGE}, effort="high", style="auto", **options)
    requests = run_jobs(context, answer, judge=judge)
    return results(context, batch)[0], requests[1:]


@pytest.mark.parametrize("judge", [lambda text: 0.9 * (TRUE in text), lambda text: TRUE in text])
def test_a_sentence_that_fails_its_check_gives_way_to_the_sources_own(context, judge):
    result, checks = written(context, f"{TRUE} {FALSE} Snow fell.", judge)
    assert result["summary"] == result["sections"][0]["summary"] == f"{TRUE} {STEEL}"
    assert [each.get("quoted") for each in result["sentences"]] == [None, True]
    assert [each["text"] for each in result["rejected"]] == [FALSE, "Snow fell."]
    assert (len(checks), STEEL in checks[1]["text"], result["flags"]) == (2, True, [])


@pytest.mark.parametrize(
    ("answer", "summary"),
    [
        (f"Risks:\n- {TRUE}\n- Snow fell.\n- {FALSE}", f"Risks:\n- {TRUE}\n- {STEEL}"),
        (f"Snow fell. {TRUE}\n\nHail fell.\n\n{STEEL}", f"{TRUE}\n\n{STEEL}"),
        (f"# 9 dead\n{TRUE}", TRUE),
        ("There are 64 rotten planks in the timber deck.", DECK),
        (f"{STEEL} {FALSE}", STEEL),
        (f"{STEEL} Snow fell. It made the timber planks rotten.", f"{STEEL} {DECK}"),
        (f"1. {TRUE}\n2. Snow fell.\n3. {STEEL}", f"{TRUE} {STEEL}"),
        (f"Here are the main facts:\n\n- {TRUE[:-1]}\n- {STEEL}\n-", f"{TRUE} {STEEL}"),
    ],
    ids=["list", "paragraphs", "heading", "number", "repeat", "pronoun", "facts", "lead-in"],
)
def test_what_is_left_after_the_check_reads_as_a_whole(context, answer, summary):
    assert written(context, answer)[0]["summary"] == summary


def test_a_summary_with_no_sound_sentence_is_quoted_and_says_so(context):
    result, _ = written(context, "Snow fell.")
    assert (result["summary"], result["flags"]) == (f"{DECK} {STEEL}", ["quoted_instead"])


def test_a_small_model_is_no_judge_so_its_words_must_follow_the_source(context):
    register(context, parameters=360_000_000)
    near = "46 planks of the old timber deck are rotten."
    result, checks = written(context, f"{near} {FALSE}", lambda text: 1.0)
    assert (result["summary"], checks) == (f"{near} {STEEL}", [])
    assert written(context, "桥面的木板已经腐烂。", language="zh")[0]["flags"] == ["unchecked"]


@pytest.mark.parametrize(("answer", "summary"), [("true", TRUE), ("false", DECK), ("maybe", DECK)])
def test_a_model_that_cannot_be_held_to_choices_is_asked_in_words(context, answer, summary):
    register(context, unsupported=["response_format"])
    batch = new_batch(context, {"text": BRIDGE})
    run_chores(context, START)
    for text in (TRUE, f'{{"supported": {answer}}}'):
        rows.save(context.database, rows.claim(context.database)[0], text, rows.SUCCESS)
        run_chores(context, ADVANCE)
    assert results(context, batch)[0]["summary"] == summary


def test_a_document_whose_check_fails_to_run_shows_none_of_its_draft(context):
    batch = new_batch(context, {"text": BRIDGE})
    run_chores(context, START)
    error = {"code": "engine_failed", "message": "It broke."}
    for text, outcome in ((FALSE, rows.SUCCESS), ("", Outcome("failed", error=error))):
        rows.save(context.database, rows.claim(context.database)[0], text, outcome)
        run_chores(context, ADVANCE)
    (result,) = results(context, batch)
    assert (result["error"], FALSE in str(result)) == (error, False)


TOWNS = ("Alnwick", "Brecon", "Cupar", "Diss", "Elgin")


def long_report(context, sentences):
    """Its summary and its checks, by a model that repeats the first town that it reads of."""
    register(context, context_length=2048)
    parts = [f"The river floods {town} in most years. " * sentences for town in TOWNS]
    batch = new_batch(context, {"text": "\n\n".join(parts)})
    run_chores(context, START)
    checks = []
    while claimed := rows.claim(context.database):
        text = claimed[0].request["text"]
        if "score" in claimed[0].request:
            checks.append(text)
            decide(context, claimed[0], 0.9)
        else:
            town = next(word for word in text.split() if word in TOWNS)
            said = f"In most years a river floods the town of {town} again"
            tail = ", showing that nobody cares" * text.endswith("Point:")
            rows.save(context.database, claimed[0], f"{said}{tail}. More follows.", rows.SUCCESS)
        run_chores(context, ADVANCE)
    with context.database.read() as tx:
        ended = read_batches.get(tx, batch.id)
        assert (ended.jobs_left, ended.tokens_left) == (0, 0)
    return *results(context, batch), checks


def test_a_long_text_gets_a_sentence_for_each_stretch_which_is_its_evidence(context):
    result, checks = long_report(context, 52)
    expected = [f"In most years a river floods the town of {town} again." for town in TOWNS]
    assert len(result["sections"]) == len(checks) == 5
    assert result["summary"] == " ".join(expected)
    for sentence, section in zip(result["sentences"], result["sections"], strict=True):
        assert all(section["start"] <= it["start"] < section["end"] for it in sentence["evidence"])


def test_of_a_long_dialogue_only_the_subjects_are_asked(context):
    register(context, context_length=2048)
    new_batch(context, {"text": meeting(400)})
    asked = [each["text"] for each in run_jobs(context) if each["text"].endswith("Point:")]
    assert len(asked) == 5 and all('Begin with "The speakers discuss"' in text for text in asked)


def test_a_dialogues_subject_is_named_once_and_as_fully_as_the_check_allows(context):
    register(context, context_length=2048)
    batch = new_batch(context, {"text": meeting(400)})
    screen, cable = (
        f"The speakers discuss the weight of the remote's {it}" for it in ("screen", "cable")
    )
    subjects = [
        f"{screen}.",
        f"{screen}, including its grams.",
        f"{cable}, including the weather.",
        f"{cable}.",
        "The speakers discuss how the weather makes the charger heavier, focusing on grams.",
    ]
    answers = iter(subjects)
    run_chores(context, START)
    while claimed := rows.claim(context.database):
        request = claimed[0].request
        if "score" in request:
            decide(context, claimed[0], 0.1 if "weather" in request["text"] else 0.9)
        else:
            said = next(answers) if request["text"].endswith("Point:") else "They talked."
            rows.save(context.database, claimed[0], said, rows.SUCCESS)
        run_chores(context, ADVANCE)
    (result,) = results(context, batch)
    assert [each["text"] for each in result["sentences"]] == [subjects[1], subjects[3]]
    assert result["summary"] == f"{subjects[1]} {subjects[3]}"
    assert [each["text"] for each in result["rejected"]] == [subjects[4]]


def test_notes_that_are_too_many_for_that_are_merged_first(context):
    result, checks = long_report(context, 3000)
    assert len(result["sections"]) > 150 and len(checks) == len(result["sentences"]) >= 4
    for sentence in result["sentences"]:
        assert sentence["text"].split()[-2] in sentence["evidence"][0]["text"]


CLAUSE = "The council voted on Monday to close the old bridge"


@pytest.mark.parametrize(
    ("answer", "is_cut_off", "point"),
    [
        (f"**Point:** {CLAUSE}", False, f"{CLAUSE}."),
        (f"Here is the point:\n\n{CLAUSE}. It also met.", False, f"{CLAUSE}."),
        (f"{CLAUSE}, while traders fear for", True, f"{CLAUSE}."),
        (f"{CLAUSE}, and asked for a report.", False, f"{CLAUSE}."),
        (f"{CLAUSE}, with effect only if the mayor agrees.", False, None),
        (f"{CLAUSE}, the pier, and the ferry.", False, None),
        (f"{CLAUSE} unless the", True, ""),
        ("", False, ""),
    ],
)
def test_a_point_is_one_whole_clause(answer, is_cut_off, point):
    expected = [answer if point is None else point] * (point != "")
    assert point_in(answer, is_cut_off, False) == point_in(answer, is_cut_off, True) == expected


def test_only_a_dialogues_finished_list_of_subjects_is_checked_with_its_tail():
    clause = "The speakers discuss the design of a new remote"
    whole = f"{clause}, including its cost."
    assert point_in(whole, False, True) == [whole, f"{clause}."]
    assert point_in(whole, False, False) == point_in(whole[:-6], True, True) == [f"{clause}."]
