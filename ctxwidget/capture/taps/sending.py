"""The wrapper around a library's function that sends one HTTP request."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

from ...providers import registry
from ...recording.recorder import Sent
from .exchange import Exchange, Listener, ModelListing
from .patching import Method
from .watchers import SharedFaults, current_watchers, meters_of


class Outgoing(NamedTuple):
    """A request. `read_body` is called only for a model call, and consumes nothing."""

    method: str
    host: str
    path: str
    read_body: Callable[[], bytes]


# Takes the arguments of the wrapped function.
Describe = Callable[..., Outgoing]
# Takes what it returned, and arranges for the listener to be shown the response. It may
# return a stand-in, which the caller then gets.
Attach = Callable[[Any, Listener], Any]

# One library can be another's transport, as aiohttp is httpx's in litellm. The outer one counts.
_SENDING: ContextVar["_Sending | None"] = ContextVar("ctxwidget_sending", default=None)


class _Sending:
    """The time from a request's sending until its response's headers have come."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self.is_over = False

    def __enter__(self) -> None:
        self._outer = _SENDING.get()
        _SENDING.set(self)

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        # A task that the transport started meanwhile keeps this value of the variable.
        self.is_over = True
        if _SENDING.get() is self:
            _SENDING.set(self._outer)
        if error is not None:
            self._listener.abort(error)


def wrap_send(describe: Describe, attach: Attach) -> Callable[[Method], Method]:
    def wrap(send: Method) -> Method:
        def watched_send(*args: Any, **kwargs: Any) -> Any:
            listener = _listener_for(describe, args, kwargs)
            if listener is None:
                return send(*args, **kwargs)
            with _Sending(listener):
                response = send(*args, **kwargs)
            return _attach(attach, response, listener)

        return watched_send

    return wrap


def wrap_async_send(describe: Describe, attach: Attach) -> Callable[[Method], Method]:
    def wrap(send: Method) -> Method:
        async def watched_send(*args: Any, **kwargs: Any) -> Any:
            listener = _listener_for(describe, args, kwargs)
            if listener is None:
                return await send(*args, **kwargs)
            with _Sending(listener):
                response = await send(*args, **kwargs)
            return _attach(attach, response, listener)

        return watched_send

    return wrap


def as_bytes(body: object) -> bytes:
    """A body that is in memory. One that is read as it is sent is left alone, and is unknown."""
    if isinstance(body, str):
        return body.encode(errors="replace")
    return bytes(body) if isinstance(body, bytes | bytearray) else b""


def _listener_for(
    describe: Describe, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Listener | None:
    watchers = current_watchers()
    outer = _SENDING.get()
    if not watchers or (outer is not None and not outer.is_over):
        return None
    meters = meters_of(watchers)
    with SharedFaults(meters):
        request = describe(*args, **kwargs)
        if request.method == "GET" and registry.model_lists_at(request.path):
            return ModelListing(meters, request.path)
        if request.method == "POST" and registry.for_path(request.path):
            return Exchange.begin(watchers, Sent(request.read_body(), request.host, request.path))
    return None


def _attach(attach: Attach, response: Any, listener: Listener) -> Any:
    try:
        stand_in = attach(response, listener)
    except Exception as error:
        listener.give_up(error)
        return response
    return response if stand_in is None else stand_in
