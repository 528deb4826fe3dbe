"""Counting a call once when `watch` saw it on the wire and the user also feeds or tracks it.

The tap is always ahead of the SDK, so whatever is fed can be compared with what the tap recorded.
A response is an echo if it has a watched request's id. Without one (Bedrock, Ollama), or with one
that a framework made up (litellm, LangChain), it is an echo if it has the counts of a watched
request that nothing has echoed yet. A harness's line is an echo if it has a watched line's uuid.
"""

from collections.abc import Iterable, Iterator

from ..core.events import Event, RequestStarted, RequestUpdated
from ..core.meter import Meter
from ..core.records import Request
from ..formats.decoder import Decoder
from ..formats.provider import Recent
from ..formats.wire import field

_REQUESTS_KEPT = 1024
_LINES_KEPT = 8192


class Echoes:
    """What one meter's taps saw lately. Hold the meter's lock to use it.

    Attributes:
        requests: By seq, oldest first, whether the watched request has been echoed.
    """

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self.requests = Recent[int, bool](_REQUESTS_KEPT)
        self.lines = Recent[int, None](_LINES_KEPT)

    def expect_request(self, request: Request | None) -> None:
        if request is not None:
            self.requests[request.seq] = False

    def expect_line(self, line: object) -> None:
        if (key := _key_of(line)) is not None:
            self.lines[key] = None

    def unechoed(self, since: int = 0) -> Iterator[Request]:
        """Newest first."""
        for seq, is_echoed in reversed(self.requests.items()):
            if seq >= since and not is_echoed:
                yield self._meter.ledger.request(seq)

    def oldest_in_flight(self) -> int:
        """The first seq that a stream which has yet to be read can have."""
        in_flight = (each.seq for each in self.unechoed() if each.status == "in_flight")
        return min(in_flight, default=self._meter.ledger.next_seq)

    def claim(self, candidates: Iterable[Request]) -> bool:
        """Mark the first as echoed, and say whether there was one."""
        request = next(iter(candidates), None)
        if request is not None:
            self.requests[request.seq] = True
        return request is not None


def echoes_of(meter: Meter) -> Echoes:
    return meter.attachment(Echoes)


class Sieve:
    """Takes the echoes out of one input's events.

    Args:
        since: No watched request before this seq can be the input's.
    """

    def __init__(self, meter: Meter, decoder_type: type[Decoder], since: int = 0) -> None:
        self._meter, self._echoes = meter, echoes_of(meter)
        self._decoder_type, self._since = decoder_type, since
        self._id: str | None = None
        self._is_echo: bool | None = None
        self._undecided: list[Event] = []

    def __call__(self, raw: object, events: Iterable[Event]) -> Iterable[Event]:
        if self._decoder_type.venue == "harness":
            lines = self._echoes.lines
            return () if lines and _key_of(raw) in lines else events
        if not self._echoes.requests:
            self._is_echo = False
            return events
        return self._sift(events)

    def _sift(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            if isinstance(event, RequestUpdated):
                self._follow(event)
            if self._is_echo is None and (self._undecided or isinstance(event, RequestUpdated)):
                self._undecided.append(event)
                continue
            waiting, self._undecided = self._undecided, []
            if not self._is_echo:
                yield from (*waiting, event)

    def _follow(self, event: RequestUpdated) -> None:
        is_renamed = event.id is not None and event.id != self._id
        if is_renamed or (event.id is None and isinstance(event, RequestStarted)):
            self._id, self._is_echo = event.id, None
            self._undecided.clear()
        if self._is_echo is None:
            self._is_echo = self._judge(event)

    def _judge(self, event: RequestUpdated) -> bool | None:
        """Whether the request is an echo, or `None` until its counts tell."""
        ledger, echoes = self._meter.ledger, self._echoes
        if self._id is not None and (seq := ledger.request_ids.get(self._id)) is not None:
            return seq in echoes.requests and echoes.claim([ledger.request(seq)])
        candidates = (each for each in echoes.unechoed(self._since) if self._may_be(each))
        if event.outcome is not None or (event.usage and event.usage.prompt):
            return echoes.claim(each for each in candidates if _agrees(event, each))
        return None if any(True for _ in candidates) else False

    def _may_be(self, request: Request) -> bool:
        """In one format, two ids are two requests."""
        has_two_ids = self._id is not None and request.id is not None
        return not (has_two_ids and request.format == self._decoder_type.format)


def _agrees(event: RequestUpdated, request: Request) -> bool:
    usage = event.usage
    if usage is None:
        return True
    # A framework that reads only a stream's last event may give the prompt as 0.
    is_same_prompt = not usage.prompt or usage.prompt == request.usage.prompt
    return is_same_prompt and (event.outcome is None or usage.output == request.usage.output)


def _key_of(line: object) -> int | None:
    uuid = field(line, "uuid") or field(field(line, "data"), "uuid")
    return hash(uuid) if isinstance(uuid, str) else None
