"""JSON messages over a connection that asked for a WebSocket. Imported only when one does."""

import json
import socket
from collections.abc import Iterator

from websockets.frames import DATA_OPCODES, Frame
from websockets.http11 import Request
from websockets.server import ServerProtocol

from .protocols.base import Json


class WebSocket:
    def __init__(self, connection: socket.socket, handshake: str) -> None:
        self._connection = connection
        self._protocol = ServerProtocol(max_size=None)
        self._protocol.receive_data(handshake.encode("latin-1"))

    def messages(self) -> Iterator[bytes]:
        """Complete the handshake, then yield each message until either side closes."""
        fragments: list[bytes] = []
        while True:
            for event in self._protocol.events_received():
                if isinstance(event, Request):
                    self._protocol.send_response(self._protocol.accept(event))
                elif isinstance(event, Frame) and event.opcode in DATA_OPCODES:
                    fragments.append(bytes(event.data))
                    if event.fin:
                        yield b"".join(fragments)
                        fragments.clear()
            self._flush()
            if self._protocol.close_expected() or not (data := self._connection.recv(1 << 16)):
                return
            self._protocol.receive_data(data)

    def send(self, event: Json) -> None:
        # A client's close can arrive in the same read as its request.
        if not self._protocol.close_expected():
            self._protocol.send_text(json.dumps(event).encode())
            self._flush()

    def _flush(self) -> None:
        self._connection.sendall(b"".join(self._protocol.data_to_send()))
