#!/usr/bin/env python3
"""Measures the mobile edge on real processes, with tokens required.

hold   One gateway holds 50,000 connections, each reporting every 15 s. It fails if the gateway's peak memory reaches
       3 GB, or a connection is lost.
air    The bytes of a report and of a handshake, with IPv4 and UDP headers, as a relay before the gateway counts them.
kill   One of two gateways, each with 10,000 clients, is killed. A client notices only when a report goes unanswered.
drain  The same with `throng drain`.

Each fails if a report is never acknowledged.
"""

import argparse
import json
import os
import re
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from common import Failure, conclude, count, options, print_header, print_row, run_experiments
from live import Deployment, Line, Process, deployment, with_nodes
from relay import Datagram, relay

TARGET_BYTES = 3e9

# Each look starts a process, which takes time from those that are measured.
LOOK_SECONDS = 2

# Beyond a period and the time that a drain is paced to take.
FAIL_OVER_SECONDS = 120

# It ends sooner, once the clients have failed over.
LONG_RUN_SECONDS = 1_800

# The `move_rate` that `throng init` writes.
MOVES_PER_SECOND = 500


def main() -> list[str]:
    parser = options(__doc__)
    parser.add_argument("--connections", type=count, default=50_000, help="that are held (default: 50000)")
    parser.add_argument("--periods", type=count, default=2, help="for which they are held (default: 2)")
    parser.add_argument("--sample", type=count, default=200, help="clients whose bytes are counted (default: 200)")
    parser.add_argument("--clients", type=count, default=10_000, help="that fail over (default: 10000)")
    parser.add_argument("--period", type=count, default=15, help="seconds between a client's reports (default: 15)")
    return run_experiments(parser, hold, air, kill, drain)


def hold(arguments: argparse.Namespace) -> list[str]:
    seconds = arguments.periods * arguments.period
    with guarded(arguments.binary, gateways=1) as live:
        pid, began = live.status()["gateways"][0]["pid"], time.time()
        idle = peak_bytes(pid)
        summary = json.loads(walkers(live, arguments.connections, arguments.period, seconds).results(seconds)[-1])
        peak = peak_bytes(pid)
    print_header("Connections", "Connected in", "Peak memory", "For each", "Reports", "Late", "Ack p50", "p99", "Worst")
    memory = (f"{peak / 1e9:.2f} GB", f"{(peak - idle) / summary['connected'] / 1e3:.0f} kB")
    times = (f"{summary['ack_ms'][rank]:.1f} ms" for rank in ("p50", "p99", "max"))
    connecting = f"{summary['started_at'] / 1000 - began:.1f} s"
    print_row(summary["connected"], connecting, *memory, summary["acked"], summary["late"], *times)
    checks = {
        f"the gateway took {peak / 1e9:.2f} GB": peak >= TARGET_BYTES,
        f"{summary['losses']} connections were lost": summary["losses"],
        f"{summary['refused']} reports were refused": summary["refused"],
    }
    return [miss for miss, missed in checks.items() if missed]


def air(arguments: argparse.Namespace) -> list[str]:
    """Loopback's own counters would include DDS, and a relay for all connections would slow their reports."""
    nodes, period = arguments.sample, arguments.period
    with guarded(arguments.binary, gateways=1) as live:
        gateway, tokens = live.status()["gateways"][0], live.folder / "tokens"
        tokens.write_bytes(b"".join(live.throng("token", "issue", *(f"n{node}" for node in range(nodes))).results()))
        with relay(gateway["address"]) as (address, datagrams):
            way = {"gateway": address, "fingerprint": gateway["fingerprint"], "tokens": tokens}
            summary = json.loads(walkers(live, nodes, period, 2 * period, **way).results(2 * period)[-1])
    if summary["losses"] or summary["moves"]:
        raise Failure("a client lost its connection, and may have gone past the relay")
    # One period, clear of the handshakes' last packets and of the goodbyes. It starts between two nodes' reports.
    earlier_reports = nodes // 2 + 1
    start = summary["started_at"] / 1000 + period * (earlier_reports - 0.5) / nodes
    steady = totals([datagram for datagram in datagrams if start <= datagram.at < start + period])
    report = [total / nodes for total in steady]
    before = totals([datagram for datagram in datagrams if datagram.at < start])
    # The simulator makes one more connection, to see whether the gateway answers.
    handshake = [(total - each * earlier_reports) / (nodes + 1) for total, each in zip(before, report, strict=True)]
    print_header("", "Datagrams up", "Bytes up", "Datagrams down", "Bytes down", "Bytes in all")
    for name, (ups, up, downs, down) in (("Report", report), ("Handshake", handshake)):
        print_row(name, f"{ups:.1f}", f"{up:.0f}", f"{downs:.1f}", f"{down:.0f}", f"{up + down:.0f}")
    print("\nA report has an id, a time, a position, an accuracy, a speed and a heading.")
    print("The handshakes are a mix of full and resumed ones, since the clients share TLS tickets.")
    return []


def kill(arguments: argparse.Namespace) -> list[str]:
    clients, began, summary = fail_over(arguments, lambda _, gateway: os.kill(gateway["pid"], signal.SIGKILL))
    if not summary["reconnections"]:
        raise Failure("no client reconnected")
    print_header("Clients", "All noticed after", "All connected after", "From noticing, p50", "p99", "Worst", "Late")
    since = (f"{summary[last] / 1000 - began:.1f} s" for last in ("last_loss_at", "last_reconnection_at"))
    times = (f"{summary['reconnect_ms'][rank]:.0f} ms" for rank in ("p50", "p99", "max"))
    print_row(clients, *since, *times, summary["late"])
    return [f"{clients} clients lost {summary['losses']} connections"] if summary["losses"] > clients else []


def drain(arguments: argparse.Namespace) -> list[str]:
    clients, began, summary = fail_over(arguments, lambda live, gateway: live.throng("drain", gateway["name"]))
    last = max(summary["last_move_at"] or 0, summary["last_reconnection_at"] or 0)
    print_header("Clients", "All connected after", "Lost their connection", "Worst ack", "Late")
    worst = f"{summary['ack_ms']['max']:.0f} ms"
    print_row(clients, f"{last / 1000 - began:.1f} s", summary["losses"], worst, summary["late"])
    return []


def fail_over(arguments: argparse.Namespace, end: Callable[[Deployment, Line], object]) -> tuple[int, float, Line]:
    """Gives the clients of the gateway that `end` was given, when that was, and the simulator's last line."""
    # The balancer evens out the gateways' loads, so the other one has as many.
    total = 2 * arguments.clients
    with guarded(arguments.binary, gateways=2) as live:
        sim = walkers(live, total, arguments.period, LONG_RUN_SECONDS)

        def counted(field: str, without: int = 0) -> int:
            time.sleep(LOOK_SECONDS)
            return sum(gateway[field] for gateway in live.status()["gateways"] if gateway["pid"] != without)

        sim.await_start(lambda: counted("on_time") > 0)
        victim, began = live.status()["gateways"][0], time.time()
        end(live, victim)
        patience = arguments.period + arguments.clients / MOVES_PER_SECOND + FAIL_OVER_SECONDS
        if not sim.reaches(lambda: counted("connections", without=victim["pid"]) >= total, patience):
            raise Failure(f"not all clients had failed over after {patience:.0f} s")
        # A client counts as connected a moment after the gateway counts it.
        time.sleep(LOOK_SECONDS)
        sim.process.send_signal(signal.SIGINT)
        return victim["connections"], began, json.loads(sim.results()[-1])


@contextmanager
def guarded(binary: Path, gateways: int) -> Iterator[Deployment]:
    with deployment(binary) as live:
        settings = live.folder / "repository/throng.toml"
        settings.write_text(settings.read_text().replace("[link]\n", '[link]\nauth = "tokens"\n', 1))
        with_nodes(live, gateways, count=1)
        yield live


def walkers(live: Deployment, nodes: int, period: int, seconds: int, **way: object) -> Process:
    """They are too far apart for clusters, so that the processing node takes little from the gateway."""
    times = {"period": f"{period}s", "duration": f"{seconds}s"}
    return live.throng("sim", "waypoint", nodes=nodes, region="50km", pause="0s", noise="8m", **times, **way)


def totals(datagrams: list[Datagram]) -> list[int]:
    """The datagrams and bytes up, and then down."""
    up, down = ([datagram.size for datagram in datagrams if datagram.is_up == way] for way in (True, False))
    return [len(up), sum(up), len(down), sum(down)]


def peak_bytes(pid: int) -> int:
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    if not peak:
        raise Failure("the gateway has ended")
    return int(peak[1]) * 1024


if __name__ == "__main__":
    conclude(main)
