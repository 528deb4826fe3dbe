"""The monitor's own warnings, which fire once for each crossing."""

from collections.abc import Iterable

import msgspec

from .context import Context

DEFAULT_THRESHOLDS = (0.70, 0.85, 0.95)


class Crossing(msgspec.Struct, frozen=True):
    """The main conversation's context reached `threshold`, a fraction of its window."""

    threshold: float
    context: Context

    def __str__(self) -> str:
        context = self.context
        verb = "may have passed" if context.is_upper_bound else "passed"
        bound = "at most " if context.is_upper_bound else ""
        return (
            f"Context {verb} {self.threshold * 100:g}% of the window: "
            f"{bound}{context.tokens:,} of {context.capacity:,} tokens"
        )


class Alarms:
    def __init__(self) -> None:
        self._fired: set[float] = set()

    def check(self, thresholds: Iterable[float], context: Context) -> list[Crossing]:
        """The thresholds that `context` has newly reached."""
        fraction = context.fraction
        reached = [] if fraction is None else [each for each in thresholds if fraction >= each]
        crossings = [Crossing(each, context) for each in reached if each not in self._fired]
        # A request's first count lacks its output, so a dip in flight is no fall yet.
        if context.state != "updating":
            self._fired.clear()
        self._fired.update(reached)
        return crossings
