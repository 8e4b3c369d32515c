"""One round of the race on one model."""

import functools
import hashlib
import itertools
import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from benchmarks.race import peers
from benchmarks.race.contenders import Contender
from benchmarks.race.launch import Prompts, Started
from benchmarks.race.results import Cell, Result
from solq_cli.bench.timing import figures_of
from solq_cli.bench.workloads import Workload, warm_up_for


@dataclass(frozen=True)
class Plan:
    contenders: list[Contender]
    workloads: list[Workload]
    threads: int
    keep: int
    always: frozenset[str]  # peers that run however slow they are


def run_round(plan: Plan, model: str, earlier: list[Result]) -> Iterator[Result]:
    """Each contender gets a new process, with the machine to itself.

    So nothing is cached from an earlier round, and nobody idles in the background.
    """
    number = 1 + max((result.round for result in earlier if result.model == model), default=0)
    cells = {workload.name: Cell(earlier, model, workload.name) for workload in plan.workloads}
    conditions = {each.name: _conditions(model, each, plan.threads) for each in plan.workloads}
    for name, cell in cells.items():
        cell.check_conditions(conditions[name])

    # Taking turns to go first cancels a drift in the machine's speed.
    for contender in plan.contenders if number % 2 else plan.contenders[::-1]:
        due = [
            workload
            for workload in plan.workloads
            if not contender.is_peer
            or contender.name in plan.always
            or cells[workload.name].wants_peer(contender.name, plan.keep)
        ]
        for settings, workloads in itertools.groupby(due, contender.settings_for):
            with contender.start(model, plan.threads, **settings) as started:
                for workload in workloads:
                    result = Result(
                        model=model,
                        workload=workload.name,
                        contender=contender.name,
                        is_peer=contender.is_peer,
                        round=number,
                        conditions=conditions[workload.name],
                        **_measure(started, model, workload),
                    )
                    print(
                        f"{model}, round {number}, {workload.name}, {contender.name}: "
                        f"{result.figures.tokens_per_second:,.0f} {workload.unit}",
                        file=sys.stderr,
                    )
                    yield result


def _measure(started: Started, model: str, workload: Workload) -> dict[str, Any]:
    warm_up = warm_up_for(workload)
    started.generate(_prompts(model, warm_up), warm_up.max_tokens)
    prompts = _prompts(model, workload)
    loaded_bytes = started.child.memory_bytes()
    with started.child.sampling_memory() as samples:
        timings = started.generate(prompts, workload.max_tokens)
    return {
        "figures": figures_of(timings, workload.max_tokens, workload.counts_input),
        "loaded_bytes": loaded_bytes,
        "peak_bytes": max(samples),
    }


def _conditions(model: str, workload: Workload, threads: int) -> str:
    described = json.dumps([_prompts(model, workload), workload.max_tokens, threads])
    return hashlib.sha256(described.encode()).hexdigest()[:12]


def _prompts(model: str, workload: Workload) -> Prompts:
    return [
        _tokenizer(model).apply_chat_template(
            [{"role": "user", "content": text}],
            add_generation_prompt=True,
            enable_thinking=False,
            return_dict=False,
        )
        for text in workload.texts
    ]


@functools.cache
def _tokenizer(model: str) -> Any:
    from transformers import AutoTokenizer  # takes seconds, which --help shouldn't

    return AutoTokenizer.from_pretrained(peers.model_folder(model))
