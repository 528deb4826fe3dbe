"""aiohttp, which carries google-genai's async client and aiobotocore."""

from collections.abc import Awaitable
from typing import Any

import msgspec

from .exchange import Listener, Receive
from .patching import OutermostHook
from .sending import Outgoing, as_bytes, wrap_async_send
from .stream_proxy import StreamProxy, decompressing, gzip_decompressor


class _TappedReader(StreamProxy):
    """A response's `content`, through which `read`, `text` and `json` go as well."""

    # Bytes that the caller has put back, and that were shown when they were first read.
    _self_put_back = 0

    def read(self, *args: Any, **kwargs: Any) -> Awaitable[Any]:
        return self._self_awaited(self.__wrapped__.read(*args, **kwargs))

    def readany(self) -> Awaitable[Any]:
        return self._self_awaited(self.__wrapped__.readany())

    def readchunk(self) -> Awaitable[Any]:
        return self._self_awaited(self.__wrapped__.readchunk())

    def readline(self, **kwargs: Any) -> Awaitable[Any]:
        return self._self_awaited(self.__wrapped__.readline(**kwargs))

    def readuntil(self, *args: Any, **kwargs: Any) -> Awaitable[Any]:
        return self._self_awaited(self.__wrapped__.readuntil(*args, **kwargs))

    def read_nowait(self, n: int = -1) -> Any:
        return self._self_took(self.__wrapped__.read_nowait(n))

    def unread_data(self, data: bytes) -> None:
        self.__wrapped__.unread_data(data)
        self._self_put_back += len(data)

    # aiohttp's own methods, made to read through those above.
    def readexactly(self, n: int) -> Any:
        return self._self_through_proxy("readexactly", n)

    def __aiter__(self) -> Any:
        return self._self_through_proxy("__aiter__")

    def iter_any(self) -> Any:
        return self._self_through_proxy("iter_any")

    def iter_chunked(self, n: int) -> Any:
        return self._self_through_proxy("iter_chunked", n)

    def iter_chunks(self) -> Any:
        return self._self_through_proxy("iter_chunks")

    def set_exception(self, *args: Any, **kwargs: Any) -> None:
        """How a response that is closed or released ends its reader."""
        self._self_listener.abort()
        self.__wrapped__.set_exception(*args, **kwargs)

    def _self_through_proxy(self, name: str, *args: Any) -> Any:
        return getattr(self.__class__, name)(self, *args)

    async def _self_awaited(self, reading: Awaitable[Any]) -> Any:
        try:
            self._self_listener.is_awaited = True
            return self._self_took(await reading)
        except BaseException as error:
            # A read that timed out or was cancelled can be tried again.
            self._self_listener.settle(error)
            raise
        finally:
            self._self_listener.is_awaited = False

    def _self_took(self, result: Any) -> Any:
        data = result[0] if isinstance(result, tuple) else result
        repeated = min(self._self_put_back, len(data))
        if repeated:
            self._self_put_back -= repeated
        self._self_show(data[repeated:])
        if self.__wrapped__.at_eof():
            self._self_listener.finish()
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


def _is_aiohttps_own(reader: Any) -> bool:
    """vcrpy's reader holds a body that was decompressed before, under the original headers."""
    return type(reader).__module__ == "aiohttp.streams"


def _attach(response: Any, listener: Listener) -> None:
    listener.respond(response.status)
    receive: Receive = listener.receive
    # With `auto_decompress=False`, the reader has no count of compressed bytes.
    reader = response.content
    is_as_sent = getattr(reader, "total_compressed_bytes", 0) is None and _is_aiohttps_own(reader)
    if is_as_sent and response.headers.get("content-encoding", "identity") != "identity":
        receive = decompressing(listener, gzip_decompressor())
    if loaded := getattr(response, "_body", None):
        # A middleware or a cassette has read it.
        receive(loaded)
        listener.finish()
    else:
        response.content = _TappedReader(reader, listener, receive)


# vcrpy replaces this method, and nothing beneath it sees a cassette's answers.
HOOKS = (
    OutermostHook(
        "aiohttp.client", "ClientSession", "_request", wrap_async_send(_describe, _attach)
    ),
)
