#!/usr/bin/env python3
"""Repeats the chasing experiment of the paper on Distributed Constraint Processing, on real processes.

The same sightings go in real time to a deployment with one processing node, and to one with several. Bytes are the
payload that the members count on the bus. What they exchange with no input is measured first, and taken off at that
rate. It fails if a sighting is late, or if `watch Chase` differs from `run` on the recorded sightings.
"""

import json
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

from chasing_square import sightings
from common import CHECKOUT, Failure, conclude, count, machine, options, print_header, print_row
from live import Deployment, with_nodes

# Generous, so that a busy machine makes nothing late.
LATENESS_SECONDS = 5

# The paper's period of rehashing.
ROTATE_SECONDS = 30

IDLE_SECONDS = 20

SETTINGS = f"""version = 1
networks = ["experiment"]
[link]
lateness = "{LATENESS_SECONDS}s"
[balancer]
rotate_every = "{ROTATE_SECONDS}s"
"""

# The paper has no `PersonPlace`, which is for the console.
EXPERIMENT = """outputs = ["Chase"]
[[use]]
network = "chasing"
agents = ["person_detector", "person_detected", "running_person", "running_group", "people_chasing", "Chase"]
"""

# By member and by "sent" or "received".
Bytes = dict[tuple[str, str], float]


class Square(Deployment):
    """A deployment that runs `chasing`, with a `watch Chase`."""

    def __init__(self, stack: ExitStack, binary: Path, folder: Path, nodes: int) -> None:
        networks = folder / "repository/networks"
        (networks / "experiment").mkdir(parents=True)
        (networks / "experiment/network.toml").write_text(EXPERIMENT)
        (networks / "chasing").symlink_to(CHECKOUT / "config-repo/networks/chasing")
        (folder / "repository/throng.toml").write_text(SETTINGS)
        super().__init__(stack, binary, folder, "Chase")
        self.record = folder / "record.jsonl"
        with_nodes(self, gateways=1, count=nodes)
        self.watch.await_start(lambda: b"watching" in self.watch.log.read_bytes())
        status = self.status()
        self.nodes = [node["name"] for node in status["nodes"]]
        self.monitors = {name: url.removeprefix("http://") for name, url in status["monitors"].items()}

    def counted(self) -> tuple[float, Bytes]:
        counts = {}
        for member, address in self.monitors.items():
            with closing(HTTPConnection(address, timeout=30)) as connection:
                connection.request("GET", "/metrics")
                lines = connection.getresponse().read().decode().splitlines()
            for way in ("sent", "received"):
                values = [line.split()[-1] for line in lines if line.startswith(f"throng_bus_{way}_bytes_total")]
                if not values:
                    raise Failure(f"{member} does not count the bytes {way}")
                counts[member, way] = float(values[0])
        return time.monotonic(), counts

    def agrees_with_replay(self) -> bool:
        return [line for _, line in self.watch.lines] == self.throng("run", input=self.record).results()


def trial(binary: Path, people: int, sizes: list[int], lines: list[str], seconds: int) -> list[str]:
    misses = []
    with TemporaryDirectory(prefix="throng-bench-") as name, ExitStack() as stack:
        given = Path(name) / "input.jsonl"
        given.write_text("".join(lines))
        squares = [Square(stack, binary, Path(name) / str(place), size) for place, size in enumerate(sizes)]
        time.sleep(LATENESS_SECONDS)
        quiet = [square.counted() for square in squares]
        time.sleep(IDLE_SECONDS)
        before = [square.counted() for square in squares]
        sims = [square.throng("sim", "replay", input=given, record=square.record) for square in squares]
        summaries = [json.loads(sim.results(seconds)[-1]) for sim in sims]
        time.sleep(2 * LATENESS_SECONDS)
        after = [square.counted() for square in squares]
        for square, summary, *readings in zip(squares, summaries, quiet, before, after, strict=True):
            print_row(people, len(lines), len(square.watch.lines), len(square.nodes), *cells(square.nodes, readings))
            if summary["on_time"] != len(lines):
                misses.append(f"{people} people: {summary['on_time']} of {len(lines)} sightings were on time")
            if not square.agrees_with_replay():
                misses.append(f"{people} people, {len(square.nodes)} nodes: `watch` and `run` differ")
    return misses


def cells(nodes: list[str], readings: list[tuple[float, Bytes]]) -> list[str]:
    (quiet_at, quiet), (began, before), (ended, after) = readings
    gross = {key: after[key] - before[key] for key in after}
    net = {key: gross[key] - (before[key] - quiet[key]) * (ended - began) / (began - quiet_at) for key in after}
    figures = []
    for counts in (gross, net):
        moved = sum(size for (_, way), size in counts.items() if way == "sent")
        loads = [counts[node, "sent"] + counts[node, "received"] for node in nodes]
        figures += [f"{moved / 1e6:.2f} MB", f"{max(loads) / 1e6:.2f} MB ({max(loads) / sum(loads):.0%})"]
    return figures


def benchmark() -> list[str]:
    parser = options(__doc__)
    parser.add_argument("--people", type=count, nargs="+", default=[2, 4, 6, 300], help="default: 2 4 6 300")
    parser.add_argument("--nodes", type=count, nargs="+", default=[4], help="besides the central one (default: 4)")
    parser.add_argument("--seconds", type=count, default=200, help="of each trial (default: 200; the paper: 1000)")
    parser.add_argument("--seed", type=int, default=1, help="default: 1")
    arguments = parser.parse_args()
    print(f"{machine()}\n")
    print_header("People", "Sightings", "Chases", "Nodes", "Moved", "Busiest node", "Moved, net", "Busiest node, net")
    misses = []
    for people in arguments.people:
        lines = list(sightings(arguments.seed, people, arguments.seconds))
        misses += trial(arguments.binary, people, [1, *arguments.nodes], lines, arguments.seconds)
    return misses


if __name__ == "__main__":
    conclude(benchmark)
