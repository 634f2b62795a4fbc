#!/usr/bin/env python3
"""Times the whole cluster job, from file to results, against SciPy's k-d tree and a grid join in DuckDB.

Throng and a peer take turns, and each ratio is that of one such pair, because a machine's speed drifts. The
table gives medians, and the highest peak of memory. Run this with a Python that has bench/requirements.txt
installed. It fails if the outputs differ, or a target is missed.
"""

import argparse
import json
import math
import sys
from itertools import product, zip_longest
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from common import CHECKOUT, Command, conclude, count, machine, measure, options, print_header, print_row

WORKLOADS = ("city", "crowd")
# By peer and workload.
LEAST_RATIOS = {"SciPy": {"city": 6, "crowd": 15}, "DuckDB": {"city": 10, "crowd": 10}}
CITY_BYTES = 500e6

# Of time and of memory, at ten times the size.
MOST_GROWTH = 12


def main() -> list[str]:
    arguments = parse_arguments()
    print(f"{machine()}; scale {arguments.scale:g}; median of {arguments.runs} runs\n")
    print_header("Workload", "Peer", "It", "Throng", "Ratio", "Range", "Its memory", "Throng's", "Outputs")
    with TemporaryDirectory(prefix="throng-bench-") as name:
        folder, misses = Path(name), []
        jobs = {workload: prepare(workload, arguments.scale, arguments, folder) for workload in WORKLOADS}
        for workload, peer in product(WORKLOADS, arguments.peers):
            misses += [f"{workload}: {miss}" for miss in compare(workload, peer, jobs[workload], arguments, folder)]
        print()
        print_header("Ten times the size", "Time", "Growth", "Memory", "Growth")
        for workload in WORKLOADS:
            larger = prepare(workload, 10 * arguments.scale, arguments, folder)
            misses += [
                f"{workload}: {miss}" for miss in grow(workload, [jobs[workload], larger], arguments.runs, folder)
            ]
    return misses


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
    parser.add_argument("--peers", nargs="*", choices=LEAST_RATIOS, default=LEAST_RATIOS, help="default: both")
    arguments = parser.parse_args()
    if not 0 < arguments.scale < math.inf:
        parser.error("--scale must be a number above 0")
    for name in ("workload.py", "kdtree.py"):
        if not (arguments.reference / name).is_file():
            parser.error(f"there is no {name} in {arguments.reference}; name its folder with --reference")
    return arguments


def prepare(workload: str, scale: float, arguments: argparse.Namespace, folder: Path) -> Command:
    """Gives Throng's command, which ends with the file."""
    reports, repository = folder / f"{workload}-{scale}.csv", folder / f"{workload}-{scale}"
    measure([sys.executable, arguments.reference / "workload.py", workload, reports, str(scale)], folder / "_")
    # A repository of its own, so that the rules do not depend on the working folder.
    measure([arguments.binary, "init", repository], folder / "_")
    return [arguments.binary, "run", "--repo", repository, "--set", "EVERY=5s", "--input", reports]


def grow(workload: str, jobs: list[Command], runs: int, folder: Path) -> list[str]:
    pairs = [[measure(job, folder / "_") for job in jobs] for _ in range(runs)]
    time = median(large.seconds / small.seconds for small, large in pairs)
    memory = median(large.peak_bytes / small.peak_bytes for small, large in pairs)
    seconds, peak = median(large.seconds for _, large in pairs), max(large.peak_bytes for _, large in pairs)
    print_row(workload, f"{seconds:.2f} s", f"{time:.1f}", f"{peak / 1e6:.0f} MB", f"{memory:.1f}")
    return [f"its {cost} grows {by:.1f} times" for cost, by in [("time", time), ("memory", memory)] if by > MOST_GROWTH]


def compare(workload: str, name: str, throng: Command, arguments: argparse.Namespace, folder: Path) -> list[str]:
    """Prints one row, and returns its misses."""
    program = arguments.reference / "kdtree.py" if name == "SciPy" else CHECKOUT / "bench/grid_join.py"
    peer, least = [sys.executable, program, throng[-1]], LEAST_RATIOS[name][workload]
    outputs = [(folder / f"peer-{run}.jsonl", folder / f"throng-{run}.jsonl") for run in range(arguments.runs)]
    pairs = [(measure(peer, expected), measure(throng, actual)) for expected, actual in outputs]
    difference = next(filter(None, (first_difference(*pair) for pair in outputs)), None)

    ratios = [theirs.seconds / ours.seconds for theirs, ours in pairs]
    sides = list(zip(*pairs, strict=True))
    peaks = [max(cost.peak_bytes for cost in side) for side in sides]
    print_row(
        workload,
        name,
        *(f"{median(cost.seconds for cost in side):.2f} s" for side in sides),
        f"{median(ratios):.1f}",
        f"{min(ratios):.1f} to {max(ratios):.1f}",
        *(f"{peak / 1e6:.0f} MB" for peak in peaks),
        "DIFFER" if difference else "equal",
    )
    misses = [difference] if difference else []
    if median(ratios) < least:
        misses.append(f"{median(ratios):.2f} times as fast as {name}, where the target is {least}")
    if workload == "city" and peaks[1] >= CITY_BYTES:
        misses.append(f"{peaks[1] / 1e6:.0f} MB, where the target is under {CITY_BYTES / 1e6:.0f} MB")
    return misses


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
