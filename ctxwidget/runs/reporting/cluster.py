"""Reports from Dask workers, as events through the scheduler."""

import asyncio
import contextlib
import inspect
import os
from collections.abc import Callable
from typing import Any

import msgspec

from .pieces import Inbox

_in_progress: set["asyncio.Future[object]"] = set()


class ClusterRoute(msgspec.Struct, frozen=True):
    topic: str

    def connect(self) -> Callable[[bytes], None]:
        from distributed import get_client

        # A client's log_event waits for the scheduler. A worker's only queues, and a kill loses it.
        client = get_client()

        def send(message: bytes) -> None:
            sending = client.log_event(self.topic, message)
            if inspect.isawaitable(sending):
                # An async task runs on the worker's own event loop, which cannot be blocked.
                future = asyncio.ensure_future(sending)
                _in_progress.add(future)
                future.add_done_callback(_in_progress.discard)

        return send


class ClusterSubscription:
    def __init__(self, inbox: Inbox, client: Any) -> None:
        if not hasattr(client, "subscribe_topic"):
            raise TypeError(
                f"client must be a dask.distributed.Client, not {client!r}; "
                "for a process pool, leave it out"
            )
        self._client = client
        self.route = ClusterRoute(f"ctxwidget-{os.urandom(16).hex()}")
        client.subscribe_topic(self.route.topic, lambda event: inbox.receive(event[1]))

    def close(self) -> None:
        # The client may have been closed first.
        with contextlib.suppress(Exception):
            self._client.unsubscribe_topic(self.route.topic)
            # Dask would keep the handler, and so every run, for as long as the client lives.
            self._client._event_handlers[self.route.topic] = lambda _event: None
