"""The race's results as Markdown tables."""

import statistics

from benchmarks.race.results import Cell, Result
from solq_cli.bench.workloads import NAMES

SOLQ = "solq"
HEADER = (
    "| workload | contender | rounds | tokens/s (range) | solq's ratio (range) "
    "| first token, s | p95 latency, s | peak memory, GB |"
)


def cells_of(results: list[Result]) -> list[Cell]:
    models = dict.fromkeys(result.model for result in results)
    cells = (Cell(results, model, workload) for model in models for workload in NAMES)
    return [cell for cell in cells if cell.runs]


def short_name(model: str) -> str:
    return model.rstrip("/").rsplit("/", 1)[-1]


def markdown(cells: list[Cell], least_seconds: dict[tuple[str, str], float]) -> str:
    lines = _headline(cells, least_seconds)
    for model in dict.fromkeys(cell.model for cell in cells):
        lines += ["", f"### {short_name(model)}", "", HEADER, "| --- " * 8 + "|"]
        for cell in cells:
            if cell.model == model:
                ranked = sorted(cell.runs, key=cell.median, reverse=True)
                lines += [_row(cell, contender) for contender in ranked]
    lines += ["", "† A ratio of medians: the two never ran in the same round."]
    return "\n".join(lines)


def _headline(cells: list[Cell], least_seconds: dict[tuple[str, str], float]) -> list[str]:
    lines = [
        "| model | workload | fastest peer | solq's ratio (range) | pairs | share of the limit |",
        "| --- " * 6 + "|",
    ]
    for cell in cells:
        if SOLQ not in cell.runs:
            continue
        share = "not given"
        if least := least_seconds.get((cell.model, cell.workload)):
            took = statistics.median(run.figures.seconds for run in cell.runs[SOLQ])
            share = f"{least / took:.0%}"
        peer = next(iter(cell.peers_fastest_first()), "")
        ratio = _ratio(cell, peer) if peer else ""
        pairs = str(len(cell.paired_ratios(SOLQ, peer)))
        lines.append(_line(short_name(cell.model), cell.workload, peer, ratio, pairs, share))
    return lines


def _row(cell: Cell, contender: str) -> str:
    runs = cell.runs[contender]
    return _line(
        cell.workload,
        f"**{contender}**" if contender == SOLQ else contender,
        str(len(runs)),
        _with_range(cell.speeds(contender), ",.0f"),
        _ratio(cell, contender),
        f"{statistics.median(run.figures.first_token_median for run in runs):.2f}",
        f"{statistics.median(run.figures.latency_p95 for run in runs):.1f}",
        f"{max(run.peak_bytes for run in runs) / 1e9:.2f}",
    )


def _ratio(cell: Cell, other: str) -> str:
    if other == SOLQ or SOLQ not in cell.runs:
        return ""
    if ratios := cell.paired_ratios(SOLQ, other):
        return _with_range(ratios, ".2f")
    return f"{cell.median(SOLQ) / cell.median(other):.2f} †"


def _with_range(values: list[float], style: str) -> str:
    median = format(statistics.median(values), style)
    return median if len(values) == 1 else f"{median} ({min(values):{style}}–{max(values):{style}})"


def _line(*columns: str) -> str:
    return "| " + " | ".join(columns) + " |"
