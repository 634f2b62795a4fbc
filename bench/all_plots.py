"""The plots of all.py."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

from common import Figure
from matplotlib.figure import Figure as Sheet  # type: ignore[import-not-found, unused-ignore]

# These colours stay apart for the colour-blind, and the labels do without colour.
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#999999"

# A figure that is further from its target, such as a delay of nothing, is drawn at the edge.
WIDEST_MARGIN = 32

ROW_INCHES = 0.24


def targets(path: Path, figures: Sequence[Figure]) -> None:
    """A bar for each figure, which goes right from the target if it is better."""
    axes = Sheet(figsize=(9, 0.9 + ROW_INCHES * len(figures)), layout="constrained").subplots()
    rows = range(len(figures))
    colours = [BLUE if figure.is_met else ORANGE for figure in figures]
    axes.barh(rows, [margin(figure) - 1 for figure in figures], left=1, height=0.7, color=colours)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.set_xlim(min(0.5, *map(margin, figures)) / 1.1, max(2, *map(margin, figures)) * 1.1)
    axes.xaxis.set_major_formatter("{x:.2g}")
    axes.set_xlabel("Times as good as the target")
    label_rows(axes, rows, [figure.name for figure in figures])
    label_rows(axes.twinx(), rows, [verdict(figure) for figure in figures])
    save(axes.figure, path)


def margin(figure: Figure) -> float:
    share = min(max(figure.measured / figure.target, 1 / WIDEST_MARGIN), WIDEST_MARGIN)
    return share if figure.bound == "at least" else 1 / share


def verdict(figure: Figure) -> str:
    beside = f"{figure.amount(figure.measured)} ({figure.bound} {figure.amount(figure.target)})"
    return beside if figure.is_met else f"{beside}: {'fault' if figure.fault else 'missed'}"


def peers(path: Path, figures: Sequence[Figure]) -> None:
    """The amounts behind the ratios, in a panel for each unit. One taken beside several peers is their median."""
    panels = defaultdict[str, dict[str, dict[str, list[float]]]](dict)
    for figure in figures:
        for side, amount in figure.sides.items():
            work = figure.name.partition(":")[0]
            panels[figure.side_unit].setdefault(work, {}).setdefault(side, []).append(amount)
    if not panels:
        path.unlink(missing_ok=True)
        return
    heights = [sum(len(sides) + 0.5 for sides in works.values()) for works in panels.values()]
    sheet = Sheet(figsize=(7, 0.6 * len(panels) + ROW_INCHES * sum(heights)), layout="constrained")
    column = sheet.subplots(len(panels), squeeze=False, height_ratios=heights)[:, 0]
    for axes, (unit, works) in zip(column, panels.items(), strict=True):
        bars = [(group, work, *side) for group, (work, sides) in enumerate(works.items()) for side in sides.items()]
        rows = [number + group / 2 for number, (group, *_) in enumerate(bars)]
        colours = [BLUE if side.startswith("Throng") else GREY for _, _, side, _ in bars]
        drawn = axes.barh(rows, [median(amounts) for *_, amounts in bars], color=colours)
        axes.bar_label(
            drawn, fmt=lambda amount: f"{amount:,.0f}" if amount >= 100 else f"{amount:.3g}", padding=3, fontsize=9
        )
        axes.margins(x=0.1)
        axes.set_xlabel(unit[0].upper() + unit[1:])
        label_rows(axes, rows, [f"{work}: {side}" for _, work, side, _ in bars])
    save(sheet, path)


def label_rows(axes: Any, rows: Sequence[float], labels: Sequence[str]) -> None:  # noqa: ANN401 (the linters run without matplotlib)
    axes.set_yticks(rows, labels, fontsize=9)
    axes.set_ylim(rows[-1] + 0.7, -0.7)
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "left", "right"]].set_visible(False)
    axes.grid(axis="x", color="#e6e6e6")
    axes.set_axisbelow(True)


def save(sheet: Any, path: Path) -> None:  # noqa: ANN401
    sheet.savefig(path, dpi=100, metadata={"Software": None})
