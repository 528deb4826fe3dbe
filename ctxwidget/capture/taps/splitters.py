"""Cutting a response's bytes into the JSON of its events, wherever the chunks happen to end."""

import base64
import struct
from collections.abc import Callable, Iterable, Iterator

import msgspec

Skips = Callable[[bytes], bool]
END_OF_STREAM = b"[DONE]"


class Splitter:
    """Takes a body's chunks and gives its events.

    This base class reads one JSON value, or Gemini's array of them, which is known only at its end.

    Args:
        skips: Whether the bytes of some whole events are sure to say nothing.
    """

    _EVENT_ENDS: tuple[bytes, ...] = ()

    def __init__(self, skips: Skips) -> None:
        self._skips = skips
        self.pending = bytearray()

    @property
    def whole_chunk_ends(self) -> tuple[bytes, ...]:
        """If the next chunk ends in one of these, it consists of whole events."""
        return () if self.pending else self._EVENT_ENDS

    def feed(self, chunk: bytes) -> Iterable[bytes]:
        """The events that `chunk` completes."""
        self.pending += chunk
        return ()

    def flush(self) -> Iterable[bytes]:
        """The events that the end of the body completes."""
        body = self._take(len(self.pending)).strip()
        if body.startswith(b"["):
            return [bytes(each) for each in msgspec.json.decode(body, type=list[msgspec.Raw])]
        return (body,) if body else ()

    def _take(self, size: int) -> bytes:
        taken = bytes(self.pending[:size])
        del self.pending[:size]
        return taken


class JsonLinesSplitter(Splitter):
    """Objects, one to a line. A body that is one object, on one line or many, is read too."""

    _EVENT_ENDS = (b"}\n", b"}\r\n")
    _is_one_object = False

    def feed(self, chunk: bytes) -> Iterable[bytes]:
        self.pending += chunk
        if self._is_one_object or b"\n" not in chunk:
            return ()
        first_line = self.pending[: self.pending.index(b"\n")].strip()
        if first_line and not first_line.endswith(b"}"):
            self._is_one_object = True
            return ()
        lines = self._take(self.pending.rindex(b"\n") + 1).splitlines()
        return (line for line in lines if line.strip() and not self._skips(line))


class SseSplitter(Splitter):
    """Server-sent events, of which only the data matters."""

    _EVENT_ENDS = (b"\n\n", b"\n\r\n", b"\r\r")

    def feed(self, chunk: bytes) -> Iterable[bytes]:
        events = chunk if chunk.endswith(self.whole_chunk_ends) else self._whole_events(chunk)
        return self._data_of(events) if events and not self._skips(events) else ()

    def flush(self) -> Iterable[bytes]:
        # Some servers leave out the last blank line. An event that was cut short is no event.
        return [
            data
            for data in self._data_of(self._take(len(self.pending)))
            if data == END_OF_STREAM or is_json(data)
        ]

    def _whole_events(self, chunk: bytes) -> bytes:
        start = max(len(self.pending) - 2, 0)
        self.pending += chunk
        for blank in self._EVENT_ENDS:
            if (found := self.pending.rfind(blank, start)) >= 0:
                return self._take(found + len(blank))
        return b""

    def _data_of(self, events: bytes) -> Iterator[bytes]:
        if b"\r" in events:
            events = events.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        for event in events.split(b"\n\n"):
            if not self._skips(event):
                lines = [line[5:] for line in event.split(b"\n") if line.startswith(b"data:")]
                if data := b"\n".join(lines).strip():
                    yield data


class AwsEventSplitter(Splitter):
    """Bedrock's binary messages, as the one-key objects that boto3 makes of them.

    A `chunk` message wraps an event in the model's own format, and that is given instead.
    """

    _PRELUDE = struct.Struct(">II4x")
    _CHECKSUM_SIZE = 4
    # The size of a header's value, by its type. Types 6 and 7 state their own.
    _VALUE_SIZES = (0, 0, 1, 2, 4, 8, None, None, 8, 16)

    class _Chunk(msgspec.Struct):
        bytes: str

    def feed(self, chunk: bytes) -> Iterable[bytes]:
        self.pending += chunk
        return (event for event in self._events() if not self._skips(event))

    def flush(self) -> Iterable[bytes]:
        return ()

    def _events(self) -> Iterator[bytes]:
        while len(self.pending) >= self._PRELUDE.size:
            size, headers_size = self._PRELUDE.unpack_from(self.pending)
            payload_start = self._PRELUDE.size + headers_size
            if size < payload_start + self._CHECKSUM_SIZE:
                raise ValueError("a message of the event stream is shorter than its headers")
            if len(self.pending) < size:
                return
            message = self._take(size)
            kind = self._kind(message[self._PRELUDE.size : payload_start])
            payload = message[payload_start : -self._CHECKSUM_SIZE] or b"{}"
            if kind == b"chunk":
                yield base64.b64decode(msgspec.json.decode(payload, type=self._Chunk).bytes)
            else:
                yield b'{"%b":%b}' % (kind, payload)

    def _kind(self, headers: bytes) -> bytes:
        at = 0
        while at < len(headers):
            name_end = at + 1 + headers[at]
            name, size = headers[at + 1 : name_end], self._VALUE_SIZES[headers[name_end]]
            at = name_end + 1
            if size is None:
                size, at = int.from_bytes(headers[at : at + 2]), at + 2
            if name in (b":event-type", b":exception-type"):
                return headers[at : at + size]
            at += size
        return b"error"


def splitter_for(start: bytes, skips: Skips) -> Splitter:
    """The splitter of a body that begins with `start`. Servers' content types are unreliable."""
    by_first_byte = {b"{": JsonLinesSplitter, b"[": Splitter, b"\0": AwsEventSplitter}
    return by_first_byte.get(start[:1], SseSplitter)(skips)


def is_json(data: bytes | bytearray) -> bool:
    try:
        msgspec.json.decode(data, type=msgspec.Raw)
    except msgspec.DecodeError:
        return False
    return True
