"""Where sentences end, and the small words that show that one goes on or that negate it.

In doubt there is no end, as two sentences do less harm than half of one. A word that is listed by
mistake only makes a quotation longer, so the lists are generous.
"""

import re
from collections.abc import Iterator

import sentencex  # type: ignore[import-untyped]

from solq.documents.prose.wrapping import CLOSERS

# The splitter's time grows with the square of what it is given, so it gets a window at a time.
WINDOW = 2000

_SENTENCE_END = re.compile(rf"[.!?…।؟]{CLOSERS}(?=\s|\Z)|[。！？]{CLOSERS}")

# Those that the splitter lacks, or knows in only some of the languages that use them.
_ABBREVIATIONS = (
    "approx|appx|est|excl|incl|esp|resp|max|min|avg|ref|para|fig|vol|misc|dept|assoc|univ|viz|al"
    "|jan|feb|aug|sept?|oct|nov|dec|chap|sect?|ed|eds|eq|pt|apt|ste"
    "|prof|gen|gov|sen|rep|rev|hon|capt|col|messrs|inc|co|corp|bros|ave"
    "|ca|inkl|exkl|abzgl|einschl|ausschl|evtl|bspw|insb|insbes|sog|gem|mind|allg|ehem|geb|abs|art"
    "|mio|tel|env|av|apr|mme|mlle|aprox|sra|srta|dra|dpto|avda|pág|núm|ud|uds|sig|dott|ing|avv"
    "|bijv|ong|evt|ок|прим|тыс|млн|млрд|руб|ул|им|см|стр|проф"
)
_ABBREVIATION = re.compile(
    rf"(?:(?<![\w'’])(?:(?i:{_ABBREVIATIONS})"
    r"|[^\W\d\u0590-\uffff]"  # an initial, or the last letter of `e.g.`
    r"|(?![AEIOUaeiou])[A-Za-z][b-df-hj-np-tv-xz]{1,4}"  # no vowel, as in `zzgl.`
    r"|(?i:[ai]m|vom|zu[mr]|de[mnrs]|die|das|bis|ab) \d{1,3})"  # a German ordinal
    r"|(?<=\n)[ \t]*(?:\d{1,3}|[ivx]{1,4}))\.\Z"  # a list's number
)
_ORDINAL = re.compile(r"(?<![\d.,])\d{1,3}\.\Z")
_WRITE_ORDINALS_SO = ("cs", "da", "de", "et", "fi", "hr", "hu", "lv", "no", "pl", "sk", "sl", "tr")
_OPENS_A_SENTENCE = re.compile(r"(?:The|He|She|It|They|We|But|This|There) ")
_NOTE_NUMBER = re.compile("[⁰¹²³⁴-⁹]*")

_NEGATION = re.compile(
    r"n['’]ts?\b|\bn['’]|\b(?:no|not|never|cannot|none|nor|neither|nobody|nothing|without|donts?"
    r"|unless|except\w*|exclu\w+|avoid\w*|refrain|prohib\w+|forb[ia]d\w*|ban(?:ned)?|disallowed"
    r"|myths?|false|untrue|wrong|mistakes|misconceptions|rejected|denied"
    r"|nicht\w?|nie(?:mals)?|kein\w*|ohne|verbot\w*|untersagt|vermeiden"
    r"|ne|pas|jamais|aucune?|sans|interdi\w+|éviter|nunca|jamás|sin|ningun\w*|evit\w+|não|proib\w+"
    r"|non|mai|senza|vietato|niet|nooit|geen|verboden|inte|ikke|aldri\w?|ei|nem|nu|değil"
    r"|не|ні|нет|нельзя|никогда|без|запрещ\w+|δεν|μην|لا|ليس|لن|لم|לא|אין|नहीं)(?!\w)"
    r"|[不没沒未勿禁别別无無非않못]|ない|ません|금지|ไม่|ห้าม",
    re.IGNORECASE,
)
# No sentence ends on these, and what follows them is seldom a list.
_ARTICLE_OR_PREPOSITION = (
    "the|an?|of|for|in|on|at|by|with|from|than|that|its|their|our|his|her"
    "|de[rmns]|die|das|eine?[mnrs]?|im|am|vo[nm]|zu[mr]|für|mit|les?|la|une?|du|el|los|las|del|het"
)
_CONJUNCTION = "and|or|but|nor|und|oder|et|ou|y|и|или"
_BEFORE_A_VERB = (
    "to|not|never|no|cannot|\\w+n['’]t|will|shall|must|may|can|should|would|is|are|was|were|be|has"
    "|have|nicht|keine?[mnrs]?|ne|pas|não|non|niet|не"
)
_BEFORE_A_NOUN = re.compile(rf"(?<!\S)(?:{_ARTICLE_OR_PREPOSITION})\Z")
_CLAUSE_END = re.compile(rf"(?:[,;，；、]|(?<!\S)(?:{_CONJUNCTION}))\Z")
_OPEN_END = re.compile(rf"(?<!\S)(?:{_BEFORE_A_VERB})\Z|\w-\Z", re.IGNORECASE)


def ends_in_abbreviation(text: str) -> bool:
    return bool(_ABBREVIATION.search(text, max(0, len(text) - 12)))


def sentence_spans(text: str, start: int, end: int, language: str) -> Iterator[tuple[int, int]]:
    """They cover the text from `start` to `end`, in time linear in its length."""
    for cut in _proposed_cuts(text, start, end, language):
        before = text[max(start, cut - 200) : cut].rstrip()
        after = text[cut : min(end, cut + 200)].lstrip()
        # Some people write no capitals at all.
        has_capital = not text[start : start + 200].lstrip()[:1].islower()
        is_ordinal = language in _WRITE_ORDINALS_SO and _ORDINAL.search(before[-6:])
        is_in_word = text[cut - 1] in ".?!" and not text[cut : cut + 1].isspace()
        if not (
            is_ordinal
            or is_in_word
            or _goes_on(before, after)
            or (has_capital and after[:1].islower())
        ):
            yield start, cut
            start = cut
    yield start, end


def _proposed_cuts(text: str, start: int, end: int, language: str) -> Iterator[int]:
    while True:
        window = re.sub(r"\s", " ", text[start : min(end, start + WINDOW)])
        found = sentencex.get_sentence_boundaries(language, window)
        cuts = [start + each["end_index"] for each in found[:-1] if each["end_index"] > 0]
        yield from (mark.end() for cut in cuts if (mark := _NOTE_NUMBER.match(text, cut, end)))
        if start + WINDOW >= end:
            return
        # The window's last sentence may go on beyond it, so the next window starts with it.
        start = cuts[-1] if cuts else start + WINDOW * 3 // 4


def _goes_on(before: str, after: str) -> bool:
    if before.endswith(("...", "…")):
        return breaks_off(before.rstrip(".… ")) or after.startswith(("...", "…"))
    if not before.endswith("."):
        return False
    # A short word before a number is likely an abbreviation, such as `approx.` in any language.
    counts = re.match(r"[\d§€$£(-]", after) and re.search(r"(?<!\w)[^\W\d]{1,6}\.\Z", before[-8:])
    return bool(counts) or (ends_in_abbreviation(before) and not _OPENS_A_SENTENCE.match(after))


def whole_sentences(text: str) -> str:
    """Drop the unfinished end of a text that was cut off, unless nothing else is left."""
    # At the very end, `3.` may be the start of `3.5`.
    text = re.sub(r"(?<=\d)\.\Z", "", text)
    ends = [*sentence_ends(text, 0, len(text))]
    # A list's items are whole at their line's end, with or without a full stop.
    ends += [item.end() for item in re.finditer(r"(?m)^ *(?:[-*•]|\d+[.)]) .*[^:\n](?=\n)", text)]
    return text[: max(ends, default=len(text))].strip()


def sentence_ends(text: str, start: int, end: int) -> Iterator[int]:
    """Quicker and rougher than `sentence_spans`: it asks for no language, and pairs no quotes."""
    for found in _SENTENCE_END.finditer(text, start, end):
        if not ends_in_abbreviation(f"\n{text[max(0, found.end() - 20) : found.end()]}"):
            yield found.end()


def has_negation(text: str) -> bool:
    """Words such as `forbidden` and `myths` count too."""
    return bool(_NEGATION.search(text))


def awaits_a_noun(text: str) -> bool:
    return bool(_BEFORE_A_NOUN.search(text[-12:]))


def ends_a_clause(text: str) -> bool:
    return bool(_CLAUSE_END.search(text[-12:]))


def breaks_off(text: str) -> bool:
    """Whether its last word or mark calls for more."""
    return awaits_a_noun(text) or ends_a_clause(text) or bool(_OPEN_END.search(text[-12:]))


def ends_in_colon(text: str) -> bool:
    return text.rstrip("*_ ").endswith((":", "：", ":-", ":—"))
