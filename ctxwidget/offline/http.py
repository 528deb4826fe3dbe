"""Carrying calls and responses over HTTP on loopback."""

import json
import socket
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from .protocols.base import (
    Json,
    NoResponse,
    StreamedResponse,
    WholeResponse,
    WireProtocol,
    protocol_for,
)
from .proxies import HOST


class LoopbackServer(ThreadingTCPServer):
    # Not HTTPServer, whose bind looks the host's name up and can stall without a network.
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, protocols: Sequence[WireProtocol], delay: float) -> None:
        super().__init__((HOST, 0), _Handler)
        self.protocols = protocols
        self._delay = delay
        self._closing = threading.Event()
        self._connections: set[socket.socket] = set()

    def paced(self, events: Iterable[Json]) -> Iterator[Json]:
        for index, event in enumerate(events):
            if index and self._delay:
                self._closing.wait(self._delay)
            yield event

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        # Kept-alive connections would otherwise go on being answered.
        for connection in self._connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self._closing.set()

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        self._connections.discard(request)
        super().shutdown_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        # A client that hangs up is no fault, and a traceback would land in someone's notebook.
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: LoopbackServer

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal():
            self.close_connection = True
            self._send_error(411, "A request needs a Content-Length.")
            return
        payload = self.rfile.read(int(length))
        path, _, query = self.path.partition("?")
        protocol = protocol_for(self.server.protocols, path)
        if protocol is None:
            self._send_not_found()
            return
        match protocol.respond(path, query, payload):
            case WholeResponse() as whole:
                self._send_whole(whole)
            case StreamedResponse() as streamed:
                self._send_stream(protocol, streamed)
            case NoResponse():
                self.close_connection = True

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        protocol = protocol_for(self.server.protocols, path)
        wants_websocket = self.headers.get("Upgrade", "").lower() == "websocket"
        if not (wants_websocket and protocol and protocol.has_websocket_mode):
            self._send_not_found()
            return
        self.close_connection = True
        try:
            from .websocket import WebSocket
        except ImportError:
            self._send_error(501, "WebSocket mode needs a package: pip install websockets")
            return
        headers = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
        websocket = WebSocket(self.connection, f"{self.requestline}\r\n{headers}\r\n")
        for payload in websocket.messages():
            match protocol.respond(path, "", payload, stream=True):
                case WholeResponse(error, status):
                    websocket.send({"type": "error", "status": status, **error})
                case StreamedResponse(events, is_dropped):
                    for event in self.server.paced(events):
                        websocket.send(event)
                    if is_dropped:
                        return

    def log_message(self, format: str, *args: Any) -> None:
        """Keep the access log out of the notebook."""

    def _send_not_found(self) -> None:
        self._send_error(404, f"The offline server does not simulate {self.command} {self.path}.")

    def _send_error(self, status: int, message: str) -> None:
        self._send_whole(WholeResponse({"error": {"message": message}}, status))

    def _send_whole(self, whole: WholeResponse) -> None:
        payload = json.dumps(whole.body).encode()
        self.send_response(whole.status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(payload)))
        for name, value in whole.headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)

    def _send_stream(self, protocol: WireProtocol, streamed: StreamedResponse) -> None:
        self.send_response(200)
        self.send_header("Content-Type", protocol.stream_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in self.server.paced(streamed.events):
            self.wfile.write(_chunk(protocol.encode(event)))
        if streamed.is_dropped:
            self.close_connection = True
            return
        trailer = _chunk(protocol.stream_trailer) if protocol.stream_trailer else b""
        self.wfile.write(trailer + _chunk(b""))


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data)
