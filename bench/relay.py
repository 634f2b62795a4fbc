"""A UDP relay on loopback, which notes what passes between one client socket and a gateway."""

import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event, Thread

# IPv4's and UDP's.
HEADER_BYTES = 20 + 8

MAX_DATAGRAM_BYTES = 65_535

# Room for a burst of handshakes, whose repeats would be counted.
BUFFER_BYTES = 4 << 20

# How soon it sees that it should stop.
WAKE_SECONDS = 0.2


@dataclass(frozen=True)
class Datagram:
    at: float
    is_up: bool
    size: int


@contextmanager
def relay(address: str) -> Iterator[tuple[str, list[Datagram]]]:
    """Gives the address to use in place of the gateway's, and a list that grows. Sizes include the headers."""
    host, _, port = address.rpartition(":")
    gateway, done = (host, int(port)), Event()
    datagrams: list[Datagram] = []

    def forward(door: socket.socket) -> None:
        client = None
        while not done.is_set():
            try:
                data, sender = door.recvfrom(MAX_DATAGRAM_BYTES)
            except TimeoutError:
                continue
            is_up = sender != gateway
            client = sender if is_up else client
            datagrams.append(Datagram(time.time(), is_up, HEADER_BYTES + len(data)))
            if client:
                door.sendto(data, gateway if is_up else client)

    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as door:
        door.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, BUFFER_BYTES)
        door.bind(("127.0.0.1", 0))
        door.settimeout(WAKE_SECONDS)
        thread = Thread(target=forward, args=[door])
        thread.start()
        try:
            yield f"127.0.0.1:{door.getsockname()[1]}", datagrams
        finally:
            done.set()
            thread.join()
