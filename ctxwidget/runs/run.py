"""One member of a collection."""

from pathlib import Path

from ..core.meter import Meter
from ..core.records import Record
from ..monitor import ContextMonitor


class Run:
    """A meter, and the part of it that no other run is billed for.

    Attributes:
        label: The name that it was added under, which stands in front of the meter's own.
        corrections: By seq, what replaces each record that another run is billed for.
    """

    def __init__(
        self, source: Meter | ContextMonitor, *, label: str | None = None, path: Path | None = None
    ) -> None:
        self._monitor = source if isinstance(source, ContextMonitor) else None
        self.meter = source if isinstance(source, Meter) else source._meter
        self.label, self.path = label, path
        self.corrections: dict[int, Record] = {}
        self._own: Meter | None = None

    @property
    def monitor(self) -> ContextMonitor:
        self._monitor = self._monitor or ContextMonitor._of(self.meter)
        return self._monitor

    @property
    def own(self) -> Meter:
        """A meter of what this run alone is billed for."""
        if not self.corrections:
            return self.meter
        if self._own is None:
            self._own = Meter(self.meter.settings)
            for record in self.own_records():
                self._own.ledger.put(record)
        return self._own

    def records(self) -> list[Record]:
        with self.meter.lock:
            return self.meter.ledger.records.copy()

    def own_records(self) -> list[Record]:
        return [self.corrections.get(record.seq, record) for record in self.records()]

    def note_change(self) -> None:
        self._own = None
