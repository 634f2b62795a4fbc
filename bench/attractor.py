#!/usr/bin/env python3
"""Repeats the attractor experiment on real processes, and measures how late `watch ClusterList` prints each line.

Mobile nodes gather in small squares for 1 to 10 periods, leave for as long, and come back. A line's delay is its
arrival less its instant and the allowed lateness. "At peak" covers the instants at which the largest cluster was
within 1 % of its greatest size. By default there are 30 configurations, and each reports for 75 s.

It fails if `watch` differs from `run` on the recorded reports, or if 7,500 nodes in one cluster on one processing
node have any line delayed by more than 250 ms.
"""

import argparse
import csv
import json
import re
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import product, zip_longest
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from threading import Thread
from typing import IO, Any

from common import Command, Failure, child, conclude, count, failed, machine, options, print_header, print_row

STAY = "1..10"
TARGET_NODES, TARGET_MS = 7_500, 250

# The defaults that `throng init` writes.
LATENESS_MS, EVERY_MS = 2_000, 1_000

# All nodes have gathered after one period, and each later period releases a tenth of them.
DEFAULT_PERIODS = 5

# The greatest size may last for a single instant, which is too few to judge by.
PEAK_SHARE = 0.99

# How long a step may take beyond its nominal time, as in starting roles or connecting all nodes on a busy machine.
PATIENCE_SECONDS = 120

# How long to wait for the last lines. One that takes longer counts as missing.
DRAIN_SECONDS = 30

Line = dict[str, Any]


@dataclass(frozen=True)
class Configuration:
    nodes: int
    processing_nodes: int
    attractors: int
    square: int

    def __str__(self) -> str:
        return f"--nodes {self.nodes} --processing-nodes {self.processing_nodes} --squares {self.square}"


@dataclass(frozen=True)
class Outcome:
    """What `watch` printed over the recorded span, with each line's delay in milliseconds, and what `run` printed."""

    watched: list[Line]
    delays: list[float]
    replayed: list[Line]
    late_reports: int


class Process:
    """A running `throng` command, whose lines are stamped as they arrive."""

    def __init__(self, stack: ExitStack, command: Command, log: Path) -> None:
        self.command, self.log = command, log
        self.lines: list[tuple[float, bytes]] = []
        self.process = stack.enter_context(child(command, subprocess.PIPE, stack.enter_context(log.open("wb"))))
        self.reader = Thread(target=self.read, args=[self.process.stdout], daemon=True)
        self.reader.start()

    def read(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                self.lines.append((time.time() * 1000, line))

    def reaches(self, condition: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not condition():
            if self.process.poll() is not None:
                raise failed(self.command, f"ended with status {self.process.returncode}", self.log)
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
        return True

    def await_start(self, started: Callable[[], bool]) -> None:
        if not self.reaches(started, PATIENCE_SECONDS):
            raise failed(self.command, f"was not ready after {PATIENCE_SECONDS} s", self.log)

    def results(self, nominal_seconds: float = 0) -> list[bytes]:
        try:
            status = self.process.wait(nominal_seconds + PATIENCE_SECONDS)
        except subprocess.TimeoutExpired as expired:
            raise failed(self.command, f"still ran after {expired.timeout:.0f} s", self.log) from None
        if status != 0:
            raise failed(self.command, f"ended with status {status}", self.log)
        self.reader.join()
        return [line for _, line in self.lines]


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
    with TemporaryDirectory(prefix="throng-bench-") as name, ExitStack() as stack:
        folder = Path(name)
        record = folder / "record.csv"

        def throng(*words: str, **settings: object) -> Process:
            given = [f"--{option}={value}" for option, value in settings.items() if value is not None]
            command = [arguments.binary, *words, *given, "--repo", folder / "repository"]
            return Process(stack, command, folder / f"{words[0]}.log")

        throng("init").results()
        up = throng("up", gateways=arguments.gateways, nodes=configuration.processing_nodes)
        up.await_start(lambda: any(b"ready" in line for _, line in up.lines))
        watch = throng("watch", "ClusterList")
        watch.await_start(lambda: b"watching" in watch.log.read_bytes())
        sim = throng(
            "sim",
            "attractor",
            nodes=configuration.nodes,
            attractors=configuration.attractors,
            square=f"{configuration.square}m",
            stay=STAY,
            period=f"{arguments.period}ms",
            duration=f"{arguments.duration}ms",
            centre=arguments.centre,
            seed=arguments.seed,
            record=record,
        )
        summary = json.loads(sim.results(arguments.duration / 1000)[-1])

        # `run` stops at the first instant after the last report, while the deployment goes on. It starts only once that
        # instant is over, so that it takes no time from the deployment.
        end = (last_time(record) // EVERY_MS + 1) * EVERY_MS
        watch.reaches(lambda: bool(watch.lines) and json.loads(watch.lines[-1][1])["at"] > end, DRAIN_SECONDS)
        arrivals = [(arrival, json.loads(line)) for arrival, line in watch.lines.copy()]
        arrivals = [(arrival, line) for arrival, line in arrivals if line["at"] <= end]
        return Outcome(
            watched=[line for _, line in arrivals],
            delays=[arrival - line["at"] - LATENESS_MS for arrival, line in arrivals],
            replayed=[json.loads(line) for line in throng("run", input=record).results()],
            late_reports=summary["late"],
        )


def last_time(record: Path) -> int:
    with record.open(newline="") as file:
        times = [int(row["ts"]) for row in csv.DictReader(file)]
    if not times:
        raise Failure("no report was on time")
    return max(times)


def report(configuration: Configuration, outcome: Outcome) -> list[str]:
    """Prints one configuration's row, and returns its misses."""
    delays = outcome.delays
    sizes = [max((head["neighbors"] for head in line["event"]["clusters"]), default=0) for line in outcome.watched]
    largest = max(sizes, default=0)
    at_peak = [delay for delay, size in zip(delays, sizes, strict=True) if size >= PEAK_SHARE * largest]
    pairs = zip_longest(outcome.watched, outcome.replayed)
    differing = [(live or replayed)["at"] for live, replayed in pairs if live != replayed]
    print_row(
        configuration.nodes,
        configuration.processing_nodes,
        configuration.attractors,
        f"{configuration.square} m",
        len(delays),
        *([f"{delay:.0f} ms" for delay in (median(delays), max(delays), max(at_peak))] if delays else ["-"] * 3),
        largest,
        outcome.late_reports,
        "DIFFER" if differing else "equal",
    )
    misses = []
    if differing:
        lengths = f"{len(outcome.watched)} and {len(outcome.replayed)} lines"
        misses.append(f"`watch` and `run` printed {lengths}, which differ from the instant {differing[0]}")
    if not outcome.replayed:
        misses.append("no cluster formed, so nothing was measured")
    is_target = (configuration.nodes, configuration.processing_nodes, configuration.attractors) == (TARGET_NODES, 1, 1)
    if is_target and max(delays, default=0) > TARGET_MS:
        misses.append(f"a line was delayed by {max(delays):.0f} ms, where the target is {TARGET_MS} ms")
    return misses


if __name__ == "__main__":
    conclude(main)
