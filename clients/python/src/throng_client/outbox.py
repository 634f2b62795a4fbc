"""The events that have no verdict yet."""

import asyncio
import time
from collections import deque
from itertools import islice

from . import wire
from .errors import Closed, Malformed
from .model import Verdict

# More would only wait in aioquic's buffer, and be sent twice after a failure.
MAX_EVENTS_IN_FLIGHT = 4096


class Outbox:
    def __init__(self, max_events: int, max_bytes: int) -> None:
        self._max_events = max_events
        self._max_bytes = max_bytes
        self._events: deque[tuple[bytes, asyncio.Future[Verdict]]] = deque()
        self._bytes = 0
        self._first = 0
        self._sent = 0
        self._progress_at = 0.0

    def __len__(self) -> int:
        return len(self._events)

    def has_room(self, event: bytes) -> bool:
        return len(self._events) < self._max_events and self._bytes + len(event) <= self._max_bytes

    def add(self, event: bytes) -> asyncio.Future[Verdict]:
        verdict: asyncio.Future[Verdict] = asyncio.get_running_loop().create_future()
        self._events.append((event, verdict))
        self._bytes += len(event)
        return verdict

    def rewind(self) -> None:
        self._sent = 0

    def next_frame(self) -> bytes | None:
        if self._sent == min(len(self._events), MAX_EVENTS_IN_FLIGHT):
            return None
        if self._sent == 0:
            self._progress_at = time.monotonic()
        unsent = islice(self._events, self._sent, MAX_EVENTS_IN_FLIGHT)
        frame, count = wire.events(self._first + self._sent, (event for event, _ in unsent))
        self._sent += count
        return frame

    def settle(self, ack: wire.Ack) -> None:
        if ack.first != self._first or len(ack.verdicts) > self._sent:
            raise Malformed("an ACK is out of sequence")
        for verdict in ack.verdicts:
            event, future = self._events.popleft()
            self._bytes -= len(event)
            if not future.done():
                future.set_result(verdict)
        self._first += len(ack.verdicts)
        self._sent -= len(ack.verdicts)
        self._progress_at = time.monotonic()

    def stalled_for(self) -> float:
        """The seconds for which a verdict has been due, with none coming."""
        return time.monotonic() - self._progress_at if self._sent else 0

    def abandon(self) -> None:
        while self._events:
            _, future = self._events.popleft()
            if not future.done():
                future.set_exception(Closed("the client closed before the verdict came"))
                # Verdicts may be ignored, so asyncio should not log that this one was.
                future.exception()
