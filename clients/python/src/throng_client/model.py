"""What applications give to the client, and get from it."""

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import TypeAlias

Value: TypeAlias = "bool | int | float | str | Sequence[Value] | Mapping[str, Value] | None"

MAX_PORT = 65535


def now() -> int:
    return time.time_ns() // 1_000_000


@dataclass(frozen=True)
class Event:
    """`time` is in milliseconds since the Unix epoch. The field `id` defaults to the client's id."""

    type: str
    fields: Mapping[str, Value] = field(default_factory=dict)
    time: int = field(default_factory=now)


def location_report(lat: float, lon: float, *, time: int | None = None, **fields: Value) -> Event:
    """An MNLocationReport, in degrees. It may have further fields, such as `accuracy` in metres."""
    return Event("MNLocationReport", {"lat": float(lat), "lon": float(lon), **fields}, now() if time is None else time)


class Status(Enum):
    ON_TIME = 0
    LATE = 1
    REFUSED = 2


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str = ""


@dataclass(frozen=True)
class Message:
    """`expires` is in milliseconds since the Unix epoch, by the gateway's clock."""

    number: int
    expires: int
    event: Event


@dataclass(frozen=True)
class Interests:
    groups: tuple[str, ...] = ()
    streams: tuple[str, ...] = ()


@dataclass(frozen=True)
class Region:
    """A circle, in degrees and metres."""

    lat: float
    lon: float
    radius: float


@dataclass(frozen=True)
class Switch:
    """The results that follow are those of another graph, which reads the region's events from `since` on.

    Its results before `live_from` are history. The graph before it has given all of its own before `previous_until`.
    Those three are in milliseconds since the Unix epoch, and `delay` is in seconds.
    """

    region: Region
    since: int
    live_from: int
    previous_until: int | None
    completeness: float
    effectiveness: float
    delay: float
    prepared: bool


@dataclass(frozen=True)
class Result:
    """It was made from the region's events from `since` up to its own time."""

    event: Event
    region: Region
    since: int
    is_history: bool


@dataclass(frozen=True)
class Caveat:
    """A warning: results may be missing or wrong, for this reason. The query goes on."""

    text: str


Answer: TypeAlias = Switch | Result | Caveat


@dataclass(frozen=True)
class Gateway:
    """`address` is HOST:PORT, and `fingerprint` the 64 hexadecimal digits that `throng status` shows."""

    address: str
    fingerprint: str | None = None

    def __post_init__(self) -> None:
        self.host_and_port()
        if self.fingerprint is not None and not re.fullmatch("[0-9a-fA-F]{64}", self.fingerprint):
            raise ValueError(f"the fingerprint {self.fingerprint!r} is not 64 hexadecimal digits")

    def host_and_port(self) -> tuple[str, int]:
        parts = re.fullmatch(r"(?:\[([^\]]+)\]|([^:\[\]]+)):([0-9]+)", self.address)
        if not parts or not 0 < int(parts[3]) <= MAX_PORT:
            raise ValueError(f"the address {self.address!r} is not HOST:PORT, with an IPv6 address in brackets")
        return parts[1] or parts[2], int(parts[3])
