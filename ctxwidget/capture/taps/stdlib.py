"""The standard library's urllib.request and http.client."""

from typing import Any
from urllib.parse import unquote, urlsplit

from ...core.limits import LimitReached
from .exchange import Listener
from .patching import Hook, Method
from .sending import Outgoing, as_bytes, wrap_send
from .stream_proxy import decompressing, gzip_decompressor, tap_file


def _attach(response: Any, listener: Listener) -> Any:
    listener.respond(response.status)
    if response.headers.get("content-encoding", "identity") == "identity":
        return tap_file(response, listener)
    return tap_file(response, listener, decompressing(listener, gzip_decompressor()))


def _describe_urllib(_handler: Any, http_class: Any, req: Any, **options: Any) -> Outgoing:
    url = urlsplit(req.full_url)
    return Outgoing(
        req.get_method(), url.hostname or "", unquote(url.path), lambda: as_bytes(req.data)
    )


def _describe_connection(connection: Any, message_body: Any = None, **options: Any) -> Outgoing:
    method, target, *_ = connection._buffer[0].decode("latin-1").split(" ")
    url = urlsplit(target)
    host = url.hostname or connection._tunnel_host or connection.host
    return Outgoing(method, host, unquote(url.path), lambda: as_bytes(message_body))


def _await_response(connection: Any, listener: Listener) -> None:
    """The caller asks for the response in a step of its own, or closes the connection instead."""
    attributes = vars(connection)
    own = {name: attributes[name] for name in ("getresponse", "close") if name in attributes}

    def restore() -> None:
        attributes.pop("getresponse", None)
        attributes.pop("close", None)
        attributes.update(own)

    def getresponse(*args: Any, **kwargs: Any) -> Any:
        restore()
        try:
            response = connection.getresponse(*args, **kwargs)
        except BaseException as error:
            listener.abort(error)
            raise
        try:
            return _attach(response, listener)
        except Exception as fault:
            listener.give_up(fault)
            return response

    def close() -> None:
        restore()
        listener.abort()
        connection.close()

    attributes.update(getresponse=getresponse, close=close)


def _wrap_send_output(send_output: Method) -> Method:
    def send(connection: Any, *args: Any, **kwargs: Any) -> Any:
        send_output(connection, *args, **kwargs)
        return connection

    watched = wrap_send(_describe_connection, _await_response)(send)

    def send_unless_urllib3s(connection: Any, *args: Any, **kwargs: Any) -> None:
        # urllib3's own hook has judged this request by its body, which does not pass through here.
        is_urllib3s = any(
            each.__module__ == "urllib3.connection" for each in type(connection).mro()
        )
        try:
            (send_output if is_urllib3s else watched)(connection, *args, **kwargs)
        except LimitReached:
            # The connection counts the request as sent, and would refuse every later one.
            connection._buffer.clear()
            connection.close()
            raise

    return send_unless_urllib3s


HOOKS = (
    # Above the connection, which vcrpy replaces.
    Hook("urllib.request", "AbstractHTTPHandler", "do_open", wrap_send(_describe_urllib, _attach)),
    # Beneath `putrequest` and `getresponse`, which Sentry wraps. A mock's class may lack it.
    Hook("http.client", "HTTPConnection", "_send_output", _wrap_send_output, is_optional=True),
)
