"""What a user passes to tasks."""

from collections.abc import Callable
from typing import Any, Self

from ...core.meter import Meter
from ...monitor import ContextMonitor
from .pieces import Inbox, Outbox, Route
from .routes import ClusterSubscription, PipeServer


class Reporter:
    """Makes monitors that report to the `Runs` it came from. Pass it to each task.

    Close it, or use it in a `with` block, in the process that made it.
    """

    def __init__(self, route: Route) -> None:
        self._route = route
        self._closers: list[Callable[[], None]] = []

    @classmethod
    def _open(cls, welcome: Callable[[Meter], None], client: Any) -> Self:
        inbox = Inbox(welcome)
        receiver = PipeServer(inbox) if client is None else ClusterSubscription(inbox, client)
        reporter = cls(receiver.route)
        reporter._closers = [receiver.close, inbox.settle]
        return reporter

    def monitor(self, **settings: Any) -> ContextMonitor:
        """Begin a run. It takes the keywords of `ContextMonitor`, such as `name` and `params`."""
        monitor = ContextMonitor(**settings)
        meter = monitor._meter
        with meter.faults:
            # Ahead of the user's callbacks, which may end the process.
            meter.listeners.insert(0, Outbox(meter, self._route.connect()))
        meter.publish()
        return monitor

    def close(self) -> None:
        """Stop listening. A run that is still under way gets the notice `broken_report`."""
        while self._closers:
            self._closers.pop(0)()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Reporter, (self._route,)

    def __repr__(self) -> str:
        return "<ctxwidget reporter>"
