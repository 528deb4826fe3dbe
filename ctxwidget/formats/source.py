"""A decoder at work on one input."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

from ..core import events as ev
from ..core.channel import DEFAULT_CONVERSATION, Channel
from ..core.meter import Meter
from ..core.records import Outcome
from .decoder import Decoder


def _keep_all(_: object, events: Iterable[ev.Event]) -> Iterable[ev.Event]:
    return events


class Source(NamedTuple):
    """`sieve` is given an input event and what it was decoded to, and chooses what to record."""

    decoder: Decoder
    channel: Channel
    sieve: Callable[[object, Iterable[ev.Event]], Iterable[ev.Event]] = _keep_all

    @classmethod
    def open(
        cls,
        decoder_type: type[Decoder],
        conversation: str | None = None,
        *,
        is_summary: bool = False,
        is_live: bool = True,
    ) -> Self:
        channel = Channel(
            decoder_type.format,
            conversation or DEFAULT_CONVERSATION,
            decoder_type.venue,
            is_live=is_live,
            is_summary=is_summary,
        )
        decoder = decoder_type()
        decoder.is_replay = not is_live
        return cls(decoder, channel)

    @property
    def is_harness(self) -> bool:
        return self.channel.venue == "harness"

    def feed(self, meter: Meter, event: object) -> None:
        """Record `event`. One that cannot be read is a fault, and leaves the reading stale."""
        with meter.lock:
            was_in_flight = not self.is_harness and self.is_in_flight(meter)
            next_seq = meter.ledger.next_seq
            try:
                meter.record(self.channel, self.sieve(event, self.decoder.decode(event)))
            except Exception as error:
                meter.faults.record(error)
                if not self.is_harness:
                    is_unrecorded = not was_in_flight and next_seq == meter.ledger.next_seq
                    lost = [ev.RequestStarted()] if is_unrecorded else []
                    meter.record(self.channel, [*lost, ev.InputEnded()])
        meter.publish()

    def is_in_flight(self, meter: Meter) -> bool:
        with meter.lock:
            seqs = self.channel.current.values()
            return any(meter.ledger.request(seq).status == "in_flight" for seq in seqs)

    def ending(self, outcome: Outcome | None = None) -> Iterable[ev.Event]:
        """The events of the input's proper end, or with an `outcome`, of its breaking off."""
        if outcome is None:
            yield from self.sieve(None, self.decoder.finish())
        yield ev.InputEnded(outcome=outcome or "incomplete")
