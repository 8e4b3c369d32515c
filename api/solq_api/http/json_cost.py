"""Estimates the memory that a JSON body will take, without parsing it.

Its length says little: 32 MB of text stays 32 MB, but 32 MB of `{},` becomes 800.
"""

import re
from dataclasses import dataclass

# In bytes, with the copies that validation makes. An object usually becomes a pydantic model.
_COSTS = {"{": 800, "[": 100, ":": 96, ",": 32}
_UNMARKED = bytes(set(range(256)) - set(b'"{}[]:,'))
_MARKS_PER_STEP = 1 << 20
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_BELOW_FOUR_BYTES = bytes(range(0xF0))


@dataclass(frozen=True)
class JsonCost:
    text: int  # of one copy of its strings
    structure: int
    depth: int
    may_have_surrogates: bool

    @property
    def peak(self) -> int:
        """Its strings are copied to be rendered, encoded, encrypted and stored."""
        return 6 * self.text + self.structure

    @property
    def lasting(self) -> int:
        """A request that waits is held, and is read back with its job's result."""
        return 3 * self.text + self.structure


def cost_of(body: bytes | bytearray) -> JsonCost:
    """`body` is in UTF-8. It need not be valid."""
    import numpy as np  # It is slow to import, and only large bodies come here.

    marks = body.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _UNMARKED)
    steps = np.zeros(256, np.int32)
    steps[list(b"{[")], steps[list(b"}]")] = 1, -1
    structure = depth = deepest = 0
    in_string = False
    for start in range(0, len(marks), _MARKS_PER_STEP):
        some = np.frombuffer(marks[start : start + _MARKS_PER_STEP], np.uint8)
        inside = np.logical_xor.accumulate(some == ord('"')) ^ in_string
        in_string, outside = bool(inside[-1]), some[~inside]
        for mark, cost in _COSTS.items():
            structure += cost * int(np.count_nonzero(outside == ord(mark)))
        if len(depths := np.cumsum(steps[outside], dtype=np.int32)):
            deepest, depth = max(deepest, depth + int(depths.max())), depth + int(depths[-1])

    # One wide character makes Python store a whole string in two or four bytes a character.
    has_pairs = bool(_SURROGATE.search(body))
    width = 1 if body.isascii() and b"\\u" not in body else 2
    if has_pairs or (width > 1 and body.translate(None, _BELOW_FOUR_BYTES)):
        width = 4
    return JsonCost(len(body) * width, structure, deepest, has_pairs or b"\xed" in body)
