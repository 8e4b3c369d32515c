"""`solq map --learn`, on a CSV file with the columns `text` and `label`.

    python -m benchmarks.learning accuracy TABLE --labels N -- MAP_FLAGS...
    python -m benchmarks.learning agreement ANSWERS
    python -m benchmarks.learning scale [TABLE]

`accuracy` leaves N labels in, or none, and scores the other rows. It then times the same map
without `--learn` on a sample. MAP_FLAGS give the prompt, and one field that is named `answer`.

`agreement` replays learning without labels for many seeds. ANSWERS is such a map's output without
`--learn`.

`scale` maps a million rows on tiny models. It kills the command once half of them are answered.
"""

import argparse
import csv
import random
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks.embed_rows import watch
from testkit.learning import replay
from testkit.processes import SOLQ, environment
from testkit.tiny_encoder import make_tiny_encoder
from testkit.tiny_model import CORPUS, make_tiny_model

LEARN = ["--learn", "--labels=answer=label"]


def read(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        yield from csv.DictReader(file)


def write(path, pairs):
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label"])
        writer.writerows(pairs)


def timed_map(folder, name, pairs, flags):
    """Returns the rows, the seconds of the whole command, and those before its batch began."""
    write(table := folder / f"{name}.csv", pairs)
    command = [*SOLQ, "map", table, f"--out={folder}/{name}.out.csv", *flags]
    env, began = environment(data_dir=folder / name, threads=None), time.monotonic()
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr:
            print(f"{time.monotonic() - began:6.1f} s  {line}", end="")
            if line.startswith("Started"):
                start = time.monotonic() - began
    assert process.returncode == 0
    return [*read(folder / f"{name}.out.csv")], time.monotonic() - began, start


def accuracy(arguments, folder):
    rows, lots = [*read(arguments.table)], random.Random(arguments.seed)
    given = set(lots.sample(range(len(rows)), arguments.labels))
    others = [at for at in range(len(rows)) if at not in given]
    pairs = ((row["text"], row["label"] * (at in given)) for at, row in enumerate(rows))
    flags = [*LEARN[: 1 + bool(given)], *arguments.flags]
    learned, seconds, _ = timed_map(folder, "learn", pairs, flags)
    right = np.mean([learned[at]["answer"] == rows[at]["label"] for at in others])
    print(f"With --learn: {right:.1%} of {len(others):,} right, in {seconds:.1f} s")
    if sample := lots.sample(others, min(arguments.sample, len(others))):
        pairs = ((rows[at]["text"], "") for at in sample)
        plain, in_all, start = timed_map(folder, "plain", pairs, arguments.flags)
        right = np.mean([plain[n]["answer"] == rows[at]["label"] for n, at in enumerate(sample)])
        whole = start + (in_all - start) * len(rows) / len(sample)
        print(f"Without: {right:.1%} of {len(sample):,} right, and {whole:.0f} s for all rows")
        print(f"{whole / seconds:.1f} times the rows in an hour")


def agreement(arguments, folder):
    rows = [*read(arguments.table)]
    command = [*SOLQ, "embed", arguments.table, "--text-column=text", f"--out={folder}/v.parquet"]
    subprocess.run(command, env=environment(data_dir=folder, threads=None), check=True)
    vectors = np.array(pq.read_table(folder / "v.parquet")["embedding"].to_pylist(), np.float32)
    assert len(vectors) == len(rows), "Each text must fit the embedding model."
    choices, answers = np.unique([row["answer"] for row in rows], return_inverse=True)
    labels = np.array([row["label"] for row in rows])
    sureness = np.array([float(row["solq_confidence_answer"] or 1) for row in rows])
    seeds = range(arguments.seeds)
    runs = [replay(vectors, answers, seed, arguments.agreement, sureness) for seed in seeds]
    figures = {
        "agreement": [np.mean(table == answers) for table, _ in runs],
        "the model's share of the rows": [share for _, share in runs],
        "right": [np.mean(choices[table] == labels) for table, _ in runs],
    }
    held = sum(each >= arguments.agreement for each in figures["agreement"])
    print(f"On {len(rows):,} rows, the promise held for {held} of {len(runs)} seeds.")
    for name, values in figures.items():
        print(f"{name}: {np.median(values):.1%} ({min(values):.1%} to {max(values):.1%})")
    print(f"The model alone: {np.mean(choices[answers] == labels):.1%} right")


def scale(arguments, folder):
    count, lots = arguments.rows, random.Random(arguments.seed)
    topics = {f"topic{at}": line.split() for at, line in enumerate(CORPUS.splitlines()[2:5])}
    made_up = [(" ".join(lots.sample(topics[name], 10)), name) for name in [*topics] * 1000]
    pairs = [(r["text"], r["label"]) for r in read(arguments.table)] if arguments.table else made_up
    given = set(lots.sample(range(count), arguments.labels))
    rows = enumerate(islice(cycle(pairs), count))
    write(
        folder / "in.csv", ((f"{text} {at}", label * (at in given)) for at, (text, label) in rows)
    )
    models = {"model": make_tiny_model(folder / "model")}
    models["embedding_model"] = make_tiny_encoder(folder / "encoder")
    env = environment(data_dir=folder / "data", threads=None, **models)
    field = "--field=answer:" + ",".join(sorted({label for _, label in pairs}))
    command = [*SOLQ, "map", "in.csv", "--prompt={{text}}", field, "--out=out.csv", *LEARN]

    def is_half_done():
        place = f"file:{folder}/data/solq.db?mode=ro"
        with suppress(sqlite3.Error), closing(sqlite3.connect(place, uri=True)) as database:
            return database.execute("SELECT total(results) FROM batches").fetchone()[0] > count / 2

    runs = (
        watch("killed", command, env, folder, is_half_done),
        watch("continued", command, env, folder),
    )
    for at, row in enumerate(read(folder / "out.csv")):
        assert row["text"].endswith(f" {at}") and row["solq_status"] == "succeeded"
    assert at == count - 1
    seconds, peaks = zip(*runs, strict=True)
    print(f"{count / sum(seconds):,.0f} rows/s, in {max(peaks) / 1e6:,.0f} MB")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts = {part.__name__: part for part in (accuracy, agreement, scale)}
    parser.add_argument("part", choices=parts)
    parser.add_argument("table", nargs="?", type=Path)
    parser.add_argument("flags", nargs="*")
    parser.add_argument("--labels", type=int, default=500)
    parser.add_argument("--sample", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0, help="for the rows that keep their labels")
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--agreement", type=float, default=0.95)
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_intermixed_args()
    if arguments.table is None and arguments.part != "scale":
        parser.error(f"{arguments.part} needs a table")
    with tempfile.TemporaryDirectory() as scratch:
        parts[arguments.part](arguments, Path(scratch))


if __name__ == "__main__":
    main()
