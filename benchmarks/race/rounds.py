"""One round of the race on one model."""

import functools
import hashlib
import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from benchmarks.race.contenders import Contender
from benchmarks.race.large_models import without_shared_opening
from benchmarks.race.launch import Started
from benchmarks.race.limit import measure_machine
from benchmarks.race.prompts import Prompts, tokenize
from benchmarks.race.results import Cell, Result
from solq_cli.commands.bench.timing import figures_of
from solq_cli.commands.bench.workloads import Workload, warm_up_for

# The runs that share one process, in order.
Heat = list[tuple[Contender, Workload]]


@dataclass(frozen=True)
class Plan:
    contenders: list[Contender]
    workloads: list[Workload]
    threads: int
    contention: float  # see `Cell.wants_peer`
    is_short: bool = False


def heats_of(plan: Plan, cells: dict[str, Cell], number: int) -> list[Heat]:
    heats: dict[object, Heat] = {}
    for contender in plan.contenders:
        for workload in plan.workloads:
            settings = contender.settings.get(workload.name)
            wanted = not contender.is_peer or cells[workload.name].wants_peer(
                contender.name, plan.contention
            )
            if settings is not None and wanted:
                process = (contender.start, json.dumps(settings))
                heats.setdefault(process, []).append((contender, workload))
    ordered = [
        sorted(heat, key=lambda run: plan.workloads.index(run[1])) for heat in heats.values()
    ]
    # Taking turns to go first cancels a drift in the machine's speed.
    return ordered if number % 2 else [heat[::-1] for heat in ordered[::-1]]


def run_round(plan: Plan, model: str, earlier: list[Result]) -> Iterator[Result]:
    """Each heat gets a new process, with the machine to itself.

    So nothing is cached from an earlier round, and nobody idles in the background.
    """
    cells = {workload.name: Cell(earlier, model, workload.name) for workload in plan.workloads}
    runs = [run for cell in cells.values() for runs in cell.runs.values() for run in runs]
    number = 1 + max((run.round for run in runs), default=0)
    texts = [text for each in plan.workloads for text in each.texts + warm_up_for(each).texts]
    token_ids = tokenize(model, texts)
    if plan.is_short:
        token_ids = without_shared_opening(token_ids)

    def prompts_of(workload: Workload) -> Prompts:
        return [token_ids[text] for text in workload.texts]

    def conditions_of(workload: Workload) -> str:
        described = json.dumps([prompts_of(workload), workload.max_tokens, plan.threads])
        return hashlib.sha256(described.encode()).hexdigest()[:12]

    for workload in plan.workloads:
        cells[workload.name].check_conditions(conditions_of(workload))
    machine = measure_machine(plan.threads)
    for heat in heats_of(plan, cells, number):
        first, workload = heat[0]
        with first.start(model, plan.threads, **first.settings[workload.name]) as started:
            for contender, workload in heat:
                result = Result(
                    model=model,
                    workload=workload.name,
                    contender=contender.name,
                    is_peer=contender.is_peer,
                    round=number,
                    conditions=conditions_of(workload),
                    machine=machine,
                    **_measure(started, contender, workload, prompts_of),
                )
                print(
                    f"{model}, round {number}, {workload.name}, {contender.name}: "
                    f"{result.figures.tokens_per_second:,.0f} {workload.unit}",
                    file=sys.stderr,
                )
                yield result


def _measure(
    started: Started,
    contender: Contender,
    workload: Workload,
    prompts_of: Callable[[Workload], Prompts],
) -> dict[str, Any]:
    generate = functools.partial(started.generate, **contender.job_options)
    loaded_bytes = started.child.memory_bytes()
    warm_up = warm_up_for(workload)
    generate(prompts_of(warm_up), warm_up.max_tokens)
    with started.child.sampling_memory() as samples:
        timings = generate(prompts_of(workload), workload.max_tokens)
    return {
        "figures": figures_of(timings, workload.max_tokens, workload.counts_input),
        "loaded_bytes": loaded_bytes,
        "peak_bytes": max(samples),
    }
