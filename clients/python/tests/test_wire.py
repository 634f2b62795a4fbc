"""The examples of docs/link.md, and what that page calls malformed."""

import pytest

from throng_client import Caveat, Event, Gateway, Interests, Message, Region, Status, Switch, Value, Verdict, wire
from throng_client.errors import Malformed

RUN = 0x0102030405060708


def test_the_clients_frames_are_those_of_the_page() -> None:
    ping = Event("Ping", {"x": 1.5, "l": [None, False, True, -2], "r": {"s": "ok"}}, 1000)
    assert wire.hello("bus7", RUN, None, follows=False) == bytes.fromhex("01 000d 04 62757337 0102030405060708")
    assert wire.events(0, [wire.event(ping)])[0] == bytes.fromhex(
        "03 0029 00 01 26 04 50696e67 d00f 03 01 78 04 3ff8000000000000"
        "01 6c 06 04 00 01 02 0303 01 72 07 01 01 73 05 02 6f6b"
    )
    assert wire.hello("bus7", RUN, "key", follows=True) == bytes.fromhex(
        "01 0014 04 62757337 0102030405060708 01 03 6b6579 02 00"
    )
    assert wire.interests(Interests(("crew",))) == bytes.fromhex("06 0007 01 04 63726577 00")
    assert wire.receipt(300, taken=True) == bytes.fromhex("09 0004 01 ac02 01")
    assert wire.query(7, wire.query_head("near", {"radius": 500}), wire.route([]), b"", (0, 0)) == bytes.fromhex(
        "0a 0015 07 04 6e656172 01 06 726164697573 03 e807 00 00 00 00"
    )
    assert wire.reroute(7, wire.route([(1.5, 2)])) == bytes.fromhex("0b 0012 07 01 3ff8000000000000 4000000000000000")
    assert wire.credit(7, 8) + wire.cancel(7) == bytes.fromhex("0c 0002 07 08 0d 0001 07")


@pytest.mark.parametrize(
    ("digits", "frame"),
    [
        ("02 0002 d00f", wire.Welcome(1000)),
        (
            "04 0008 00 03 00 01 02 02 6e6f",
            wire.Ack(0, [Verdict(Status.ON_TIME), Verdict(Status.LATE), Verdict(Status.REFUSED, "no")]),
        ),
        ("07 0007 01 04 63726577 00", Interests(("crew",))),
        (
            "08 001b ac02 a01f 16 09 4d4e4d657373616765 d00f 01 04 626f6479 05 02 6869",
            Message(300, 2000, Event("MNMessage", {"body": "hi"}, 1000)),
        ),
        ("05 0029 01 01 06 623a34373437" + "ee" * 32, wire.Gateways(True, [Gateway("b:4747", "ee" * 32)])),
        ("02 0004 d00f 03 00", wire.Welcome(1000, takes_queries=True)),
        (
            "0e 0032 07 3ff8000000000000 4000000000000000 407f400000000000 d00f a01f 00"
            "3ff0000000000000 3fe0000000000000 03 01 01 bb",
            wire.Answered(7, Switch(Region(1.5, 2, 500), 1000, 2000, None, 1, 0.5, 0.003, prepared=True), b"\xbb"),
        ),
        ("0f 0008 07 01 05 01 54 d00f 00", wire.Answered(7, [Event("T", {}, 1000)])),
        ("10 0004 07 02 6e6f", wire.Answered(7, Caveat("no"))),
        pytest.param("63 0001 ff 02 0005 d00f 09 01 ff", wire.Welcome(1000), id="unknown frame and extension"),
        pytest.param("04 0004 07 01 c8 00", wire.Ack(7, [Verdict(Status.REFUSED)]), id="unknown verdict"),
    ],
)
def test_a_gateways_frame_is_read_once_its_last_byte_has_come(digits: str, frame: wire.Frame) -> None:
    unread = bytearray()
    for byte in bytes.fromhex(digits):
        assert wire.take_frame(unread) is None
        unread.append(byte)
    assert (wire.take_frame(unread), unread) == (frame, bytearray())


@pytest.mark.parametrize(
    ("digits", "reason"),
    [
        ("02 0001 d0", "middle of a value"),
        ("02 0004 00 09 02 ff", "middle of a value"),
        ("02 000a ffffffffffffffffff02", "64 bits"),
        ("04 0002 00 00", "count"),
        ("04 0005 00 01 02 01 ff", "UTF-8"),
        ("05 0024 00 01 01 62" + "ee" * 32, "HOST:PORT"),
        ("08 000a 01 00 07 01 54 00 01 01 78 08", "unknown tag"),
        ("08 002c 01 00 29 01 54 00 01 01 78" + "0601" * 17 + "00", "lists and records"),
        ("09 0001 00", "only a client"),
    ],
)
def test_malformed_frames_are_refused(digits: str, reason: str) -> None:
    with pytest.raises(Malformed, match=reason):
        wire.take_frame(bytearray.fromhex(digits))


@pytest.mark.parametrize("fields", [{"x": 2**63}, {"": 1}, {"n" * 257: 1}, {"x": "x" * wire.MAX_EVENT_BYTES}])
def test_an_event_that_would_end_the_connection_is_not_written(fields: dict[str, Value]) -> None:
    with pytest.raises(ValueError):
        wire.event(Event("Ping", fields))
