"""A body gives the same events wherever its chunks end."""

import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxwidget.capture.taps.splitters import splitter_for

A, B = {"a": "é\u2028"}, {"b": [1, 2]}
A_JSON, B_JSON = (json.dumps(each, ensure_ascii=False).encode() for each in (A, B))


def aws_message(header, kind, payload):
    headers = b"\x04flag\x00\x05count\x04\0\0\0\x07"
    headers += bytes([len(header)]) + header + b"\x07" + len(kind).to_bytes(2) + kind
    size = 16 + len(headers) + len(payload)
    return size.to_bytes(4) + len(headers).to_bytes(4) + b"CRC." + headers + payload + b"CRC."


BODIES = {
    "sse": (b"event: a\ndata: %b\n\n: ping\n\ndata:%b\n\n" % (A_JSON, B_JSON), [A, B]),
    "sse, crlf": (b"data: %b\r\n\r\ndata: %b\r\n\r\n" % (A_JSON, B_JSON), [A, B]),
    "sse, data on two lines": (b'data: {"b":\r\ndata: [1, 2]}\r\n\r\n', [B]),
    "sse, no last blank line": (b"data: %b\n\ndata: %b" % (A_JSON, B_JSON), [A, B]),
    "sse, cut short": (b'data: %b\n\ndata: {"b": [1' % A_JSON, [A]),
    "lines": (b"%b\n\n%b\r\n%b" % (A_JSON, B_JSON, A_JSON), [A, B, A]),
    "one object": (B_JSON, [B]),
    "one indented object": (json.dumps({"a": A, "b": B}, indent=2).encode(), [{"a": A, "b": B}]),
    "array": (b"[%b,\r\n%b]" % (A_JSON, B_JSON), [A, B]),
    "aws": (
        aws_message(b":event-type", b"metadata", A_JSON)
        + aws_message(b":event-type", b"chunk", b'{"bytes":"%b"}' % base64.b64encode(B_JSON))
        + aws_message(b":exception-type", b"throttlingException", B_JSON),
        [{"metadata": A}, B, {"throttlingException": B}],
    ),
}


@pytest.mark.parametrize(("body", "expected"), BODIES.values(), ids=BODIES)
@given(sizes=st.lists(st.integers(1, 25), max_size=80))
def test_events_do_not_depend_on_chunks(body, expected, sizes):
    splitter, events = splitter_for(body, lambda data: False), []
    for size in [*sizes, len(body)]:
        events += splitter.feed(body[:size])
        body = body[size:]
    assert [json.loads(event) for event in [*events, *splitter.flush()]] == expected


def test_an_event_is_skipped_only_once_it_is_whole():
    splitter = splitter_for(b"d", lambda data: b"usage" not in data)
    chunks = [b"data: 1\n\ndata: us", b"age\n\n", b"data: 2\n\n"]
    assert [event for chunk in chunks for event in splitter.feed(chunk)] == [b"usage"]


def test_a_message_of_no_length_is_refused_rather_than_read_for_ever():
    with pytest.raises(ValueError, match="shorter than its headers"):
        list(splitter_for(b"\0", lambda data: False).feed(bytes(20)))
