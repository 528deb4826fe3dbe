"""What a wire format has to provide."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar

import msgspec

from ..core.events import Event
from ..core.records import Venue


class Decoder(ABC):
    """Turns one input's events, as dicts or SDK objects, into neutral ones. It does no I/O.

    One instance reads one input in order, which may be one response or many, and may keep state.

    Attributes:
        format: The format's name.
        paths: How the URL path of a request in this format ends, so that `watch` finds it.
        venue: "harness" for an agent program, which says where its turns end; "local" for a
            server that runs the model itself; else "api".
        is_replay: Set on an instance that reads a finished file, at whose end `finish` is called.
    """

    format: ClassVar[str]
    paths: ClassVar[tuple[str, ...]] = ()
    venue: ClassVar[Venue] = "api"
    is_replay: bool = False

    @classmethod
    @abstractmethod
    def recognises(cls, event: object) -> bool:
        """Whether `event` is in this format and in no other."""

    @abstractmethod
    def decode(self, event: object) -> Iterable[Event]:
        """What `event` says. An unknown type says nothing; a bad count raises `ValueError`."""

    def decode_json(self, data: bytes) -> Iterable[Event]:
        """The same for one event's JSON. A format overrides it to parse only what it needs."""
        return self.decode(msgspec.json.decode(data))

    @classmethod
    def continues(cls, event: object) -> bool:
        """Whether `event` can only be the sequel of an earlier one, so it begins no request."""
        return False

    def skips(self, event: object) -> bool:
        """Whether `event` is sure to say nothing, like a text delta. It runs on every event,
        also of other formats, so it must be quick and must change nothing."""
        return False

    def skips_bytes(self, data: bytes) -> bool:
        """The same for the raw bytes of one or more whole events of this format."""
        return False

    def finish(self) -> Iterable[Event]:
        """What follows from the input having reached its proper end."""
        return ()
