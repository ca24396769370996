"""Draws the README's table of ratios as docs/pictures/speed.svg. It needs Matplotlib.

Usage: python benchmarks/chart.py
"""

import re
from pathlib import Path

import matplotlib.pyplot as plt

ROOT = Path(__file__).parents[1]
TICKS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30)


def main() -> None:
    rows = re.findall(
        r"^\| (.+) \| (.+) \| (.+) \| ([\d.]+(?: to [\d.]+)?) \|$",
        (ROOT / "README.md").read_text(),
        re.MULTILINE,
    )
    labels = [f"{work}\nagainst {peer}; {machine}".replace("`", "") for work, peer, machine, _ in rows]
    # A bar is solid to the end of its range that is nearer to 1, and pale to the other.
    ends = [sorted(map(float, row[3].split(" to ")), key=lambda ratio: abs(ratio - 1)) for row in rows]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 8})
    figure, axes = plt.subplots(figsize=(8, 0.42 * len(rows) + 0.6), layout="constrained")
    colours = ["#2a7ab0" if end[-1] >= 1 else "#d9722e" for end in ends]
    bars = axes.barh(labels, [end[-1] - 1 for end in ends], left=1, color=colours, alpha=0.4)
    axes.barh(labels, [end[0] - 1 for end in ends], left=1, color=colours)
    axes.bar_label(bars, [row[3] for row in rows], padding=3)
    axes.set(xscale="log", xlim=(TICKS[0], TICKS[-1]), ylim=(len(rows) - 0.4, -0.6))
    axes.set_xlabel("truesum's speed over its peer's; left of 1, truesum is slower")
    axes.set_xticks(TICKS, map(str, TICKS))
    axes.minorticks_off()
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "docs/pictures/speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
