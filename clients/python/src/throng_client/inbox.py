"""The messages that the application has not taken yet."""

from collections import deque
from typing import Protocol

from . import wire
from .errors import Malformed
from .model import Message

MAX_HELD_MESSAGES = 64


class Source(Protocol):
    """The connection that brought a message, and is owed its receipt."""

    def clock(self) -> float: ...

    def write(self, frame: bytes) -> None: ...


class Inbox:
    def __init__(self, last_taken: int | None) -> None:
        self._last_taken = last_taken
        self._held: deque[tuple[Message, Source]] = deque()

    def __len__(self) -> int:
        return len(self._held)

    def add(self, message: Message, source: Source) -> None:
        if self._last_taken is not None and message.number <= self._last_taken:
            source.write(wire.receipt(message.number, taken=True))
        elif self._held and message.number <= self._held[-1][0].number:
            source.write(wire.receipt(message.number, taken=False))
        elif len(self._held) == MAX_HELD_MESSAGES:
            raise Malformed(f"over {MAX_HELD_MESSAGES} messages have no receipt")
        else:
            self._held.append((message, source))

    def take(self) -> Message | None:
        while self._held:
            message, source = self._held.popleft()
            fresh = source.clock() < message.expires
            source.write(wire.receipt(message.number, taken=fresh))
            if fresh:
                self._last_taken = message.number
                return message
        return None

    def forget(self) -> None:
        self._held.clear()
