"""One request: what decides its next token, and what each token does to it."""

import codecs
import math
from array import array
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from solq_engine.backends.base import Draw, Penalties
from solq_engine.decoding.grammar import Constraint
from solq_engine.decoding.reply import Reply
from solq_engine.errors import RequestError
from solq_engine.loading.checkpoint import Checkpoint
from solq_engine.loading.vocabulary import Vocabulary
from solq_engine.protocol import Add, Output, Sampling
from solq_engine.scheduler import Sequence
from solq_engine.task import check_token_ids

UINT64 = 2**64 - 1
TOKEN_BYTES = array("i").itemsize
LONGEST_MATCH = 6
# How often a guess must come true to be worth its row.
WORTHWHILE = 0.05


class Request:
    def __init__(self, add: Add, checkpoint: Checkpoint, context_length: int) -> None:
        _validate(add, checkpoint.architecture.vocab_size, context_length)
        self.id = add.id
        self.sampling = sampling = add.sampling
        self.prompt_length = len(add.prompt_ids)
        self.max_length = min(context_length, self.prompt_length + sampling.max_tokens)
        self.sequence = Sequence(add.id, list(add.prompt_ids), max(0, add.priority), add.cache_salt)
        self.sequence.shared = min(add.shared_tokens, self.prompt_length)
        self.started = False  # it has produced a token since it was added
        self.has_ended = False  # A step that was launched before that may still hold its row.
        # A finished grammar allows nothing but an end token, so that must end the request.
        endless = sampling.ignore_eos and sampling.grammar is None
        self._end_ids = frozenset(() if endless else checkpoint.end_ids)
        # A special token adds no text, so a stop string that spells one would never be seen.
        vocabulary = checkpoint.vocabulary
        self._stop_ids = vocabulary.special_ids & set(map(vocabulary.token_id, sampling.stop))
        self._stop_ids |= frozenset(sampling.stop_token_ids)
        self._vocab_size = checkpoint.architecture.vocab_size
        self._suppressed = checkpoint.suppressed_ids

        layout = sampling.layout
        opening, _, closing = layout.thought_tags
        self._thought_start = vocabulary.token_id(opening)
        if layout.thinking == "optional" and sampling.grammar and self._thought_start is None:
            layout = replace(layout, thinking="none")  # No one token could step around the grammar.
        tags = () if layout.thinking == "none" else (opening, closing)
        self._text = Detokenizer(vocabulary, add.prompt_ids[-1], (*tags, *layout.markers))
        self._reply = Reply(layout, sampling.stop)
        self._unseen: list[int] = []  # tokens after the reasoning that the grammar has not seen

        repeats = sampling.repetition_penalty != 1
        penalized = repeats or sampling.presence_penalty != 0 or sampling.frequency_penalty != 0
        self._penalties = Penalties(sampling, add.prompt_ids) if penalized else None
        # Penalties and masks depend on each token before, so their rows cannot be drawn at once.
        self.drafter = None
        if not penalized and sampling.grammar is None:
            self.drafter = Drafter(max(WORTHWHILE, checkpoint.architecture.second_row_cost))

        replay = Output(add.id, [], "")
        for token in add.output_ids:
            self.append(token, replay)
        self.finish_reason = replay.finish_reason  # set only if the saved output was complete
        self.constraint = None
        if sampling.grammar is not None and self.finish_reason is None:
            self.constraint = Constraint(sampling.grammar, self._unseen)

    def draw(self, ahead: int) -> Draw:
        """For the next token, or the one `ahead` tokens after it."""
        position = len(self.sequence.tokens) - self.prompt_length + ahead
        return Draw(
            self.sampling,
            uniform(self.sampling.seed, position) if self.sampling.temperature else 0.0,
            self._penalties,
            self._allowed(position),
        )

    def append(self, token: int, output: Output) -> None:
        self.sequence.tokens.append(token)
        output.token_ids.append(token)
        if self._penalties:
            self._penalties.add(token)
        if token in self._end_ids or (token in self._stop_ids and self._reply.is_answering):
            output.reasoning_tokens += self._reply.thought.is_open
            output.finish_reason = "stop"
        else:
            self._read(token, output)
            if self._reply.stopped:
                output.finish_reason = "stop"
            elif len(self.sequence.tokens) >= self.max_length:
                output.finish_reason = "length"
        if output.finish_reason:
            self._reply.flush(output)

    def _read(self, token: int, output: Output) -> None:
        thought, is_bound = self._reply.thought, self.sampling.grammar is not None
        text, was_thinking = self._text.push(token), thought.is_open
        if is_bound and token != self._thought_start and not was_thinking:
            thought.may_open = False
        if is_bound and was_thinking and self.sampling.layout.thought_tags[2][-1] in text:
            # The grammar never sees this token, so whatever it holds after the tag is dropped.
            for letter in text:
                if thought.is_open:
                    self._reply.push(letter, output)
        else:
            count = len(self.sequence.tokens) - self.prompt_length
            self._reply.push(text, output, may_stop=count > self.sampling.min_tokens)
        if was_thinking or thought.is_open:
            output.reasoning_tokens += 1
        elif is_bound:
            self._unseen.append(token)

    def _allowed(self, position: int) -> bytes | None:
        thought, banned = self._reply.thought, self._suppressed
        if not self.constraint:
            if position < self.sampling.min_tokens:
                banned |= self._end_ids | self._stop_ids
            return _all_but(banned, self._vocab_size) if banned else None
        if thought.is_open:  # The answer that the grammar promises is yet to come.
            return _all_but(banned | self._end_ids, self._vocab_size)
        mask = self.constraint.mask
        if thought.may_open and self._thought_start is not None:
            bits = int.from_bytes(mask, "little") | 1 << self._thought_start
            return bits.to_bytes(len(mask), "little")
        return mask


class Detokenizer:
    """Turns tokens into text that never has to be taken back.

    It holds back half a character, which is dropped if the output ends there. Its state depends
    only on the tokens pushed, so replaying them resumes it exactly.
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


class Drafter:
    """Prompt lookup: guesses that the output goes on as it did after the same words before."""

    def __init__(self, worthwhile: float = WORTHWHILE) -> None:
        self._worthwhile = worthwhile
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
        while count < limit and chance >= self._worthwhile:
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


@lru_cache(maxsize=64)
def _all_but(banned: frozenset[int], vocab_size: int) -> bytes:
    """A mask as llguidance writes them: one bit for each token, in whole 32-bit words."""
    bits = (1 << vocab_size) - 1
    for token in banned:
        bits &= ~(1 << token)
    return bits.to_bytes(-(-vocab_size // 32) * 4, "little")


def uniform(seed: int, position: int) -> float:
    """A number in [0, 1) that fp32 holds exactly, and that depends on nothing else."""
    return (_mix(_mix(seed & UINT64) + position) >> 40) / 2**24


def _mix(state: int) -> int:
    """SplitMix64."""
    state = (state + 0x9E3779B97F4A7C15) & UINT64
    state = ((state ^ (state >> 30)) * 0xBF58476D1CE4E5B9) & UINT64
    state = ((state ^ (state >> 27)) * 0x94D049BB133111EB) & UINT64
    return state ^ (state >> 31)


def _validate(add: Add, vocab_size: int, context_length: int) -> None:
    if not add.prompt_ids:
        raise RequestError("invalid_request", "The prompt is empty.")
    if len(add.prompt_ids) >= context_length:
        raise RequestError(
            "context_length_exceeded",
            f"The prompt has {len(add.prompt_ids)} tokens, which leaves no room for an answer "
            f"in the context of {context_length}.",
        )
    check_token_ids([*add.prompt_ids, *add.output_ids, *add.sampling.stop_token_ids], vocab_size)
    if wrong := [name for name, valid in _ranges(add.sampling).items() if not valid]:
        raise RequestError("invalid_request", f"Out of range: {', '.join(wrong)}.")


def _ranges(sampling: Sampling) -> dict[str, bool]:
    return {
        "max_tokens": sampling.max_tokens >= 1,
        "temperature": 0 <= sampling.temperature <= 1e6,
        "top_p": 0 <= sampling.top_p <= 1,
        "top_k": sampling.top_k >= 0,
        "min_p": 0 <= sampling.min_p <= 1,
        "repetition_penalty": 0 < sampling.repetition_penalty < math.inf,
        "presence_penalty": abs(sampling.presence_penalty) <= 1e6,
        "frequency_penalty": abs(sampling.frequency_penalty) <= 1e6,
        "logprobs": sampling.logprobs is None or sampling.logprobs >= 0,
    }
