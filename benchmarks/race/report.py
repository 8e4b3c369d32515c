"""The race's results as Markdown tables."""

import math
import statistics
from collections.abc import Mapping

from benchmarks.race.contenders import (
    BARE_ENGINE,
    INT4,
    Q4_K_M,
    SAMPLING,
    SOLQ,
    STREAMED,
    TRANSFORMERS,
)
from benchmarks.race.limit import Machine, Shape, least_seconds
from benchmarks.race.results import Cell, Result
from solq_cli.commands.bench.workloads import NAMES

Row = list[str]


def cells_of(results: list[Result]) -> list[Cell]:
    models = sorted({result.model for result in results})
    cells = (Cell(results, model, workload) for model in models for workload in NAMES)
    return [cell for cell in cells if cell.runs]


def short_name(model: str) -> str:
    return model.rstrip("/").rsplit("/", 1)[-1]


def markdown(cells: list[Cell], shapes: Mapping[str, Shape]) -> str:
    runs = [run for cell in cells for runs in cell.runs.values() for run in runs]
    machine = _at_its_best(runs)
    sections = [
        _table(
            "model | workload | fastest peer | solq ÷ fastest peer | solq ÷ transformers "
            "| share of the limit | int4 ÷ Q4_K_M",
            [_against_peers(cell, machine, shapes[cell.model]) for cell in cells],
        ),
        _table(
            "model | workload | service ÷ engine alone | sampling ÷ greedy | streamed ÷ not",
            [_against_itself(cell) for cell in cells],
        ),
    ]
    for model in dict.fromkeys(cell.model for cell in cells):
        rows = [
            _figures(cell, contender)
            for cell in cells
            if cell.model == model
            for contender in sorted(cell.runs, key=cell.median, reverse=True)
        ]
        header = (
            "workload | contender | rounds | tokens/s | first token, s | p95 latency, s "
            "| peak memory, GB"
        )
        sections += [f"### {short_name(model)}", _table(header, rows)]
        # Memory only grows with use, so the least is that of a service that has just loaded.
        loaded = [run.loaded_bytes for run in runs if (run.model, run.contender) == (model, SOLQ)]
        if loaded:
            sections.append(f"Once loaded, `solq serve` holds {min(loaded) / 1e9:.2f} GB.")
    if machine:
        sections.append(
            f"The limit rests on {machine.bytes_per_second / 1e9:.0f} GB/s of memory bandwidth and "
            f"{machine.int8_ops_per_second / 1e12:.2f} int8 TOPS, the best measured in any round."
        )
    return "\n\n".join(sections)


def _at_its_best(runs: list[Result]) -> Machine | None:
    machines = [run.machine for run in runs if run.machine]
    if not machines:
        return None
    return Machine(
        max(machine.bytes_per_second for machine in machines),
        max(machine.int8_ops_per_second for machine in machines),
    )


def _against_peers(cell: Cell, machine: Machine | None, shape: Shape) -> Row:
    share = ""
    if machine and SOLQ in cell.runs:
        run = cell.runs[SOLQ][0].figures
        each = run.output_tokens // run.requests
        computed = run.prompt_tokens - run.cached_tokens  # a shared prefix is computed once
        least = least_seconds(machine, shape, run.requests, computed, each)
        share = f"{least / statistics.median(run.figures.seconds for run in cell.runs[SOLQ]):.0%}"
    peer = next(iter(cell.peers_fastest_first()), "")
    ratios = [_ratio(cell, SOLQ, peer), _ratio(cell, SOLQ, TRANSFORMERS)]
    return [short_name(cell.model), cell.workload, peer, *ratios, share, _ratio(cell, INT4, Q4_K_M)]


def _against_itself(cell: Cell) -> Row:
    ratios = [
        _ratio(cell, SOLQ, BARE_ENGINE),
        _ratio(cell, SAMPLING, SOLQ),
        _ratio(cell, STREAMED, SOLQ),
    ]
    return [short_name(cell.model), cell.workload, *ratios]


def _figures(cell: Cell, contender: str) -> Row:
    runs = cell.runs[contender]
    first_token = statistics.median(run.figures.first_token_median for run in runs)
    return [
        cell.workload,
        f"**{contender}**" if contender == SOLQ else contender,
        str(len(runs)),
        _with_range(cell.speeds(contender), ",.0f"),
        "" if math.isnan(first_token) else f"{first_token:.2f}",
        f"{statistics.median(run.figures.latency_p95 for run in runs):.1f}",
        f"{max(run.peak_bytes for run in runs) / 1e9:.2f}",
    ]


def _ratio(cell: Cell, contender: str, other: str) -> str:
    if ratios := cell.paired_ratios(contender, other):
        return _with_range(ratios, ".2f")
    if contender in cell.runs and other in cell.runs:
        return f"{cell.median(contender) / cell.median(other):.2f} (in different rounds)"
    return ""


def _with_range(values: list[float], style: str) -> str:
    median = format(statistics.median(values), style)
    return median if len(values) == 1 else f"{median} ({min(values):{style}}–{max(values):{style}})"


def _table(header: str, rows: list[Row]) -> str:
    columns = header.split(" | ")
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
