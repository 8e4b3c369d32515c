"""Draws the race. Runs in the peers' environment: `python -m benchmarks.race.chart OUT < JSON`.

The JSON maps a panel's title to each contender's tokens/s in every round.
"""

import json
import statistics
import sys

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

COLUMNS = 3
SOLQ_COLOUR = "#1b6ac9"
PEER_COLOUR = "#aab2bd"


def draw_panel(axes: Axes, title: str, speeds: dict[str, list[float]]) -> None:
    names = sorted(speeds, key=lambda name: statistics.median(speeds[name]))
    widest = max(max(rounds) for rounds in speeds.values())
    for row, name in enumerate(names):
        rounds = speeds[name]
        median = statistics.median(rounds)
        axes.barh(row, median, color=SOLQ_COLOUR if name.startswith("solq") else PEER_COLOUR)
        axes.plot([min(rounds), max(rounds)], [row, row], color="#222", linewidth=1)
        axes.text(max(rounds) + widest * 0.02, row, f"{median:,.0f}", va="center")
    axes.set_yticks(range(len(names)), names)
    axes.set_xticks([])
    axes.set_xlim(0, widest * 1.22)
    axes.set_title(title, loc="left", fontweight="bold", fontsize=9)
    axes.tick_params(length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)


def main() -> None:
    panels: dict[str, dict[str, list[float]]] = json.load(sys.stdin)
    # Text stays text, and the same figures give the same file.
    matplotlib.rcParams.update({"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "solq"})
    rows = -(-len(panels) // COLUMNS)
    figure = Figure(figsize=(11, 2.2 * rows + 0.3), layout="constrained")
    for place, (title, speeds) in enumerate(panels.items(), start=1):
        draw_panel(figure.add_subplot(rows, COLUMNS, place), title, speeds)
    figure.supxlabel("Tokens/s. Bars are medians; lines span the rounds.", fontsize=9)
    figure.savefig(sys.argv[1], metadata={"Date": None})


if __name__ == "__main__":
    main()
