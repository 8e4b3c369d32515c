from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer

from solq.api_errors import APIError
from solq.kinds.summaries.sentences import whole_sentences
from solq.kinds.summaries.splitting import count_tokens, split
from solq.kinds.summaries.tree import SummaryTree
from testkit.tiny_model import make_tiny_model
from tests.solq.documents.samples import CHINESE

SENTENCE = "Dr. Lee saw the river run 3.5 miles past the market. "
CONTEXT, TEMPLATE = 512, 10


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    folder = make_tiny_model(tmp_path_factory.mktemp("model"))
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    pieces=st.lists(st.sampled_from([SENTENCE, CHINESE, "\n\n", " " * 90, "x" * 200, "👩‍💻" * 9])),
    capacity=st.integers(16, 300),
)
def test_parts_cover_the_text_and_fit(tokenizer, pieces, capacity):
    text = "".join(pieces)
    parts = split(tokenizer, text, capacity)
    assert (parts[0].start, parts[-1].end) == (0, len(text))
    assert all(before.end == after.start for before, after in pairwise(parts))
    for part in parts:
        assert part.tokens == count_tokens(tokenizer, text[part.start : part.end]) <= capacity


@pytest.mark.parametrize(
    ("unit", "ending"),
    [(SENTENCE, "market. "), (CHINESE, "。"), (SENTENCE * 2 + "\n\n", "\n\n")],
    ids=["english", "chinese", "paragraphs"],
)
def test_cuts_fall_on_paragraph_and_sentence_ends_and_parts_are_even(tokenizer, unit, ending):
    text = unit * 200
    parts = split(tokenizer, text, 600)
    assert all(text[: part.end].endswith(ending) for part in parts)
    assert min(part.tokens for part in parts) > 300


def test_the_work_of_splitting_is_linear(tokenizer):
    class Counting:
        characters = 0

        def encode_batch(self, texts, **options):
            self.characters += len(texts[0])
            return tokenizer.encode_batch(texts, **options)

        encode_batch_fast = encode_batch

    counting, text = Counting(), SENTENCE * 3000
    assert len(split(counting, text, 500)) > 100
    assert counting.characters < 2.5 * len(text)


@pytest.mark.parametrize(
    "model",
    [lambda text: text, lambda text: CHINESE * 20, lambda text: ""],
    ids=["copies", "rambles", "silent"],
)
def test_merging_ends_and_every_prompt_fits_whatever_the_model_writes(tokenizer, model):
    tree = SummaryTree(tokenizer, CONTEXT, TEMPLATE)
    text = SENTENCE * 300
    texts = [text[part.start : part.end] for part in tree.split(text)]
    assert len(texts) > 20
    while len(texts) > 1:
        merged = tree.merge([model(step.text) for step in tree.prompts(texts)])
        assert len(merged) <= (len(texts) + 1) // 2
        for step in tree.prompts(texts) + tree.prompts(merged):
            assert TEMPLATE + count_tokens(tokenizer, step.text) + step.max_tokens <= CONTEXT
        texts = merged


def test_a_merge_keeps_every_summary_in_order(tokenizer):
    summaries = [f"Part {number} is about the river." for number in range(90)]
    merged = SummaryTree(tokenizer, CONTEXT, TEMPLATE).merge(summaries)
    assert "\n\n".join(merged).split("\n\n") == summaries


def test_a_translation_is_not_asked_to_keep_the_wording(tokenizer):
    plain = SummaryTree(tokenizer, CONTEXT, TEMPLATE)
    german = SummaryTree(tokenizer, CONTEXT, TEMPLATE, language_request="Write in German.")
    asked = ["own wording" in tree.prompts(["A."])[0].text for tree in (plain, german)]
    assert asked == [True, False]


@pytest.mark.parametrize(
    ("tokens", "length"), [(20, "in one sentence"), (280, "in two sentences"), (400, "four main")]
)
def test_a_short_source_is_asked_for_fewer_sentences(tokenizer, tokens, length):
    free, told = (SummaryTree(tokenizer, 4096, TEMPLATE, max_tokens=it) for it in (None, 256))
    texts = [SENTENCE * (1 + tokens // free.count(SENTENCE))]
    assert length in free.prompts(texts, are_source=True)[0].text
    assert "four main facts" in told.prompts(texts, are_source=True)[0].text
    assert " in three sentences." in free.prompts(texts)[0].text  # as notes are merged


def test_the_instruction_follows_the_text(tokenizer):
    tree = SummaryTree(tokenizer, CONTEXT, TEMPLATE, "Name the risks.")
    request = (
        "\n\nSummarize the text above. Keep each sentence under 25 words, and add no comment. "
        "Name the risks."
    )
    assert [step.text for step in tree.prompts(["A.", "B."])] == ["A." + request, "B." + request]


def test_settings_that_leave_no_room_are_refused_with_the_numbers(tokenizer):
    with pytest.raises(APIError, match=r"max_tokens is 500.*context of 512"):
        SummaryTree(tokenizer, CONTEXT, TEMPLATE, max_tokens=500)


@pytest.mark.parametrize(
    ("cut", "whole"),
    [
        ("It rained. Then Dr. Lee", "It rained."),
        ("It rained. It cost approx.", "It rained."),
        ("It rained. It cost 3.", "It rained."),
        ('He said "go." She', 'He said "go."'),
        ("It rained. The U.S. team", "It rained."),
        ("下雨了。然后他", "下雨了。"),
        ("Risks:\n- Rust\n- Rot\n- Fl", "Risks:\n- Rust\n- Rot"),
        ("1. It rained.\n2. ", "1. It rained."),
        ("No end at all", "No end at all"),
    ],
)
def test_a_cut_off_summary_ends_on_a_whole_sentence(cut, whole):
    assert whole_sentences(cut) == whole
