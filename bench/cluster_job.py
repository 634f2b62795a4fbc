#!/usr/bin/env python3
"""Times the whole cluster job, from file to results, beside SciPy's k-d tree and grid joins in DuckDB and Flink.

Throng and a peer take turns, and each ratio is that of one such pair, because a machine's speed drifts. The
table gives medians, and the highest peak of memory. Run this with a Python that has bench/requirements.txt
installed. Flink needs a JDK of version 17 or later. It fails if the outputs differ, or a target is missed.
"""

import argparse
import json
import math
import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product, zip_longest
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from common import (
    CHECKOUT,
    Command,
    Cost,
    Figure,
    Overdue,
    conclude,
    count,
    judge,
    machine,
    measure,
    options,
    print_header,
    print_row,
)

WORKLOADS = ("city", "crowd")
# By peer and workload.
LEAST_RATIOS = {
    "SciPy": {"city": 6, "crowd": 15},
    "DuckDB": {"city": 10, "crowd": 10},
    "Flink": {"city": 10, "crowd": 10},
}
CITY_MEGABYTES = 500

# Of time and of memory, at ten times the size.
MOST_GROWTH = 12

# For one run of a peer. None takes a minute on two cores, so one that gets there has gone astray.
PEER_SECONDS = 300

REFERENCE = CHECKOUT.parent / "shared/bench"
REFERENCE_FILES = ("workload.py", "kdtree.py")

# The collector with the best throughput, and a heap that never has to grow.
FLINK_HEAP = ("-XX:+UseParallelGC", "-Xms3g", "-Xmx3g")


@dataclass(frozen=True)
class Peer:
    name: str
    # It lacks the file.
    command: Command
    note: str | None = None


def main() -> list[str]:
    arguments = parse_arguments()
    print(f"{machine()}; scale {arguments.scale:g}; median of {arguments.runs} runs")
    with TemporaryDirectory(prefix="throng-bench-") as name:
        folder, misses = Path(name), []
        jobs = {workload: prepare(workload, arguments.scale, arguments, folder) for workload in WORKLOADS}
        if peers := [prepare_peer(peer, arguments, folder) for peer in arguments.peers]:
            print()
            print_header("Workload", "Peer", "It", "Throng", "Ratio", "Range", "Its memory", "Throng's", "Outputs")
            for workload, peer in product(WORKLOADS, peers):
                misses += compare(workload, peer, jobs[workload], arguments, folder)
            print("".join(f"\n{peer.note}.\n" for peer in peers if peer.note), end="")
        if arguments.growth:
            print()
            print_header("Ten times the size", "Time", "Growth", "Memory", "Growth")
            for workload in WORKLOADS:
                larger = prepare(workload, 10 * arguments.scale, arguments, folder)
                misses += grow(workload, [jobs[workload], larger], arguments.runs, folder)
    return misses


def parse_arguments() -> argparse.Namespace:
    parser = options(__doc__)
    parser.add_argument(
        "--reference",
        type=Path,
        default=REFERENCE,
        metavar="DIR",
        help="the folder with workload.py and kdtree.py (default: %(default)s)",
    )
    parser.add_argument("--runs", type=count, default=5, help="of each program on each workload (default: 5)")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the nodes and the area (default: 1)")
    parser.add_argument("--peers", nargs="*", choices=LEAST_RATIOS, help="default: all, but Flink only with --flink")
    parser.add_argument("--flink", metavar="CLASSPATH", help="flink-dist, flink-connector-files and Log4j, of Flink 2")
    parser.add_argument(
        "--peer-seconds", type=count, default=PEER_SECONDS, help="after which a peer is stopped (default: %(default)s)"
    )
    parser.add_argument("--no-growth", dest="growth", action="store_false", help="leave out ten times the size")
    arguments = parser.parse_args()
    if arguments.peers is None:
        arguments.peers = [name for name in LEAST_RATIOS if name != "Flink" or arguments.flink]
    if "Flink" in arguments.peers and not (arguments.flink and all(map(shutil.which, ("java", "javac", "jar")))):
        parser.error("Flink needs --flink, and java, javac and jar")
    if not 0 < arguments.scale < math.inf:
        parser.error("--scale must be a number above 0")
    for name in REFERENCE_FILES:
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


def prepare_peer(name: str, arguments: argparse.Namespace, folder: Path) -> Peer:
    if name == "Flink":
        return prepare_flink(arguments.flink, folder)
    program = arguments.reference / "kdtree.py" if name == "SciPy" else CHECKOUT / "bench/grid_join.py"
    return Peer(name, [sys.executable, program])


def prepare_flink(class_path: str, folder: Path) -> Peer:
    """A run on no reports archives Flink's classes, so that it starts sooner. Another tells what is left of that."""
    classes, jar, archive, empty = (folder / name for name in ("classes", "driver.jar", "flink.jsa", "empty.csv"))
    measure(["javac", "-cp", class_path, "-d", classes, CHECKOUT / "bench/drivers/FlinkDriver.java"], folder / "_")
    measure(["jar", "--create", "--file", jar, "-C", classes, "."], folder / "_")
    empty.write_text("id,ts,lat,lon\n")
    java = ["java", *FLINK_HEAP, "-XX:+DisplayVMOutputToStderr", "-Xlog:disable", f"-Djava.io.tmpdir={folder}"]
    java += ["-cp", f"{class_path}{os.pathsep}{jar}"]
    measure([*java, f"-XX:ArchiveClassesAtExit={archive}", "FlinkDriver", empty], folder / "_")
    command = [*java, f"-XX:SharedArchiveFile={archive}", "FlinkDriver"]
    seconds = measure([*command, empty], folder / "_").seconds
    return Peer("Flink", command, f"Flink takes {seconds:.1f} s to start and stop, which its time includes")


def grow(workload: str, jobs: list[Command], runs: int, folder: Path) -> list[str]:
    pairs = [[measure(job, folder / "_") for job in jobs] for _ in range(runs)]
    time = median(large.seconds / small.seconds for small, large in pairs)
    memory = median(large.peak_bytes / small.peak_bytes for small, large in pairs)
    seconds, peak = median(large.seconds for _, large in pairs), max(large.peak_bytes for _, large in pairs)
    print_row(workload, f"{seconds:.2f} s", f"{time:.1f}", f"{peak / 1e6:.0f} MB", f"{memory:.1f}")
    return judge(
        Figure(f"{workload}: time at ten times the size", time, "at most", MOST_GROWTH, "times"),
        Figure(f"{workload}: memory at ten times the size", memory, "at most", MOST_GROWTH, "times"),
    )


def compare(workload: str, peer: Peer, throng: Command, arguments: argparse.Namespace, folder: Path) -> list[str]:
    """Prints one row, and returns its misses."""
    expected, actual = folder / "peer.jsonl", folder / "throng.jsonl"
    pairs: list[tuple[Cost, Cost]] = []
    difference = None
    try:
        for _ in range(arguments.runs):
            theirs = measure([*peer.command, throng[-1]], expected, arguments.peer_seconds)
            pairs.append((theirs, measure(throng, actual)))
            difference = difference or first_difference(expected, actual)
    except Overdue:
        limit, ours = arguments.peer_seconds, measure(throng, actual)
        cells = [f"over {limit} s", f"{ours.seconds:.2f} s", f"over {limit / ours.seconds:.1f}", "", ""]
        print_row(workload, peer.name, *cells, f"{ours.peak_bytes / 1e6:.0f} MB", "DIFFER" if difference else "unknown")
        note = f"A lower bound: {peer.name} was stopped after {limit} s, so its output is unknown"
        return judge(*figures(workload, peer.name, [(Cost(limit, 0), ours)], difference, note))

    ratios = [theirs.seconds / ours.seconds for theirs, ours in pairs]
    sides = list(zip(*pairs, strict=True))
    print_row(
        workload,
        peer.name,
        *(f"{median(cost.seconds for cost in side):.2f} s" for side in sides),
        f"{median(ratios):.1f}",
        f"{min(ratios):.1f} to {max(ratios):.1f}",
        *(f"{max(cost.peak_bytes for cost in side) / 1e6:.0f} MB" for side in sides),
        "DIFFER" if difference else "equal",
    )
    return judge(*figures(workload, peer.name, pairs, difference, peer.note))


def figures(
    workload: str, peer: str, pairs: list[tuple[Cost, Cost]], fault: str | None, note: str | None
) -> Iterator[Figure]:
    ratio, least = median(theirs.seconds / ours.seconds for theirs, ours in pairs), LEAST_RATIOS[peer][workload]
    seconds = {"Throng": median(ours.seconds for _, ours in pairs), peer: median(its.seconds for its, _ in pairs)}
    yield Figure(
        f"{workload}: speed beside {peer}",
        ratio,
        "at least",
        least,
        "times",
        fault,
        note,
        seconds,
        "seconds for the whole job",
    )
    # Once is enough, as it does not depend on the peer.
    if (workload, peer) == ("city", "SciPy"):
        yield Figure("city: memory", max(ours.peak_bytes for _, ours in pairs) / 1e6, "under", CITY_MEGABYTES, "MB")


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
