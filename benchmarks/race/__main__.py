"""Races solq against its peers, and prints the tables of docs/performance.md."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import psutil

from benchmarks.race import peers
from benchmarks.race.contenders import CONTENDERS
from benchmarks.race.limit import Machine, Shape, least_seconds
from benchmarks.race.report import SOLQ, cells_of, markdown, short_name
from benchmarks.race.results import Cell, Result, append_result, read_results
from benchmarks.race.rounds import Plan, run_round
from solq_cli.bench.timing import BenchError
from solq_cli.bench.workloads import NAMES, load_workloads

MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.race", description=__doc__)
    add, names = parser.add_argument, list(CONTENDERS)
    add("--questions", type=Path, help="JSONL with a `text` on each line (default: made up)")
    add("--articles", type=Path, help="likewise")
    add("--models", nargs="+", default=MODELS)
    add("--workloads", nargs="+", choices=NAMES, default=NAMES)
    add("--rounds", type=int, default=5, help="with --append, 0 just reports (default: 5)")
    add("--threads", type=int, default=psutil.cpu_count(logical=False) or 1)
    add("--keep", type=int, default=2, help="rerun only a cell's N fastest peers (default: 2)")
    add("--also", nargs="+", choices=names, default=[], help="run these in every round too")
    add("--only", nargs="+", choices=names, default=[], help="run just these")
    add("--results", type=Path, default=peers.HOME / "race.jsonl")
    add("--append", action="store_true", help="add rounds to --results instead of replacing it")
    add("--chart", type=Path, default=peers.HOME / "race.svg")
    add("--bandwidth", type=float, help="this machine's GB/s, for the share of the limit")
    add("--int8-tops", type=float, help="its trillions of int8 operations a second")
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.keep) < 0 or arguments.threads < 1:
        parser.error("--rounds and --keep can't be negative, and --threads is at least 1")
    if arguments.rounds == 0 and not arguments.append:
        parser.error("--rounds 0 reports on earlier rounds, so it needs --append")
    limits = (arguments.bandwidth, arguments.int8_tops)
    if limits != (None, None) and not all(limit and limit > 0 for limit in limits):
        parser.error("give both --bandwidth and --int8-tops, above 0")
    return arguments


def race(arguments: argparse.Namespace) -> list[Result]:
    workloads = load_workloads(arguments.questions, arguments.articles)
    usual = [name for name, each in CONTENDERS.items() if each.is_peer or name == SOLQ]
    chosen = {*(arguments.only or usual), *arguments.also}
    plan = Plan(
        contenders=[each for name, each in CONTENDERS.items() if name in chosen],
        workloads=[workloads[name] for name in NAMES if name in arguments.workloads],
        threads=arguments.threads,
        keep=arguments.keep,
        always=frozenset(arguments.only + arguments.also),
    )
    path: Path = arguments.results
    path.parent.mkdir(parents=True, exist_ok=True)
    results = read_results(path) if arguments.append and path.exists() else []
    for _ in range(arguments.rounds):
        for model in arguments.models:
            for result in run_round(plan, model, list(results)):
                # Not sooner: a race that can't start leaves the last one's record alone.
                if not results:
                    path.write_text("")
                append_result(path, result)
                results.append(result)
    if not results:
        raise BenchError(f"{path} holds no results yet.")
    return results


def limit_of(cell: Cell, machine: Machine) -> float:
    config = json.loads((peers.model_folder(cell.model) / "config.json").read_text())
    run = next(iter(cell.runs.values()))[0].figures
    return least_seconds(
        machine,
        Shape.from_config(config),
        run.requests,
        run.prompt_tokens,
        run.output_tokens // run.requests,
    )


def draw(cells: list[Cell], path: Path) -> None:
    panels = {}
    for cell in cells:
        if peer_names := cell.peers_fastest_first():
            speeds = {name: cell.speeds(name) for name in [SOLQ, *peer_names] if name in cell.runs}
            panels[f"{short_name(cell.model)}, {cell.workload}"] = speeds
    if panels:
        command = [str(peers.python()), "-m", "benchmarks.race.chart", str(path.resolve())]
        subprocess.run(command, input=json.dumps(panels), text=True, cwd=peers.ROOT, check=True)
        print(f"The chart is in {path}", file=sys.stderr)


def main() -> None:
    arguments = parse_arguments()
    try:
        cells = cells_of(race(arguments))
        limits = {}
        if arguments.bandwidth:
            machine = Machine(arguments.bandwidth * 1e9, arguments.int8_tops * 1e12)
            limits = {(cell.model, cell.workload): limit_of(cell, machine) for cell in cells}
        print(markdown(cells, limits))
        draw(cells, arguments.chart)
    except (BenchError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Stopped. --append carries on from the runs that finished.")


if __name__ == "__main__":
    main()
