"""The tree of prompts that summarizes a text: its parts, then merges until one summary is left."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from tokenizers import Tokenizer

from solq.api_errors import APIError
from solq.kinds.summaries.splitting import Part, count_tokens, split

# Raise it to have the results in every ledger made again. That also cancels their open batches.
RECIPE_VERSION = 2
DEFAULT_MAX_TOKENS = 256
# Attention's cost grows with the square of a prompt's length, and small models lose the thread.
WHOLE_TOKENS = 8192
PART_TOKENS = 2048
MIN_ROOM = 48
SEAM_TOKENS = 4  # what joining two texts may add to their separate counts
# Left alone, a model packs a sentence with facts and ends it on a flourish. Both hide mistakes.
_PLAINLY = "Keep each sentence under 25 words, and add no comment."
# An instruction or a language may call for other words, so this is for when there is neither.
_CLOSELY = "Keep each sentence under 25 words, use the text's own wording, and add no comment."
# In prose, a model joins facts that don't belong together, and its check misses that. In a list,
# each stands alone. Asked for three, it packs more into each. Of notes, it lists only the first.
_FACTS = (
    "\n\nList the four main facts of the text above. "
    "Each is one whole sentence of at most 12 words, in the text's own wording."
)
# Asked to sum up a long text's notes, a model keeps to the first few, and joins facts from far
# apart. So each stretch of them gets a sentence of its own. Examples keep that short.
_POINT = """\
Give the main point of each text in one short sentence, in its own wording.

Text: The council met on Tuesday. It voted to close Mill Road to cars from June. Shop owners fear \
that trade will fall. The vote followed two years of debate.
Point: The council voted to close Mill Road to cars from June.

Text: Ana says that the roof leaks again. Ben has two offers for a new roof, and both are over the \
budget. Ana will ask for a third offer. Carl wonders who has the key to the attic.
Point: The group discussed the cost of a new roof.

Now do only this text.

Text: {}
Point:"""
# In a dialogue, it often mistakes who said a thing, or takes an idea for a decision, and its check
# misses that. What they talked about it mostly gets right.
_SUBJECT = """\
Say in one short sentence what each part of a talk is mainly about. Begin with "The speakers \
discuss", and give at most two subjects.

Notes: Ana says that the roof leaks again. Ben has two offers for a new roof, and both are over \
the budget. Ana will ask for a third offer. Carl wonders who has the key to the attic.
Point: The speakers discuss the leaking roof and the cost of a new one.

Notes: The chair decides to move the spring fair to the school. Dee suggests charging 5 pounds a \
stall. The treasurer argues that stalls should be free.
Point: The speakers discuss where to hold the spring fair and whether to charge for stalls.

Now do only these notes.

Notes: {}
Point:"""
_FEWEST_POINTS, _MOST_POINTS = 4, 5
_USUAL_LENGTH = "three sentences"


@dataclass(frozen=True)
class SummaryPrompt:
    """One job: a user message, and the most that it may answer."""

    text: str
    max_tokens: int


class SummaryTree:
    def __init__(
        self,
        tokenizer: Tokenizer,
        context_length: int,
        template_tokens: int,
        instruction: str | None = None,
        max_tokens: int | None = None,
        language_request: str = "",
    ) -> None:
        """`template_tokens` is what the chat template adds to a user message."""
        self._tokenizer = tokenizer
        self.max_tokens = max_tokens or min(DEFAULT_MAX_TOKENS, context_length // 4)
        self._instruction, self._language_request = instruction, language_request
        self._request = self._request_for(max_tokens)
        self._source_request = self._request_for(max_tokens, is_source=True)
        self._length_is_free = not (instruction or max_tokens)
        self.overhead = template_tokens + max(
            map(self.count, (self._request, self._source_request))
        )
        room = context_length - self.overhead - self.max_tokens - 2 * SEAM_TOKENS
        if room < MIN_ROOM:
            message = (
                f"The instruction and template take {self.overhead:,} tokens and max_tokens is "
                f"{self.max_tokens:,}, which leaves no room for text in the model's context of "
                f"{context_length:,}. Shorten the instruction or lower max_tokens."
            )
            raise APIError(400, "context_length_exceeded", message, "max_tokens")
        self._whole = min(room, WHOLE_TOKENS)
        self._capacity = min(room, max(PART_TOKENS, 2 * self.max_tokens))
        self._draft_tokens = min(self.max_tokens, self._capacity // 3)
        self._point_overhead = template_tokens + max(map(self.count, (_POINT, _SUBJECT)))
        spare = min(self._capacity, room + self.overhead - self._point_overhead)
        self._point_room = spare if self._source_request == _FACTS else 0

    def count(self, text: str) -> int:
        return count_tokens(self._tokenizer, text)

    def split(self, text: str) -> list[Part]:
        return split(self._tokenizer, text, self._capacity, self._whole)

    def prompts(self, texts: Sequence[str], are_source: bool = False) -> list[SummaryPrompt]:
        """One level of the tree. A level of one step is the last."""
        request = self._source_request if are_source else self._request
        if len(texts) == 1:
            if are_source and self._length_is_free:
                # Asked for three sentences on a short text, a model makes some of them up.
                tokens = min(1 + self.count(texts[0]) // 2, DEFAULT_MAX_TOKENS)
                request = self._request_for(tokens, is_source=True)
            return [SummaryPrompt(texts[0].strip() + request, self.max_tokens)]
        return [SummaryPrompt(text.strip() + request, self._draft_tokens) for text in texts]

    def points(self, summaries: Sequence[str], is_dialogue: bool) -> list[SummaryPrompt]:
        """A last level, whose answers are the summary's sentences. Empty if it can't be yet."""
        texts = [" ".join(summaries[stretch]) for stretch in stretches(len(summaries))]
        count = len(texts)
        if count < _FEWEST_POINTS or any(self.count(text) >= self._point_room for text in texts):
            return []
        template = _SUBJECT if is_dialogue else _POINT
        return [SummaryPrompt(template.format(text), self.max_tokens // count) for text in texts]

    def forecast(self, prompts: int) -> tuple[int, int]:
        """About how many jobs and prompt tokens follow a level of so many steps."""
        draft = self._draft_tokens // 2  # models stop well short of the cap
        jobs = tokens = 0
        while prompts > 1:
            tokens += prompts * draft
            count = min(prompts, _MOST_POINTS)
            if count >= _FEWEST_POINTS and prompts * draft < count * self._point_room:
                return jobs + count, tokens + jobs * self.overhead + count * self._point_overhead
            prompts = math.ceil(prompts * draft / self._capacity)
            jobs += prompts
        return jobs, tokens + jobs * self.overhead

    def merge(self, summaries: Sequence[str]) -> list[str]:
        """The next level's texts: at most half as many, rounded up, so merging always ends."""
        pieces = [self._clip(summary) for summary in summaries]
        sizes = [self.count(piece) + SEAM_TOKENS for piece in pieces]
        share = sum(sizes) / math.ceil(sum(sizes) / self._capacity)
        groups: list[list[str]] = [[]]
        used = 0
        for piece, size in zip(pieces, sizes, strict=True):
            if len(groups[-1]) >= 2 and (used >= share or used + size > self._capacity):
                groups.append([])
                used = 0
            groups[-1].append(piece)
            used += size
        return ["\n\n".join(group) for group in groups]

    def _request_for(self, max_tokens: int | None, is_source: bool = False) -> str:
        manner = _PLAINLY if self._instruction or self._language_request else _CLOSELY
        is_usual = _length(max_tokens or DEFAULT_MAX_TOKENS) == _USUAL_LENGTH
        if is_source and is_usual and manner == _CLOSELY:
            return _FACTS
        request = summary_request(self._instruction, max_tokens, manner)
        return f"{request} {self._language_request}".rstrip()

    def _clip(self, summary: str) -> str:
        """Any two must fit in one prompt, though a text may count more tokens than made it."""
        half = self._capacity // 2 - SEAM_TOKENS
        return summary[: split(self._tokenizer, summary, half)[0].end]


def stretches(summaries: int) -> list[slice]:
    """Those of so many summaries that each point is written from."""
    count = min(summaries, _MOST_POINTS)
    return [slice(*edges) for edges in pairwise(at * summaries // count for at in range(count + 1))]


def summary_request(instruction: str | None, max_tokens: int | None, manner: str = "") -> str:
    """It follows the text: before it, small models forget it and copy the text instead."""
    is_open = instruction and max_tokens is None
    length = "" if is_open else f" in {_length(max_tokens or DEFAULT_MAX_TOKENS)}"
    return " ".join(filter(None, [f"\n\nSummarize the text above{length}.", manner, instruction]))


def _length(max_tokens: int) -> str:
    """Models overshoot, so ask for well under the cap."""
    if max_tokens < 100:
        return "one sentence"
    if max_tokens < 180:
        return "two sentences"
    if max_tokens <= 300:
        return _USUAL_LENGTH
    return f"about {max_tokens // 30 * 10} words"
