"""The two ways in which reports travel.

On one machine they go over a Unix socket or a Windows named pipe. From Dask workers they go as
events through the scheduler.
"""

import asyncio
import contextlib
import inspect
import os
import threading
import weakref
from collections.abc import Callable
from multiprocessing import AuthenticationError
from multiprocessing.connection import (
    Client,
    Connection,
    Listener,
    answer_challenge,
    deliver_challenge,
)
from typing import Any

import msgspec

from ...core.forks import new_lock
from .pieces import Inbox

# A collecting process that is stopped, as in a debugger, must not hold the agent up for good.
_PATIENCE_SECONDS = 10
_POLL_SECONDS = 0.2
_RECEIVED, _CLOSED = b"received", b"closed"


class PipeRoute(msgspec.Struct, frozen=True):
    address: str
    key: bytes

    def connect(self) -> Callable[[bytes], None]:
        # A process's runs share one connection. A forked child must not use its parent's.
        return _links.setdefault((os.getpid(), self.address), _Link(self)).send

    def __repr__(self) -> str:
        return f"PipeRoute({self.address!r})"


class _Link:
    def __init__(self, route: PipeRoute) -> None:
        self._route = route
        self._lock = new_lock()
        self._connection: Connection | None = None

    def send(self, message: bytes) -> None:
        with self._lock:
            # An exchange that breaks off, even by an interrupt, leaves the connection unusable.
            connection, self._connection = self._connection or self._open(), None
            connection.send_bytes(message)
            _await_answer(connection)
            if connection.recv_bytes() != _RECEIVED:
                raise ConnectionError("the reporter is closed")
            self._connection = connection

    def _open(self) -> Connection:
        connection = Client(self._route.address)
        _await_answer(connection)
        answer_challenge(connection, self._route.key)
        deliver_challenge(connection, self._route.key)
        return connection


_links: weakref.WeakValueDictionary[tuple[int, str], _Link] = weakref.WeakValueDictionary()


def _await_answer(connection: Connection) -> None:
    if not connection.poll(_PATIENCE_SECONDS):
        raise TimeoutError("the process that collects the runs does not answer")


class PipeServer:
    """Listens in threads of its own. Only a peer that proves it has the key is read."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._is_closed = False
        # The key is checked in each peer's thread, where a silent one holds up no other.
        self._listener = Listener(backlog=128)
        self.route = PipeRoute(str(self._listener.address), os.urandom(32))
        self._acceptor = _start(self._accept)

    def close(self) -> None:
        self._is_closed = True
        with contextlib.suppress(OSError):
            # Only a connection wakes `accept`.
            Client(self.route.address).close()
            self._acceptor.join()
        self._listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while not self._is_closed:
                _start(self._serve, self._listener.accept())

    def _serve(self, connection: Connection) -> None:
        runs: set[str | None] = set()
        with connection, contextlib.suppress(OSError, EOFError, AuthenticationError):
            deliver_challenge(connection, self.route.key)
            answer_challenge(connection, self.route.key)
            while not self._is_closed:
                if connection.poll(_POLL_SECONDS) and not self._is_closed:
                    runs.add(self._inbox.receive(message := connection.recv_bytes()))
                    try:
                        connection.send_bytes(_RECEIVED)
                    except OSError:
                        self._inbox.receive(message, is_unanswered=True)
                        raise
            connection.send_bytes(_CLOSED)
        self._inbox.settle(runs)


def _start(target: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, name="ctxwidget-reports", daemon=True)
    thread.start()
    return thread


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
