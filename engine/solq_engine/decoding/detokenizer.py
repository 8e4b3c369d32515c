"""Turns tokens into text that never has to be taken back."""

import codecs

from solq_engine.loading.vocabulary import Vocabulary


class TextStream:
    """Holds back half a character, and whatever may yet become a stop string.

    Its state depends only on the tokens pushed, so replaying them resumes it exactly.
    """

    def __init__(self, vocabulary: Vocabulary, stop: tuple[str, ...], previous_token: int) -> None:
        self._vocabulary = vocabulary
        self._stop = [string for string in stop if string]
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._padded = vocabulary.pads_first_word(previous_token)
        self._held = ""
        self.stopped = False

    def push(self, token: int) -> str:
        """The text that this token releases."""
        if token in self._vocabulary.special_ids:
            return ""
        spelling = self._vocabulary.spell(token)
        if self._padded:
            spelling, self._padded = spelling.removeprefix(b" "), False
        text = self._decoder.decode(spelling)
        if not self._stop:
            return text

        text = self._held + text
        if matches := [at for string in self._stop if (at := text.find(string)) >= 0]:
            self.stopped, self._held = True, ""
            return text[: min(matches)]
        safe = min(_start_of_partial_match(text, string) for string in self._stop)
        self._held = text[safe:]
        return text[:safe]

    def flush(self) -> str:
        """The near miss still held when the output ends. Half a character is dropped."""
        held, self._held = self._held, ""
        return held


def _start_of_partial_match(text: str, string: str) -> int:
    at = text.find(string[0])
    while at >= 0 and not string.startswith(text[at:]):
        at = text.find(string[0], at + 1)
    return at if at >= 0 else len(text)
