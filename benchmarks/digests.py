"""`solq digest` on a CSV file with the columns `text` and `label`."""

import csv
import json
import random
import subprocess
import tempfile
import time
from pathlib import Path

from sklearn.metrics import normalized_mutual_info_score

from benchmarks.figures import main
from testkit.processes import SOLQ, environment


def read(path: Path, count: int | None = None) -> list[dict]:
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return random.Random(0).sample(rows, count) if count else rows


def digest_of(rows: list[dict], *flags: str) -> dict:
    """Fails unless each row is in one theme, and each piece of evidence is at its place."""
    with tempfile.TemporaryDirectory() as folder:
        given, out = Path(folder, "rows.jsonl"), Path(folder, "out.json")
        lines = (json.dumps({"id": str(at), "text": row["text"]}) for at, row in enumerate(rows))
        given.write_text("\n".join(lines))
        command = [*SOLQ, "digest", given, "--id-column=id", f"--out={out}", *flags]
        began = time.perf_counter()
        subprocess.run(command, env=environment(data_dir=folder, threads=None), check=True)
        seconds, digest = time.perf_counter() - began, json.loads(out.read_text("utf-8"))
    themes = digest["themes"]
    for theme in themes:
        theme["rows"] = [*map(int, theme["document_ids"])]
        assert theme["count"] == len(theme["rows"])
    assert sorted(row for theme in themes for row in theme["rows"]) == [*range(len(rows))]
    for sentence in [*digest["overview"], *(it for theme in themes for it in theme["sentences"])]:
        for at in sentence["evidence"]:
            assert rows[int(at["document_id"])]["text"][at["start"] : at["end"]] == at["text"], at
    tokens = digest["usage"]["total_tokens"]
    print(f"{len(rows):,} rows in {seconds:.0f} s, with {tokens:,} of the model's tokens")
    return digest


def themes(table: Path, count: int = 10, rows: int | None = None, effort: str = "high"):
    """How well --count themes recover the labels. Lists each name beside its commonest label."""
    given = read(table, rows)
    made = digest_of(given, f"--themes={count}", f"--effort={effort}")["themes"]
    pairs = [(given[row]["label"], theme["name"]) for theme in made for row in theme["rows"]]
    for theme in made:
        labels = [given[row]["label"] for row in theme["rows"]]
        print(f"{theme['count']:6,} {theme['name']}: {max(labels, key=labels.count)}")
    score = normalized_mutual_info_score(*zip(*pairs, strict=True))
    print(f"Normalized mutual information: {score:.3f}")


def planted(table: Path, other: Path, share: float = 0.02, seeds: int = 5, effort: str = "medium"):
    """Mixes rows of one label of the other table in, and lets the digest find its own themes."""
    given, others = read(table), read(other)
    for seed in range(seeds):
        chance = random.Random(seed)
        label = chance.choice(others)["label"]
        own = [row for row in others if row["label"] == label][: round(share * len(given))]
        rows = own + chance.sample(given, round(len(own) / share) - len(own))
        made = digest_of(rows, f"--effort={effort}")["themes"]
        counts = [sum(row < len(own) for row in theme["rows"]) for theme in made]
        held, theme = max(counts), made[counts.index(max(counts))]
        print(
            f"{label}: {held} of {len(own)} are in {theme['name']!r}, which has {theme['count']}, "
            f"among {len(made)} themes"
        )


if __name__ == "__main__":
    main(themes, planted)
