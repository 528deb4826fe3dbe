"""httpx and httpx2, which carry anthropic, openai, google-genai, ollama and litellm.

The hook is below `send`, which reads a plain body before it returns and follows redirects. It
replaces the response's byte stream, as httpx itself does: every way of reading and closing goes
through that, and pickling leaves it out.
"""

import sys
from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Any

from .exchange import Listener, Receive
from .patching import Hook
from .sending import Outgoing, as_bytes, wrap_async_send, wrap_send
from .stream_proxy import StreamProxy, decompressing


class _SyncStream(StreamProxy):
    def __iter__(self) -> Iterator[bytes]:
        return self._self_listener.relay(self.__wrapped__, self._self_receive)

    def close(self) -> None:
        self._self_listener.abort()
        self.__wrapped__.close()


class _AsyncStream(StreamProxy):
    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._self_listener.relay_async(self.__wrapped__, self._self_receive)

    async def aclose(self) -> None:
        self._self_listener.abort()
        await self.__wrapped__.aclose()


def _describe(_client: Any, request: Any) -> Outgoing:
    def read_body() -> bytes:
        # A body that is in memory is a `ByteStream`. Any other may be readable only once.
        return as_bytes(getattr(request.stream, "_stream", None))

    return Outgoing(request.method, request.url.host, request.url.path, read_body)


def _attach(package: str, tapped: type[StreamProxy], response: Any, listener: Listener) -> None:
    listener.respond(response.status_code)
    if hasattr(response, "_content"):
        # A mock transport or a cache has loaded it, so its stream will never be read.
        listener.receive(response.content)
        listener.finish()
    else:
        response.stream = tapped(response.stream, listener, _receiver(package, response, listener))


def _receiver(package: str, response: Any, listener: Listener) -> Receive:
    """What takes the bytes as they are on the wire. A second decompressor reads them if need be."""
    encoding = response.headers.get("content-encoding")
    if encoding is None:
        return listener.receive
    library = sys.modules[package]
    blank = library.Response(
        200, headers={"content-encoding": encoding}, stream=library.ByteStream(b"")
    )
    return decompressing(listener, blank._get_content_decoder().decode)


HOOKS = tuple(
    Hook(
        f"{package}._client",
        client,
        "_send_single_request",
        wrap(_describe, partial(_attach, package, tapped)),
    )
    for package in ("httpx", "httpx2")
    for client, wrap, tapped in (
        ("Client", wrap_send, _SyncStream),
        ("AsyncClient", wrap_async_send, _AsyncStream),
    )
)
