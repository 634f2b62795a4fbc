"""A DDS program that uses the types of shapes.epl. events.py runs it, with a throng program and its repository."""

import json
import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, fields
from functools import partialmethod
from pathlib import Path
from typing import Any
from unittest.mock import patch

from cyclonedds.core import DDSStatus, Policy, Qos
from cyclonedds.domain import DomainParticipant
from cyclonedds.idl import IdlStruct
from cyclonedds.idl._support import Endianness
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic
from cyclonedds.util import duration
from support import PATIENCE_SECONDS, expect
from throng.events import Derived, Map_, Part, Tick

BINARY, REPOSITORY = sys.argv[1], Path(sys.argv[2])
RELIABLE = Qos(Policy.Reliability.Reliable(duration(seconds=PATIENCE_SECONDS)), Policy.History.KeepAll)
DURABLE = RELIABLE + Qos(Policy.Durability.TransientLocal)
DEEP = Qos(Policy.Reliability.Reliable(duration(seconds=1)), Policy.History.KeepLast(10_000))
MILLISECOND = 1_000_000
TICK_SECONDS = 0.02


def throng(*arguments: str) -> list[dict[str, Any]]:
    printed = subprocess.check_output([BINARY, *arguments, "--repo", REPOSITORY], text=True)
    return [json.loads(line) for line in printed.splitlines() if line.startswith("{")]


def status() -> dict[str, Any]:
    return throng("status", "--json")[0]


def until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}, at {status()['bridges']}")
        time.sleep(0.02)


def bridge() -> dict[str, Any]:
    return next((bridge for bridge in status()["bridges"] if bridge["serves"]), {})


def total(field: str) -> int:
    return sum(gateway[field] for gateway in status()["gateways"])


def make(kind: type[IdlStruct], **known: object) -> IdlStruct:
    return kind(**{field.name: None for field in fields(kind)} | known)


def now() -> int:
    return time.time_ns() // MILLISECOND


class Visitor:
    def __init__(self) -> None:
        bus = status()["bus"]
        self.participant, self.prefix = DomainParticipant(bus["domain"]), bus["topics"]
        self.maps, self.ticks = self.writer("Map_", Map_), self.writer("Tick", Tick)

    def topic(self, name: str, kind: type[IdlStruct]) -> Topic:
        return Topic(self.participant, f"{self.prefix}/{name}", kind)

    def writer(self, name: str, kind: type[IdlStruct]) -> DataWriter:
        writer = DataWriter(self.participant, self.topic(f"in/{name}", kind), DEEP)
        until("a writer has matched", lambda: writer.get_status_changes() & DDSStatus.PublicationMatched)
        return writer

    def reader(self, name: str, kind: type[IdlStruct]) -> DataReader:
        reader = DataReader(self.participant, self.topic(f"out/{name}", kind), DURABLE)
        until("a reader has matched", lambda: reader.get_status_changes() & DDSStatus.SubscriptionMatched)
        return reader


def take(reader: DataReader, count: int) -> list[Any]:
    taken: list[Any] = []

    def has_all() -> bool:
        taken.extend(sample for sample in reader.take(count + 1) if sample.sample_info.valid_data)
        return len(taken) >= count

    until(f"{count} samples have come", has_all)
    return taken


def check_shapes(visitor: Visitor, maps: DataReader) -> None:
    derived, parts = visitor.reader("Derived", Derived), [Part(id="a", weight=None), Part(id=None, weight=2.5)]
    scalars = {"truth": True, "long_": -(2**31), "from_": 2**62, "real": 0.1, "S_c3_a3o": "São", "area": "POINT(1 2)"}
    lists = {"truths": [True, False, True], "ints": [], "reals": [1.5], "texts": ["", "ab"]}
    others = {"part": parts[0], "parts": parts, "optional_": 1, "map__": 2, "Truth_": 3}
    full = make(Map_, id="full", ts=now(), sender="forged", **scalars, **lists, **others)
    visitor.maps.write(full)
    with patch.object(Map_, "serialize", partialmethod(Map_.serialize, endianness=Endianness.Big)):
        visitor.maps.write(full)
    stamp = now() + 7
    visitor.maps.write(make(Map_), timestamp=stamp * MILLISECOND)

    full.sender, full.area = "dds", '{"type":"Point","coordinates":[1.0,2.0]}'
    echoes = take(maps, 3)
    expect(
        [asdict(echo) for echo in echoes], [asdict(full)] * 2 + [asdict(make(Map_, id="dds", sender="dds", ts=stamp))]
    )
    expect([echo.sample_info.source_timestamp // MILLISECOND for echo in echoes], [full.ts, full.ts, stamp])
    made = take(derived, 2)[0]
    expect((asdict(made.whole), asdict(made.made)), (asdict(full), {"id": "full", "doubled": 0.2}))
    expect((made.holes[0], math.isnan(made.holes[1]), made.grid), (0.1, True, [[1.5], [1.5]]))
    logged = throng("export", "Map")[0]["event"]
    expect([logged[name] for name in ("long", "from", "São", "map", "Truth")], [-(2**31), 2**62, "São", 2, 3])


def check_mistakes(visitor: Visitor) -> None:
    visitor.maps.write(make(Map_, ts=now() // 1000))
    visitor.maps.write(make(Map_, ts=now() * 1000))
    with patch.object(
        Tick, "serialize", lambda *_, **__: Tick.__idl__.serialize(Tick(n=1))[:4] + bytes([1, 0, 0, 0, 9])
    ):
        visitor.ticks.write(Tick(n=1))
    hasty = DataWriter(visitor.participant, visitor.topic("in/Tick", Tick), Qos(Policy.Reliability.BestEffort))
    misspelt = DataReader(visitor.participant, visitor.topic("out/Tock", Tick))
    counts = {"received": 5, "undecodable": 1, "mismatched": 2, "published": 5, "altered": 2, "lost": 0, "gaps": 0}
    until("each mistake is counted", lambda: counts.items() <= bridge().items())
    expect([total(verdict) for verdict in ("on_time", "late", "refused")], [3, 1, 1])
    del hasty, misspelt


def check_change_of_type(visitor: Visitor, maps: DataReader) -> None:
    """The program keeps its old types."""
    rules, version = REPOSITORY / "networks" / "shapes" / "shapes.epl", status()["rules"]["version"]
    rules.write_text(rules.read_text().replace("`from` long", "added string, `from` double"))
    until("the rules have changed", lambda: status()["rules"]["version"] != version)
    visitor.maps.write(make(Map_, id="old", from_=1, real=2.0))
    (echo,) = take(maps, 1)
    expect((echo.id, echo.from_, echo.real), ("old", None, 2.0))
    until("the field is counted", lambda: total("dropped_fields") == 1)


def check_change_of_gateway(visitor: Visitor) -> None:
    ticks, sent = visitor.reader("Tick", Tick), 0

    def drain() -> None:
        # By then the writer holds samples that are too old to be on time a second time.
        until("some have come", lambda: bridge()["received"] > 2 / TICK_SECONDS)
        throng("drain", bridge()["name"])

    with ThreadPoolExecutor() as pool:
        drained = pool.submit(drain)
        while not drained.done():
            visitor.ticks.write(Tick(n=sent))
            sent += 1
            time.sleep(TICK_SECONDS)
        drained.result()
    expect([tick.n for tick in take(ticks, sent)], list(range(sent)))
    expect([line["event"]["n"] for line in throng("export", "Tick")], list(range(sent)))
    expect((total("late"), bridge()["lost"], bridge()["gaps"]), (0, 0, 0))

    name = bridge()["name"]
    os.kill(next(gateway["pid"] for gateway in status()["gateways"] if gateway["name"] == name), signal.SIGKILL)

    def comes_back() -> bool:
        visitor.ticks.write(Tick(n=-1))
        return any(tick.sample_info.valid_data and tick.n == -1 for tick in ticks.take(sent))

    until("another gateway serves", comes_back)


def main() -> None:
    visitor = Visitor()
    expect(bridge()["streams"], [])
    maps = visitor.reader("Map_", Map_)
    check_shapes(visitor, maps)
    check_mistakes(visitor)
    check_change_of_type(visitor, maps)
    check_change_of_gateway(visitor)


if __name__ == "__main__":
    main()
