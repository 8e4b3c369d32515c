"""The rounds of a written digest, with stand-ins for the models."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from solq.batches.records import Continue
from solq.jobs.embedding import embedding_result
from solq.kinds.digests.options import DigestOptions
from solq.kinds.digests.pile import Pile, lots_of
from solq.kinds.digests.prompts import name_in, sentence_in
from solq.kinds.digests.results import empty_digest
from solq.kinds.digests.rounds import Rounds
from solq.kinds.summaries.prose import main_clause, says_the_same
from solq.prompting.builder import ModelCard, PromptBuilder
from testkit.tiny_model import CHAT_TEMPLATE
from tests.solq.kinds.digests.piles import SUBJECTS, assert_sound, documents, subjects_of
from tests.solq.kinds.summaries.test_talk import meeting

WORDS = " ".join(SUBJECTS.values()).split()
BATCH = SimpleNamespace(owner="ann", spec={"embedding_model": "encoder"})
PILE = documents(lamp=60, parcel=40, invoice=20)


def embed(texts):
    """The subject's own word counts most."""
    weights = [1 + 2 * (word in SUBJECTS) for word in WORDS]
    vectors = np.float32([[word in text for word in WORDS] for text in texts]) * weights + 0.01
    return np.float32(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


class GivenPile(Pile):
    def __init__(self, texts, labels=None, is_embedded=True):
        self._group = {"ids": [*texts], "texts": [*texts.values()], "labels": labels}
        self._parts = []
        if is_embedded:
            self.vectors = embed(texts.values())

    def _groups(self):
        return iter([self._group])


def subject_in(prompt):
    return max(SUBJECTS, key=prompt.rpartition("Now do only")[2].count)


def write(prompt):
    if "Instruction:" in prompt:
        return "Is it about a lamp?"
    if prompt.endswith("Answer:"):
        return f'{{"topic": "The {subject_in(prompt)}"}}'
    return f"People write about the {subject_in(prompt)}. And so on and on."


@pytest.fixture
def digest(tiny_model):
    """Gives the digest, with the `prompts` that were sent and its `memory`."""
    tokenizer = (Path(tiny_model) / "tokenizer.json").read_text()

    def make(texts=PILE, write=write, judge=lambda _: 0.9, earlier=None, context=8192, **given):
        tasks = ("generate", "score")
        card = ModelCard("m", "w", context, 420, tokenizer, CHAT_TEMPLATE, {}, tasks=tasks)
        options, prompts = DigestOptions(**given), []

        def run(new):
            request = new.request.model_dump(exclude_none=True)
            job = {"request": request, "state": "succeeded", "error": None, "cached": False}
            job |= {"prompt_tokens": new.size, "completion_tokens": 0, "cached_tokens": 0}
            if "embed" in request:
                job["result"] = embedding_result(embed(request["embed"]["input"]))
                return SimpleNamespace(**job)
            prompts.append(text := request["text"])
            if "score" in request:
                job["result"] = {"answers": [{"probabilities": [judge(text)]}]}
            else:
                job |= {"output": write(text), "finish_reason": "stop"}
            return SimpleNamespace(**job)

        pile, builder, progress, jobs = GivenPile(texts), PromptBuilder(card), None, []
        while True:  # Each round may be another worker's, which has only what was stored.
            rounds = Rounds(BATCH, options, pile, builder, lambda: earlier and earlier["memory"])
            action = rounds.run({"digest": empty_digest(options, "m", [])}, progress, jobs)
            if not isinstance(action, Continue):
                assert_sound(action.result["digest"], texts)
                more = {"prompts": prompts, "memory": json.loads(action.text)}
                return action.result["digest"] | more
            progress, jobs = json.loads(json.dumps(action.progress)), [*map(run, action.jobs)]

    return make


def sentences_of(made):
    return made["overview"] + [each for theme in made["themes"] for each in theme["sentences"]]


def test_the_model_names_and_describes_each_theme_and_the_counts_are_counted(digest):
    made = digest()
    named = [(theme["name"], theme["count"]) for theme in made["themes"]]
    assert named == [("The lamp", 60), ("The parcel", 40), ("The invoice", 20)]
    # Its three sentences on a theme are the same, and so only one stays.
    said = [[each["text"] for each in theme["sentences"]] for theme in made["themes"]]
    assert said == [[f"People write about the {it}."] for it in ("lamp", "parcel", "invoice")]
    assert {each["support"] for each in sentences_of(made)} == {0.9}
    cited = {"document_ids": [piece["document_id"] for piece in made["overview"][0]["evidence"]]}
    assert subjects_of(cited) == {"lamp", "parcel", "invoice"}
    assert len({each["text"] for each in made["overview"]}) == len(made["overview"])


def test_a_sentence_that_fails_its_check_gives_way_to_a_quotation(digest):
    made = digest(judge=lambda text: 0.1 if "parcel" in text else 0.9)
    lamp, parcel, _ = made["themes"]
    assert "quoted" not in lamp["sentences"][0]
    assert len(parcel["sentences"]) > 1
    assert all(each["quoted"] and each["text"] in PILE.values() for each in parcel["sentences"])
    assert [each["text"] for each in made["overview"]] == [
        theme["sentences"][0]["text"] for theme in made["themes"]
    ]


@pytest.mark.parametrize(
    "answer", ["", "\n\n", "12 people write about the lamp.", "Most people write about the lamp."]
)
def test_no_count_or_blank_of_the_model_reaches_the_reader(digest, answer):
    made = digest(write=lambda _: answer)
    assert all(each["quoted"] for each in sentences_of(made))
    assert [it["name"].split(",")[0] for it in made["themes"]] == ["Lamp", "Parcel", "Invoice"]


@pytest.mark.parametrize(
    ("answer", "sentence"),
    [
        ("The sentence summarizes that the pier is shut.", "The pier is shut."),
        ("The list of excerpts discusses old photographs.", "The texts cover old photographs."),
        ("Excerpts discuss a new remote.", "The texts discuss a new remote."),
        ("The list highlights are missing.", "The list highlights are missing."),
        ("The sentence discusses that year's budget.", "The texts cover that year's budget."),
        ("The sentence was cut on appeal.", "The sentence was cut on appeal."),
    ],
)
def test_a_sentence_does_not_speak_of_its_prompt(answer, sentence):
    assert sentence_in(answer) == sentence


@pytest.mark.parametrize(
    ("answer", "name"),
    [("Dining\n\nTexts:\n- can i", "Dining"), ("Dining and", None), ("The topics:\n- a", None)],
)
def test_an_answer_that_ran_on_gives_a_name_if_its_first_line_is_one(answer, name):
    assert name_in(answer, is_cut_off=True) == name


@pytest.mark.parametrize(
    ("answer", "name"),
    [
        ('{"topic": "lamps"}', "Lamps"),
        ('Here it is:\n```json\n{"topic": "Caf\\u00e9 orders"', "Café orders"),
        ('{"topic": "Lamps, parcels, invoi', None),
        ('{"topic": "Half a pair \\ud83d"}', None),
        ('{"topic": ""}', None),
        ('{"Topic": "\\ud55c\\uad6d"}', "한국"),
        ("Answer: Billing\n", "Billing"),
    ],
)
def test_a_name_is_read_from_json(answer, name):
    assert name_in(answer, is_cut_off=True) == name


def test_two_themes_of_one_name_are_told_apart(digest):
    made = digest(write=lambda text: "Other" if subject_in(text) == "invoice" else "Faults")
    assert [theme["name"].split(",")[0] for theme in made["themes"]] == [
        "Faults",
        "Faults (parcel",
        "Other (invoice",
    ]


def test_the_models_work_does_not_grow_with_the_pile(digest):
    small, large = (digest(documents(lamp=size, parcel=size))["usage"] for size in (200, 5000))
    assert 0 < large["total_tokens"] < 1.2 * small["total_tokens"]


@pytest.mark.parametrize(("size", "how"), [(30, "judged each"), (600, "by their likeness")])
def test_an_instruction_sets_aside_what_is_not_about_it(digest, size, how):
    texts = documents(lamp=size, parcel=size)
    asked = {"instruction": "Which lamps fail?", "judge": lambda text: 0.9 * ("parcel" not in text)}
    made = digest(texts, **asked)
    *themes, other = made["themes"]
    assert other["name"] == "Other"
    assert {name for name in texts if name.startswith("parcel")} <= {*other["document_ids"]}
    assert other["count"] == size + (size == 30)  # The small pile has one stray among its lamps.
    assert made["notes"][0].startswith(f"{size} documents have nothing on the instruction.")
    assert all(subjects_of(theme) == {"lamp"} for theme in themes)
    assert how in made["notes"][0]
    assert sum("Is it about a lamp?" in each for each in made["prompts"]) <= 120
    assert all("Which lamps fail?" in each for each in made["prompts"] if "Now do only" in each)


def test_an_instruction_that_no_document_is_about_keeps_them_all(digest):
    made = digest(judge=lambda _: 0.1, instruction="Which kettles leak?")
    assert [theme["count"] for theme in made["themes"]] == [60, 40, 20]
    assert "found none" in made["notes"][0]


def test_a_few_new_documents_change_the_counts_and_no_prompt(digest):
    first = digest()
    again = digest(documents(1, lamp=6, parcel=3) | PILE, earlier=first)
    assert [theme["count"] for theme in again["themes"]] == [66, 43, 20]
    assert again["prompts"] == first["prompts"]


def test_a_new_subject_gets_a_theme_and_the_others_keep_their_words(digest):
    first = digest()
    again = digest(PILE | documents(battery=12), earlier=first)
    assert again["themes"][:3] == first["themes"]
    assert (again["themes"][3]["name"], again["themes"][3]["count"]) == ("The battery", 12)


def test_long_documents_are_read_in_excerpts_that_fit_the_context(digest):
    filler = "Ana: Okay , so we can start now .\n" + "Ben: Yeah , I see .\n" * 700
    texts = {
        name: f"{filler}Ana: {text}\nBen: {text}\n" for name, text in documents(lamp=3).items()
    }
    made = digest(texts, context=700, judge=lambda _: 0.1)
    assert all("lamp" in each["text"] for each in sentences_of(made))
    assert max(map(len, made["prompts"])) < 2500


@pytest.mark.parametrize("texts", [["One."], ["?", "!!", "…"], ["打印机坏了。", "包裹还没到。"]])
def test_odd_piles_have_a_digest(digest, texts):
    made = digest({str(at): text for at, text in enumerate(texts)}, themes=9)
    assert "too little for 9 themes" in made["notes"][0]


def quoted_digest(texts, labels=None, **given):
    texts, options = dict(enumerate(texts)), DigestOptions(effort="low", **given)
    pile = GivenPile({str(at): text for at, text in texts.items()}, labels, is_embedded=False)
    begun = {"digest": empty_digest(options, "m", [])}
    made = Rounds(BATCH, options, pile, None, lambda: None).run(begun, None, []).result["digest"]
    assert_sound(made, {str(at): text for at, text in texts.items()})
    return made


@pytest.mark.parametrize(
    "texts",
    [
        ["I would recommend this hotel.", "I would never recommend this hotel."],
        ["The app does work offline.", "The app doesn't work offline."],
        ["Error 401", "Error 404", "Error 500"],
        ["Rated 1 of 5.", "Rated 5 of 5."],
        ["배송 너무 늦음", "환불 요청", "화면 고장"],
    ],
)
def test_texts_that_differ_in_one_small_word_are_each_shown(texts):
    made = quoted_digest(texts * 20)
    assert {each["text"] for each in sentences_of(made)} == set(texts)


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("People ask to cancel an alarm.", "People ask to set an alarm.", False),
        ("People ask to turn off the lights.", "People ask to turn on the lights.", False),
        ("The card works abroad.", "The card never works abroad.", False),
        ("Move it from checking to savings.", "Move it from savings to checking.", False),
        ("👎", "👍", False),
        ("People ask to set an alarm.", "People ask to set alarms and timers.", True),
    ],
)
def test_only_a_sentence_that_adds_nothing_is_a_repeat(one, other, is_same):
    assert says_the_same(one, other) is is_same


def test_a_running_number_makes_no_new_text_but_a_code_does():
    assert len(set(lots_of(f"Order {number} was late." for number in range(500)))) == 1
    assert len(set(lots_of(["Rated 1 of 5", "rated  1 of 5", "Rated 5 of 5"] * 50))) == 2


def test_answers_without_words_are_strays():
    made = quoted_digest([*documents(lamp=8).values(), *["no", "👍", "N/A"] * 7])
    assert (made["themes"][-1]["name"], made["themes"][-1]["count"]) == ("Other", 21)
    assert [theme["name"] for theme in quoted_digest(["?", "👍"])["themes"]] == ["Other"]


def test_a_group_named_other_is_counted_apart_from_the_blanks():
    made = quoted_digest([*PILE.values()][:4], ["Other", "", "Other", "x"], group_by="kind")
    counted = [(theme["name"], theme["count"]) for theme in made["themes"]]
    assert counted == [("Other", 2), ("x", 1), ("(blank)", 1)]


CLAUSE = "The owners of the three shops on Mill Road"


@pytest.mark.parametrize(
    ("tail", "stays"),
    [
        (" want a refund, showing their anger at the council, the mayor and the works.", False),
        (" want a refund, according to the council.", True),
        (" want a refund, calling it fair, but not a large one.", True),
        (", including the baker, have closed.", True),
        (", fearing a fall in trade, closed early.", True),
        (" offer printing, binding and copying.", True),
    ],
)
def test_a_sentence_loses_only_a_tail_that_it_can_do_without(tail, stays):
    assert main_clause(CLAUSE + tail) == CLAUSE + (tail if stays else " want a refund.")


def test_free_speech_is_quoted_only_if_no_sentence_on_its_theme_holds(digest):
    filler = "Ana: Okay , uh so we can start now .\nBen: Yeah , I see .\n" * 300
    texts = {name: f"{filler}Ana: {text}\n" for name, text in documents(lamp=12).items()}
    answers = iter([0.9, *[0.1] * 9])
    made = digest(texts, themes=1, judge=lambda _: next(answers))
    assert [each.get("quoted") for each in made["themes"][0]["sentences"]] == [None]
    assert all(each["quoted"] for each in sentences_of(digest(texts, judge=lambda _: 0.1)))


@pytest.mark.parametrize(("tail", "stays"), [("its battery", True), ("the weather", False)])
def test_the_subjects_of_meetings_are_checked_against_exchanges_and_stay_if_they_hold(
    digest, tail, stays
):
    clause = "The speakers discuss what makes the remote heavier"
    whole = f"{clause}, including {tail}."
    texts = {f"meeting-{turns}": meeting(turns) for turns in (300, 310)}
    made = digest(texts, lambda _: whole, lambda text: 0.1 if "weather" in text else 0.9, themes=1)
    (sentence,) = made["themes"][0]["sentences"]
    assert sentence["text"] == (whole if stays else f"{clause}.")
    assert sentence["evidence"][0]["text"].count("\n") > 3


def test_of_a_themes_sentences_that_say_the_same_the_fuller_stays(digest):
    said = iter(["People write about the lamp.", *["People write about the broken lamp."] * 9])
    made = digest(documents(lamp=60), lambda _: next(said), themes=1)
    texts = [each["text"] for each in made["themes"][0]["sentences"]]
    assert texts == ["People write about the broken lamp."]
