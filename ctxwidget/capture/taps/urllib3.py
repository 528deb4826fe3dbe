"""urllib3, and botocore (boto3) and requests, which read their responses from it.

Those two have hooks of their own, since mocks answer them before urllib3 is reached.
"""

import sys
from typing import Any
from urllib.parse import unquote, urlsplit

from .exchange import Listener, Receive
from .patching import Hook, Method, OutermostHook
from .sending import Outgoing, as_bytes, note_retry, wrap_send
from .stream_proxy import decompressing, tap_file


def _receiver(body: Any, listener: Listener) -> Receive | None:
    """For a compressed body, which urllib3 gives as it is or decompressed, as its caller asks."""
    encoding = getattr(body, "headers", {}).get("content-encoding", "").lower()
    known = getattr(body, "CONTENT_DECODERS", ())
    if not any(each.strip() in known for each in encoding.split(",")):
        return None
    decoder = sys.modules["urllib3.response"]._get_decoder(encoding)
    receive_compressed = decompressing(listener, decoder.decompress)

    def receive(chunk: bytes) -> None:
        is_plain = getattr(body, "_has_decoded_content", True)
        (listener.receive if is_plain else receive_compressed)(chunk)

    return receive


def _tap(body: Any, listener: Listener) -> Any:
    return tap_file(body, listener, _receiver(body, listener))


def _describe_urllib3(
    pool: Any, conn: Any, method: str, url: str, body: Any = None, *args: Any, **kwargs: Any
) -> Outgoing:
    # The URL is whole only on its way to a proxy.
    parts = urlsplit(url)
    host = parts.hostname or pool.host
    return Outgoing(method.upper(), host, unquote(parts.path), lambda: as_bytes(body))


def _attach_to_urllib3(response: Any, listener: Listener) -> Any:
    listener.respond(response.status)
    loaded = getattr(response, "_body", None)
    if loaded is None:
        return _tap(response, listener)
    (_receiver(response, listener) or listener.receive)(loaded)
    listener.finish()
    return response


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
        unread._raw_stream = _tap(unread._raw_stream, listener)


def _attach_to_requests(response: Any, listener: Listener) -> None:
    listener.respond(response.status_code)
    if response._content is False:
        response.raw = _tap(response.raw, listener)
    else:
        listener.receive(response.content or b"")
        listener.finish()


def _wrap_increment(increment: Method) -> Method:
    """It returns only if urllib3 will try again."""

    def increment_and_note(
        retry: Any, /, method: Any = None, url: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        remaining = increment(retry, method, url, *args, **kwargs)
        if method == "POST":
            note_retry(kwargs.get("error"), getattr(kwargs.get("response"), "status", None))
        return remaining

    return increment_and_note


HOOKS = (
    # An adapter's `max_retries` are beneath its `send`. All other retries are above the hooks.
    Hook("urllib3.util.retry", "Retry", "increment", _wrap_increment),
    Hook(
        "urllib3.connectionpool",
        "HTTPConnectionPool",
        "_make_request",
        wrap_send(_describe_urllib3, _attach_to_urllib3),
    ),
    # Its `before-send` handlers, by which moto answers, are below this.
    Hook(
        "botocore.endpoint",
        "Endpoint",
        "_do_get_response",
        wrap_send(_describe, _attach_to_botocore),
    ),
    # responses replaces an adapter's `send`, and OpenTelemetry the session's.
    OutermostHook(
        "requests.adapters", "BaseAdapter", "send", wrap_send(_describe, _attach_to_requests)
    ),
)
