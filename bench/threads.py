#!/usr/bin/env python3
"""Measures the keyed workloads of `rules.py` on two threads, beside one. docs/benchmarks.md has the method.

It fails if the outputs differ, or if two threads are not 1.7 times as fast.
"""

from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from common import Figure, conclude, count, judge, machine, measure, options, print_header, print_row
from rules import WORKLOADS, add_driver_option, write_events, write_rules

LEAST_RATIO = 1.7
KEYED = ("average", "recognize", "followed-by")


def laps(
    arguments: Namespace, rules: Path, events: Path, threads: int, name: str = "output"
) -> tuple[float, list[list[str]]]:
    """Gives the seconds of the median lap but for the first, and the tally of the results after each."""
    output = events.with_name(name)
    measure([arguments.driver, "threads", rules, events, str(arguments.laps + 1), str(threads)], output)
    lines = [line.split() for line in output.read_text().splitlines()]
    return median(int(line[0]) for line in lines[1:]) / 1e9, [line[1:] for line in lines]


def ceiling(arguments: Namespace, rules: Path, events: Path, alone: float) -> float:
    """What the second core adds at best: the speed of two processes that share nothing, beside that of one."""
    with ThreadPoolExecutor(2) as pool:
        return sum(pool.map(lambda name: alone / laps(arguments, rules, events, 1, name)[0], ("first", "second")))


def compare(arguments: Namespace, workload: str, events: Path) -> list[str]:
    rules = write_rules(events.with_name("rules.epl"), WORKLOADS[workload], "insert into {}")
    pairs, ceilings = [], []
    for _ in range(arguments.runs):
        pairs.append([laps(arguments, rules, events, threads) for threads in (1, 2)])
        ceilings.append(ceiling(arguments, rules, events, pairs[-1][0][0]))
    ratios = [one / two for (one, _), (two, _) in pairs]
    ratio, equal = median(ratios), all(one == two for (_, one), (_, two) in pairs)
    rates = [f"{arguments.events / median(pair[side][0] for pair in pairs) / 1e6:.2f} M/s" for side in (0, 1)]
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    print_row(workload, *rates, f"{ratio:.2f}", spread, f"{median(ceilings):.2f}", "equal" if equal else "DIFFER")
    fault = None if equal else "the outputs differ"
    return judge(Figure(f"{workload}: two threads beside one", ratio, "at least", LEAST_RATIO, "times", fault))


def benchmark() -> list[str]:
    parser = options(__doc__)
    add_driver_option(parser)
    parser.add_argument("--only", nargs="+", choices=KEYED, help="the workloads (default: all)")
    parser.add_argument("--events", type=count, default=1_000_000, help="in a lap (default: a million)")
    parser.add_argument("--laps", type=count, default=5, help="in a run, after one to warm up (default: 5)")
    parser.add_argument("--runs", type=count, default=3, help="of each side on each workload (default: 3)")
    arguments = parser.parse_args()
    print(f"{machine()}; {arguments.laps} laps of {arguments.events:,} events; median of {arguments.runs} runs\n")
    print_header("Workload", "One thread", "Two", "Ratio", "Range of ratios", "Two processes", "Outputs")
    with TemporaryDirectory(prefix="throng-bench-") as folder:
        events = Path(folder) / "events.csv"
        write_events(events, arguments.events)
        return [miss for workload in arguments.only or KEYED for miss in compare(arguments, workload, events)]


if __name__ == "__main__":
    conclude(benchmark)
