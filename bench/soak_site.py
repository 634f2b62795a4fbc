"""The deployment of a soak: its commands, its processes and its rules."""

import json
import re
import subprocess
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from common import Command, Failure, child, failed
from live import Line
from soak_rules import Knob, settings

GATEWAYS, NODES = 2, 2

# What takes longer has stalled. A change of the rules may need ten minutes of input run again.
PATIENCE_SECONDS = 600


def now() -> int:
    return time.time_ns() // 1_000_000


class Site:
    """A repository that runs the whole library. Each command adds to its own `.log` and `.out` in the folder."""

    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary, self.folder, self.repository = binary, folder, folder / "repository"
        self.servers: dict[str, subprocess.Popen[bytes]] = {}
        self.ask("init")
        self.library: list[Line] = json.loads(self.ask("library", "--json"))["networks"]
        self.outputs: list[str] = [output for network in self.library for output in network["outputs"]]

    def command(self, *words: str) -> Command:
        return [self.binary, *words, "--repo", self.repository]

    def ask(self, *words: str) -> bytes:
        """Runs a short command, and gives what it printed."""
        log = self.folder / f"{words[0]}.log"
        with log.open("ab") as stderr, child(self.command(*words), subprocess.PIPE, stderr) as process:
            try:
                printed = process.communicate(timeout=PATIENCE_SECONDS)[0]
            except subprocess.TimeoutExpired:
                raise failed(self.command(*words), f"still ran after {PATIENCE_SECONDS} s", log) from None
        self.expect_success(words[0], process)
        return printed

    @contextmanager
    def running(self, name: str, *words: str) -> Iterator[subprocess.Popen[bytes]]:
        with (
            (self.folder / f"{name}.out").open("ab") as stdout,
            (self.folder / f"{name}.log").open("ab") as stderr,
            child(self.command(*words), stdout, stderr) as process,
        ):
            yield process

    def complete(self, name: str, *words: str) -> None:
        with self.running(name, *words) as process:
            process.wait()
        self.expect_success(name, process)

    def expect_success(self, name: str, process: subprocess.Popen[bytes]) -> None:
        if process.returncode != 0:
            raise Failure(f"{name} ended with status {process.returncode}\n{self.log(name)[-2_000:]}")

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def configure(self, turned: Collection[Knob]) -> None:
        draft = self.folder / "throng.toml"
        draft.write_text(settings([network["name"] for network in self.library], turned))
        draft.replace(self.repository / "throng.toml")

    def start(self, stack: ExitStack) -> None:
        self.servers["up"] = stack.enter_context(self.running("up", "up", f"--gateways={GATEWAYS}", f"--nodes={NODES}"))
        self.status_when("`up` to be ready", lambda _: "ready" in (self.folder / "up.out").read_text())
        self.servers["watch"] = stack.enter_context(self.running("watch", "watch", *self.outputs))
        self.status_when("`watch` to begin", lambda _: "watching" in self.log("watch"))

    def status(self) -> Line:
        for name, process in self.servers.items():
            if process.poll() is not None:
                raise Failure(f"`{name}` ended with status {process.returncode}\n{self.log(name)[-2_000:]}")
        status: Line = json.loads(self.ask("status", "--json"))
        return status

    def status_when(self, awaited: str, condition: Callable[[Line], bool]) -> Line:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition(status := self.status()):
            if time.monotonic() > deadline:
                raise Failure(f"waited {PATIENCE_SECONDS} s for {awaited}. The status is {json.dumps(status)}")
            time.sleep(1)
        return status

    def settled(self, time: int) -> Line:
        """Waits until all members work, and a checkpoint is past that time."""

        def is_settled(status: Line) -> bool:
            working = [member["assigned"] for member in status["gateways"] + status["nodes"]]
            is_whole = working == [True] * (GATEWAYS + NODES) and status["consoles"] and status["couriers"]
            return bool(is_whole) and (status["checkpoint"] or 0) > time

        return self.status_when(f"all members and a checkpoint past {time}", is_settled)

    def processes(self) -> dict[str, int]:
        """`up`, its children and `watch`, by name."""
        found = {name: process.pid for name, process in self.servers.items()}
        for task in Path(f"/proc/{found['up']}/task").iterdir():
            with suppress(FileNotFoundError, ProcessLookupError):
                for pid in (task / "children").read_text().split():
                    if named := re.search("--name\0([^\0]+)", Path(f"/proc/{pid}/cmdline").read_text()):
                        found[named[1]] = int(pid)
        return found
