"""Turns tokens into text that never has to be taken back."""

import codecs
from collections.abc import Iterable

from solq_engine.loading.vocabulary import Vocabulary


class TextStream:
    """Holds back half a character, which is dropped if the output ends there.

    Its state depends only on the tokens pushed, so replaying them resumes it exactly.
    """

    def __init__(
        self, vocabulary: Vocabulary, previous_token: int, markers: Iterable[str] = ()
    ) -> None:
        """A special token adds no text, unless it is one of the `markers`."""
        self._vocabulary = vocabulary
        self._spelled = set(map(vocabulary.token_id, markers))
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._padded = vocabulary.pads_first_word(previous_token)

    def push(self, token: int) -> str:
        """The text that this token releases."""
        if token in self._vocabulary.special_ids and token not in self._spelled:
            return ""
        spelling = self._vocabulary.spell(token)
        if self._padded:
            spelling, self._padded = spelling.removeprefix(b" "), False
        return self._decoder.decode(spelling)
