"""What the benchmarks share: their options, child processes and tables."""

import argparse
import os
import platform
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

CHECKOUT = Path(__file__).resolve().parent.parent

# `throng up` gives its children 3 s to stop.
STOP_SECONDS = 10

Command = Sequence[str | Path]

# These pin OpenBLAS to an older kernel or to fewer threads, which would hold the peer back.
HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS")


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int


class Failure(Exception):
    """A measurement could not be made."""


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


def measure(command: Command, output: Path) -> Cost:
    environment = {name: value for name, value in os.environ.items() if name not in HANDICAPS}
    log = output.with_suffix(".log")
    with output.open("wb") as stdout, log.open("wb") as stderr:
        began = time.perf_counter()
        with child(command, stdout, stderr, environment) as process:
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - began
            process.returncode = os.waitstatus_to_exitcode(status)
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


def conclude(benchmark: Callable[[], list[str]]) -> None:
    """Runs a benchmark that returns its misses. Signals unwind it, so that its children and files go too."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        misses = benchmark()
    except Failure as failure:
        sys.exit(f"error: {failure}")
    if misses:
        sys.exit("\n".join(f"missed: {miss}" for miss in misses))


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
