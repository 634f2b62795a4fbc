#!/usr/bin/env python3
"""Checks idl/ with another maker's DDS. `.ci/idl` installs what it needs, and runs it.

It compiles the IDL with Cyclone DDS's idlc, and reads Throng's bytes with the generated types: those in samples.txt,
and with --binary also a live beacon, on loopback. The C types, and the other types of bus.idl, are only generated.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import cyclonedds
from cyclonedds.builtin import BuiltinDataReader, BuiltinTopicDcpsSubscription
from cyclonedds.core import Policy, Qos
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.idl import IdlUnion
from cyclonedds.idl._support import Endianness
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic
from expected import EXPECTED

HERE = Path(__file__).resolve().parent
IDL = HERE.parent.parent / "idl"
PACKAGE = Path(cyclonedds.__file__).parent

# The encapsulation header of plain little-endian CDR, which the samples leave out.
CDR_LE = bytes([0, 1, 0, 0])

# Local deployments take domains up to 100 by themselves.
DOMAIN = 101
LOOPBACK_ONLY = """<CycloneDDS><Domain>
  <General>
    <Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces>
    <AllowMulticast>false</AllowMulticast>
  </General>
  <Discovery><ParticipantIndex>auto</ParticipantIndex><Peers><Peer address="127.0.0.1"/></Peers></Discovery>
</Domain></CycloneDDS>"""

# Each step takes about a second. This leaves room for a host that is swamped.
PATIENCE_SECONDS = 30

Check = Callable[[], None]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, help="a throng program, whose balancer's beacon to read")
    arguments = parser.parse_args()
    with TemporaryDirectory(prefix="throng-idl-") as name:
        folder = Path(name)
        sys.path.insert(0, name)
        checks = sample_checks()
        if arguments.binary:
            checks["a live beacon"] = partial(check_beacon, arguments.binary.resolve(), folder / "repository")
        results = [passes("idlc compiles idl/", partial(compile_idl, folder))]
        if all(results):
            results += [passes(title, check) for title, check in checks.items()]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


def passes(title: str, check: Check) -> bool:
    try:
        check()
    except Exception as error:
        print(f"FAILED {title}: {type(error).__name__}: {error}", flush=True)
        return False
    print(f"ok     {title}", flush=True)
    return True


def compile_idl(folder: Path) -> None:
    for name in ("throng.idl", "bus.idl"):
        run(["idlc", "-l", next(PACKAGE.glob("_idlpy*")), IDL / name], folder)
        # Without -t, which leaves out XTypes type information, the C backend of 0.10.2 hangs on throng.idl.
        run(["idlc", "-t", IDL / name], folder)


def run(command: list[str | Path], folder: Path) -> None:
    ended = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    if ended.returncode != 0:
        raise RuntimeError(f"`{' '.join(map(str, command))}` ends with status {ended.returncode}\n{ended.stderr}")


def sample_checks() -> dict[str, Check]:
    samples = [line.split() for line in (HERE / "samples.txt").read_text().splitlines() if not line.startswith("#")]
    checks: dict[str, Check] = {"every sample is there": partial(expect, [name for _, name, _ in samples], [*EXPECTED])}
    return checks | {f"{kind} {name}": partial(check_sample, kind, name, digits) for kind, name, digits in samples}


def check_sample(kind: str, name: str, digits: str) -> None:
    value = getattr(import_module("throng"), kind).deserialize(CDR_LE + bytes.fromhex(digits))
    expect(plain(value), EXPECTED[name])
    expect(value.serialize(endianness=Endianness.Little, use_version_2=False).hex(), CDR_LE.hex() + digits)


def check_beacon(binary: Path, repository: Path) -> None:
    bus, deployment = import_module("throng.bus"), f"idl{os.getpid()}"
    run([binary, "init", repository], repository.parent)
    settings = f'version = 1\n[bus]\ninterface = "127.0.0.1"\ndomain = {DOMAIN}\ndeployment = "{deployment}"\n'
    (repository / "throng.toml").write_text(settings)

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


def plain(value: object) -> object:
    """In the form that expected.py uses."""
    if isinstance(value, IdlUnion):
        case = value.__idl_cases__.get(value.discriminator)
        return {case[0]: plain(value.value)} if case else value.discriminator
    if isinstance(value, Enum):
        return value.name
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, list | bytes):
        return [plain(element) for element in value]
    return value


def expect(actual: object, expected: object) -> None:
    if actual != expected:
        raise AssertionError(f"found {actual!r}, but expected {expected!r}")


if __name__ == "__main__":
    sys.exit(main())
