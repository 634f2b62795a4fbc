#!/usr/bin/env python3
"""Repeats the attractor experiment on real processes, and measures how late `watch ClusterList` prints each line.

Mobile nodes gather in small squares for 1 to 10 periods, leave for as long, and come back. A line's delay is its
arrival less its instant and the allowed lateness. "At peak" covers the instants at which the largest cluster was
within 1 % of its greatest size. By default there are 30 configurations, and each reports for 75 s.

It fails if `watch` differs from `run` on the recorded reports, or if 7,500 nodes in one cluster on one processing
node have any line delayed by more than 250 ms.
"""

import argparse
import re
from dataclasses import dataclass
from itertools import product
from statistics import median

from common import Failure, conclude, count, machine, options, print_header, print_row
from live import Outcome, deployment

STAY = "1..10"
TARGET_NODES, TARGET_MS = 7_500, 250

# All nodes have gathered after one period, and each later period releases a tenth of them.
DEFAULT_PERIODS = 5

# The greatest size may last for a single instant, which is too few to judge by.
PEAK_SHARE = 0.99


@dataclass(frozen=True)
class Configuration:
    nodes: int
    processing_nodes: int
    attractors: int
    square: int

    def __str__(self) -> str:
        return f"--nodes {self.nodes} --processing-nodes {self.processing_nodes} --squares {self.square}"


def main() -> list[str]:
    arguments = parse_arguments()
    print(
        f"{machine()}; gateways: {arguments.gateways}; period {arguments.period / 1000:g} s; "
        f"duration {arguments.duration / 1000:g} s; stays of {STAY} periods; seed {arguments.seed}\n"
    )
    print_header(
        *("Mobile nodes", "Processing nodes", "Attractors", "Square", "Lines", "Median delay", "Worst delay"),
        *("Worst at peak", "Most neighbours", "Late reports", "`watch` and `run`"),
    )
    misses = []
    for square, processing_nodes, nodes in product(arguments.squares, arguments.processing_nodes, arguments.nodes):
        configuration = Configuration(nodes, processing_nodes, arguments.attractors or processing_nodes, square)
        try:
            found = report(configuration, experiment(configuration, arguments))
        except Failure as failure:
            print_row(nodes, processing_nodes, configuration.attractors, f"{square} m", *["-"] * 6, "FAILED")
            found = [str(failure)]
        misses += [f"{configuration}: {miss}" for miss in found]
    return misses


def parse_arguments() -> argparse.Namespace:
    parser = options(__doc__)
    for name, default, meaning in (
        ("--nodes", "500,1000,2500,5000,7500", "numbers of mobile nodes"),
        ("--processing-nodes", "1,2,3", "numbers of processing nodes"),
        ("--squares", "20,200", "sides of an attractor's square, in metres"),
    ):
        parser.add_argument(name, type=counts, default=default, metavar="N,...", help=f"{meaning} (default: {default})")
    parser.add_argument("--period", type=milliseconds, default="15s", help="between a node's reports (default: 15s)")
    parser.add_argument("--duration", type=milliseconds, help=f"of the reporting (default: {DEFAULT_PERIODS} periods)")
    parser.add_argument("--gateways", type=count, default=1, help="default: 1")
    parser.add_argument("--attractors", type=count, help="default: as many as processing nodes")
    parser.add_argument("--centre", metavar="LAT,LON", help="of the first square; write --centre=-22.9,-43.1")
    parser.add_argument("--seed", type=count, default=1, help="default: 1")
    arguments = parser.parse_args()
    arguments.duration = arguments.duration or DEFAULT_PERIODS * arguments.period
    return arguments


def counts(text: str) -> list[int]:
    return [count(part) for part in text.split(",")]


def milliseconds(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)(ms|s|min)", text)
    if not match or (span := round(float(match[1]) * {"ms": 1, "s": 1_000, "min": 60_000}[match[2]])) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 500ms, 15s or 2min")
    return span


def experiment(configuration: Configuration, arguments: argparse.Namespace) -> Outcome:
    with deployment(arguments.binary) as live:
        live.up(arguments.gateways, configuration.processing_nodes)
        sim = live.crowd(
            nodes=configuration.nodes,
            attractors=configuration.attractors,
            square=f"{configuration.square}m",
            stay=STAY,
            period=f"{arguments.period}ms",
            duration=f"{arguments.duration}ms",
            centre=arguments.centre,
            seed=arguments.seed,
        )
        return live.outcome(sim, arguments.duration / 1000)


def report(configuration: Configuration, outcome: Outcome) -> list[str]:
    """Prints one configuration's row, and returns its misses."""
    delays = outcome.delays
    sizes = [max((head["neighbors"] for head in line["event"]["clusters"]), default=0) for line in outcome.watched]
    largest = max(sizes, default=0)
    at_peak = [delay for delay, size in zip(delays, sizes, strict=True) if size >= PEAK_SHARE * largest]
    misses = outcome.misses()
    print_row(
        configuration.nodes,
        configuration.processing_nodes,
        configuration.attractors,
        f"{configuration.square} m",
        len(delays),
        *([f"{delay:.0f} ms" for delay in (median(delays), max(delays), max(at_peak))] if delays else ["-"] * 3),
        largest,
        outcome.late_reports,
        "equal" if outcome.watched == outcome.replayed else "DIFFER",
    )
    is_target = (configuration.nodes, configuration.processing_nodes, configuration.attractors) == (TARGET_NODES, 1, 1)
    if is_target and max(delays, default=0) > TARGET_MS:
        misses.append(f"a line was delayed by {max(delays):.0f} ms, where the target is {TARGET_MS} ms")
    return misses


if __name__ == "__main__":
    conclude(main)
