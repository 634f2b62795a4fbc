#!/usr/bin/env python3
"""Measures the console and the HTTP API with many mobile nodes on the map.

The nodes are spread over a city, and their reports are sent through the API, with `clusters` running.
"""

import json
import random
import statistics
import time
from http.client import HTTPConnection
from pathlib import Path

from common import Failure, conclude, count, machine, options, print_header, print_row
from live import LATENESS_MS, deployment

BATCH, ROUNDS, PERIOD_SECONDS, ASKS = 2_000, 4, 15, 100
SCREEN = "width=1920&height=1080&trails=true&slices=true"
QUESTIONS = {
    "the map of the whole city": f"/page/map?box=-43.5,-23,-43.1,-22.8&{SCREEN}",
    "the map of a district": f"/page/map?box=-43.33,-22.92,-43.26,-22.88&{SCREEN}",
    "the map of some streets, with trails": f"/page/map?box=-43.31,-22.91,-43.29,-22.9&{SCREEN}",
    "positions within 500 m": "/api/v1/positions?near=-22.9,-43.3&radius=500",
    "a search for an id": "/api/v1/positions?search=n4242&limit=20",
}


def ask(connection: HTTPConnection, route: str, body: str | None = None) -> tuple[float, bytes]:
    """Gives the milliseconds that it took, and the answer."""
    start = time.perf_counter()
    connection.request("GET" if body is None else "POST", route, body)
    response = connection.getresponse()
    answer = response.read()
    if response.status != 200:
        raise Failure(f"{route} gave {response.status}: {answer.decode()}")
    return (time.perf_counter() - start) * 1000, answer


def report(connection: HTTPConnection, places: list[tuple[float, float]]) -> list[float]:
    """Sends each node's reports, evenly over the period."""
    times = []
    for lap in range(ROUNDS):
        start = time.monotonic()
        for first in range(0, len(places), BATCH):
            time.sleep(max(0, start + PERIOD_SECONDS * first / len(places) - time.monotonic()))
            batch = enumerate(places[first : first + BATCH], first)
            events = [{"id": f"n{number}", "lat": lat + lap * 1e-4, "lon": lon} for number, (lat, lon) in batch]
            millis, answer = ask(connection, "/api/v1/events", json.dumps(events))
            if json.loads(answer)["on_time"] != len(events):
                raise Failure("some reports were not on time")
            times.append(millis)
    return times


def of_history(end: int) -> dict[str, list[tuple[str, str | None]]]:
    """Requests about the minute before `end`."""
    rules = "insert into Seen select id from MNLocationReport;"
    query = json.dumps({"rules": rules, "near": "-22.9,-43.3", "radius": 500, "from": end - 60_000, "to": end})
    city = QUESTIONS["the map of the whole city"]
    return {
        "a query of 500 m and 60 s": [("/api/v1/queries", query)] * ASKS,
        "a node's track": [("/api/v1/history/nodes/n4242", None)] * ASKS,
        "the city's map, dragged back in time": [(f"{city}&at={end - 100 * n}", None) for n in range(ASKS)],
        "the city's map, played": [(f"{city}&at={end - 30_000 + 300 * n}", None) for n in range(ASKS)],
    }


def print_times(what: str, times: list[float], size: str) -> None:
    print_row(what, f"{statistics.median(times):.1f} ms", f"{max(times):.1f} ms", size)


def benchmark() -> list[str]:
    parser = options(__doc__)
    parser.add_argument("--nodes", type=count, default=100_000, help="default: 100,000")
    arguments, dice = parser.parse_args(), random.Random(1)
    places = [(dice.uniform(-23, -22.8), dice.uniform(-43.5, -43.1)) for _ in range(arguments.nodes)]
    print(machine(), end="\n\n")
    with deployment(arguments.binary) as live:
        live.up(gateways=1, nodes=2, has_console=True)
        console = live.status()["consoles"][0]
        connection = HTTPConnection(console["url"].removeprefix("http://"))
        print_header("Request", "Median", "Worst", "Answer")
        print_times(f"sending {BATCH:,} reports", report(connection, places), "")
        end = int(time.time() * 1000)
        time.sleep(LATENESS_MS / 1000 + 1)
        questions: dict[str, list[tuple[str, str | None]]]
        questions = {what: [(route, None)] * ASKS for what, route in QUESTIONS.items()}
        for what, requests in [*questions.items(), *of_history(end).items()]:
            answers = [ask(connection, route, body) for route, body in requests]
            print_times(what, [millis for millis, _ in answers], f"{len(answers[-1][1]) / 1000:.0f} kB")
        shown = json.loads(ask(connection, "/api/v1/positions?limit=0")[1])["total"]
        lines = Path(f"/proc/{console['pid']}/status").read_text().splitlines()
        peak = next(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))
        print(f"\nThe console's peak memory: {peak * 1024 / 1e6:.0f} MB")
    return [] if shown == arguments.nodes else [f"the console has {shown:,} of {arguments.nodes:,} nodes"]


if __name__ == "__main__":
    conclude(benchmark)
