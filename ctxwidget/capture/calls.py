"""One observed request, from its body to the end of its response."""

import ipaddress
import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

import msgspec

from ..core import events as ev
from ..core.channel import DEFAULT_CONVERSATION, Channel
from ..core.meter import Meter
from ..core.records import Outcome, Request, Venue
from ..core.usage import Usage
from ..formats.decoder import Decoder
from ..formats.errors import read_overflow
from ..formats.outlines import DIALECTS
from ..formats.outlines.replies import ReplyWriter
from .lineage import Line, Lineage
from .scopes import Scope

Body = bytes | Mapping[str, Any]

# A body that is streamed or compressed cannot be seen.
_IS_TEXT = re.compile(rb"[\s -~]{2}")


class Call:
    """A request that is on its meter. No method raises, and any thread may call them.

    Attributes:
        skips_bytes: Whether the raw bytes of some whole events are sure to say nothing.
    """

    def __init__(self, meter: Meter, decoder: Decoder, channel: Channel, line: Line | None) -> None:
        self._meter, self._decoder, self._channel, self._line = meter, decoder, channel, line
        self._seq = channel.current[channel.conversation]
        self._dialect = DIALECTS.get(decoder.format)
        self._reply: ReplyWriter | None = None
        self._is_first_event = True
        self._status = "in_flight"
        self.skips_bytes = decoder.skips_bytes

    @property
    def request(self) -> Request:
        return self._meter.ledger.request(self._seq)

    def feed_json(self, data: bytes) -> None:
        """The response's JSON, or one event's."""
        self._record(lambda: self._news(self._decoder.decode_json(data), data))

    def feed(self, event: object) -> None:
        with self._meter.faults:
            if not self._decoder.skips(event):
                self._record(lambda: self._news(self._decoder.decode(event), event))

    def refused(self, status: int, body: Body) -> None:
        """The answer was an HTTP error. It is billed nothing, and may state the window."""
        self._record(lambda: [*self._lessons(_as_json(body)), ev.InputEnded(outcome="failed")])

    def finish(self) -> None:
        """The response has been read to its end."""
        self._record(lambda: [*self._decoder.finish(), ev.InputEnded()])

    def abort(self, outcome: Outcome) -> None:
        """End the request if it is still in flight. What is read later still counts."""
        self._record(lambda: [ev.InputEnded(outcome=outcome)])

    def _record(self, read: Callable[[], list[ev.Event]]) -> None:
        meter = self._meter
        with meter.faults:
            with meter.lock:
                if not (events := read()):
                    return
                meter.record(self._channel, events)
                if self._line is not None and self.request.status != self._status:
                    self._status = self.request.status
                    meter.attachment(Lineage).note_end(self._line, self._seq, self._reply)
            meter.publish()

    def _news(self, decoded: Iterable[ev.Event], event: object) -> list[ev.Event]:
        events = list(decoded)
        outcomes = {each.outcome for each in events if isinstance(each, ev.RequestUpdated)}
        is_whole, self._is_first_event = self._is_first_event and "completed" in outcomes, False
        with self._meter.faults:
            if "failed" in outcomes:
                events += self._lessons(_as_json(event))
            else:
                events += self._read_reply(
                    event, is_whole=is_whole, is_last="completed" in outcomes
                )
        return events

    def _read_reply(self, event: object, *, is_whole: bool, is_last: bool) -> list[ev.Event]:
        dialect = self._dialect
        if dialect is None or self._line is None:
            return []
        if isinstance(event, bytes) and (is_last or dialect.reply_marker in event):
            event = msgspec.json.decode(event)
        if not isinstance(event, dict):
            return []
        self._reply = self._reply or ReplyWriter()
        self._reply.has_whole_texts |= is_whole
        dialect.read_reply(self._reply, event)
        link = dialect.link_of(event)
        return [ev.RequestUpdated(id=link)] if link else []

    def _lessons(self, error: bytes) -> list[ev.Event]:
        window, prompt = read_overflow(error)
        request = self.request
        events: list[ev.Event] = []
        if window is not None:
            events.append(ev.CapacityStated(model=request.window_model, tokens=window))
        if prompt is not None and request.usage.prompt is None:
            events.append(ev.RequestUpdated(usage=Usage(input=prompt), is_unbilled=True))
        return events


def begin_call(
    meter: Meter, decoder_type: type[Decoder], *, body: Body, path: str, host: str, scope: Scope
) -> Call | None:
    """Record that a request is being sent, by the thread or task that calls this.

    Gives `None` for a body that is plainly no request to a model. One that cannot be read is
    still billed, with all the others that nothing tells apart.
    """
    venue: Venue = decoder_type.venue
    channel = Channel(
        decoder_type.format,
        scope.conversation or DEFAULT_CONVERSATION,
        "loopback" if venue == "api" and _is_loopback(host) else venue,
        is_one_request=True,
        is_summary=scope.is_summary,
    )
    decoder, line = decoder_type(), None
    with meter.lock:
        with meter.faults:
            data = _as_json(body)
            if (dialect := DIALECTS.get(decoder_type.format)) and _IS_TEXT.match(data):
                lineage = meter.attachment(Lineage)
                outline = lineage.outliner.outline(dialect, data, path)
                if outline is None:
                    return None
                model, window = outline.envelope.model, outline.envelope.window
                if window is not None:
                    meter.record(channel, [ev.CapacityStated(model=model, tokens=window)])
                channel.is_summary |= outline.envelope.is_summary
                line = lineage.place(outline, channel, scope.conversation)
        if not channel.current:
            meter.record(channel, [ev.RequestStarted()])
        call = Call(meter, decoder, channel, line)
    meter.publish()
    return call


def begin_execution(meter: Meter) -> None:
    """A cell or an outermost `watch` block begins, whose own agent will be the main one."""
    with meter.faults, meter.lock:
        meter.attachment(Lineage).begin_execution()


def _as_json(value: object) -> bytes:
    # What is not JSON, such as an open file, is left out. Bytes become base64, as on the wire.
    return (
        value if isinstance(value, bytes) else msgspec.json.encode(value, enc_hook=lambda _: None)
    )


@lru_cache(maxsize=64)
def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host.lower().rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
