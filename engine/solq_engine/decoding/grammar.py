"""Constrained decoding.

A step's masks are computed in one call, while a GPU runs the layers. A grammar that is new, or has
proved slow, is worked on *apart*: on a thread, while its request sits out. It delays only itself.
"""

import json
import re
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from solq_engine.errors import RequestError
from solq_engine.loading.checkpoint import Checkpoint

if TYPE_CHECKING:
    from llguidance import LLExecutor, LLMatcher, LLTokenizer

# A mask that takes longer is slow. An idle engine waits this long for one that is made apart.
MASK_PATIENCE_SECONDS = 0.002
USUAL_MASK_SECONDS = 0.0002
QUICK_MASKS = 8  # After so many in a row, a slow grammar joins the others again.
# A batch that is slow is followed by one whose masks are timed one by one, but at most this often.
TIMING_INTERVAL = 32
MASK_THREADS = 64
MOST_BATCH_THREADS = 8
# Ten times llguidance's own limit, which a quote from 8,000 different words would exceed.
LEXER_FUEL = 10_000_000


class Constraint:
    """One request's place in its grammar. It is rebuilt from the output tokens on a resume."""

    matcher: "LLMatcher"  # once it is compiled

    def __init__(self, grammar: str, unseen: list[int]) -> None:
        self.grammar = grammar
        self.unseen = unseen  # Its request adds each token that the mask has yet to follow.
        self.mask = b""
        self.error: RequestError | None = None
        self.masks_apart = 0  # how many more

    def check(self) -> None:
        if self.matcher.is_error():
            # Later lines dump the parser's state, which quotes the output.
            reason = self.matcher.get_error().partition("\n")[0][:300]
            self.error = RequestError("grammar_failed", f"The grammar failed: {reason}")


class Grammars:
    """What all constrained requests share. llguidance is loaded when the first one arrives."""

    _executor: "LLExecutor"

    def __init__(self, checkpoint: Checkpoint, threads: int) -> None:
        self._threads = ThreadPoolExecutor(MASK_THREADS, thread_name_prefix="grammar")
        self._batch_threads = min(threads, MOST_BATCH_THREADS)
        self._checkpoint = checkpoint
        self._tokenizer: LLTokenizer | None = None
        self._lock = threading.Lock()
        self._masks = np.empty((0, -(-checkpoint.architecture.vocab_size // 32)), np.int32)
        self._was_slow, self._untimed_batches = False, TIMING_INTERVAL

    def update_apart(self, constraint: Constraint) -> Future[None]:
        return self._threads.submit(self._update_alone, constraint)

    def update(self, constraints: list[Constraint]) -> None:
        """Give a mask or an error to each of these, which have one unseen token."""
        if self._was_slow and self._untimed_batches >= TIMING_INTERVAL:
            self._was_slow, self._untimed_batches = False, 0
            for constraint in constraints:
                self._update_alone(constraint)
            return
        from llguidance.numpy import fill_next_token_bitmask_par

        began, count = time.perf_counter(), len(constraints)
        if count > len(self._masks):
            self._masks = np.empty((2 * count, self._masks.shape[1]), np.int32)
        self._executor.consume_token_par([(c.matcher, c.unseen.pop()) for c in constraints])
        rows = [(constraint.matcher, row) for row, constraint in enumerate(constraints)]
        fill_next_token_bitmask_par(self._executor, rows, self._masks)
        for constraint, mask in zip(constraints, _shared(self._masks[:count]), strict=True):
            constraint.mask = mask
            constraint.check()
        usual = MASK_PATIENCE_SECONDS + count * USUAL_MASK_SECONDS / self._batch_threads
        self._was_slow = time.perf_counter() - began > usual
        self._untimed_batches += 1

    def _update_alone(self, constraint: Constraint) -> None:
        try:
            if is_new := not constraint.mask:
                constraint.matcher = self.compile(constraint.grammar)
            began = time.thread_time()
            constraint.matcher.consume_tokens(constraint.unseen)
            constraint.unseen.clear()
            constraint.mask = constraint.matcher.compute_bitmask()
        except RequestError as error:
            constraint.error = error
        except Exception as error:
            message = f"The grammar cannot be used: {error}"
            constraint.error = RequestError("grammar_failed", message)
        else:
            constraint.check()
            is_slow = not is_new and time.thread_time() - began > MASK_PATIENCE_SECONDS
            constraint.masks_apart = QUICK_MASKS if is_slow else max(0, constraint.masks_apart - 1)

    def compile(self, grammar: str) -> "LLMatcher":
        try:
            import llguidance
        except ImportError:
            raise RequestError(
                "grammar_failed",
                "This worker lacks the package llguidance, which JSON and other constrained output "
                "need. Install it there.",
            ) from None

        with self._lock:
            if self._tokenizer is None:
                self._executor = llguidance.LLExecutor(self._batch_threads)
                size = self._checkpoint.architecture.vocab_size
                self._tokenizer = llguidance.LLTokenizer(
                    _without_control_spellings(self._checkpoint.vocabulary.tokenizer_json, size),
                    n_vocab=size,
                    eos_token=self._checkpoint.end_ids or None,
                )
        limits = llguidance.LLParserLimits(initial_lexer_fuel=LEXER_FUEL)
        return llguidance.LLMatcher(self._tokenizer, grammar, log_level=0, limits=limits)


def _shared(masks: NDArray[np.int32]) -> Iterator[bytes]:
    """Equal rows give one object, which a GPU is sent once. The rows of a map have few masks."""
    known: dict[bytes, bytes] = {}  # by their first tokens, which hold the punctuation
    for row in masks:
        mask = known.get(start := row[:8].tobytes())
        if not (mask and mask.startswith(row.data)):
            mask = known[start] = row.tobytes()
        yield mask


def _without_control_spellings(tokenizer_json: str, vocab_size: int) -> str:
    """Text that a grammar forces would otherwise end the output where it spells an end token."""
    tokenizer = json.loads(tokenizer_json)
    model = tokenizer["model"]
    if model["type"] != "BPE":
        return tokenizer_json
    # A tokenizer may list tokens, such as padding, that the model has no logits for.
    added = [token for token in tokenizer["added_tokens"] if token["id"] < vocab_size]
    renamed = {}
    for token in added:
        spelling = token["content"]
        if (token["special"] or spelling[0] == "<") and not re.fullmatch("<0x..>", spelling):
            token["content"] = renamed[spelling] = f"<|\ue000{token['id']}|>"
    model["vocab"] = {renamed.get(piece, piece): id for piece, id in model["vocab"].items()}
    model["merges"] = [
        pair for pair in model["merges"] if renamed.keys().isdisjoint([*pair, "".join(pair)])
    ]
    model["unk_token"] = renamed.get(model["unk_token"], model["unk_token"])
    return json.dumps(tokenizer | {"added_tokens": added, "post_processor": None})
