"""Standing in for a response's body, so that a listener is shown what the caller reads."""

import copy
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Self, SupportsIndex

import wrapt

from .exchange import Listener, Receive


def decompressing(listener: Listener, decompress: Callable[[bytes], Any]) -> Receive:
    """What takes compressed chunks. `decompress` gives bytes or pieces, and is not the caller's."""

    def receive(chunk: bytes) -> None:
        plain = decompress(chunk)
        for piece in (plain,) if isinstance(plain, bytes) else plain:
            listener.receive(piece)
        # How a compressed chunk ends says nothing.
        listener.whole_chunk_ends = ()

    return receive


def gzip_decompressor() -> Callable[[bytes], bytes]:
    """For gzip and deflate, where the library has no decompressor to lend."""
    return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress


class StreamProxy(wrapt.BaseObjectProxy[Any]):
    """Passes for a library's stream. A subclass gives `receive` the bytes that are read from it.

    wrapt keeps attributes whose names begin with `_self_` on the proxy, and passes on the rest.
    """

    def __init__(self, stream: Any, listener: Listener, receive: Receive | None = None) -> None:
        super().__init__(stream)
        self._self_listener = listener
        self._self_receive = receive or listener.receive

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __copy__(self) -> Self:
        """A shallow copy reads from the same source, so it is tapped as well."""
        return type(self)(copy.copy(self.__wrapped__), self._self_listener, self._self_receive)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return copy.deepcopy(self.__wrapped__, memo)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return self.__wrapped__.__reduce_ex__(protocol)

    def _self_show(self, data: bytes) -> None:
        try:
            self._self_receive(data)
        except Exception as fault:
            self._self_listener.give_up(fault)


class FileProxy(StreamProxy):
    """A body that is read as a file: urllib3's, http.client's, or what a mock puts in their place.

    Each way to read is passed to the file, whose methods call one another behind the proxy, so no
    byte is shown twice.

    Attributes:
        _self_unread: The bytes still to come, if known. A caller who knows it too reads no further.
    """

    _self_unread: int | None = None

    def __getattr__(self, name: str) -> Any:
        # Callers ask whether a file has these, so the proxy must have none that the file lacks.
        if name == "data" and hasattr(type(self.__wrapped__), name):
            return self._self_read(lambda: self.__wrapped__.data)
        found = getattr(self.__wrapped__, name)
        tap = _TAPS.get(name)
        if tap is None:
            return found

        def tapped(*args: Any, **kwargs: Any) -> Any:
            # After `raw.read = partial(raw.read, ...)`, it is the new method that is tapped.
            if getattr(self.__wrapped__, name) != found:
                return found(*args, **kwargs)
            return tap(self, found, *args, **kwargs)

        return tapped

    def __iter__(self) -> Iterator[bytes]:
        lines = iter(self.__wrapped__)
        if lines is self.__wrapped__:
            return self
        return self._self_listener.relay(lines, self._self_receive)

    def __next__(self) -> Any:
        try:
            return self._self_read_some(lambda: next(self.__wrapped__))
        except StopIteration:
            self._self_listener.finish()
            raise

    def __enter__(self) -> Self:
        self.__wrapped__.__enter__()
        return self

    def __exit__(self, *exception: Any) -> Any:
        self._self_listener.abort()
        return self.__wrapped__.__exit__(*exception)

    def _self_read(self, read: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """For a method that reads to the end unless it is given a size."""
        data = self._self_read_some(read, *args, **kwargs)
        size = _size_asked(args, kwargs)
        if size is None or size < 0:
            self._self_listener.finish()
        return data

    def _self_read_some(self, read: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        data = self._self_call(read, *args, **kwargs)
        self._self_took(data, was_empty_request=_size_asked(args, kwargs) == 0)
        return data

    def _self_read_into(self, read_into: Callable[[Any], Any], b: Any) -> Any:
        size = self._self_call(read_into, b)
        with memoryview(b) as view, view.cast("B") as octets:
            self._self_took(bytes(octets[: size or 0]), was_empty_request=not octets)
        return size

    def _self_read_lines(self, read_lines: Callable[..., Any], /, *args: Any) -> Any:
        lines = self._self_call(read_lines, *args)
        self._self_took(b"".join(lines))
        if (_size_asked(args, {}) or 0) <= 0:
            self._self_listener.finish()
        return lines

    def _self_stream(self, stream: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return self._self_listener.relay(stream(*args, **kwargs), self._self_receive)

    def _self_json(self, _: Callable[[], Any]) -> Any:
        """The file's own method, made to take `data` from the proxy."""
        return type(self.__wrapped__).json(self)

    def _self_drain(self, drain: Callable[[], Any]) -> Any:
        """The rest is read only to be dropped, and errors with it, but it was paid for."""
        with suppress(Exception):
            self.read()
        return drain()

    def _self_close(self, close: Callable[[], Any]) -> Any:
        self._self_listener.abort()
        return close()

    def _self_call(self, read: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        try:
            return read(*args, **kwargs)
        except StopIteration:
            raise
        except BaseException as error:
            self._self_listener.settle(error)
            raise

    def _self_took(self, data: bytes | None, *, was_empty_request: bool = False) -> None:
        if data:
            self._self_show(data)
            if self._self_unread is not None:
                self._self_unread -= len(data)
        if self._self_unread == 0 or not (data or was_empty_request):
            self._self_listener.finish()


_TAPS: dict[str, Callable[..., Any]] = {
    "read": FileProxy._self_read,
    "read1": FileProxy._self_read_some,
    "readline": FileProxy._self_read_some,
    "readall": FileProxy._self_read,
    "readlines": FileProxy._self_read_lines,
    "readinto": FileProxy._self_read_into,
    "readinto1": FileProxy._self_read_into,
    "stream": FileProxy._self_stream,
    "read_chunked": FileProxy._self_stream,
    "json": FileProxy._self_json,
    "drain_conn": FileProxy._self_drain,
    "close": FileProxy._self_close,
}


def _size_asked(args: tuple[Any, ...], kwargs: dict[str, Any]) -> int | None:
    size: int | None = args[0] if args else kwargs.get("amt", kwargs.get("n", kwargs.get("limit")))
    return size


def tap_file(file: Any, listener: Listener, receive: Receive | None = None) -> FileProxy:
    """`receive` is for a compressed body, whose stated length says nothing of what is read."""
    proxy = FileProxy(file, listener, receive)
    length = getattr(file, "headers", {}).get("content-length", "")
    if receive is None and length.isdecimal():
        proxy._self_unread = int(length)
    return proxy
