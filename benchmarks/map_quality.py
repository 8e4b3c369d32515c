"""Scores the output of `solq map` against labels in the same table.

    python -m benchmarks.map_quality OUT.csv

Each column NAME is compared with the column true_NAME. An empty label stands for null.
"""

import argparse
import csv
from collections import Counter
from pathlib import Path

LABEL = "true_"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    with parser.parse_args().table.open(newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    for label in (name for name in rows[0] if name.startswith(LABEL)):
        name = label.removeprefix(LABEL)
        misses = Counter(
            (row[name], row[label])
            for row in rows
            if row[name] != row[label] or row["solq_status"] != "succeeded"
        )
        print(f"{name}: {len(rows) - misses.total()} of {len(rows)}")
        for (given, wanted), count in misses.most_common():
            print(f"  {count} times {given!r} for {wanted!r}")


if __name__ == "__main__":
    main()
