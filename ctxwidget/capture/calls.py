"""One observed request, from its body to the end of its response."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..core.channel import DEFAULT_CONVERSATION, Channel
from ..core.events import Event, InputEnded, RequestStarted
from ..core.meter import Meter
from ..core.records import Outcome, Request
from ..formats.decoder import Decoder


class Call:
    def __init__(self, meter: Meter, decoder: Decoder, channel: Channel) -> None:
        self._meter, self._decoder, self._channel = meter, decoder, channel
        self.skips_bytes = decoder.skips_bytes

    @property
    def request(self) -> Request | None:
        seq = self._channel.current.get(self._channel.conversation)
        return None if seq is None else self._meter.ledger.request(seq)

    def feed_json(self, data: bytes) -> None:
        with self._meter.faults:
            self._apply(self._decoder.decode_json(data))

    def feed(self, event: object) -> None:
        with self._meter.faults:
            if not self._decoder.skips(event):
                self._apply(self._decoder.decode(event))

    def refused(self, status: int, body: bytes | Mapping[str, Any]) -> None:
        self.abort("failed")

    def finish(self) -> None:
        with self._meter.faults:
            self._apply([*self._decoder.finish(), InputEnded()])

    def abort(self, outcome: Outcome) -> None:
        with self._meter.faults:
            self._apply([InputEnded(outcome=outcome)])

    def _apply(self, events: Iterable[Event]) -> None:
        self._meter.apply(self._channel, events)


def begin_call(
    meter: Meter,
    decoder_type: type[Decoder],
    *,
    body: bytes | Mapping[str, Any],
    path: str,
    host: str,
    scope: Any,
) -> Call | None:
    key = scope.conversation or DEFAULT_CONVERSATION
    channel = Channel(decoder_type.format, key, is_one_request=True, is_summary=scope.is_summary)
    meter.apply(channel, [RequestStarted()])
    return Call(meter, decoder_type(), channel)


def begin_execution(meter: Meter) -> None:
    """A cell or an outermost `watch` block begins."""
