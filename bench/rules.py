#!/usr/bin/env python3
"""Measures five kinds of rule on one thread, beside Esper 9 on the same events. docs/benchmarks.md has the method.

It needs `cargo build --release --bins --example rules_driver`, and for Esper a JDK of version 17 or later.
It fails if the outputs differ, or if Throng is not 3 times as fast in a third of the memory.
"""

import argparse
import os
import random
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from common import (
    CHECKOUT,
    Command,
    Figure,
    binary,
    child,
    conclude,
    count,
    failed,
    judge,
    machine,
    options,
    print_header,
    print_row,
)

LEAST_RATIO = 3
MOST_MEMORY = 1 / 3

DRIVER = CHECKOUT / "target/release/examples/rules_driver"

IDS = 10_000
ZONES = 1_000
# Each id reports about once a second.
EVENTS_PER_MILLISECOND = 10
START = 1_700_000_000_000

SCHEMA = "@public @buseventtype create objectarray schema Fix(id string, speed double, zone int);"
WORKLOADS = {
    "filter": ["select id, speed from Fix(speed > 100, zone != 7)"],
    "average": ["select id, avg(speed) as mean from Fix#time(30 sec) group by id"],
    "recognize": [
        """select id, bottom from Fix match_recognize (
          partition by id
          measures A.id as id, min(B.speed) as bottom
          pattern (A B+ C)
          define A as A.speed >= 80, B as B.speed < 80, C as C.speed >= 80)"""
    ],
    "followed-by": [
        """select a.id as id, a.speed - b.speed as loss
        from pattern [every a=Fix(speed > 100) -> b=Fix(id = a.id, speed < 10) where timer:within(30 sec)]"""
    ],
    "1000-filters": [f"select id, speed from Fix(zone = {zone}, speed > {zone % 100})" for zone in range(ZONES)],
}

# No one setting suits both ends, so each of Esper's figures is taken with the heap that favours it.
ROOMY_HEAP = ("-XX:+UseParallelGC", "-Xms3g", "-Xmx3g")
TIGHT_HEAP = ("-XX:+UseSerialGC", "-Xms8m", "-Xmn4m", "-XX:MinHeapFreeRatio=10", "-XX:MaxHeapFreeRatio=20")


@dataclass(frozen=True)
class Speed:
    events_per_second: float
    # After each lap: the number of results so far, and their checksum.
    tallies: list[tuple[int, int]]


@dataclass(frozen=True)
class Bench:
    arguments: argparse.Namespace
    folder: Path

    @property
    def events(self) -> Path:
        return self.folder / "events.csv"

    def esper(self, *flags: str) -> Command:
        return ["java", *flags, "-cp", f"{self.arguments.esper}{os.pathsep}{self.folder}", "EsperDriver"]

    def run(self, command: Command) -> Path:
        """Returns the file that holds its output, until the next command."""
        output, log = self.folder / "output", self.folder / "log"
        with output.open("wb") as stdout, log.open("wb") as stderr, child(command, stdout, stderr) as process:
            if process.wait() != 0:
                raise failed(command, f"ended with status {process.returncode}", log)
        return output

    def numbers(self, command: Command) -> list[list[int]]:
        return [[int(word) for word in line.split()] for line in self.run(command).read_text().splitlines()]

    def speed(self, driver: Command, rules: Path) -> Speed:
        laps = self.numbers([*driver, "speed", rules, self.events, str(self.arguments.laps)])
        seconds = median(nanoseconds for nanoseconds, _, _ in laps[len(laps) // 2 :]) / 1e9
        return Speed(self.arguments.events / seconds, [(rows, checksum) for _, rows, checksum in laps])

    def memory(self, driver: Command, rules: Path) -> list[int]:
        return self.numbers([*driver, "memory", rules, self.events])[0]

    def replay(self, rules: Path) -> tuple[float, int]:
        """The seconds that `throng run` takes from start to exit, and the lines that it prints."""
        began = time.perf_counter()
        output = self.run([self.arguments.binary, "run", "--rules", rules, "--input", self.events])
        seconds = time.perf_counter() - began
        with output.open("rb") as lines:
            return seconds, sum(1 for _ in lines)


def main() -> list[str]:
    arguments = parse_arguments()
    print(f"{machine()}; {arguments.laps} laps of {arguments.events:,} events; median of {arguments.runs} runs\n")
    with TemporaryDirectory(prefix="throng-bench-") as folder:
        bench = Bench(arguments, Path(folder))
        write_events(bench.events, arguments.events)
        titles = ["Workload", "Results a lap", "Throng", "Throng memory", "`throng run`"]
        if arguments.esper:
            bench.run(["javac", "-cp", arguments.esper, "-d", folder, CHECKOUT / "bench/drivers/EsperDriver.java"])
            titles += ["Esper", "Esper memory", "Its live heap", "Ratio", "Range of ratios", "Share of memory"]
        print_header(*titles, "Outputs")
        return [miss for name in arguments.only or WORKLOADS for miss in compare(name, bench)]


def add_driver_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--driver", type=binary, default=str(DRIVER), help=f"default: {DRIVER.relative_to(CHECKOUT)}")


def parse_arguments() -> argparse.Namespace:
    parser = options(__doc__)
    add_driver_option(parser)
    parser.add_argument("--esper", metavar="CLASSPATH", help="Esper's jars and theirs; without it, only Throng runs")
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, help="the workloads (default: all)")
    parser.add_argument("--events", type=count, default=1_000_000, help="in a lap (default: a million)")
    parser.add_argument("--laps", type=count, default=30, help="in a run; the first half warm up (default: 30)")
    parser.add_argument("--runs", type=count, default=3, help="of each engine on each workload (default: 3)")
    arguments = parser.parse_args()
    if arguments.esper and not (shutil.which("java") and shutil.which("javac")):
        parser.error("--esper needs java and javac")
    return arguments


def write_events(path: Path, events: int) -> None:
    """Speeds are quarters, so their sums are exact in any order, and the averages can be compared bit for bit."""
    draw = random.Random(1).randrange
    with path.open("w") as file:
        file.write("ts,id,speed,zone\n")
        for event in range(events):
            file.write(f"{START + event // EVENTS_PER_MILLISECOND},n{draw(IDS)},{draw(480) / 4},{draw(ZONES)}\n")


def write_rules(path: Path, selects: list[str], heading: str) -> Path:
    statements = (f"{heading.format(f'Out{number}')} {select};" for number, select in enumerate(selects))
    path.write_text("\n".join([SCHEMA, *statements]))
    return path


def compare(workload: str, bench: Bench) -> list[str]:
    """Prints one workload's row, and returns its misses."""
    arguments, jar = bench.arguments, bench.folder / "esper.jar"
    rules = write_rules(bench.folder / "throng.epl", WORKLOADS[workload], "insert into {}")
    if arguments.esper:
        # An `insert into` would make Esper route each result as a new event.
        named = write_rules(bench.folder / "esper.epl", WORKLOADS[workload], "@name('{}')")
        bench.run([*bench.esper(), "compile", named, jar])
    ours, theirs = [], []
    for _ in range(arguments.runs):
        ours.append(bench.speed([arguments.driver], rules))
        if arguments.esper:
            theirs.append(bench.speed(bench.esper(*ROOMY_HEAP), jar))
    [our_bytes] = bench.memory([arguments.driver], rules)
    seconds, lines = zip(*(bench.replay(rules) for _ in range(arguments.runs)), strict=True)

    results = ours[0].tallies[0][0]
    equal = set(lines) == {results} and all(run.tallies == ours[0].tallies for run in ours + theirs)
    fault = None if equal else "the outputs differ"
    misses = [f"{workload}: {fault}"] if fault else []
    cells = [workload, f"{results:,}", rate(ours), megabytes(our_bytes), f"{median(seconds):.2f} s"]
    if arguments.esper:
        their_bytes, live_bytes = bench.memory(bench.esper(*TIGHT_HEAP), jar)
        ratios = [our.events_per_second / their.events_per_second for our, their in zip(ours, theirs, strict=True)]
        ratio, share = median(ratios), our_bytes / their_bytes
        cells += [rate(theirs), megabytes(their_bytes), megabytes(live_bytes)]
        cells += [f"{ratio:.2f}", f"{min(ratios):.2f} to {max(ratios):.2f}", f"{share:.2f}"]
        rates = {"Throng": millions_a_second(ours), "Esper": millions_a_second(theirs)}
        sizes = {"Throng": our_bytes / 1e6, "Esper": their_bytes / 1e6}
        misses = judge(
            Figure(
                f"{workload}: speed beside Esper",
                ratio,
                "at least",
                LEAST_RATIO,
                "times",
                fault,
                sides=rates,
                side_unit="million events a second",
            ),
            Figure(
                f"{workload}: memory beside Esper",
                100 * share,
                "at most",
                100 * MOST_MEMORY,
                "%",
                sides=sizes,
                side_unit="MB at the peak",
            ),
        )
    print_row(*cells, "equal" if equal else "DIFFER")
    return misses


def millions_a_second(runs: list[Speed]) -> float:
    return median(run.events_per_second for run in runs) / 1e6


def rate(runs: list[Speed]) -> str:
    return f"{millions_a_second(runs):.2f} M/s"


def megabytes(size: int) -> str:
    return f"{size / 1e6:.0f} MB"


if __name__ == "__main__":
    conclude(main)
