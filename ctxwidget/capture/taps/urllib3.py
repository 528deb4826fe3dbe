"""botocore (boto3) and requests, which both read their responses from urllib3."""

from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote, urlsplit

from .exchange import Listener
from .patching import Hook
from .proxy import Proxy
from .sending import Outgoing, as_bytes, wrap_send


class _TappedBody(Proxy):
    """A urllib3 response."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        # requests asks whether `stream` exists, and a mock's body may be a plain file.
        attribute = getattr(self._target, name)
        if name == "stream":
            return lambda *args, **kwargs: self._listener.relay(attribute(*args, **kwargs))
        return attribute

    def read(self, amt: int | None = None, *args: Any, **kwargs: Any) -> Any:
        data = self._read(lambda: self._target.read(amt, *args, **kwargs))
        self._show(data, is_last=amt is None or amt < 0 or (amt > 0 and not data))
        return data

    def readinto(self, buffer: Any) -> Any:
        size = self._read(lambda: self._target.readinto(buffer))
        self._show(bytes(memoryview(buffer)[:size]), is_last=size == 0 and len(buffer) > 0)
        return size

    def close(self) -> None:
        self._listener.abort()
        self._target.close()

    def __iter__(self) -> Iterator[bytes]:
        return self._listener.relay(self._target)

    def __enter__(self) -> "_TappedBody":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _read(self, read: Callable[[], Any]) -> Any:
        try:
            return read()
        except BaseException as error:
            self._listener.settle(error)
            raise

    def _show(self, data: bytes, *, is_last: bool) -> None:
        self._listener.receive(data)
        if is_last:
            self._listener.finish()


def _describe(_sender: Any, request: Any, *args: Any, **kwargs: Any) -> Outgoing:
    url = urlsplit(request.url)
    return Outgoing(
        request.method, url.hostname or "", unquote(url.path), lambda: as_bytes(request.body)
    )


def _attach_to_botocore(result: tuple[Any, Exception | None], listener: Listener) -> None:
    answer, error = result
    if answer is None:
        listener.abort(error)
        return
    response, parsed = answer
    listener.respond(response.status_code)
    # Both an `EventStream` and a `StreamingBody` have yet to read from theirs.
    unread = next((each for each in parsed.values() if hasattr(each, "_raw_stream")), None)
    if unread is None:
        listener.receive(response.content)
        listener.finish()
    else:
        unread._raw_stream = _TappedBody(unread._raw_stream, listener)


def _attach_to_requests(response: Any, listener: Listener) -> None:
    listener.respond(response.status_code)
    if response._content is False:
        response.raw = _TappedBody(response.raw, listener)
    else:
        listener.receive(response.content or b"")
        listener.finish()


HOOKS = (
    # One attempt: botocore's retries are above this, and its `before-send` handlers below.
    Hook(
        "botocore.endpoint",
        "Endpoint",
        "_do_get_response",
        wrap_send(_describe, _attach_to_botocore),
    ),
    Hook("requests.adapters", "HTTPAdapter", "send", wrap_send(_describe, _attach_to_requests)),
)
