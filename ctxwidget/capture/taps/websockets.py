"""websockets, which carries the Responses API's WebSocket mode in openai and openai-agents."""

from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import msgspec

from ...core.limits import LimitReached
from ...providers.openai.responses import OpenAIResponsesDecoder
from ...recording.recorder import Sent
from . import gate, strays
from .exchange import Exchange
from .patching import Hook, Method
from .sending import as_bytes
from .watchers import SharedFaults, current_watchers, meters_of

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed", "error")


class _Envelope(msgspec.Struct):
    type: str = ""
    stream_id: str | None = None
    status: Any = None
    response: Any = None


_envelope_of = msgspec.json.Decoder(_Envelope).decode


class _Socket:
    """The requests that one connection has yet to answer. Each lane answers its own in order."""

    def __init__(self, host: str, path: str) -> None:
        self._host, self._path = host, path
        self._lanes: dict[str | None, deque[Exchange]] = {}
        self._latest: Exchange | None = None

    def expect(self, lane: str | None, exchange: Exchange) -> None:
        self._lanes.setdefault(lane, deque()).append(exchange)
        self._latest, exchange.needs_hooks = exchange, True

    def receive(self, message: bytes) -> None:
        if latest := self._latest:
            with latest.faults:
                if not latest.skips(message):
                    self._route(_envelope_of(message), message)

    def set_awaited(self, is_awaited: bool) -> None:
        for lane in self._lanes.values():
            lane[0].is_awaited = is_awaited

    def abort(self, error: BaseException | None = None) -> None:
        lanes, self._lanes = self._lanes, {}
        for lane in lanes.values():
            for exchange in lane:
                exchange.abort(error)

    def _route(self, envelope: _Envelope, message: bytes) -> None:
        if envelope.type == "response.created" and envelope.stream_id not in self._lanes:
            self._expect_successor(envelope)
        lane = self._lanes.get(envelope.stream_id)
        if lane is None:
            return
        exchange = lane[0]
        if envelope.type == "error" and isinstance(envelope.status, int):
            exchange.respond(envelope.status)
            exchange.receive(message)
        else:
            exchange.deliver(message)
        if envelope.type in _LAST_EVENTS:
            lane.popleft().finish()
            if not lane:
                del self._lanes[envelope.stream_id]

    def _expect_successor(self, created: _Envelope) -> None:
        """The server begins a response unasked, as after `response.steer`."""
        body = {name: created.response.get(name) for name in ("model", "previous_response_id")}
        sent = Sent(msgspec.json.encode(body | {"input": []}), self._host, self._path)
        if exchange := Exchange.begin(current_watchers(), sent, can_be_held=False):
            self.expect(created.stream_id, exchange)


# Kept on the connection. A weak dictionary runs a callback, in which Ctrl-C would be lost.
_SOCKET = "_ctxwidget_socket"
_NOTICED = "_ctxwidget_noticed"


def _sending(connection: Any, message: object) -> None:
    watchers = current_watchers()
    with SharedFaults(meters_of(watchers)):
        path = urlsplit(connection.request.path).path
        if strays.is_realtime(path):
            gate.admit(0)
            if watchers and _NOTICED not in vars(connection):
                vars(connection)[_NOTICED] = True
                strays.unread(watchers, path).respond(101)
        if not path.endswith(OpenAIResponsesDecoder.paths):
            return
        body = as_bytes(message)
        try:
            envelope = _envelope_of(body)
        except msgspec.DecodeError:
            return
        if envelope.type in ("response.create", "response.steer"):
            gate.admit(0)
        if watchers and envelope.type == "response.create":
            host = urlsplit("//" + connection.request.headers.get("Host", "")).hostname or ""
            if exchange := Exchange.begin(watchers, Sent(body, host, path)):
                socket = vars(connection).setdefault(_SOCKET, _Socket(host, path))
                socket.expect(envelope.stream_id, exchange)


def _received(connection: Any, message: object) -> None:
    if socket := vars(connection).get(_SOCKET):
        socket.receive(as_bytes(message))


def _awaiting(connection: Any, is_awaited: bool) -> None:
    if socket := vars(connection).get(_SOCKET):
        socket.set_awaited(is_awaited)


def _ended(connection: Any, error: Exception | None = None) -> None:
    # A read that timed out can be tried again.
    if not isinstance(error, TimeoutError) and (socket := vars(connection).pop(_SOCKET, None)):
        socket.abort(error)


def _wrap_send(send: Method) -> Method:
    def watched_send(connection: Any, message: Any, *args: Any, **kwargs: Any) -> Any:
        _sending(connection, message)
        try:
            return send(connection, message, *args, **kwargs)
        except Exception as error:
            _ended(connection, error)
            raise

    return watched_send


def _wrap_async_send(send: Method) -> Method:
    async def watched_send(connection: Any, message: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            _sending(connection, message)
        except LimitReached:
            await gate.let_others_finish()
            raise
        try:
            return await send(connection, message, *args, **kwargs)
        except Exception as error:
            _ended(connection, error)
            raise

    return watched_send


def _wrap_recv(recv: Method) -> Method:
    def watched_recv(connection: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            message = recv(connection, *args, **kwargs)
        except Exception as error:
            _ended(connection, error)
            raise
        _received(connection, message)
        return message

    return watched_recv


def _wrap_async_recv(recv: Method) -> Method:
    async def watched_recv(connection: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            _awaiting(connection, True)
            message = await recv(connection, *args, **kwargs)
        except Exception as error:
            _ended(connection, error)
            raise
        finally:
            _awaiting(connection, False)
        _received(connection, message)
        return message

    return watched_recv


@contextmanager
def _receiving_in_fragments(connection: Any) -> Iterator[bytearray]:
    message = bytearray()
    try:
        yield message
    except Exception as error:
        _ended(connection, error)
        raise
    _received(connection, message)


def _relay_fragments(connection: Any, fragments: Iterator[Any]) -> Iterator[Any]:
    with _receiving_in_fragments(connection) as message:
        for fragment in fragments:
            message += as_bytes(fragment)
            yield fragment


async def _relay_async_fragments(connection: Any, fragments: Any) -> AsyncIterator[Any]:
    with _receiving_in_fragments(connection) as message:
        async for fragment in fragments:
            message += as_bytes(fragment)
            yield fragment


def _wrap_recv_streaming(recv_streaming: Method) -> Method:
    def watched_recv_streaming(connection: Any, *args: Any, **kwargs: Any) -> Any:
        fragments = recv_streaming(connection, *args, **kwargs)
        if _SOCKET not in vars(connection):
            return fragments
        is_async = isinstance(fragments, AsyncIterator)
        return (_relay_async_fragments if is_async else _relay_fragments)(connection, fragments)

    return watched_recv_streaming


def _wrap_close(close: Method) -> Method:
    def watched_close(connection: Any, *args: Any, **kwargs: Any) -> Any:
        _ended(connection)
        return close(connection, *args, **kwargs)

    return watched_close


HOOKS = tuple(
    Hook(f"websockets.{flavour}.client", "ClientConnection", method, wrap)
    for flavour, method, wrap in (
        ("sync", "send", _wrap_send),
        ("sync", "recv", _wrap_recv),
        ("sync", "recv_streaming", _wrap_recv_streaming),
        ("sync", "close", _wrap_close),
        ("asyncio", "send", _wrap_async_send),
        ("asyncio", "recv", _wrap_async_recv),
        ("asyncio", "recv_streaming", _wrap_recv_streaming),
        ("asyncio", "close", _wrap_close),
    )
)
