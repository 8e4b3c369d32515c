"""Takes a written summary apart into claims, and puts it together again after their check."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import permutations

from solq.documents.prose.wrapping import has_ending
from solq.json_text import Json
from solq.kinds.summaries.checking import Verdict
from solq.kinds.summaries.evidence import Claim, Origins, find_evidence, with_exchanges
from solq.kinds.summaries.flags import has_new_number
from solq.kinds.summaries.language import WORD, Words, differ_in_language, language_of
from solq.kinds.summaries.passages import Passage, passages
from solq.kinds.summaries.quoting import points_back
from solq.kinds.summaries.sentences import ends_in_colon, has_negation
from solq.kinds.summaries.splitting import estimate_tokens

# Such as "Here are the key points from the text:".
_LONGEST_LABEL_WORDS = 8
_EMPHASIS = re.compile(r"\*\*|__")
_BARE_LABEL = re.compile(r"(?m)^[ \t]*(?:(?:#+|[-*+•]|\(?\d+[.)])[ \t]*)?\0[\0 \t]*(?:\n|\Z)")
_FACTS_FOLLOW = re.compile(r"(?i)\A.*\bmain facts\b.*:\W*?\n")
_MARKER = re.compile(r"[ \t]*(?:\d{1,2}[.)]|[-*•])(?:[ \t]+|$)")
_ECHOED_LABEL = re.compile(r"(?i)\A\W*point\W*:\W*")
_TAIL = re.compile(r"(?<!ing), (?!\w*thing|during|according|pending|excluding)[a-z]{2,}ing (?=\w)")
_CLAUSE_WORDS = 8
_SUBJECTS_FOLLOW = "The speakers discuss "
_EMPTY_WORDS = {"a", "an", "and", "also", "the", "their", "to"}
# With no comma before it, an "and" is no end of a list.
_SECOND_CLAUSE = re.compile(
    r"([^,]+), (?:and|while|despite|with) (?!.*\b(?:but|only|unless|if|no|not)\b).*"
)
# A verb after a later comma may be the sentence's own. A doubt or a denial must stay too.
_GOES_ON = re.compile(
    r", (?:is|are|was|were|has|have|had|will|[a-z]+ed|[a-z]+s (?:an?|the|to|that))\b"
    r"|\b(?:but|though|although|unless|if|not)\b"
)


def main_clause(sentence: str) -> str:
    """Without a tail such as ", showing that…", which holds most of a small model's mistakes."""
    found = _TAIL.search(sentence)
    if not found or len(sentence[: found.start()].split()) < _CLAUSE_WORDS:
        return sentence
    return sentence if _GOES_ON.search(sentence, found.end()) else f"{sentence[: found.start()]}."


def wordings(sentence: str, clause: str) -> list[str]:
    """Those to check. A tail that lists a talk's subjects says most, so it stays if it holds."""
    lists_subjects = sentence.startswith(_SUBJECTS_FOLLOW) and has_ending(sentence)
    return [*dict.fromkeys([sentence, clause] if lists_subjects else [clause])]


def point_in(answer: str, is_cut_off: bool, is_dialogue: bool) -> list[str]:
    """The wordings of its first sentence. There is none if even the main clause is unfinished."""
    plain = _EMPHASIS.sub("", _ECHOED_LABEL.sub("", answer.replace("\0", "")))
    found = (each.on_one_line for each in passages(plain, language_of(plain)))
    sentence = next((each for each in found if not ends_in_colon(each)), "")
    clause = main_clause(sentence)
    found_second = _SECOND_CLAUSE.fullmatch(clause)
    if found_second and len(found_second[1].split()) >= _CLAUSE_WORDS:
        clause = f"{found_second[1]}."
    if has_ending(clause):
        return wordings(sentence, clause) if is_dialogue else [clause]
    return [f"{clause}."] if clause and not is_cut_off else []


def says_the_same(one: str, other: str) -> bool:
    """Whether the first adds nothing to the second. One word, or their order, can reverse it."""
    own = [stem for stem in Words(None).stems(one) if stem not in _EMPTY_WORDS]
    remaining = iter(Words(None).stems(other))
    is_within = bool(own) and all(stem in remaining for stem in own)
    return one == other or (is_within and has_negation(one) == has_negation(other))


def fullest(judged: Sequence[Verdict]) -> list[Verdict]:
    """Of two sentences of which one is within the other, the longer that holds, or the first."""
    texts = [each.written["text"] for each in judged]
    ranks = [(each.holds, len(texts[at]), -at) for at, each in enumerate(judged)]
    outdone = {
        min(pair, key=ranks.__getitem__)
        for pair in permutations(range(len(judged)), 2)
        if says_the_same(*(texts[at] for at in pair))
    }
    return [each for at, each in enumerate(judged) if at not in outdone]


def run_together(summary: str) -> str:
    """A list of facts as one paragraph. One under a heading such as "Myths:" stays as it is."""
    items = [line for line in _FACTS_FOLLOW.sub("", summary).splitlines() if line.strip()]
    sentences = [line[found.end() :].strip() for line in items if (found := _MARKER.match(line))]
    if not items or len(sentences) < len(items):
        return summary
    return " ".join(each if has_ending(each) else f"{each}." for each in sentences if each)


def claims_in(
    summary: str, source: str, sections: Sequence[Json], origins: Origins
) -> tuple[list[Claim], list[Json]]:
    """The claims, and for each its place in the summary. A heading that says nothing is none."""
    found = passages(summary, language_of(summary) or language_of(source))
    stating = [passage for passage in found if not _is_label(passage, source)]
    texts = [_EMPHASIS.sub("", each.on_one_line) for each in stating]
    claims = find_evidence(source, texts, origins)
    if differ_in_language(source, summary):
        claims = [_translated(claim, source, sections) for claim in claims]
    else:
        claims = with_exchanges(source, claims, origins)
    places = [
        {"start": each.start, "end": each.end, "points_back": points_back(each)} for each in stating
    ]
    return claims, places


def _is_label(passage: Passage, source: str) -> bool:
    text = passage.on_one_line
    is_bold = text.startswith("**") and text.endswith("**") and not passage.is_sentence
    is_lead_in = passage.kind == "heading" or is_bold or ends_in_colon(text)
    words = len(WORD.findall(text))
    longest = _LONGEST_LABEL_WORDS if ends_in_colon(text) else _LONGEST_LABEL_WORDS // 2
    return not words or (is_lead_in and words <= longest and not has_new_number(source, text))


def _translated(claim: Claim, source: str, sections: Sequence[Json]) -> Claim:
    """No passage can be found by its words, so the model reads the section that it came from."""
    section = sections[0]
    if len(sections) > 1:
        notes = {str(at): each["summary"] for at, each in enumerate(sections)}
        for piece in find_evidence(notes, [claim.text])[0].evidence[:1]:
            section = sections[int(piece["document_id"])]
    premise = source[section["start"] : section["end"]].strip()
    return replace(claim, premise=premise, overlap=None, has_new_number=False, stand_ins=())


def mended(
    summary: str, places: Sequence[Json], judged: Iterable[Verdict], max_tokens: int
) -> tuple[str, list[Verdict]]:
    """The summary with each sentence that failed replaced or dropped, and the final verdicts."""
    pieces, final = [], list[Verdict]()
    at, room = 0, max_tokens - estimate_tokens(summary)
    for place, verdict in zip(places, judged, strict=True):
        text = summary[place["start"] : place["end"]]
        if place["points_back"] and final and not final[-1].sentence:
            verdict = verdict.failing()  # Its "he" or "it" would now point at something else.
        if not verdict.holds:
            room += estimate_tokens(text)
            if verdict.stand_in and estimate_tokens(verdict.stand_in["text"]) > room:
                verdict = replace(verdict, stand_in=None)
            text = verdict.stand_in["text"] if verdict.stand_in else "\0"
            room -= estimate_tokens(text)
        pieces += [summary[at : place["start"]], text]
        at = place["end"]
        final.append(verdict)
    joined = _BARE_LABEL.sub("", "".join([*pieces, summary[at:]]))
    closed = re.sub(r"[ \t]*\0[\0 \t]*$|\0[ \t]*", "", joined, flags=re.MULTILINE)
    return re.sub(r"\n{3,}", "\n\n", closed).strip(), final
