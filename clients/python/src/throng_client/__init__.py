"""An asyncio client for Throng's link protocol. See docs/python.md."""

from .client import Client, Settings
from .errors import Closed, LinkError, OutboxFull, Unauthorized, Untrusted
from .model import Event, Gateway, Interests, Message, Status, Value, Verdict, location_report

__all__ = [
    "Client",
    "Closed",
    "Event",
    "Gateway",
    "Interests",
    "LinkError",
    "Message",
    "OutboxFull",
    "Settings",
    "Status",
    "Unauthorized",
    "Untrusted",
    "Value",
    "Verdict",
    "location_report",
]
