"""The figures of moving.py."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure  # type: ignore[import-not-found, unused-ignore]

# These colours stay apart for the colour-blind, and the dashes and markers do without colour.
STYLES = {
    "zero": {"color": "#555555", "linestyle": ":", "marker": "x"},
    "eager-oracle": {"color": "#009e73", "linestyle": "--", "marker": "^"},
    "eager": {"color": "#0072b2", "linestyle": "-", "marker": "o"},
    "lazy": {"color": "#d55e00", "linestyle": "-.", "marker": "s"},
}


def completeness(path: Path, label: str, values: Sequence[float], lines: Mapping[str, Sequence[float]]) -> None:
    axes = begin(label, "Mean completeness")
    for mode, means in lines.items():
        axes.plot(values, means, label=mode, markersize=5, **STYLES[mode])
    axes.set_xlim(left=0)
    finish(axes, path)


def timeliness(path: Path, lines: Mapping[str, Mapping[int, int]]) -> None:
    """Each line tells how many switches had each delay, in milliseconds."""
    axes = begin("Delay (s)", "Cumulative share of switches")
    end = max(max(delays) for delays in lines.values()) / 1000 + 0.2
    for mode, delays in lines.items():
        total = sum(delays.values())
        shares = [count / total for count in accumulate(delays.values())]
        seconds = [delay / 1000 for delay in delays]
        axes.step([0, *seconds, end], [0, *shares, 1], where="post", label=mode, **STYLES[mode] | {"marker": ""})
    finish(axes, path)


def begin(across: str, up: str) -> Any:  # noqa: ANN401 (the linters run without matplotlib)
    axes = Figure(figsize=(4.6, 3.4), dpi=100, layout="constrained").subplots()
    axes.set(xlabel=across, ylabel=up)
    axes.grid(color="#e6e6e6")
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def finish(axes: Any, path: Path) -> None:  # noqa: ANN401
    axes.figure.legend(loc="outside upper center", ncols=4, frameon=False, fontsize=9, columnspacing=1.2)
    axes.figure.savefig(path, metadata={"Software": None})
