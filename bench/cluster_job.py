#!/usr/bin/env python3
"""Times the whole cluster job, from file to results, against SciPy's k-d tree.

The two take turns, and each ratio is that of one such pair, because a machine's speed drifts. The table gives medians,
and the highest peak of memory. Run this with a Python that has bench/requirements.txt installed.
It fails if the outputs differ, if Throng is not twice as fast, or if `city` takes it 1 GB.
"""

import argparse
import json
import math
import sys
from itertools import zip_longest
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from common import CHECKOUT, conclude, count, machine, measure, options, print_header, print_row

WORKLOADS = ("city", "crowd")
LEAST_RATIO = 2.0
CITY_BYTES = 10**9


def main() -> list[str]:
    arguments = parse_arguments()
    print(f"{machine()}; scale {arguments.scale:g}; median of {arguments.runs} runs\n")
    print_header("Workload", "SciPy", "Throng", "Ratio", "Range of ratios", "SciPy memory", "Throng memory", "Outputs")
    with TemporaryDirectory(prefix="throng-bench-") as folder:
        return [miss for workload in WORKLOADS for miss in compare(workload, arguments, Path(folder))]


def parse_arguments() -> argparse.Namespace:
    parser = options(__doc__)
    parser.add_argument(
        "--reference",
        type=Path,
        default=CHECKOUT.parent / "shared/bench",
        metavar="DIR",
        help="the folder with workload.py and kdtree.py (default: %(default)s)",
    )
    parser.add_argument("--runs", type=count, default=5, help="of each program on each workload (default: 5)")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the nodes and the area (default: 1)")
    arguments = parser.parse_args()
    if not 0 < arguments.scale < math.inf:
        parser.error("--scale must be a number above 0")
    for name in ("workload.py", "kdtree.py"):
        if not (arguments.reference / name).is_file():
            parser.error(f"there is no {name} in {arguments.reference}; name its folder with --reference")
    return arguments


def compare(workload: str, arguments: argparse.Namespace, folder: Path) -> list[str]:
    """Prints one workload's row, and returns its misses."""
    reports, repository = folder / f"{workload}.csv", folder / workload
    measure(
        [sys.executable, arguments.reference / "workload.py", workload, reports, str(arguments.scale)], folder / "_"
    )
    # A repository of its own, so that the rules do not depend on the working folder.
    measure([arguments.binary, "init", repository], folder / "_")
    peer = [sys.executable, arguments.reference / "kdtree.py", reports]
    throng = [arguments.binary, "run", "--repo", repository, "--input", reports, "--set", "EVERY=5s"]
    outputs = [(folder / f"peer-{run}.jsonl", folder / f"throng-{run}.jsonl") for run in range(arguments.runs)]
    pairs = [(measure(peer, expected), measure(throng, actual)) for expected, actual in outputs]
    difference = next(filter(None, (first_difference(*pair) for pair in outputs)), None)

    ratios = [theirs.seconds / ours.seconds for theirs, ours in pairs]
    sides = list(zip(*pairs, strict=True))
    peaks = [max(cost.peak_bytes for cost in side) for side in sides]
    print_row(
        workload,
        *(f"{median(cost.seconds for cost in side):.2f} s" for side in sides),
        f"{median(ratios):.1f}",
        f"{min(ratios):.1f} to {max(ratios):.1f}",
        *(f"{peak / 1e6:.0f} MB" for peak in peaks),
        "DIFFER" if difference else "equal",
    )
    misses = [difference] if difference else []
    if median(ratios) < LEAST_RATIO:
        misses.append(f"{median(ratios):.2f} times as fast as SciPy, where the target is {LEAST_RATIO:g}")
    if workload == "city" and peaks[1] >= CITY_BYTES:
        misses.append(f"{peaks[1] / 1e6:.0f} MB, where the target is under {CITY_BYTES / 1e6:.0f} MB")
    return [f"{workload}: {miss}" for miss in misses]


def first_difference(expected: Path, actual: Path) -> str | None:
    """Reads a line at a time, because a child's peak of memory starts from that of this process."""
    if expected.stat().st_size == 0:
        return "the peer printed nothing"
    with expected.open() as theirs, actual.open() as ours:
        for number, (their_line, our_line) in enumerate(zip_longest(theirs, ours, fillvalue="null"), 1):
            if json.loads(their_line) != json.loads(our_line):
                return f"the outputs differ from line {number}"
    return None


if __name__ == "__main__":
    conclude(main)
