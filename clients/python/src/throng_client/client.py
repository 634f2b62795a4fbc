"""Keeps a connection to some gateway, and carries the outbox and the inbox from one to the next."""

import asyncio
import logging
import random
import secrets
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Self

from cryptography import x509

from . import wire
from .changes import Changes
from .connection import Connection, Dialer
from .errors import Closed, LinkError, Malformed, OutboxFull, Refused, Unauthorized, Untrusted
from .inbox import Inbox
from .model import Event, Gateway, Interests, Message, Value, Verdict
from .outbox import Outbox
from .query import Queries, Query

log = logging.getLogger("throng_client")

IDLE_MARGIN_SECONDS = 5
MAX_IDLE_SECONDS = 3600
# A gateway that welcomes a client and then drops it must not reset the back-off.
STEADY_SECONDS = 5
# Events wait meanwhile, so this is well under the default lateness.
FINISH_SECONDS = 1


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Times are in seconds. docs/python.md says what each setting does."""

    outbox_events: int = 10_000
    outbox_bytes: int = 8 << 20
    keep_alive: float = 20
    connect_timeout: float = 5
    verdict_timeout: float = 10
    first_pause: float = 0.25
    max_pause: float = 30
    linger: float = 5

    def __post_init__(self) -> None:
        for field in fields(self):
            if not getattr(self, field.name) > 0:
                raise ValueError(f"{field.name} must be positive")
        if self.outbox_bytes < wire.MAX_EVENT_BYTES:
            raise ValueError(f"outbox_bytes must be at least {wire.MAX_EVENT_BYTES}, so that any event fits")
        if self.idle_timeout > MAX_IDLE_SECONDS:
            raise ValueError(f"keep_alive makes the idle timeout longer than {MAX_IDLE_SECONDS} s")

    @property
    def idle_timeout(self) -> float:
        return 2 * self.keep_alive + IDLE_MARGIN_SECONDS


class Client:
    """One mobile node. Within `async with`, it connects in the background and never gives up.

    Each gateway needs a fingerprint, unless `authority` names a PEM file of the certificates to trust.
    `last_message` is the number of the last message that an earlier run of the program has handled.
    """

    def __init__(
        self,
        id: str,
        gateways: Sequence[Gateway],
        *,
        token: str | None = None,
        authority: str | PathLike[str] | None = None,
        follow: bool = True,
        last_message: int | None = None,
        settings: Settings | None = None,
    ) -> None:
        if not gateways:
            raise ValueError("a client needs at least one gateway")
        if any((gateway.fingerprint is None) == (authority is None) for gateway in gateways):
            raise ValueError("give either a fingerprint for each gateway, or an authority")
        certificates = None if authority is None else Path(authority).read_bytes()
        if certificates is not None:
            # Or a bad file would show only as handshakes that fail.
            x509.load_pem_x509_certificates(certificates)
        self._settings = settings = settings or Settings()
        self._hello = wire.hello(id, secrets.randbits(64), token, follow, asks=True)
        self._changes = Changes()
        self._dialer = Dialer(certificates, settings.connect_timeout, settings.idle_timeout, self._changes)
        self._outbox = Outbox(settings.outbox_events, settings.outbox_bytes)
        self._inbox = Inbox(last_message)
        self._queries = Queries(self._changes)
        self._configured = list(gateways)
        self._listed: list[Gateway] = []
        self._wanted: Interests | None = None
        self._asked: Interests | None = None
        self._granted: Interests | None = None
        self._connection: Connection | None = None
        self._move: asyncio.Task[Connection] | None = None
        self._failure: LinkError | None = None
        self._task: asyncio.Task[None] | None = None
        self._closed = False

    async def __aenter__(self) -> Self:
        if self._task:
            raise RuntimeError("a client can be entered only once")
        self._task = asyncio.create_task(self._run())
        return self

    async def __aexit__(self, *_: object) -> None:
        assert self._task
        try:
            with suppress(TimeoutError, Closed):
                await asyncio.wait_for(self.flush(), self._settings.linger)
        finally:
            self._closed = True
            self._changes.notify()
            if not self._connection:
                self._task.cancel()
            await asyncio.wait([self._task])
            self._outbox.abandon()
            self._queries.end(Closed("the client is closed"))
        if not self._task.cancelled():
            self._task.result()

    @property
    def gateway(self) -> Gateway | None:
        """The one that the client is connected to."""
        return self._connection.gateway if self._connection else None

    async def connected(self) -> Gateway:
        """Waits for a connection. Raises a LinkError if all gateways fail first, though the client keeps trying."""
        earlier = self._failure
        await self._until(lambda: self._connection or self._failure is not earlier)
        if self._connection:
            return self._connection.gateway
        assert self._failure
        raise self._failure

    async def send(self, event: Event) -> asyncio.Future[Verdict]:
        """Waits for room in the outbox, and returns the future verdict. Cancelling that does not recall the event."""
        encoded = wire.event(event)
        await self._until(lambda: self._outbox.has_room(encoded))
        return self._enqueue(encoded)

    def send_nowait(self, event: Event) -> asyncio.Future[Verdict]:
        """Like `send`, but raises OutboxFull where that would wait."""
        self._check_open()
        encoded = wire.event(event)
        if not self._outbox.has_room(encoded):
            raise OutboxFull(f"{len(self._outbox)} events wait for their verdicts")
        return self._enqueue(encoded)

    async def flush(self) -> None:
        """Waits until every event has its verdict."""
        await self._until(lambda: not self._outbox)

    async def listen(self, *, groups: Sequence[str] = (), streams: Sequence[str] = ()) -> Interests:
        """Asks for messages, with these groups and streams in place of any earlier ones. Returns those granted."""
        if isinstance(groups, str) or isinstance(streams, str):
            raise TypeError("groups and streams are lists of names")
        wanted = Interests(tuple(groups), tuple(streams))
        # So that the caller gets the error for a bad name.
        wire.interests(wanted)
        self._wanted, self._granted = wanted, None
        self._changes.notify()
        await self._until(lambda: self._granted)
        assert self._granted
        return self._granted

    async def receive(self) -> Message:
        """The next message, which counts as delivered from now on. None come before `listen` is called."""
        while True:
            await self._until(lambda: self._inbox)
            if message := self._inbox.take():
                return message

    async def messages(self) -> AsyncIterator[Message]:
        """What `receive` returns, until the client closes."""
        with suppress(Closed):
            while True:
                yield await self.receive()

    def query(
        self,
        network: str,
        *,
        radius: float,
        history: float,
        sensitivity: float,
        route: Sequence[tuple[float, float]] = (),
        **terms: Value,
    ) -> Query:
        """Runs a network on the events within `radius` metres of this client, from `history` seconds ago on.

        The area follows each time that its own reports have gone `sensitivity` metres. docs/moving.md has more terms.
        """
        self._check_open()
        terms |= {"radius": radius, "history": round(history * 1000), "sensitivity": sensitivity}
        return self._queries.start(network, terms, route)

    async def _until(self, condition: Callable[[], object]) -> None:
        self._check_open()
        await self._changes.until(lambda: self._closed or condition())
        self._check_open()

    def _check_open(self) -> None:
        if self._closed or not self._task:
            raise Closed("the client is used outside its `async with`, or has failed")

    def _enqueue(self, encoded: bytes) -> asyncio.Future[Verdict]:
        verdict = self._outbox.add(encoded)
        self._changes.notify()
        return verdict

    async def _run(self) -> None:
        last: Gateway | None = None
        pause = self._settings.first_pause
        try:
            while not self._closed:
                failures: list[LinkError] = []
                for gateway in fail_over_order(self._listed, self._configured, last):
                    if last or failures:
                        await asyncio.sleep(random.uniform(0, self._settings.first_pause if failures else pause))
                    try:
                        connection = await self._dialer.open(gateway, self._hello)
                    except LinkError as error:
                        log.warning("%s", error)
                        failures.append(error)
                        continue
                    since = time.monotonic()
                    last = await self._serve_and_move(connection)
                    if time.monotonic() - since >= STEADY_SECONDS:
                        pause = self._settings.first_pause / 2
                    break
                else:
                    last = gateway
                    # A refusal says more than a gateway that is down.
                    self._failure = max(failures, key=lambda error: isinstance(error, Unauthorized | Untrusted))
                    self._changes.notify()
                pause = min(2 * pause, self._settings.max_pause)
        finally:
            self._closed = True
            self._outbox.abandon()
            self._queries.end(Closed("the client is closed, or has failed"))
            self._changes.notify()

    async def _serve_and_move(self, connection: Connection) -> Gateway:
        """Uses this connection and those that it moves to, and returns the gateway of the last."""
        while True:
            log.info("connected to %s", connection.gateway.address)
            self._connection, self._asked, self._granted = connection, None, None
            self._outbox.rewind()
            self._queries.rewind()
            self._changes.notify()
            cause = None
            try:
                await self._serve(connection)
                await self._finish(connection)
            except LinkError as error:
                log.warning("%s", error)
                cause = error
            finally:
                connection.end(cause)
                self._connection = None
                self._inbox.forget()
                successor = await self._end_move()
            if not successor:
                return connection.gateway
            connection = successor

    async def _serve(self, connection: Connection) -> None:
        """Returns when the client closes, or is welcomed where it moves to."""
        sent: Interests | None = None
        while not self._closed:
            while frame := connection.read():
                self._handle(frame, connection)
            if self._move and self._move.done():
                if not (error := self._move.exception()):
                    return
                log.warning("staying, as the move failed: %s", error)
                self._move = None
            # One at a time, so that a GRANTED is known to answer the latest.
            if self._wanted and self._wanted is not sent and not self._asked:
                sent = self._asked = self._wanted
                connection.write(wire.interests(sent))
            if not connection.takes_queries:
                self._queries.end(Refused("the gateway is of a release that has no moving queries"))
            for request in self._queries.due_frames():
                connection.write(request)
            while events := self._outbox.next_frame():
                connection.write(events)
            patience = self._settings.verdict_timeout - self._outbox.stalled_for()
            if patience <= 0:
                raise LinkError(f"{connection.gateway.address} gave no verdict in {self._settings.verdict_timeout} s")
            await self._changes.wait(min(patience, connection.keep_alive(self._settings.keep_alive)))

    def _handle(self, frame: wire.Frame, connection: Connection) -> None:
        match frame:
            case wire.Ack():
                self._outbox.settle(frame)
            case Message() if self._wanted:
                self._inbox.add(frame, connection)
            case Interests() if self._asked:
                if self._asked is self._wanted:
                    self._granted = frame
                self._asked = None
            case wire.Answered():
                self._queries.add(frame)
            case wire.Gateways():
                self._listed = frame.entries
                if frame.move and frame.entries and not self._move:
                    self._move = asyncio.create_task(self._dialer.open(frame.entries[0], self._hello))
                    self._move.add_done_callback(lambda _: self._changes.notify())
            case _:
                raise Malformed(f"a frame is out of place: {type(frame).__name__}")
        self._changes.notify()

    async def _finish(self, connection: Connection) -> None:
        """Lets receipts and verdicts arrive. An event sent again might be called late, though it was on time here."""
        self._inbox.forget()
        connection.write(b"", last=True)
        deadline = time.monotonic() + FINISH_SECONDS
        with suppress(LinkError):
            while (left := deadline - time.monotonic()) > 0:
                while frame := connection.read():
                    if isinstance(frame, wire.Ack):
                        self._outbox.settle(frame)
                        self._changes.notify()
                await self._changes.wait(left)

    async def _end_move(self) -> Connection | None:
        """The connection that a move under way leads to, if the client still needs it."""
        move, self._move = self._move, None
        if not move:
            return None
        if self._closed and move.cancel():
            await asyncio.wait([move])
            return None
        try:
            successor = await move
        except LinkError as error:
            log.warning("%s", error)
            return None
        if self._closed:
            successor.end()
            return None
        return successor


def fail_over_order(listed: list[Gateway], configured: list[Gateway], last: Gateway | None) -> list[Gateway]:
    """Round each list from the entry after `last`, whose own turn comes at the very end."""
    order: list[Gateway] = []
    for gateways in (listed, configured):
        start = gateways.index(last) + 1 if last in gateways else 0
        order += gateways[start:] + gateways[:start]
    return sorted(dict.fromkeys(order), key=lambda gateway: gateway == last)
