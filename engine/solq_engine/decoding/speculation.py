"""Prompt lookup: guess that the output goes on as it did after the same words before."""

from array import array

TOKEN_BYTES = array("i").itemsize
LONGEST_MATCH = 6
# How often a guess must come true to be worth its row.
WORTHWHILE = 0.05


class Drafter:
    def __init__(self) -> None:
        self._history = bytearray()  # the tokens as bytes, for a search that runs in C
        # By match length, a running estimate of how often the next guess is right.
        self._accuracy = [0.0, 0.3, 0.45, 0.6, 0.7, 0.75, 0.8]
        self._match = 0

    def draft(self, tokens: list[int], limit: int) -> list[int]:
        history = self._history
        history += array("i", tokens[len(history) // TOKEN_BYTES :]).tobytes()
        follower, self._match = 0, 0
        for length in range(1, min(LONGEST_MATCH, len(tokens) - 1) + 1):
            found = self._follower_of_last(length)
            if found is None:
                break
            follower, self._match = found, length

        count, chance = 0, self._accuracy[self._match]
        while count < limit and chance >= WORTHWHILE:
            count += 1
            chance *= self._accuracy[min(self._match + count, LONGEST_MATCH)]
        return tokens[follower : follower + count]

    def record(self, drafted: int, accepted: int) -> None:
        for index in range(min(drafted, accepted + 1)):
            match = min(self._match + index, LONGEST_MATCH)
            self._accuracy[match] += 0.1 * ((index < accepted) - self._accuracy[match])

    def _follower_of_last(self, length: int) -> int | None:
        """The position after the latest earlier occurrence of the last `length` tokens."""
        needle = self._history[-length * TOKEN_BYTES :]
        at = self._history.rfind(needle, 0, len(self._history) - TOKEN_BYTES)
        while at > 0 and at % TOKEN_BYTES:
            at = self._history.rfind(needle, 0, at + len(needle) - 1)
        return at // TOKEN_BYTES + length if at >= 0 else None
