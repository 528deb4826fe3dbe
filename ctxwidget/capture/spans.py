"""Reading GenAI spans as they start and end. OpenTelemetry is not imported: it calls by name."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

from ..core.meter import Meter
from ..providers.otel.spans import RunningSpan
from ..recording.labels import current_label
from ..recording.recorder import Input, Label, recorder_of
from .taps.watchers import current_watchers, meters_of


class _Start(NamedTuple):
    """Where a span began: under which of the user's labels, and at which seq of the ledger."""

    label: Label
    seq: int


class SpanProcessor:
    """Give it to `TracerProvider.add_span_processor`. It changes no span, and never raises."""

    def __init__(self, meter: Meter) -> None:
        self._meter, self._recorder = meter, recorder_of(meter)
        # One input for all labels, since a span's place depends on the spans above it.
        self._input: Input = self._recorder.open("traced")
        self._running: WeakValueDictionary[int, Any] = WeakValueDictionary()
        self._starts: WeakKeyDictionary[Any, _Start] = WeakKeyDictionary()

    def on_start(self, span: Any, parent_context: object = None) -> None:
        meter = self._meter
        with self._recorder.guard:
            self._running[span.context.span_id] = span
            self._starts[span] = _Start(current_label(meter), meter.ledger.next_seq)
            # Under `watch`, the tap shows the request as it is sent.
            announces = meter not in meters_of(current_watchers())
            # Many instrumentations say what a span is only after they have started it.
            parent = self._running.get(span.parent.span_id) if span.parent else None
            for each in (span,) if parent is None else (parent, span):
                self._feed(RunningSpan(each, announces), self._starts[each])

    def _on_ending(self, span: Any) -> None:
        """The SDK calls this on every processor, while the span can still be changed."""

    def on_end(self, span: Any) -> None:
        with self._recorder.guard:
            running = self._running.pop(span.context.span_id, None)
            unseen = _Start(current_label(self._meter), 0)
            self._feed(span, unseen if running is None else self._starts.pop(running))

    def shutdown(self) -> None:
        """Nothing is buffered, and the monitor outlives the provider."""

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return True

    def _feed(self, span: object, start: _Start) -> None:
        self._input.feed_under(start.label, start.seq, span)
