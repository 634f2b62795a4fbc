#!/usr/bin/env python3
"""Measures balancing and recovery on real processes.

hot-spot  A crowd in one square drifts east over four processing nodes. Load is the processor time of each node's
          working thread, as the kernel counts it, in windows of 10 s. It fails if the busiest node has more than 1.3
          times the mean in the median window.
recovery  One of three processing nodes is killed, while 100,000 connected mobile nodes report. Later another joins.
traffic   The bytes that each processing node receives for the same input, as nodes are added.

Each fails if `watch ClusterList` differs from `run` on the recorded reports.
"""

import argparse
import re
import signal
import time
from itertools import pairwise
from pathlib import Path
from statistics import mean, median

from common import Failure, conclude, count, options, print_header, print_row, run_experiments
from live import LATENESS_MS, Process, deployment, with_nodes

TARGET_RATIO = 1.3
WINDOW_SECONDS = 10

# Nobody leaves the square.
FOR_GOOD = "100000"

# A line with less delay than this, in milliseconds, shows that the nodes have caught up.
CAUGHT_UP_MS = 1_000


def main() -> list[str]:
    parser = options(__doc__)
    parser.add_argument("--crowd", type=count, default=25_000, help="mobile nodes in the hot spot (default: 25000)")
    parser.add_argument("--drift", type=count, default=15, help="of the hot spot, in metres a second (default: 15)")
    parser.add_argument("--cn", type=count, default=220, help="CN of the hot spot's clusters (default: 220)")
    parser.add_argument("--windows", type=count, default=12, help="for which the hot spot is measured (default: 12)")
    parser.add_argument("--live", type=count, default=100_000, help="mobile nodes in a recovery (default: 100000)")
    return run_experiments(parser, hot_spot, recovery, traffic)


def hot_spot(arguments: argparse.Namespace) -> list[str]:
    seconds = (arguments.windows + 1) * WINDOW_SECONDS
    with deployment(arguments.binary) as live:
        with (live.folder / "repository/throng.toml").open("a") as file:
            file.write(f"[parameters.clusters]\nCN = {arguments.cn}\n")
        live.up(gateways=1, nodes=4)
        pids = [node["pid"] for node in live.status()["nodes"]]
        settings = {"period": "2s", "duration": f"{seconds}s", "square": "1km", "stay": FOR_GOOD}
        sim = live.crowd(nodes=arguments.crowd, drift=arguments.drift, **settings)
        live.watch.await_start(lambda: bool(live.watch.lines))
        readings = [[thread_seconds(pid) for pid in pids]]
        for _ in range(arguments.windows):
            time.sleep(WINDOW_SECONDS)
            readings.append([thread_seconds(pid) for pid in pids])
        outcome = live.outcome(sim, WINDOW_SECONDS)
        moves = sum(log.read_text().count("assigned slices") for log in live.folder.glob("up-*.log")) - 1
    print_header("Seconds", *(f"Node {number}" for number in range(1, 5)), "Busiest / mean")
    ratios = []
    for number, (before, after) in enumerate(pairwise(readings)):
        loads = [(end - start) / WINDOW_SECONDS for start, end in zip(before, after, strict=True)]
        ratios.append(max(loads) / mean(loads))
        print_row(number * WINDOW_SECONDS, *(f"{load:.1%}" for load in loads), f"{ratios[-1]:.2f}")
    print(
        f"\nBusiest / mean: median {median(ratios):.2f}, worst after the first window {max(ratios[1:] or ratios):.2f}. "
        f"Slices moved {moves} times. "
        f"Delay: median {median(outcome.delays):.0f} ms, worst {max(outcome.delays):.0f} ms."
    )
    uneven = [f"the busiest node had {median(ratios):.2f} times the mean load"] if median(ratios) > TARGET_RATIO else []
    return outcome.misses() + uneven


def recovery(arguments: argparse.Namespace) -> list[str]:
    seconds, kill_after, join_after = 75, 40, 15
    with deployment(arguments.binary) as live:
        victim = with_nodes(live, gateways=2, count=3)[0]
        settings = {"period": "15s", "duration": f"{seconds}s", "region": "30km", "square": "500m"}
        sim = live.crowd(nodes=arguments.live, attractors=100, **settings)
        live.watch.await_start(lambda: bool(live.watch.lines))
        time.sleep(kill_after)
        states = (live.folder / "repository/data/checkpoints/states").iterdir()
        sizes = [(state.name.split("-")[1], state.stat().st_size) for state in states]
        checkpoint = sum(size for at, size in sizes if at == sorted({at for at, _ in sizes})[-2])
        victim.process.kill()
        killed = time.time() * 1000
        time.sleep(join_after)
        newcomer, started = live.throng("node").process.pid, time.monotonic()
        live.watch.await_start(lambda: any(n["pid"] == newcomer and n["slices"] for n in live.status()["nodes"]))
        joined = time.monotonic() - started
        outcome = live.outcome(sim, seconds - kill_after)
        gateways = live.status()["gateways"]
    lines = [
        (line["at"] + LATENESS_MS + delay, delay) for line, delay in zip(outcome.watched, outcome.delays, strict=True)
    ]
    # A line that was under way at the kill proves nothing.
    after = [(arrival - killed, delay) for arrival, delay in lines if arrival - delay > killed]
    caught_up = next((since for since, delay in after if delay < CAUGHT_UP_MS), None)
    if caught_up is None:
        raise Failure("the nodes never caught up")
    usual = median(delay for arrival, delay in lines if arrival < killed)
    print_header("Mobile nodes", "Checkpoint", "Usual delay", "Next result after", "Caught up after", "Late reports")
    times = (f"{usual:.0f} ms", f"{after[0][0] / 1000:.1f} s", f"{caught_up / 1000:.1f} s")
    print_row(arguments.live, f"{checkpoint / 1e6:.1f} MB", *times, outcome.late_reports)
    logged = sum(gateway["log_bytes"] for gateway in gateways) / sum(gateway["on_time"] for gateway in gateways)
    print(f"\nA new node had slices after {joined:.1f} s. The logs took {logged:.0f} bytes for each report.")
    return outcome.misses()


def traffic(arguments: argparse.Namespace) -> list[str]:
    seconds, misses = 20, []
    print_header("Processing nodes", "Mean received", "Most received", "All together")
    for number in (1, 2, 4, 8):
        with deployment(arguments.binary) as live:
            nodes = with_nodes(live, gateways=1, count=number)
            settings = {"period": "1s", "duration": f"{seconds}s", "region": "100km", "square": "200m"}
            misses += live.outcome(live.crowd(nodes=4_000, attractors=50, stay="5..10", **settings), seconds).misses()
            for node in nodes:
                node.process.send_signal(signal.SIGINT)
            received = [bytes_received(node) / 1e6 for node in nodes]
        print_row(number, *(f"{size:.2f} MB" for size in (mean(received), max(received), sum(received))))
    return misses


def thread_seconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/task/{pid}/schedstat").read_text().split()[0]) / 1e9


def bytes_received(node: Process) -> int:
    node.results()
    counted = re.search(r"bytes_received: (\d+)", node.log.read_text())
    if not counted:
        raise Failure("a node did not log its counts as it stopped")
    return int(counted[1])


if __name__ == "__main__":
    conclude(main)
