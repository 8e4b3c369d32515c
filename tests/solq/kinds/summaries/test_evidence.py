import pytest

from solq.kinds.summaries.checking import LEAST_OVERLAP
from solq.kinds.summaries.evidence import find_evidence
from tests.solq.documents.samples import CHINESE

DECK = "The inspectors told Mary Reid on Monday that 46 planks of the old timber deck are rotten."
STEEL = "The two steel girders under the walkway have not lost any of their strength to rust."
SOURCE = f"🌉 Report\n\n{DECK} People cross it daily. {STEEL}"


def is_doubtful(claim):
    return claim.has_new_number or claim.overlap < LEAST_OVERLAP


@pytest.mark.parametrize(
    ("claim", "doubtful"),
    [
        (DECK, False),
        ("46 planks of the old timber deck are rotten.", False),
        (STEEL, False),
        (DECK.replace("46", "64"), True),
        (DECK.replace("Mary", "Jane"), True),
        (DECK.replace("are rotten", "are not rotten"), True),
        (STEEL.replace("not ", ""), True),
        ("The two steel girders are rotten.", True),
        ("Nobody expected snow.", True),
    ],
)
def test_a_sentence_that_strays_from_its_source_is_doubtful(claim, doubtful):
    (sentence,) = find_evidence(SOURCE, [claim])
    assert is_doubtful(sentence) == doubtful


def test_a_sentence_that_joins_two_gets_both_as_evidence():
    claim = "Planks of the old timber deck are rotten, unlike the two steel girders."
    joined, invented = find_evidence(SOURCE, [claim, "Snow fell."])
    assert [SOURCE[each["start"] : each["end"]] for each in joined.evidence] == [DECK, STEEL]
    assert (invented.overlap, invented.evidence) == (0, [])


def test_chinese_is_checked_by_its_characters():
    sentences = find_evidence(CHINESE, ["平均每个周日有420人到馆。", "图书馆将永久关闭。"])
    assert [is_doubtful(sentence) for sentence in sentences] == [False, True]


def test_evidence_comes_with_what_it_would_be_misread_without():
    sources = {
        "rules": "Never:\n- Open the freezer doors.",
        "talk": "Bo: Well. The samples thawed.",
    }
    opening, thawing = find_evidence(sources, ["Open the freezer doors.", "Samples thawed."])
    assert opening.premise.startswith("Never:\nOpen") and not opening.is_copy
    assert opening.stand_ins[0]["text"] == sources["rules"]
    assert thawing.premise == thawing.stand_ins[0]["text"] == "Bo: The samples thawed."
    for piece in opening.evidence + thawing.evidence:
        assert sources[piece["document_id"]][piece["start"] : piece["end"]] == piece["text"]


@pytest.mark.parametrize(
    ("remark", "stands_in"),
    [
        ("Ana: The rubber buttons should be yellow.", True),
        ("Ana: The rubber buttons should uh be yellow.", False),
        ("Ana: The rubber buttons should be {vocalsound} yellow.", False),
        ("Ana: I think the the rubber buttons should be yellow.", False),
        ("Ana: Nobody likes yellow.", False),
    ],
)
def test_only_a_fluent_remark_on_the_same_matter_stands_in(remark, stands_in):
    source = f"Ben: Shall we begin?\n{remark}\nBen: Fine by me."
    (claim,) = find_evidence(source, ["The rubber buttons will be yellow."])
    assert [each["text"] for each in claim.stand_ins] == [remark] * stands_in
