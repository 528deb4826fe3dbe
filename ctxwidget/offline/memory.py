"""Carrying calls and responses in memory, which needs no socket and no thread."""

from collections.abc import Iterator
from types import ModuleType
from typing import Any

from .model import SimulatedModel
from .protocols import PROTOCOLS
from .protocols.base import NoResponse, StreamedResponse, WholeResponse, WireProtocol, protocol_for
from .script import Script, responder_for


def memory_transport(httpx: ModuleType, script: Script | None = None) -> Any:
    """A transport that answers as an `OfflineServer` does. `httpx` is httpx or httpx2."""
    model = SimulatedModel(responder_for(script), None)
    protocols = [protocol(model) for protocol in PROTOCOLS]

    def stream(protocol: WireProtocol, streamed: StreamedResponse) -> Iterator[bytes]:
        yield from map(protocol.encode, streamed.events)
        if streamed.is_dropped:
            raise httpx.RemoteProtocolError("The server disconnected in the middle of a response.")
        yield protocol.stream_trailer

    def answer(request: Any) -> Any:
        path = request.url.path
        protocol = protocol_for(protocols, path) if request.method == "POST" else None
        if protocol is None:
            message = f"The offline server does not simulate {request.method} {path}."
            return httpx.Response(404, json={"error": {"message": message}})
        match protocol.respond(path, request.url.query.decode(), request.content):
            case WholeResponse(body, status, headers):
                return httpx.Response(status, headers=headers, json=body)
            case StreamedResponse() as streamed:
                kind = {"Content-Type": protocol.stream_type}
                return httpx.Response(200, headers=kind, content=stream(protocol, streamed))
            case NoResponse():
                raise httpx.RemoteProtocolError("The server disconnected without a response.")

    return httpx.MockTransport(answer)
