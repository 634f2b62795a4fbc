"""An asyncio client for Throng's link protocol. See docs/python.md."""

from .client import Client, Settings
from .errors import Closed, LinkError, OutboxFull, Refused, Unauthorized, Untrusted
from .model import (
    Answer,
    Caveat,
    Event,
    Gateway,
    Interests,
    Message,
    Region,
    Result,
    Status,
    Switch,
    Value,
    Verdict,
    location_report,
)
from .query import Query

__all__ = [
    "Answer",
    "Caveat",
    "Client",
    "Closed",
    "Event",
    "Gateway",
    "Interests",
    "LinkError",
    "Message",
    "OutboxFull",
    "Query",
    "Refused",
    "Region",
    "Result",
    "Settings",
    "Status",
    "Switch",
    "Unauthorized",
    "Untrusted",
    "Value",
    "Verdict",
    "location_report",
]
