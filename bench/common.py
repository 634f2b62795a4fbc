"""What the benchmarks share: their options, child processes, targets and tables."""

import argparse
import json
import operator
import os
import platform
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from threading import TIMEOUT_MAX, Timer
from typing import IO, Literal

CHECKOUT = Path(__file__).resolve().parent.parent

# `throng up` gives its children 3 s to stop.
STOP_SECONDS = 10

Command = Sequence[str | Path]

# These pin OpenBLAS to an older kernel or to fewer threads, which would hold the peer back.
HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS")

# The variable by which all.py names a file, to which `judge` adds a line of JSON for each figure.
FIGURES_VARIABLE = "THRONG_BENCH_FIGURES"

# The exit status of a benchmark that ran to its end and missed a target. Python has taken 1, and argparse 2.
MISSED = 3

BOUNDS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}


@dataclass(frozen=True)
class Figure:
    """A measurement beside its target, as in `Figure("city: memory", 483, "under", 500, "MB")`."""

    name: str
    measured: float
    bound: Literal["at least", "at most", "under"]
    target: float
    unit: str
    # What makes it a miss whatever was measured, such as outputs that differ.
    fault: str | None = None
    # What a reader must know to trust it.
    note: str | None = None
    # The two amounts behind a ratio, by whose they are.
    sides: dict[str, float] = field(default_factory=dict)
    side_unit: str = ""

    @property
    def is_met(self) -> bool:
        return self.fault is None and BOUNDS[self.bound](self.measured, self.target)

    def amount(self, value: float) -> str:
        return f"{value:,.0f} {self.unit}" if value >= 100 else f"{value:.3g} {self.unit}"

    def miss(self) -> str:
        beside = f"{self.amount(self.measured)}, where the target is {self.bound} {self.amount(self.target)}"
        return f"{self.name}: {self.fault or beside}"


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int


class Failure(Exception):
    """A measurement could not be made."""


class Overdue(Failure):
    """A program was stopped at its time limit."""


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    default = str(CHECKOUT / "target/release/throng")
    parser.add_argument("--binary", type=binary, default=default, help="default: target/release/throng")
    return parser


def binary(text: str) -> Path:
    path = Path(text).resolve()
    if not (path.is_file() and os.access(path, os.X_OK)):
        raise argparse.ArgumentTypeError(f"{path} is not a program; `cargo build --release` makes one")
    return path


def count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


@contextmanager
def child(
    command: Command, stdout: IO[bytes] | int, stderr: IO[bytes] | int, env: dict[str, str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a process for as long as the block lasts. It leads a group of its own, so its children end with it."""
    process = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, env=env, start_new_session=True
    )
    try:
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(STOP_SECONDS)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def measure(command: Command, output: Path, most_seconds: float = TIMEOUT_MAX) -> Cost:
    environment = {name: value for name, value in os.environ.items() if name not in HANDICAPS}
    log = output.with_suffix(".log")
    with output.open("wb") as stdout, log.open("wb") as stderr:
        began = time.perf_counter()
        with child(command, stdout, stderr, environment) as process:
            alarm = Timer(most_seconds, os.killpg, [process.pid, signal.SIGKILL])
            alarm.start()
            try:
                _, status, usage = os.wait4(process.pid, 0)
            finally:
                alarm.cancel()
            seconds = time.perf_counter() - began
            process.returncode = os.waitstatus_to_exitcode(status)
    if seconds >= most_seconds:
        raise Overdue(f"was stopped at its limit of {most_seconds:g} s")
    if process.returncode != 0:
        raise failed(command, f"ended with status {process.returncode}", log)
    return Cost(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))


def failed(command: Command, how: str, log: Path) -> Failure:
    tail = "\n".join(log.read_text(errors="replace").splitlines()[-10:])
    return Failure(f"`{shlex.join(map(str, command))}` {how}\n{tail}".rstrip())


def machine() -> str:
    model = platform.processor() or platform.machine()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        model = next(line for line in lines if line.startswith("model name")).partition(":")[2].strip()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return f"{model}, {cores} cores"


def print_header(*titles: str) -> None:
    print_row(*titles)
    print("|" + "---|" * len(titles), flush=True)


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def judge(*figures: Figure) -> list[str]:
    """Records them for all.py, and gives their misses."""
    if path := os.environ.get(FIGURES_VARIABLE):
        with Path(path).open("a") as file:
            file.writelines(json.dumps(asdict(figure)) + "\n" for figure in figures)
    return [figure.miss() for figure in figures if not figure.is_met]


def conclude(benchmark: Callable[[], list[str]]) -> None:
    """Runs a benchmark that returns its misses. Signals unwind it, so that its children and files go too."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        misses = benchmark()
    except Failure as failure:
        sys.exit(f"error: {failure}")
    if misses:
        print("\n".join(f"missed: {miss}" for miss in misses), file=sys.stderr)
        sys.exit(MISSED)


def run_experiments(
    parser: argparse.ArgumentParser, *experiments: Callable[[argparse.Namespace], list[str]]
) -> list[str]:
    """Runs those that the command line chooses, and gives the targets that they missed."""
    by_name = {experiment.__name__.replace("_", "-"): experiment for experiment in experiments}
    parser.add_argument("--only", choices=by_name, action="append", help="repeatable (default: all)")
    arguments = parser.parse_args()
    print(machine())
    misses = []
    for name in arguments.only or by_name:
        print(f"\n{name}\n")
        misses += [f"{name}: {miss}" for miss in by_name[name](arguments)]
    return misses
