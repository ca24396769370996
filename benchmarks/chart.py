"""Draws the README's table of ratios as docs/pictures/speed.svg. It needs Matplotlib.

Usage: python benchmarks/chart.py
"""

import re
from pathlib import Path

import matplotlib.pyplot as plt

ROOT = Path(__file__).parents[1]
TICKS = (0.5, 1, 2, 4, 8, 16)


def main() -> None:
    rows = re.findall(
        r"^\| (.+) \| (.+) \| (.+) \| ([\d.]+) \|$", (ROOT / "README.md").read_text(), re.MULTILINE
    )
    labels = [f"{work}; {machine}\nagainst {peer}".replace("`", "") for work, peer, machine, _ in rows]
    ratios = [float(row[3]) for row in rows]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 8})
    figure, axes = plt.subplots(figsize=(8, 0.36 * len(rows) + 0.6), layout="constrained")
    colours = ["#2a7ab0" if ratio >= 1 else "#d9722e" for ratio in ratios]
    bars = axes.barh(labels, [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.bar_label(bars, [row[3] for row in rows], padding=3)
    axes.set(xscale="log", xlim=(0.4, 25), ylim=(len(rows) - 0.4, -0.6))
    axes.set_xlabel("truesum's rate over its peer's; left of 1, truesum is slower")
    axes.set_xticks(TICKS, map(str, TICKS))
    axes.minorticks_off()
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "docs/pictures/speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
