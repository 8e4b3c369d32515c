"""How much of its latest prompts a worker's engine found in the prefix cache."""

_DECAY = 0.8
# It bounds what a worker claims too soon, when prompts stop sharing a prefix.
_MOST_GAIN = 16


class PrefixReuse:
    def __init__(self) -> None:
        self._read = self._computed = 0.0

    def note(self, prompt_tokens: int, cached_tokens: int) -> None:
        self._read = self._read * _DECAY + prompt_tokens
        self._computed = self._computed * _DECAY + prompt_tokens - cached_tokens

    @property
    def gain(self) -> float:
        """The prompt tokens that the engine gets through for each one that it computes."""
        return max(1, min(self._read / max(1, self._computed), _MOST_GAIN))
