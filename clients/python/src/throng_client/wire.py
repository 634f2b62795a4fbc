"""The frames of docs/link.md. Writing raises ValueError or TypeError, and reading raises Malformed."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

from .errors import Malformed, Refused
from .model import Caveat, Event, Gateway, Interests, Message, Region, Status, Switch, Value, Verdict

MAX_BODY_BYTES = 65535
MAX_EVENT_BYTES = 32768
MAX_EVENTS_IN_FRAME = 1024
MAX_NAME_BYTES = 256
MAX_NAMES = 50
MAX_TOKEN_BYTES = 4096
MAX_REASON_BYTES = 1000
MAX_DEPTH = 16
MAX_GATEWAYS = 16
MAX_QUERIES = 8
QUERY_WINDOW = 8
MAX_ROUTE_POINTS = 1024
MAX_BOOKMARK_BYTES = 1024
MAX_UINT_BYTES = 10
FINGERPRINT_BYTES = 32

HEADER = struct.Struct(">BH")
FLOAT = struct.Struct(">d")

TOKEN_EXTENSION = 1
FOLLOWS_EXTENSION = 2
QUERIES_EXTENSION = 3


class Kind(IntEnum):
    HELLO = 1
    WELCOME = 2
    EVENTS = 3
    ACK = 4
    GATEWAYS = 5
    INTERESTS = 6
    GRANTED = 7
    MESSAGE = 8
    RECEIPTS = 9
    QUERY = 10
    ROUTE = 11
    CREDIT = 12
    CANCEL = 13
    SWITCH = 14
    RESULTS = 15
    WARNING = 16
    END = 17


class Tag(IntEnum):
    NULL = 0
    FALSE = 1
    TRUE = 2
    INTEGER = 3
    FLOAT = 4
    TEXT = 5
    LIST = 6
    RECORD = 7


@dataclass(frozen=True)
class Welcome:
    clock: int
    takes_queries: bool = False


@dataclass(frozen=True)
class Ack:
    first: int
    verdicts: list[Verdict]


@dataclass(frozen=True)
class Gateways:
    move: bool
    entries: list[Gateway]


@dataclass(frozen=True)
class Answered:
    """To the moving query of this number. Only a switch has a bookmark."""

    number: int
    answer: Switch | list[Event] | Caveat | Refused
    bookmark: bytes = b""


Frame = Welcome | Ack | Gateways | Interests | Message | Answered


def hello(id: str, run: int, token: str | None, follows: bool, asks: bool = False) -> bytes:
    body = _name(id) + run.to_bytes(8)
    if token is not None:
        if len(token.encode()) > MAX_TOKEN_BYTES:
            raise ValueError(f"a token may have at most {MAX_TOKEN_BYTES} bytes")
        body += _uint(TOKEN_EXTENSION) + _bytes(token.encode())
    if follows:
        body += _uint(FOLLOWS_EXTENSION) + _bytes(b"")
    if asks:
        body += _uint(QUERIES_EXTENSION) + _bytes(b"")
    return _frame(Kind.HELLO, body)


def event(event: Event) -> bytes:
    encoded = _name(event.type) + _int(event.time) + _fields(event.fields, 0)
    if len(encoded) > MAX_EVENT_BYTES:
        raise ValueError(f"the event has {len(encoded)} bytes, and may have at most {MAX_EVENT_BYTES}")
    return encoded


def events(first: int, encoded: Iterable[bytes]) -> tuple[bytes, int]:
    """One frame with as many of the events as fit, and their count."""
    room = MAX_BODY_BYTES - 2 * MAX_UINT_BYTES
    parts: list[bytes] = []
    for part in map(_bytes, encoded):
        room -= len(part)
        if room < 0 or len(parts) == MAX_EVENTS_IN_FRAME:
            break
        parts.append(part)
    return _frame(Kind.EVENTS, _uint(first) + _uint(len(parts)) + b"".join(parts)), len(parts)


def interests(interests: Interests) -> bytes:
    return _frame(Kind.INTERESTS, _names(interests.groups) + _names(interests.streams))


def receipt(number: int, taken: bool) -> bytes:
    return _frame(Kind.RECEIPTS, _uint(1) + _uint(number) + bytes([taken]))


def query_head(network: str, terms: Mapping[str, Value]) -> bytes:
    """The part of a QUERY that never changes."""
    head = _name(network) + _fields(terms, 0)
    if len(head) > MAX_EVENT_BYTES:
        raise ValueError(f"the terms have {len(head)} bytes, and may have at most {MAX_EVENT_BYTES}")
    return head


def route(points: Sequence[tuple[float, float]]) -> bytes:
    if len(points) > MAX_ROUTE_POINTS:
        raise ValueError(f"a route may have at most {MAX_ROUTE_POINTS} points")
    return _uint(len(points)) + b"".join(FLOAT.pack(float(lat)) + FLOAT.pack(float(lon)) for lat, lon in points)


def query(number: int, head: bytes, route: bytes, bookmark: bytes, mark: tuple[int, int]) -> bytes:
    return _frame(Kind.QUERY, _uint(number) + head + route + _bytes(bookmark) + _int(mark[0]) + _uint(mark[1]))


def reroute(number: int, route: bytes) -> bytes:
    return _frame(Kind.ROUTE, _uint(number) + route)


def credit(number: int, answers: int) -> bytes:
    return _frame(Kind.CREDIT, _uint(number) + _uint(answers))


def cancel(number: int) -> bytes:
    return _frame(Kind.CANCEL, _uint(number))


def _frame(kind: Kind, body: bytes) -> bytes:
    return HEADER.pack(kind, len(body)) + body


def _uint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def _int(number: int) -> bytes:
    if not -(2**63) <= number < 2**63:
        raise ValueError(f"{number} does not fit in a signed 64-bit integer")
    return _uint(number << 1 ^ number >> 63)


def _bytes(data: bytes) -> bytes:
    return _uint(len(data)) + data


def _name(name: str) -> bytes:
    if not isinstance(name, str):
        raise TypeError(f"the name {name!r} is not text")
    if not 1 <= len(name.encode()) <= MAX_NAME_BYTES:
        raise ValueError(f"the name {name!r} does not have 1 to {MAX_NAME_BYTES} bytes")
    return _bytes(name.encode())


def _names(names: Sequence[str]) -> bytes:
    if len(names) > MAX_NAMES:
        raise ValueError(f"a client may have at most {MAX_NAMES} groups, and as many streams")
    return _uint(len(names)) + b"".join(map(_name, names))


def _fields(fields: Mapping[str, Value], depth: int) -> bytes:
    return _uint(len(fields)) + b"".join(_name(name) + _value(value, depth) for name, value in fields.items())


def _value(value: Value, depth: int) -> bytes:
    if depth > MAX_DEPTH:
        raise ValueError(f"a value may lie within at most {MAX_DEPTH} lists and records")
    match value:
        case None:
            return bytes([Tag.NULL])
        case bool():
            return bytes([Tag.TRUE if value else Tag.FALSE])
        case int():
            return bytes([Tag.INTEGER]) + _int(value)
        case float():
            return bytes([Tag.FLOAT]) + FLOAT.pack(value)
        case str():
            return bytes([Tag.TEXT]) + _bytes(value.encode())
        case Mapping():
            return bytes([Tag.RECORD]) + _fields(value, depth + 1)
        case Sequence():
            return bytes([Tag.LIST]) + _uint(len(value)) + b"".join(_value(element, depth + 1) for element in value)
    raise TypeError(f"a field cannot hold a {type(value).__name__}")


def take_frame(unread: bytearray) -> Frame | None:
    """Removes the gateway's next frame of a known type, if all of it has come."""
    while len(unread) >= HEADER.size:
        kind, length = HEADER.unpack_from(unread)
        end = HEADER.size + length
        if len(unread) < end:
            break
        body = _Reader(bytes(unread[HEADER.size : end]))
        del unread[:end]
        if frame := body.frame(kind):
            body.extensions()
            return frame
    return None


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = 0

    def frame(self, kind: int) -> Frame | None:
        match kind:
            case Kind.WELCOME:
                return Welcome(self._int(), QUERIES_EXTENSION in self.extensions())
            case Kind.ACK:
                return Ack(self._uint(), [self._verdict() for _ in self._count(MAX_EVENTS_IN_FRAME, least=1)])
            case Kind.GATEWAYS:
                return Gateways(self._u8() != 0, [self._gateway() for _ in self._count(MAX_GATEWAYS)])
            case Kind.GRANTED:
                return Interests(self._names(), self._names())
            case Kind.MESSAGE:
                return Message(self._uint(), self._int(), self._enclosed_event())
            case Kind.SWITCH:
                return Answered(self._uint(), self._switch(), self._bytes(MAX_BOOKMARK_BYTES))
            case Kind.RESULTS:
                return Answered(self._uint(), [self._enclosed_event() for _ in self._count(MAX_EVENTS_IN_FRAME)])
            case Kind.WARNING:
                return Answered(self._uint(), Caveat(self._text(MAX_REASON_BYTES)))
            case Kind.END:
                return Answered(self._uint(), Refused(self._text(MAX_REASON_BYTES)))
            case _ if kind in list(Kind):
                raise Malformed(f"the gateway sent {Kind(kind).name}, which only a client may")
        return None

    def extensions(self) -> set[int]:
        """Takes the rest, and gives the tags."""
        tags = set()
        while self._at < len(self._data):
            tags.add(self._uint())
            self._bytes(MAX_BODY_BYTES)
        return tags

    def _take(self, size: int) -> bytes:
        self._at += size
        if self._at > len(self._data):
            raise Malformed("a frame ends in the middle of a value")
        return self._data[self._at - size : self._at]

    def _u8(self) -> int:
        return self._take(1)[0]

    def _uint(self) -> int:
        number = 0
        for index in range(MAX_UINT_BYTES):
            byte = self._u8()
            number |= (byte & 0x7F) << 7 * index
            if byte < 0x80 and number < 2**64:
                return number
        raise Malformed("a number has more than 64 bits")

    def _int(self) -> int:
        number = self._uint()
        return number >> 1 ^ -(number & 1)

    def _float(self) -> float:
        return float(FLOAT.unpack(self._take(FLOAT.size))[0])

    def _count(self, most: int, least: int = 0) -> range:
        count = self._uint()
        if not least <= count <= most:
            raise Malformed(f"a count or length is {count}, and not from {least} to {most}")
        return range(count)

    def _bytes(self, most: int, least: int = 0) -> bytes:
        return self._take(len(self._count(most, least)))

    def _text(self, most: int, least: int = 0) -> str:
        try:
            return self._bytes(most, least).decode()
        except UnicodeDecodeError as error:
            raise Malformed("a text is not UTF-8") from error

    def _name(self) -> str:
        return self._text(MAX_NAME_BYTES, least=1)

    def _names(self) -> tuple[str, ...]:
        return tuple(self._name() for _ in self._count(MAX_NAMES))

    def _verdict(self) -> Verdict:
        status = Status(min(self._u8(), Status.REFUSED.value))
        return Verdict(status, self._text(MAX_REASON_BYTES) if status is Status.REFUSED else "")

    def _gateway(self) -> Gateway:
        try:
            return Gateway(self._name(), self._take(FINGERPRINT_BYTES).hex())
        except ValueError as error:
            raise Malformed(str(error)) from error

    def _switch(self) -> Switch:
        return Switch(
            Region(self._float(), self._float(), self._float()),
            since=self._int(),
            live_from=self._int(),
            previous_until=self._int() or None,
            completeness=self._float(),
            effectiveness=self._float(),
            delay=self._uint() / 1000,
            prepared=self._u8() != 0,
        )

    def _enclosed_event(self) -> Event:
        return _Reader(self._bytes(MAX_EVENT_BYTES))._event()

    def _event(self) -> Event:
        event = Event(type=self._name(), time=self._int(), fields=self._fields(0))
        self.extensions()
        return event

    def _fields(self, depth: int) -> dict[str, Value]:
        return {self._name(): self._value(depth) for _ in self._count(MAX_EVENT_BYTES)}

    def _value(self, depth: int) -> Value:
        if depth > MAX_DEPTH:
            raise Malformed(f"a value lies within more than {MAX_DEPTH} lists and records")
        match tag := self._u8():
            case Tag.NULL:
                return None
            case Tag.FALSE | Tag.TRUE:
                return tag == Tag.TRUE
            case Tag.INTEGER:
                return self._int()
            case Tag.FLOAT:
                return self._float()
            case Tag.TEXT:
                return self._text(MAX_EVENT_BYTES)
            case Tag.LIST:
                return [self._value(depth + 1) for _ in self._count(MAX_EVENT_BYTES)]
            case Tag.RECORD:
                return self._fields(depth + 1)
        raise Malformed(f"a value has the unknown tag {tag}")
