"""The checks against running Throng processes, on loopback."""

import json
import os
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

from cyclonedds.builtin import BuiltinDataReader, BuiltinTopicDcpsSubscription
from cyclonedds.core import Policy, Qos
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic
from support import PATIENCE_SECONDS, expect, plain, run

CLIENTS = Path(__file__).resolve().parents[2] / "clients" / "dds"
SEND = CLIENTS / "send.py"
EXPIRY_MILLISECONDS = 1500

# Local deployments take domains up to 100 by themselves.
DOMAIN = 101
LOOPBACK_ONLY = (CLIENTS / "loopback.xml").read_text()


def make_repository(binary: Path, repository: Path) -> str:
    """Returns the name of its deployment."""
    deployment = f"{repository.name}{os.getpid()}"
    run([binary, "init", repository], repository.parent)
    bus = f'[bus]\ninterface = "127.0.0.1"\ndomain = {DOMAIN}\ndeployment = "{deployment}"\n'
    (repository / "throng.toml").write_text(f'version = 1\n[link]\nlateness = "500ms"\n{bus}')
    return deployment


def check_beacon(binary: Path, repository: Path) -> None:
    bus, deployment = import_module("throng.bus"), make_repository(binary, repository)

    # The configuration holds for as long as this object lives.
    _domain = Domain(DOMAIN, LOOPBACK_ONLY)
    participant = DomainParticipant(DOMAIN)
    topic = Topic(participant, f"throng/{deployment}/beacons", bus.Beacon)
    reader = DataReader(participant, topic, Qos(Policy.Reliability.BestEffort, Policy.History.KeepLast(256)))
    subscriptions = BuiltinDataReader(participant, BuiltinTopicDcpsSubscription)
    deadline = time.monotonic() + PATIENCE_SECONDS
    with subprocess.Popen([binary, "balancer", "--repo", repository], stdin=subprocess.DEVNULL) as balancer:

        def pause(missing: str) -> None:
            if balancer.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(missing)
            time.sleep(0.05)

        try:
            while not isinstance(beacon := next(iter(reader.take()), None), bus.Beacon):
                pause("no beacon came from the balancer")
            guid = bytes(beacon.reader)
            while not (topics := [found.topic_name for found in subscriptions.take(64) if found.key.bytes == guid]):
                pause("the reader that the beacon names was not discovered")
        finally:
            balancer.kill()
    expect((beacon.version, plain(beacon.inbox.host), beacon.leaving), (bus.VERSION, [127, 0, 0, 1], False))
    expect(topics[0], f"throng/{deployment}/inbox/127_0_0_1/{beacon.inbox.participant}")


def check_downlink(binary: Path, repository: Path, types: Path) -> None:
    deployment = make_repository(binary, repository)

    def send(*arguments: str) -> list[dict[str, Any]]:
        options = [f"--domain={DOMAIN}", f"--topics=throng/{deployment}", f"--wait={PATIENCE_SECONDS}"]
        environment = os.environ | {"CYCLONEDDS_URI": LOOPBACK_ONLY, "PYTHONPATH": str(types)}
        printed = subprocess.check_output([sys.executable, SEND, *options, *arguments], env=environment)
        return [json.loads(line) for line in printed.splitlines()]

    with subprocess.Popen([binary, "up", "--repo", repository], stdout=subprocess.PIPE, text=True) as up:
        try:
            expect(up.stdout and up.stdout.readline().split(":")[0], "ready")
            start = time.time() * 1000
            addressed, expired = send("node", "absent", "olá", "--name=first", f"--expires-in={EXPIRY_MILLISECONDS}")
            (refused,) = send("area", "POLYGON((0 0", "hello", "--name=second")
            end = time.time() * 1000
        finally:
            up.terminate()

    logged = json.loads(subprocess.check_output([binary, "export", "--repo", repository, "MNMessage"]))["event"]
    expect([logged[field] for field in ("name", "to_node", "body")], ["first", "absent", "olá"])
    times = [start, addressed.pop("at"), expired.pop("at"), refused.pop("at"), end]
    expect(times, sorted(times))
    expect(logged["expires_in"], EXPIRY_MILLISECONDS)
    expect(addressed["number"] > 0, True)
    first = {"name": "first", "number": addressed["number"], "node": "", "recipients": 0, "reason": ""}
    expect(addressed, first | {"fate": "ADDRESSED", "recipients": 1})
    expect(expired, first | {"fate": "EXPIRED", "node": "absent", "reason": "expired"})
    expect(refused.pop("reason").split(":")[0], "its area cannot be read")
    expect(refused, {"name": "second", "number": 0, "fate": "REFUSED", "node": "", "recipients": 0})
