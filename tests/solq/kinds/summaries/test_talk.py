"""Meetings and interviews, as transcribers write them down."""

import random

import pytest

from solq.kinds.summaries.options import SummaryOptions
from solq.kinds.summaries.prose import claims_in
from solq.kinds.summaries.quoted import quoter_for

SPEAKERS = ("Project Manager", "Industrial Designer", "Marketing")
THINGS = ("battery", "screen", "button", "casing", "speaker", "charger", "antenna", "cable")


def meeting(turns, noise="{vocalsound}"):
    """One turn in six says something."""
    chance, lines = random.Random(turns), []
    idle = (noise, f"{noise} Yeah .", "So", "Can you do that ?", "Well , I think that is it , so .")
    for at in range(turns):
        one, other = chance.sample(THINGS, 2)
        point = f"Okay . The {one} makes the remote heavier than the {other} does , by {at} grams ."
        lines.append(f"{chance.choice(SPEAKERS)}: {chance.choice(idle) if at % 6 else point}")
    return "\n".join(lines)


def quotation(text, **options):
    return quoter_for(SummaryOptions(**options), text).summary()[0]


@pytest.mark.parametrize("noise", ["{vocalsound}", "[background laughter]", "(Inaudible)"])
@pytest.mark.parametrize("turns", [60, 1500])
def test_a_quoted_summary_has_remarks_that_say_something(turns, noise):
    found = quotation(meeting(turns, noise))
    assert found.passages and all("grams" in each.text for each in found.passages)


def test_every_speaker_of_a_quotation_is_named():
    lines = quotation(meeting(1500)).text.splitlines()
    assert len(lines) > 1 and all(line.startswith(SPEAKERS) for line in lines)


def test_an_instruction_may_ask_for_a_speaker_or_for_a_plain_remark():
    text = meeting(90) + "\nAuditor: Right . We can pay for all of it .\n" + meeting(91)
    assert "We can pay" in quotation(text, instruction="What did the auditor say?").text


def test_a_label_on_an_article_is_no_speaker():
    body = " ".join(f"The {thing} was tested on day {at}." for at, thing in enumerate(THINGS * 4))
    text = f"Editor's Note: Hello. {body}"
    assert "Editor" not in quotation(text).text
    (claim,), _ = claims_in("They tested the cable.", text, [], {})
    assert all(len(piece["text"]) < 50 for piece in claim.evidence)


def test_a_claim_rests_on_whole_exchanges():
    exchange = "Marketing: Shall we drop titanium ?\nProject Manager: {vocalsound} No , never ."
    text = "\n".join([meeting(300), exchange, meeting(301)])
    (claim,), _ = claims_in("They drop titanium.", text, [], {})
    assert exchange in claim.evidence[0]["text"]
    assert all(text[piece["start"] : piece["end"]] == piece["text"] for piece in claim.evidence)
    assert exchange.replace("{vocalsound} ", "") in claim.premise
    (common,), _ = claims_in("The screen makes the remote heavier.", text, [], {})
    assert 2000 < len(common.premise) < 3100
