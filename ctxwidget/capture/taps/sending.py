"""The wrapper around a library's function that sends one HTTP request."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from ...core.limits import LimitReached
from ...providers import batches, registry
from ...recording.recorder import Sent, recorder_of
from . import gate, strays
from .exchange import Exchange, Listener, ModelListing
from .fetches import fetch_at
from .patching import Method
from .watchers import SharedFaults, current_watchers, meters_of, open_watchers


class Outgoing(NamedTuple):
    """A request. `read_body` gives what is in memory, and consumes nothing."""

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


@dataclass(slots=True)
class _Sending:
    """The time from a request's sending until its response's headers have come.

    It is ended by a plain assignment, since Ctrl-C could land at the start of a call. A task that
    the transport started meanwhile keeps this object as the variable's value.

    Attributes:
        listener: That of the latest attempt. It is let go at the end, so that it can be collected.
        listen_again: Gives the listener for another attempt.
    """

    listener: Listener | None
    listen_again: Callable[[], Listener | None] | None
    is_over: bool = False


def note_retry(error: BaseException | None, status: int | None) -> None:
    """A library beneath the hook that counts gives up an attempt, and will make another."""
    sending = _SENDING.get()
    if sending is None or sending.listener is None or sending.listen_again is None:
        return
    listener = sending.listener
    with listener.faults:
        if status is not None:
            listener.respond(status)
            listener.abort()
        elif error is not None:
            listener.fail_to_send(error)
        try:
            sending.is_over = True
            sending.listener = sending.listen_again() or listener
        finally:
            sending.is_over = False


def wrap_send(describe: Describe, attach: Attach) -> Callable[[Method], Method]:
    def wrap(send: Method) -> Method:
        def watched_send(*args: Any, **kwargs: Any) -> Any:
            listener = _listener_for(describe, args, kwargs)
            if listener is None:
                return send(*args, **kwargs)
            sending = _Sending(listener, partial(_listener_for, describe, args, kwargs))
            try:
                _SENDING.set(sending)
                response = send(*args, **kwargs)
            except BaseException as error:
                (sending.listener or listener).fail_to_send(error)
                raise
            finally:
                sending.is_over, listener = True, sending.listener or listener
                sending.listener = sending.listen_again = None
            return _attach(attach, response, listener)

        return watched_send

    return wrap


def wrap_async_send(describe: Describe, attach: Attach) -> Callable[[Method], Method]:
    def wrap(send: Method) -> Method:
        async def watched_send(*args: Any, **kwargs: Any) -> Any:
            try:
                listener = _listener_for(describe, args, kwargs)
            except LimitReached:
                await gate.let_others_finish()
                raise
            if listener is None:
                return await send(*args, **kwargs)
            sending = _Sending(listener, partial(_listener_for, describe, args, kwargs))
            try:
                _SENDING.set(sending)
                listener.is_awaited = True
                response = await send(*args, **kwargs)
            except BaseException as error:
                (sending.listener or listener).fail_to_send(error)
                raise
            finally:
                sending.is_over, listener = True, sending.listener or listener
                sending.listener = sending.listen_again = None
                listener.is_awaited = False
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
    outer = _SENDING.get()
    if outer is not None and not outer.is_over:
        return None
    watchers = current_watchers()
    concerned = watchers or open_watchers()
    allowances = gate.allowances_here()
    if not (concerned or allowances):
        return None
    with SharedFaults(meters_of(watchers)):
        request = describe(*args, **kwargs)
        path = request.path.rstrip("/")
        if request.method == "GET" and watchers and registry.model_lists_at(path):
            return ModelListing(meters_of(watchers), path)
        is_post = request.method == "POST"
        if allowances and is_post and batches.is_creation(path, request.read_body()):
            gate.admit()
        is_call_or_fetch = watchers and (is_post or request.method == "GET")
        if is_call_or_fetch and (fetch := fetch_at(watchers, request.method, path)):
            return fetch
        if not is_post:
            return None
        sent = Sent(body := request.read_body(), request.host, path)
        if not watchers:
            is_call = recorder_of((concerned or allowances)[0].meter).would_begin(sent)
            is_call = is_call or strays.looks_like_model_call(path, body)
            if is_call:
                gate.admit(0)
            is_call = is_call or batches.is_creation(path, body)
            return strays.unwatched(concerned, path) if is_call and concerned else None
        if registry.for_call(path, body) and (exchange := Exchange.begin(watchers, sent)):
            return exchange
        if strays.looks_like_model_call(path, body):
            gate.admit()
            return strays.unread(watchers, path)
        return None
    # After a fault, it may have been a model call.
    gate.admit(0)
    return None


def _attach(attach: Attach, response: Any, listener: Listener) -> Any:
    # botocore gives ((response, parsed), error), and no response if there is an error.
    answer = response[0] and response[0][0] if isinstance(response, tuple) else response
    if isinstance(listener, strays.StrayCall):
        if answer is not None:
            listener.respond(getattr(answer, "status_code", None) or getattr(answer, "status", 200))
        return response
    try:
        if isinstance(listener, Exchange) and (headers := getattr(answer, "headers", None)):
            if isinstance(headers, list):
                # DSPy's client keeps them as pairs.
                headers = {name.lower(): value for name, value in headers}
            listener.read_headers(headers)
        stand_in = attach(response, listener)
    except Exception as error:
        listener.give_up(error)
        return response
    return response if stand_in is None else stand_in
