"""DSPy, which brings an HTTP client of its own. Its chunks are already decompressed."""

from typing import Any
from urllib.parse import unquote, urlsplit

from .exchange import Listener
from .patching import Hook
from .sending import Outgoing, as_bytes, wrap_async_send, wrap_send


def _describe(_transport: Any, request: Any) -> Outgoing:
    url = urlsplit(request.url)
    return Outgoing(
        request.method, url.hostname or "", unquote(url.path), lambda: as_bytes(request.body)
    )


def _attach(response: Any, listener: Listener) -> None:
    listener.respond(response.status)
    chunks, release = response._chunks, response._release

    def tapped_release(*args: Any, **kwargs: Any) -> Any:
        listener.abort()
        return release(*args, **kwargs)

    if hasattr(chunks, "__aiter__"):
        response._chunks = listener.relay_async(chunks, listener.receive)
    else:
        response._chunks = listener.relay(chunks)
    response._release = tapped_release


_TRANSPORTS = "dspy._vendor.lm15.transports"
HOOKS = (
    Hook(f"{_TRANSPORTS}._sync", "StdlibTransport", "stream", wrap_send(_describe, _attach)),
    Hook(
        f"{_TRANSPORTS}._async",
        "StdlibAsyncTransport",
        "_do_stream",
        wrap_async_send(_describe, _attach),
    ),
)
