"""AWS's binary event stream. botocore can only decode it."""

import json
import struct
import zlib

from .base import Json

_STRING_HEADER = 7


def encode_event(name: str, payload: Json) -> bytes:
    kind = "exception" if name.endswith("Exception") else "event"
    headers = (
        _header(f":{kind}-type", name)
        + _header(":content-type", "application/json")
        + _header(":message-type", kind)
    )
    body = json.dumps(payload).encode()
    # The total covers the two lengths and the two checksums, of four bytes each.
    prelude = _with_checksum(struct.pack(">II", 16 + len(headers) + len(body), len(headers)))
    return _with_checksum(prelude + headers + body)


def _header(name: str, value: str) -> bytes:
    layout = f">B{len(name)}sBH{len(value)}s"
    return struct.pack(layout, len(name), name.encode(), _STRING_HEADER, len(value), value.encode())


def _with_checksum(data: bytes) -> bytes:
    return data + struct.pack(">I", zlib.crc32(data))
