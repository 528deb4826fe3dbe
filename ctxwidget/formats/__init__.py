"""One decoder for each wire format, and what a third party needs to write another."""

from ..core.events import CapacityStated, CompactionSeen, Event, RequestStarted, RequestUpdated
from ..core.usage import Usage
from .decoder import Decoder
from .registry import register

__all__ = [
    "CapacityStated",
    "CompactionSeen",
    "Decoder",
    "Event",
    "RequestStarted",
    "RequestUpdated",
    "Usage",
    "register",
]
