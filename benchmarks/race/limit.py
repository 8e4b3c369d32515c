"""The least time that this machine needs for a workload with int8 weights and KV: a roofline.

Each step takes as long as the slower of reading memory and multiplying. Attention's arithmetic,
norms and sampling count as free, so no engine can quite reach it.
"""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from benchmarks.race import peers

PROBE = Path(__file__).with_name("probe.c")


@dataclass(frozen=True)
class Machine:
    bytes_per_second: float
    int8_ops_per_second: float


def measure_machine(threads: int) -> Machine | None:
    """None where the probe can't be built: it needs a C compiler, OpenMP and AVX2."""
    program = peers.HOME / "probe"
    build = ["cc", "-O2", "-march=native", "-fopenmp", str(PROBE), "-o", str(program)]
    env = {**os.environ, "OMP_NUM_THREADS": str(threads)}
    try:
        subprocess.run(build, capture_output=True, check=True)
        rates = subprocess.run([program], capture_output=True, check=True, env=env).stdout
    except (OSError, subprocess.CalledProcessError):
        return None
    return Machine(*map(float, rates.split()))


@dataclass(frozen=True)
class Shape:
    layer_weights: int
    head_weights: int
    kv_bytes_per_token: int

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        hidden, heads = config["hidden_size"], config["num_attention_heads"]
        head_size = config.get("head_dim") or hidden // heads
        kv_width = config.get("num_key_value_heads", heads) * head_size
        per_layer = hidden * (
            2 * heads * head_size + 2 * kv_width + 3 * config["intermediate_size"]
        )
        layers = config["num_hidden_layers"]
        return cls(
            layer_weights=layers * per_layer,
            head_weights=hidden * config["vocab_size"],
            kv_bytes_per_token=layers * 2 * kv_width,
        )


def least_seconds(
    machine: Machine, shape: Shape, requests: int, prompt_tokens: int, max_tokens: int
) -> float:
    weights = shape.layer_weights + shape.head_weights

    def step(multiplications: int, kv_tokens: int) -> float:
        return max(
            2 * multiplications / machine.int8_ops_per_second,
            (weights + kv_tokens * shape.kv_bytes_per_token) / machine.bytes_per_second,
        )

    prefill = step(prompt_tokens * shape.layer_weights + requests * shape.head_weights, 0)
    return prefill + sum(
        step(requests * weights, prompt_tokens + requests * done) for done in range(1, max_tokens)
    )
