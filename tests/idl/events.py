"""The topics of events, with the types that `throng idl` prints, against running deployments on loopback."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cyclonedds
from live import CLIENTS, LOOPBACK_ONLY
from support import PATIENCE_SECONDS, expect, run

HERE = Path(__file__).resolve().parent


def check_example(binary: Path, repository: Path) -> None:
    """With no configuration at all, as docs/dds.md does it."""
    run([binary, "init", repository], repository.parent)
    generate(binary, repository)
    with running(binary, repository) as bus:
        options = [f"--domain={bus['domain']}", f"--topics={bus['topics']}", f"--wait={PATIENCE_SECONDS}"]
        printed = program(repository, CLIENTS / "clusters.py", "--lists=2", *options)
    reports = subprocess.check_output([binary, "export", "--repo", repository, "MNLocationReport"], text=True)
    expect(len(reports.splitlines()), 30)
    found = [json.loads(line) for line in printed.splitlines()]
    clock = json.dumps({"ts": found[-1]["at"]})
    replay = subprocess.check_output([binary, "run", "--input", "-"], input=f"{reports}{clock}\n", text=True)
    expect(found, [json.loads(line) for line in replay.splitlines()])
    expect(found[0]["event"]["clusters"][0]["neighbors"], 29)


def check_events(binary: Path, repository: Path) -> None:
    run([binary, "init", repository], repository.parent)
    (repository / "throng.toml").write_text('version = 1\nnetworks = ["shapes"]\n')
    (repository / "networks" / "shapes").mkdir()
    (repository / "networks" / "shapes" / "shapes.epl").write_text((HERE / "shapes.epl").read_text())
    generate(binary, repository)
    run(["idlc", "events.idl"], repository)
    run(["gcc", "-fsyntax-only", "events.c"], repository)
    with running(binary, repository, "--gateways=3"):
        program(repository, HERE / "visitor.py", binary, repository)


def generate(binary: Path, repository: Path) -> None:
    (repository / "events.idl").write_bytes(subprocess.check_output([binary, "idl", "--repo", repository]))
    run(["idlc", "-l", next(Path(cyclonedds.__file__).parent.glob("_idlpy*")), "events.idl"], repository)


@contextmanager
def running(binary: Path, repository: Path, *options: str) -> Iterator[Any]:
    """Gives `bus` of the status."""
    with subprocess.Popen([binary, "up", "--repo", repository, *options], stdout=subprocess.PIPE, text=True) as up:
        try:
            expect(up.stdout and up.stdout.readline().split(":")[0], "ready")
            yield json.loads(subprocess.check_output([binary, "status", "--json", "--repo", repository]))["bus"]
        finally:
            up.terminate()


def program(types: Path, *arguments: str | Path) -> str:
    """Each has a process of its own, as each has its own package `throng`."""
    environment = os.environ | {"CYCLONEDDS_URI": LOOPBACK_ONLY, "PYTHONPATH": str(types)}
    return subprocess.check_output([sys.executable, *arguments], env=environment, text=True)
