"""One QUIC connection to one gateway, from the handshake to the close."""

import asyncio
import socket
import ssl
import time
from dataclasses import dataclass

from aioquic.asyncio.protocol import QuicConnectionProtocol
from aioquic.quic import events
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.connection import QuicConnection
from aioquic.quic.packet import QuicErrorCode, QuicProtocolVersion
from aioquic.tls import AlertDescription
from cryptography.hazmat.primitives.hashes import SHA256

from . import wire
from .changes import Changes
from .errors import LinkError, Malformed, Unauthorized, Untrusted
from .model import Gateway

ALPN = "throng/1"
STREAM = 0
CLOSE_DONE = 0
CLOSE_MALFORMED = 1
CLOSE_UNAUTHORIZED = 5
CERTIFICATE_ERRORS = {
    QuicErrorCode.CRYPTO_ERROR + alert
    for alert in (AlertDescription.bad_certificate, AlertDescription.certificate_expired)
}

MAX_ADDRESSES_OF_HOST = 4
# Twice what 64 messages and 64 answers of the greatest size take. aioquic grants credit whether or not data is read.
MAX_UNREAD_BYTES = 12 << 20


@dataclass(frozen=True)
class Dialer:
    """What all of a client's connections share. Without an `authority`, in PEM, gateways are pinned."""

    authority: bytes | None
    connect_timeout: float
    idle_timeout: float
    changes: Changes

    async def open(self, gateway: Gateway, hello: bytes) -> "Connection":
        """A connection that the gateway has welcomed."""
        try:
            async with asyncio.timeout(self.connect_timeout):
                found = await asyncio.get_running_loop().getaddrinfo(*gateway.host_and_port(), type=socket.SOCK_DGRAM)
        except (OSError, UnicodeError) as error:
            raise LinkError(f"cannot resolve {gateway.address}: {error!r}") from error
        for family, _, _, _, address in found[:MAX_ADDRESSES_OF_HOST]:
            try:
                return await self._open_at(gateway, hello, family, address)
            except TimeoutError:
                problem = f"no answer in {self.connect_timeout} s"
            except OSError as error:
                problem = str(error)
        raise LinkError(f"cannot reach {gateway.address}: {problem}")

    async def _open_at(self, gateway: Gateway, hello: bytes, family: int, address: object) -> "Connection":
        configuration = QuicConfiguration(
            alpn_protocols=[ALPN],
            supported_versions=[QuicProtocolVersion.VERSION_1],
            server_name=gateway.host_and_port()[0],
            idle_timeout=self.idle_timeout,
            cadata=self.authority,
            # Even with CERT_NONE, aioquic verifies the handshake's signature with the certificate's key.
            verify_mode=ssl.CERT_NONE if self.authority is None else ssl.CERT_REQUIRED,
        )
        _, connection = await asyncio.get_running_loop().create_datagram_endpoint(
            lambda: Connection(QuicConnection(configuration=configuration), gateway, hello, self.changes), family=family
        )
        try:
            connection.connect(address)
            async with asyncio.timeout(self.connect_timeout):
                await self.changes.until(connection.is_welcomed)
        except BaseException as error:
            connection.end(error)
            raise
        return connection


class Connection(QuicConnectionProtocol):
    def __init__(self, quic: QuicConnection, gateway: Gateway, hello: bytes, changes: Changes) -> None:
        super().__init__(quic)
        self.gateway = gateway
        self.takes_queries = False
        self._hello = hello
        self._changes = changes
        self._unread = bytearray()
        self._failure: LinkError | None = None
        self._finished = False
        self._clock_offset: float | None = None
        self._quiet_since = time.monotonic()

    def quic_event_received(self, event: events.QuicEvent) -> None:
        if self._failure:
            return
        match event:
            case events.HandshakeCompleted():
                self._greet(event)
            case events.StreamDataReceived() if event.stream_id == STREAM:
                self._quiet_since = time.monotonic()
                self._unread += event.data
                if len(self._unread) > MAX_UNREAD_BYTES:
                    self._failure = Malformed(f"over {MAX_UNREAD_BYTES} bytes came at once")
                elif event.end_stream:
                    self._failure = LinkError(f"{self.gateway.address} finished the stream")
            case events.StreamReset() | events.StopSendingReceived():
                self._failure = LinkError(f"{self.gateway.address} broke off the stream")
            case events.ConnectionTerminated():
                self._failure = self._explain(event)
        self._changes.notify()

    def _greet(self, handshake: events.HandshakeCompleted) -> None:
        if self.quic_connection.configuration.verify_mode == ssl.CERT_NONE:
            found = handshake.peer_certificates[0].fingerprint(SHA256()).hex()
            if found != (self.gateway.fingerprint or "").lower():
                self._failure = Untrusted(f"{self.gateway.address} has the fingerprint {found}, which is not pinned")
                return
        self.write(self._hello)

    def _explain(self, close: events.ConnectionTerminated) -> LinkError:
        text = f"the connection to {self.gateway.address} ended with code {close.error_code}: {close.reason_phrase}"
        # Only QUIC's own closes name a frame type, and their codes mean other things.
        if close.frame_type is None:
            return Unauthorized(text) if close.error_code == CLOSE_UNAUTHORIZED else LinkError(text)
        return Untrusted(text) if close.error_code in CERTIFICATE_ERRORS else LinkError(text)

    def is_welcomed(self) -> bool:
        if self._clock_offset is None and (frame := self.read()):
            if not isinstance(frame, wire.Welcome):
                raise Malformed("the first frame is not WELCOME")
            self._clock_offset = frame.clock - uptime() * 1000
            self.takes_queries = frame.takes_queries
        return self._clock_offset is not None

    def clock(self) -> float:
        """The gateway's time, in milliseconds since the Unix epoch."""
        return uptime() * 1000 + (self._clock_offset or 0)

    def read(self) -> wire.Frame | None:
        """The next frame, if it has come. After the last one, this raises the reason for the end."""
        frame = wire.take_frame(self._unread)
        if frame is None and self._failure:
            raise self._failure
        return frame

    def write(self, frame: bytes, *, last: bool = False) -> None:
        """Drops the frame once the stream has ended, as the next connection makes up for it."""
        if not (self._finished or self._failure or self.quic_connection.is_closing()):
            self._finished = last
            self.quic_connection.send_stream_data(STREAM, frame, end_stream=last)
            self.transmit()

    def keep_alive(self, interval: float) -> float:
        """Pings if that is due, and returns the seconds until it next is."""
        if (left := self._quiet_since + interval - time.monotonic()) > 0:
            return left
        self._quiet_since = time.monotonic()
        if not self.quic_connection.is_closing():
            self.quic_connection.send_ping(0)
            self.transmit()
        return interval

    def end(self, cause: BaseException | None = None) -> None:
        if isinstance(cause, Malformed):
            self.close(CLOSE_MALFORMED, str(cause))
        else:
            self.close(CLOSE_DONE)
        if self._transport:
            self._transport.close()


def uptime() -> float:
    """In seconds, on a clock that cannot be set, and that runs on while the device is suspended."""
    clock = getattr(time, "CLOCK_BOOTTIME", getattr(time, "CLOCK_MONOTONIC", None))
    return time.monotonic() if clock is None else time.clock_gettime(clock)
