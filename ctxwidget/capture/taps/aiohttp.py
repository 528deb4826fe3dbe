"""aiohttp, which carries google-genai's async client and aiobotocore."""

from collections.abc import AsyncIterator, Awaitable
from typing import Any

import msgspec

from .exchange import Listener
from .patching import Hook
from .proxy import Proxy
from .sending import Outgoing, as_bytes, wrap_async_send


class _TappedReader(Proxy):
    """A response's `content`, through which `read`, `text` and `json` go as well."""

    __slots__ = ()

    def read(self, *args: Any, **kwargs: Any) -> Awaitable[Any]:
        return self._shown(self._target.read(*args, **kwargs))

    def readany(self) -> Awaitable[Any]:
        return self._shown(self._target.readany())

    def readchunk(self) -> Awaitable[Any]:
        return self._shown(self._target.readchunk())

    def readexactly(self, n: int) -> Awaitable[Any]:
        return self._shown(self._target.readexactly(n))

    def readline(self, **kwargs: Any) -> Awaitable[Any]:
        return self._shown(self._target.readline(**kwargs))

    def readuntil(self, *args: Any, **kwargs: Any) -> Awaitable[Any]:
        return self._shown(self._target.readuntil(*args, **kwargs))

    def read_nowait(self, n: int = -1) -> Any:
        return self._show(self._target.read_nowait(n))

    # aiohttp's own iterators, made to read through the methods above.
    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._iterator("__aiter__")

    def iter_any(self) -> AsyncIterator[bytes]:
        return self._iterator("iter_any")

    def iter_chunked(self, n: int) -> AsyncIterator[bytes]:
        return self._iterator("iter_chunked", n)

    def iter_chunks(self) -> AsyncIterator[tuple[bytes, bool]]:
        return self._iterator("iter_chunks")

    def set_exception(self, *args: Any, **kwargs: Any) -> None:
        """How a response that is closed or released ends its reader."""
        self._listener.abort()
        self._target.set_exception(*args, **kwargs)

    def _iterator(self, name: str, *args: Any) -> AsyncIterator[Any]:
        iterator: AsyncIterator[Any] = getattr(self.__class__, name)(self, *args)
        return iterator

    async def _shown(self, reading: Awaitable[Any]) -> Any:
        try:
            return self._show(await reading)
        except BaseException as error:
            # A read that timed out or was cancelled can be tried again.
            self._listener.settle(error)
            raise

    def _show(self, result: Any) -> Any:
        self._listener.receive(result[0] if isinstance(result, tuple) else result)
        if self._target.at_eof():
            self._listener.finish()
        return result


def _describe(session: Any, method: str, str_or_url: Any, **options: Any) -> Outgoing:
    def read_body() -> bytes:
        if options.get("json") is None:
            return as_bytes(options.get("data"))
        # The session may have a serialiser that knows more types.
        return msgspec.json.encode(options["json"], enc_hook=str)

    try:
        url = session._build_url(str_or_url)
    except ValueError:
        # aiohttp is about to refuse this URL itself.
        return Outgoing("", "", "", read_body)
    return Outgoing(method.upper(), url.host or "", url.path, read_body)


def _attach(response: Any, listener: Listener) -> None:
    listener.respond(response.status)
    if loaded := getattr(response, "_body", None):
        # A middleware has read it.
        listener.receive(loaded)
        listener.finish()
    else:
        response.content = _TappedReader(response.content, listener)


HOOKS = (Hook("aiohttp.client", "ClientSession", "_request", wrap_async_send(_describe, _attach)),)
