"""A digest's use of single documents: excerpts to read, quotations, and evidence. No I/O."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from solq.json_text import Json
from solq.kinds.digests.allowance import SHORT_TEXT
from solq.kinds.digests.keywords import subjects_of, words_of
from solq.kinds.digests.prompts import states_count
from solq.kinds.summaries.evidence import Claim, find_evidence, with_exchanges
from solq.kinds.summaries.flags import has_new_number
from solq.kinds.summaries.language import language_of
from solq.kinds.summaries.lead_ins import in_context
from solq.kinds.summaries.options import SummaryOptions
from solq.kinds.summaries.passages import Passage, passages
from solq.kinds.summaries.quoted import quoter_for
from solq.kinds.summaries.quoting import Quotation
from solq.kinds.summaries.results import Sentence
from solq.kinds.summaries.splitting import estimate_tokens
from solq.kinds.summaries.talk import halts

_QUOTE_TOKENS = 60
_ARTICLE_CHARACTERS = 12_000  # Up to this length, a text's opening tends to tell its subject.
_POOL = 200  # sentences of a longer text, among which its excerpt is chosen
_TOKENS_TO_START = 15  # They count against every sentence, so that a scrap does not win.
_REPEAT_WEIGHT = 0.6  # what is left of a word's weight, each time that it is quoted
_HALTING_WEIGHT, _HALTING_SHARE = 0.5, 0.1
_BYTES_PER_TOKEN = 6  # at most, in ordinary text


def is_short(text: str) -> bool:
    return estimate_tokens(text) <= SHORT_TEXT


def is_talk(text: str) -> bool:
    """A long transcript of free speech, of which no few sentences say much."""
    lines = text[:_ARTICLE_CHARACTERS].splitlines() if len(text) > _ARTICLE_CHARACTERS else []
    return sum(bool(halts(line)) for line in lines) > _HALTING_SHARE * len(lines)


def excerpt(text: str, tokens: int, instruction: str | None) -> str:
    """On one line. A longer text gives its most telling sentences."""
    if estimate_tokens(text) > tokens:
        text = _quoted(text, tokens, instruction).text or text
    # One sentence may be longer than all the room.
    cut = text.encode(errors="replace")[: _BYTES_PER_TOKEN * tokens].decode(errors="ignore")
    return " ".join(cut.split())


def quotation(document_id: str, text: str, instruction: str | None) -> Sentence:
    """A text without sentences, such as a code, is quoted from its start."""
    quoted = _quoted(text, _QUOTE_TOKENS, instruction)
    evidence = [{"document_id": document_id} | each.as_evidence() for each in quoted.passages]
    evidence = evidence or [_opening(document_id, text, _QUOTE_TOKENS * _BYTES_PER_TOKEN)]
    said = quoted.text or " ".join(str(evidence[0]["text"]).split())
    return {"text": said, "support": 1.0, "evidence": evidence, "quoted": True}


def claim_on(sources: Mapping[str, str], sentence: str) -> Claim:
    """The sources are by their ids. A short one is evidence whole, as the model read it whole."""
    (claim,) = find_evidence(sources, [sentence])
    short = {name: text for name, text in sources.items() if is_short(text)}
    if not short:
        (claim,) = with_exchanges(sources, [claim])
    whole = {name: _opening(name, text, len(text)) for name, text in short.items()}
    found = [whole.get(piece["document_id"], piece) for piece in claim.evidence]
    evidence = _distinct([*found, *whole.values()])
    premise = _premise(evidence) if short else claim.premise
    return replace(
        claim, evidence=evidence, premise=premise, has_new_number=_is_new(sentence, premise)
    )


def claim_over(said: Sequence[Sentence], sentence: str) -> Claim:
    """For a sentence that sums up others. It rests on their evidence, and has no stand-in."""
    evidence = _distinct(piece for each in said for piece in each["evidence"])
    premise = _premise(evidence)
    overlap = find_evidence(premise, [sentence])[0].overlap
    return Claim(sentence, evidence, premise, overlap, _is_new(sentence, premise))


def _is_new(sentence: str, premise: str) -> bool:
    return has_new_number(premise, sentence) or states_count(sentence, premise)


def _quoted(text: str, tokens: int, instruction: str | None) -> Quotation:
    if len(text) > _ARTICLE_CHARACTERS and (chosen := _richest(text, tokens, instruction)):
        return Quotation(chosen)
    options = SummaryOptions(max_tokens=tokens, instruction=instruction)
    return quoter_for(options, text).summary()[0]


def _richest(text: str, tokens: int, instruction: str | None) -> list[Passage]:
    """The sentences that are densest in the text's recurring words, and in the instruction's.

    A quoted summary follows a text from its start to its end. In so few tokens, that gives a
    meeting's greetings.
    """
    most = min(tokens, _QUOTE_TOKENS)
    found = [
        each
        for each in in_context(passages(text, language_of(text)))
        if each.is_own and not (each.context or each.is_cut) and estimate_tokens(each.text) <= most
    ]
    words = {each: subjects_of(each.text.removeprefix(each.speaker)) for each in found}
    uses = Counter(chain.from_iterable(words.values()))
    weights = {word: math.log(count) for word, count in uses.items()}
    weights |= dict.fromkeys(words_of(instruction or ""), 2 * max(weights.values(), default=0))

    def density(passage: Passage) -> float:
        weight = math.fsum(map(weights.__getitem__, words[passage]))
        weight *= _HALTING_WEIGHT if halts(passage.text) else 1
        return weight / (_TOKENS_TO_START + estimate_tokens(passage.text))

    pool, chosen = heapq.nlargest(_POOL, found, key=density), []
    while pool and (tokens := tokens - estimate_tokens((best := max(pool, key=density)).text)) >= 0:
        chosen.append(best)
        pool = [each for each in pool if each.text != best.text]
        for word in words[best]:
            weights[word] *= _REPEAT_WEIGHT
    return sorted(chosen, key=lambda each: each.start)


def _opening(document_id: str, text: str, characters: int) -> Json:
    start, words = len(text) - len(text.lstrip()), text.lstrip()[:characters].rstrip()
    return {"document_id": document_id, "start": start, "end": start + len(words), "text": words}


def _distinct(evidence: Iterable[Json]) -> list[Json]:
    return [*{(piece["document_id"], piece["start"]): piece for piece in evidence}.values()]


def _premise(evidence: Sequence[Json]) -> str:
    """A line for each document. Without the heading, the model doubts that a question asks."""
    lines: dict[str, list[str]] = {piece["document_id"]: [] for piece in evidence}
    for piece in sorted(evidence, key=lambda each: each["start"]):
        lines[piece["document_id"]] += piece["text"].split()
    return "These texts were written:" + "".join(f'\n- "{" ".join(it)}"' for it in lines.values())
