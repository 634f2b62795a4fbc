"""What the live benchmarks share: a deployment's processes, and holding what it printed against a replay."""

import csv
import json
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import IO, Any

from common import Command, Failure, child, failed

# The defaults that `throng init` writes.
LATENESS_MS, EVERY_MS = 2_000, 1_000

# How long a step may take beyond its nominal time, as in starting roles or connecting all nodes on a busy machine.
PATIENCE_SECONDS = 600

# How long to wait for the last lines. One that takes longer counts as missing.
DRAIN_SECONDS = 30

Line = dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    """What `watch` printed over the recorded span, with each line's delay in milliseconds, and what `run` printed."""

    watched: list[Line]
    delays: list[float]
    replayed: list[Line]
    late_reports: int

    def misses(self) -> list[str]:
        pairs = zip_longest(self.watched, self.replayed)
        differing = [(live or replayed)["at"] for live, replayed in pairs if live != replayed]
        if differing:
            lengths = f"{len(self.watched)} and {len(self.replayed)} lines"
            return [f"`watch` and `run` printed {lengths}, which differ from the instant {differing[0]}"]
        return [] if self.replayed else ["no cluster formed, so nothing was measured"]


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


class Deployment:
    """A repository with a `watch`. Unless the folder has one, it is new and runs `clusters`."""

    def __init__(self, stack: ExitStack, binary: Path, folder: Path, watched: str = "ClusterList") -> None:
        self.stack, self.binary, self.folder = stack, binary, folder
        self.record = folder / "record.csv"
        self.started = 0
        if not (folder / "repository").exists():
            self.throng("init").results()
        self.watch = self.throng("watch", watched)

    def throng(self, *words: str, **settings: object) -> Process:
        given = [f"--{option}={value}" for option, value in settings.items() if value is not None]
        command: Command = [self.binary, *words, *given, "--repo", self.folder / "repository"]
        self.started += 1
        return Process(self.stack, command, self.folder / f"{words[0]}-{self.started}.log")

    def up(self, gateways: int, nodes: int, has_console: bool = False) -> None:
        up = self.throng("up", *([] if has_console else ["--no-console"]), gateways=gateways, nodes=nodes)
        up.await_start(lambda: any(b"ready" in line for _, line in up.lines))
        self.watch.await_start(lambda: b"watching" in self.watch.log.read_bytes())

    def status(self) -> Line:
        status: Line = json.loads(self.throng("status", "--json").results()[0])
        return status

    def crowd(self, **settings: object) -> Process:
        return self.throng("sim", "attractor", record=self.record, **settings)

    def outcome(self, sim: Process, nominal_seconds: float) -> Outcome:
        summary, watch = json.loads(sim.results(nominal_seconds)[-1]), self.watch
        # `run` stops at the first instant after the last report, while the deployment goes on. It starts only once that
        # instant is over, so that it takes no time from the deployment.
        end = (last_time(self.record) // EVERY_MS + 1) * EVERY_MS
        watch.reaches(lambda: bool(watch.lines) and json.loads(watch.lines[-1][1])["at"] > end, DRAIN_SECONDS)
        arrivals = [(arrival, json.loads(line)) for arrival, line in watch.lines.copy()]
        arrivals = [(arrival, line) for arrival, line in arrivals if line["at"] <= end]
        return Outcome(
            watched=[line for _, line in arrivals],
            delays=[arrival - line["at"] - LATENESS_MS for arrival, line in arrivals],
            replayed=[json.loads(line) for line in self.throng("run", input=self.record).results()],
            late_reports=summary["late"],
        )


@contextmanager
def deployment(binary: Path) -> Iterator[Deployment]:
    with TemporaryDirectory(prefix="throng-bench-") as name, ExitStack() as stack:
        yield Deployment(stack, binary, Path(name))


def with_nodes(live: Deployment, gateways: int, count: int) -> list[Process]:
    """Starts the roles one by one, so that nothing restarts them."""
    nodes = [live.throng("node") for _ in range(count)]
    for role in ["balancer"] + ["gateway"] * gateways:
        live.throng(role)

    def all_work() -> bool:
        status = live.status()
        working = [node["slices"] > 0 for node in status["nodes"]] + [gateway["open"] for gateway in status["gateways"]]
        return working == [True] * (count + gateways)

    live.watch.await_start(all_work)
    return nodes


def last_time(record: Path) -> int:
    with record.open(newline="") as file:
        times = [int(row["ts"]) for row in csv.DictReader(file)]
    if not times:
        raise Failure("no report was on time")
    return max(times)
