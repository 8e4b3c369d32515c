"""A text's language, and its words in the form in which two texts are compared."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

from babel import Locale
from Stemmer import Stemmer  # type: ignore[import-not-found]

from solq.documents.prose.wrapping import UNSPACED
from solq.kinds.summaries.flags import main_script

_SAMPLES, _SAMPLE_CHARACTERS = 8, 250
_LEAST_PROBABILITY = 0.6
_NO_LANGUAGE = "zxx"  # such as figures or markup

# Python's `\w` leaves out the vowel signs of India's scripts.
_INDIC = "\u0900-\u0963\u0966-\u0dff"
# In a script without spaces, each character counts as a word.
WORD = re.compile(rf"\d+(?:[.,]\d+)+|[{UNSPACED}]|(?:[^\W_{UNSPACED}]|[{_INDIC}])+")
_UNSPACED_PAIR = re.compile(f"[{UNSPACED}]{{2}}")
_SHORTEST_TOPICAL = 5

Term = str | tuple[str, ...]


@dataclass(frozen=True)
class Language:
    code: str  # such as `de` or `zh-Hant`
    name: str  # in English, for a prompt


ENGLISH = Language("en", "English")


def language_of(text: str) -> Language | None:
    """`None` when the text is too short or too mixed to tell."""
    step = max(_SAMPLE_CHARACTERS, len(text) // _SAMPLES)
    sample = "".join(text[at : at + _SAMPLE_CHARACTERS] for at in range(0, len(text), step))
    code, probability = _identifier().classify(sample)
    if probability < _LEAST_PROBABILITY or code == _NO_LANGUAGE:
        return None
    if code == "zh" and len(sample.encode("big5", "ignore")) > len(
        sample.encode("gb2312", "ignore")
    ):
        code = "zh-Hant"
    return Language(code, language_name(code))


@cache
def _identifier() -> Any:
    """It is imported late, since it needs numpy."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # type: ignore[import-untyped]

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    # Most of the longer codes are dialects, which would claim their language's informal texts.
    main_languages = [code for code in identifier.labels if len(code) == 2]
    identifier.set_languages([*main_languages, _NO_LANGUAGE])
    return identifier


def language_name(name_or_code: str) -> str:
    """A small model understands `German` better than `de`."""
    return str(Locale("en").languages.get(name_or_code.replace("-", "_"), name_or_code))


def differ_in_language(one: str, other: str) -> bool:
    """False where it can't be told."""
    scripts = {main_script(one), main_script(other)} - {None}
    codes = {found.code.partition("-")[0] for found in map(language_of, (one, other)) if found}
    return len(scripts) > 1 or len(codes) > 1


class Words:
    """A stemmer is not safe to share between threads, so make one of these for each document."""

    def __init__(self, language: Language | None) -> None:
        self.language = language or ENGLISH
        try:
            self._stem = Stemmer(self.language.code).stemWords
        except KeyError:  # There is no stemmer for this language.
            self._stem = list

    def stems(self, text: str) -> list[str]:
        return list(self._stem(WORD.findall(unicodedata.normalize("NFKC", text).casefold())))


def terms(stems: Sequence[str]) -> set[Term]:
    """The words, and the pairs of neighbouring words."""
    return {*stems, *pairwise(stems)}


def topical(stems: Sequence[str]) -> list[Term]:
    """The longer words, as short ones are mostly grammar, or pairs of unspaced characters."""
    found: list[Term] = [stem for stem in stems if len(stem) >= _SHORTEST_TOPICAL]
    if not "".join(stems).isascii():
        found += [pair for pair in pairwise(stems) if _UNSPACED_PAIR.fullmatch("".join(pair))]
    return list(dict.fromkeys(found))


def triples(stems: Sequence[str]) -> set[Term]:
    return set(zip(stems, stems[1:], stems[2:], strict=False))
