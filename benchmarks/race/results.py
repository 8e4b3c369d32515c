"""The race's record, one JSON line per timed run, and who is worth running again."""

import json
import statistics
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from benchmarks.race.contenders import Q4_K_M
from benchmarks.race.limit import Machine
from solq_cli.commands.bench.timing import BenchError, Figures


@dataclass(frozen=True)
class Result:
    model: str
    workload: str
    contender: str
    is_peer: bool
    round: int
    # Of the prompts, token counts and threads. Results that differ in it are not comparable.
    conditions: str
    figures: Figures
    loaded_bytes: int
    peak_bytes: int
    machine: Machine | None  # as measured at the start of the round


def append_result(path: Path, result: Result) -> None:
    with path.open("a") as file:
        print(json.dumps(asdict(result)), file=file)


def read_results(path: Path) -> list[Result]:
    try:
        records = [json.loads(line) for line in path.read_text().splitlines() if line]
        return [_result(**each) for each in records]
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise BenchError(f"{path} is not a readable record of a race: {error}") from error


def _result(figures: dict[str, Any], machine: dict[str, float] | None, **rest: Any) -> Result:
    return Result(
        figures=Figures(**figures), machine=Machine(**machine) if machine else None, **rest
    )


class Cell:
    """All results for one model and workload."""

    def __init__(self, results: Iterable[Result], model: str, workload: str) -> None:
        self.model = model
        self.workload = workload
        self.runs: dict[str, list[Result]] = {}
        for result in results:
            if (result.model, result.workload) == (model, workload):
                self.runs.setdefault(result.contender, []).append(result)

    def speeds(self, contender: str) -> list[float]:
        return [run.figures.tokens_per_second for run in self.runs[contender]]

    def median(self, contender: str) -> float:
        return statistics.median(self.speeds(contender))

    def peers_fastest_first(self) -> list[str]:
        peers = [name for name, runs in self.runs.items() if runs[0].is_peer and name != Q4_K_M]
        return sorted(peers, key=self.median, reverse=True)

    def wants_peer(self, peer: str, contention: float) -> bool:
        """Every peer gets two runs, so that one disturbed run cannot put the fastest out.

        It gets more while its best has this share of the fastest one's speed.
        """
        if peer == Q4_K_M or len(self.runs.get(peer, ())) < 2:
            return True
        return max(self.speeds(peer)) >= contention * self.median(self.peers_fastest_first()[0])

    def paired_ratios(self, contender: str, other: str) -> list[float]:
        """One for each round that both ran in, since a machine's speed drifts between rounds."""
        others = {run.round: run.figures.tokens_per_second for run in self.runs.get(other, [])}
        return [
            run.figures.tokens_per_second / others[run.round]
            for run in self.runs.get(contender, [])
            if run.round in others
        ]

    def check_conditions(self, conditions: str) -> None:
        if any(run.conditions != conditions for runs in self.runs.values() for run in runs):
            raise BenchError(
                f"Earlier rounds of {self.workload} on {self.model} used other prompts or threads. "
                "Give the same files and --threads as then, or leave out --append."
            )
