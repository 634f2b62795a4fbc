#!/usr/bin/env python3
"""Loads a whole deployment with many ids on few connections, and measures one that has nothing to do.

`up` runs a gateway, a processing node, a balancer and a console, with the settings of `throng init`. The simulator
shares their cores. A result's delay is its arrival from `watch`, less its time and the allowed lateness. A load is
held if no report is late, and the median delay of the last quarter is within a second of that of the second.
"""

import json
import os
import time
from argparse import Namespace
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from common import Failure, Figure, conclude, count, judge, options, print_header, print_row, run_experiments
from live import LATENESS_MS, Deployment

IDS, CONNECTIONS = 500_000, 1_000
IDLE_SECONDS, MOST_IDLE = 30, 0.02

# About one report in a thousand gives a result.
KEYED = """insert into Fast select id, avg(speed) as mean from MNLocationReport#time(10 sec)
group by id having avg(speed) > 1.9985"""


@dataclass(frozen=True)
class Work:
    settings: str
    output: str
    # The targets: reports a second, and the delay in milliseconds at p99 with half of them.
    rate: int
    delay: int


WORKS = {
    "keyed": Work('networks = ["keyed"]', "Fast", 300_000, 100),
    "clusters": Work('parameters.clusters.EVERY = "5s"', "ClusterList", 100_000, 1_000),
}


class Loaded(Deployment):
    def __init__(self, stack: ExitStack, binary: Path, work: Work) -> None:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="throng-bench-")))
        (folder / "repository/networks/keyed").mkdir(parents=True)
        (folder / "repository/networks/keyed/Fast.epl").write_text(KEYED)
        (folder / "repository/throng.toml").write_text(work.settings)
        super().__init__(stack, binary, folder, work.output)
        self.up(gateways=1, nodes=1, has_console=True)
        status = self.status()
        self.pids = [
            member["pid"] for role in ("gateways", "nodes", "balancers", "consoles") for member in status[role]
        ]

    def processor_seconds(self) -> float:
        stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in self.pids)
        return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


def trial(arguments: Namespace, name: str, rate: int) -> tuple[bool, float]:
    """Prints a row. Gives whether the load was held, and the delay at p99."""
    with ExitStack() as stack:
        live, period = Loaded(stack, arguments.binary, WORKS[name]), f"{round(1_000 * arguments.ids / rate)}ms"
        seconds = arguments.seconds
        crowd = {
            "nodes": arguments.ids,
            "connections": arguments.connections,
            "period": period,
            "duration": f"{seconds}s",
            "region": "20km",
        }
        sim = live.throng("sim", "waypoint", **crowd)
        # Handshakes are no cost of a report.
        sim.await_start(lambda: live.status()["gateways"][0]["connections"] >= arguments.connections)
        before = live.processor_seconds()
        summary = json.loads(sim.results(seconds)[-1])
        micros = 1e6 * (live.processor_seconds() - before) / summary["acked"]
        time.sleep(2 * LATENESS_MS / 1_000)
        times = [(arrival, json.loads(line)["at"]) for arrival, line in live.watch.lines.copy()]
    quarters: list[list[float]] = [[], [], [], []]
    for arrival, at in times:
        quarter = 4 * (at - summary["started_at"]) // (1_000 * seconds)
        if 0 <= quarter < len(quarters):
            quarters[quarter].append(arrival - at - LATENESS_MS)
    delays = sorted(delay for quarter in quarters for delay in quarter)
    if not delays:
        raise Failure(f"{name} gave no result at {rate:,} reports a second")
    p99 = delays[len(delays) * 99 // 100]
    is_held = summary["late"] == 0 and all(quarters[1:]) and median(quarters[3]) < median(quarters[1]) + 1_000
    figures = [f"{median(delays):.0f} ms", f"{p99:.0f} ms", f"{micros:.1f} µs"]
    print_row(f"`{name}`", f"{rate:,}", "yes" if is_held else "no", f"{summary['late']:,}", *figures)
    return is_held, p99


def load(arguments: Namespace) -> list[str]:
    print_header("Rules", "Reports a second", "Held", "Late", "Delay: median", "p99", "The roles' time for a report")
    misses = []
    for name in arguments.rules or WORKS:
        work = WORKS[name]
        for rate in arguments.rates or (work.rate, work.rate // 2):
            is_held, p99 = trial(arguments, name, rate)
            fault, note = None if is_held else f"{rate:,} reports a second were not held", f"For {arguments.seconds} s"
            if rate > work.rate // 2:
                figure = Figure(f"{name}: live rate", rate, "at least", work.rate, "reports/s", fault, note)
            else:
                figure = Figure(
                    f"{name}: p99 delay at {rate:,} reports/s", p99, "at most", work.delay, "ms", fault, note
                )
            misses += judge(figure)
    return misses


def idle(arguments: Namespace) -> list[str]:
    with ExitStack() as stack:
        live = Loaded(stack, arguments.binary, WORKS["clusters"])
        time.sleep(IDLE_SECONDS / 3)
        before = live.processor_seconds()
        time.sleep(IDLE_SECONDS)
        share = (live.processor_seconds() - before) / IDLE_SECONDS
    print(f"The roles take {share:.1%} of one core, with one watcher.")
    return judge(Figure("share of one core when idle", 100 * share, "under", 100 * MOST_IDLE, "%"))


def benchmark() -> list[str]:
    parser = options(__doc__)
    parser.add_argument("--rules", choices=WORKS, nargs="+", help="default: both")
    parser.add_argument("--rates", type=count, nargs="+", help="reports a second (default: the target, and half of it)")
    parser.add_argument("--ids", type=count, default=IDS, help=f"default: {IDS}")
    parser.add_argument("--connections", type=count, default=CONNECTIONS, help=f"default: {CONNECTIONS}")
    parser.add_argument("--seconds", type=count, default=600, help="of each trial (default: 600)")
    return run_experiments(parser, load, idle)


if __name__ == "__main__":
    conclude(benchmark)
