"""Reading GenAI spans as they start and end. OpenTelemetry is not imported: it calls by name."""

from collections.abc import Iterator
from typing import Any
from weakref import WeakValueDictionary

from ..core.channel import Channel
from ..core.events import Event
from ..core.meter import Meter
from ..formats.otel import OTelDecoder


class SpanProcessor:
    """Give it to `TracerProvider.add_span_processor`. It changes no span, and never raises."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._decoder = OTelDecoder()
        self._channel = Channel(OTelDecoder.format)
        self._running: WeakValueDictionary[int, Any] = WeakValueDictionary()

    def on_start(self, span: Any, parent_context: object = None) -> None:
        self._record(self._started(span))

    def _on_ending(self, span: Any) -> None:
        """The SDK calls this on every processor, while the span can still be changed."""

    def on_end(self, span: Any) -> None:
        self._record(self._ended(span))

    def shutdown(self) -> None:
        """Nothing is buffered, and the monitor outlives the provider."""

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return True

    def _started(self, span: Any) -> Iterator[Event]:
        self._running[span.context.span_id] = span
        # Many instrumentations say what a span is only after they have started it.
        if span.parent and (parent := self._running.get(span.parent.span_id)):
            yield from self._decoder.begin(parent)
        yield from self._decoder.begin(span)

    def _ended(self, span: Any) -> Iterator[Event]:
        self._running.pop(span.context.span_id, None)
        yield from self._decoder.decode(span)

    def _record(self, events: Iterator[Event]) -> None:
        meter = self._meter
        has_news = False
        with meter.lock, meter.faults:
            for event in events:
                has_news = True
                meter.record(self._channel, [event])
        if has_news:
            meter.publish()
