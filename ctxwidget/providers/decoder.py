"""What a wire format has to provide, and what the decoders of model APIs share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import msgspec

from ..core.caching import CacheRules
from ..core.events import Event, RequestStarted, RequestUpdated
from ..core.records import Venue
from ..prompts.labelling import Labeller
from ..prompts.parser import RequestParser
from .fields import seconds
from .model_lists import ModelList


class Decoder(ABC):
    """Turns one input's events, as dicts or SDK objects, into neutral ones. It does no I/O.

    One instance reads one input in order, which may be one response or many, and may keep state.

    Attributes:
        format: The format's name.
        paths: How the URL path of a request in this format ends, so that `watch` finds it.
        parser: Reads a request's body, and so says whether a call to such a path is its own.
        venue: "harness" for an agent program, which says where its turns end; "local" for a
            server that runs the model itself; else "api".
        overflow_wordings: Patterns for the errors that refuse too long a prompt, in which
            `{window}` and `{prompt}` stand for the figures that they state.
        model_lists: Where its servers state their models' windows.
        regional_url: A pattern for URLs that choose a region with its own prices, as group 1.
        prices: By model, US dollars a million tokens, for models that the catalogue lacks.
        cache_rules: How its cache works, in place of the core's table.
        sequel_path: A pattern for paths that fetch or cancel a response, with its id as group 1.
        side: The name of a conversation for its requests, which takes the gauge from no other.
        is_aside: Its requests are billed, and are never context or part of a turn.
        session: A harness sets this to the session that its latest event was of.
        is_replay: Set on an instance that reads a finished file, at whose end `finish` is called.
        labeller: Set if the user names tool calls, for a harness that reads its own items.
    """

    format: ClassVar[str]
    paths: ClassVar[tuple[str, ...]] = ()
    parser: ClassVar[RequestParser | None] = None
    venue: ClassVar[Venue] = "api"
    overflow_wordings: ClassVar[tuple[str, ...]] = ()
    model_lists: ClassVar[tuple[ModelList, ...]] = ()
    regional_url: ClassVar[str | None] = None
    prices: ClassVar[Mapping[str, Mapping[str, float]]] = {}
    cache_rules: ClassVar[CacheRules | None] = None
    sequel_path: ClassVar[str | None] = None
    side: ClassVar[str | None] = None
    is_aside: ClassVar[bool] = False
    session: str = ""
    is_replay: bool = False
    labeller: Labeller | None = None

    @property
    def form(self) -> str | None:
        """Which of its harness's outputs the latest event is from, if it may retrace another."""
        return self.format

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


class ApiDecoder(Decoder):
    """Reads responses that follow one another, whole or streamed."""

    def __init__(self) -> None:
        self._is_open = False
        self._is_sum = False

    def decode(self, event: object) -> Iterator[Event]:
        try:
            yield from self._read(event)
        except ValueError:
            # A request was made, so the earlier reading must not pass for a fresh one.
            yield self._news(outcome="incomplete")
            raise

    @abstractmethod
    def _read(self, event: object) -> Iterable[Event]: ...

    def _news(self, **facts: Any) -> RequestUpdated:
        """News about the response under way, or the start of one if there is none."""
        news = (RequestUpdated if self._is_open else RequestStarted)(**facts)
        # A server tool shows before the counts that it turns into a sum.
        self._is_sum = news.is_sum = news.is_sum or (self._is_open and self._is_sum)
        self._is_open = news.outcome is None
        return news

    def _failure(self, response_id: str | None = None) -> RequestUpdated:
        """An error breaks off the response under way. With none, it is a refusal."""
        if self._is_open:
            return self._news(id=response_id, outcome="failed")
        return self._news(outcome="failed", has_final_usage=True)

    def _time(self, stamp: object) -> float | None:
        """A server's stamp is coarse and from another clock, so it is only used in a replay."""
        return seconds(stamp) if self.is_replay else None
