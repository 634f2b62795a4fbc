"""Queries that move with the client's own location reports. See docs/moving.md."""

from collections import deque
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count

from . import wire
from .changes import Changes
from .errors import Closed, Malformed, Refused
from .model import Answer, Caveat, Result, Switch, Value


class Query:
    """A moving query that runs. It outlives connections, until it is cancelled or its client is closed."""

    def __init__(self, number: int, head: bytes, route: bytes, changes: Changes) -> None:
        self._number = number
        self._head = head
        self._route = route
        self._changes = changes
        # Of the last answer that has arrived.
        self._switch: Switch | None = None
        self._bookmark = b""
        self._mark = (0, 0)
        # By frame, and none is empty.
        self._waiting: deque[deque[Answer]] = deque()
        self._end: Exception | None = None
        # What this connection knows.
        self._told_route: bytes | None = None
        self._credit = 0

    async def next(self) -> Answer:
        """Each answer comes once, and in order. After the last, this raises Refused or Closed."""
        await self._changes.until(lambda: self._waiting or self._end)
        if self._end and not self._waiting:
            raise self._end
        answer = self._waiting[0].popleft()
        if not self._waiting[0]:
            self._waiting.popleft()
            self._changes.notify()
        return answer

    async def __aiter__(self) -> AsyncIterator[Answer]:
        with suppress(Closed):
            while True:
                yield await self.next()

    def set_route(self, points: Sequence[tuple[float, float]]) -> None:
        """With no points, the last reports predict the way again."""
        self._route = wire.route(points)
        self._changes.notify()

    def cancel(self) -> None:
        self._waiting.clear()
        self._end = Closed("the query was cancelled")
        self._changes.notify()

    def _due(self) -> Iterator[bytes]:
        if self._told_route is None:
            yield wire.query(self._number, self._head, self._route, self._bookmark, self._mark)
        elif self._told_route != self._route:
            yield wire.reroute(self._number, self._route)
        self._told_route = self._route
        room = wire.QUERY_WINDOW - len(self._waiting) - self._credit
        if room >= wire.QUERY_WINDOW // 2:
            self._credit += room
            yield wire.credit(self._number, room)

    def _add(self, frame: wire.Answered) -> None:
        answers: list[Answer] = []
        match frame.answer:
            case Refused() as refusal:
                self._end = refusal
                return
            case Switch() as switch if self._credit:
                self._switch, self._bookmark, self._mark = switch, frame.bookmark, (switch.since, 0)
                answers.append(switch)
            case Caveat() as caveat if self._credit:
                answers.append(caveat)
            case list() as events if self._credit and self._switch:
                for event in events:
                    self._mark = (event.time, self._mark[1] + 1 if event.time == self._mark[0] else 1)
                    is_history = event.time < self._switch.live_from
                    answers.append(Result(event, self._switch.region, self._switch.since, is_history))
            case _:
                raise Malformed("a moving query got an answer that was not due")
        self._credit -= 1
        if answers:
            self._waiting.append(deque(answers))


class Queries:
    """Those of one client, from one connection to the next."""

    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self._open: dict[int, Query] = {}
        self._numbers = count(1)

    def start(self, network: str, terms: Mapping[str, Value], route: Sequence[tuple[float, float]]) -> Query:
        if sum(not query._end for query in self._open.values()) >= wire.MAX_QUERIES:
            raise ValueError(f"a client may have {wire.MAX_QUERIES} moving queries at once")
        number = next(self._numbers)
        self._open[number] = Query(number, wire.query_head(network, terms), wire.route(route), self._changes)
        self._changes.notify()
        return self._open[number]

    def rewind(self) -> None:
        """There is a new connection."""
        for query in self._open.values():
            query._told_route, query._credit = None, 0

    def due_frames(self) -> Iterator[bytes]:
        for number in [number for number, query in self._open.items() if query._end]:
            if self._open.pop(number)._told_route is not None:
                yield wire.cancel(number)
        for query in self._open.values():
            yield from query._due()

    def add(self, frame: wire.Answered) -> None:
        if (query := self._open.get(frame.number)) and not query._end:
            query._add(frame)

    def end(self, cause: Exception) -> None:
        while self._open:
            _, query = self._open.popitem()
            query._end = query._end or cause
            self._changes.notify()
