"""A watched body behaves as the library's own does, and is billed however it is read."""

import asyncio
import copy
import functools
import gzip
import http.client
import io
import json
import pickle
import shutil
import threading
import urllib.error
import urllib.request
import warnings
import weakref
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import aiohttp
import httpx
import pytest
import requests
import urllib3
import vcr
import websockets.asyncio.client
import websockets.sync.client
from sdk_runs import CLAUDE, GPT, QUESTION, bedrock_client

from ctxwidget.offline import OfflineServer

REQUEST = json.dumps({"model": CLAUDE, "max_tokens": 99, "messages": [QUESTION]}).encode()
MESSAGE = {"type": "message", "id": "msg_1", "model": CLAUDE, "content": []}
EVENTS = [
    {"type": "message_start", "message": MESSAGE | {"usage": {"input_tokens": 700}}},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 7}},
    {"type": "message_stop"},
]
WHOLE = json.dumps(MESSAGE | {"usage": {"input_tokens": 700, "output_tokens": 7}}).encode()
STREAM = "".join(f"data: {json.dumps(event)}\n\n" for event in EVENTS).encode()
BILLED = (707, ["completed"])


class Handler(BaseHTTPRequestHandler):
    """The path says how to answer: as a `stream` in chunks or not, and with `gzip` or not."""

    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        body = STREAM if "stream" in self.path else WHOLE
        self.send_response(200)
        self.send_header("connection", "close")
        if "gzip" in self.path:
            self.send_header("content-encoding", "gzip")
            body = gzip.compress(body, mtime=0)
        if "stream" in self.path:
            self.send_header("transfer-encoding", "chunked")
            pieces = [*(body[at : at + 50] for at in range(0, len(body), 50)), b""]
            body = b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in pieces)
        else:
            self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def origin():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(params=["whole", "stream", "whole-gzip", "stream-gzip"])
def url(origin, request):
    return f"{origin}/{request.param}/v1/messages"


def bill(monitor):
    return monitor.billed.total, list(monitor.to_frame()["status"])


def by_http_client(url):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.request("POST", urlsplit(url).path, REQUEST)
    return connection.getresponse()


def by_botocore(url):
    client = bedrock_client(url.removesuffix("/v1/messages"))
    body = json.dumps({"anthropic_version": "bedrock-2023-05-31", "messages": [QUESTION]})
    return client.invoke_model(modelId=f"anthropic.{CLAUDE}", body=body)["body"]


FILES = {
    "requests": lambda url: requests.post(url, data=REQUEST, stream=True).raw,
    "urllib3": lambda url: urllib3.request("POST", url, body=REQUEST, preload_content=False),
    "urllib": lambda url: urllib.request.urlopen(url, REQUEST),
    "http.client": by_http_client,
}


def until_empty(read):
    return b"".join(iter(read, b""))


def into_buffer(file):
    buffer = bytearray(33)
    return until_empty(lambda: bytes(buffer[: file.readinto(buffer)]))


def as_text(file):
    file.auto_close = False
    return list(io.TextIOWrapper(file, "latin-1"))


def copied_out(file):
    with file as entered:
        shutil.copyfileobj(entered, out := io.BytesIO())
    return out.getvalue()


def through_own_wrapper(file):
    file.read = functools.partial(file.read, decode_content=True)
    return file.read(5) + into_buffer(file)


FILE_READS = {
    "read": lambda file: file.read(0) + file.read(),
    "read a little": lambda file: until_empty(lambda: file.read(9)),
    "read1": lambda file: until_empty(lambda: file.read1(9)),
    "readinto": into_buffer,
    "readline": lambda file: until_empty(file.readline),
    "readlines": lambda file: file.readlines(),
    "iter": lambda file: b"".join(file),
    "next": lambda file: until_empty(lambda: next(file, b"")),
    "TextIOWrapper": as_text,
    "copyfileobj": copied_out,
}
URLLIB3_READS = {
    "data": lambda file: file.data + file.data,
    "decoded": lambda file: file.read(decode_content=True),
    "not decoded": lambda file: file.read(decode_content=False),
    "stream": lambda file: b"".join(file.stream(9, decode_content=True)),
    "stream, not decoded": lambda file: b"".join(file.stream(9, False)),
    "drain_conn": lambda file: file.drain_conn(),
    "a wrapper of the user's": through_own_wrapper,
}


def check(monitor, use):
    unwatched = use()
    with monitor.watch():
        assert use() == unwatched
        assert bill(monitor) == BILLED


@pytest.mark.parametrize("read", FILE_READS.values(), ids=FILE_READS)
@pytest.mark.parametrize("send", FILES.values(), ids=FILES)
def test_ways_to_read_a_file(send, read, url, monitor):
    check(monitor, lambda: read(send(url)))


@pytest.mark.parametrize("read", URLLIB3_READS.values(), ids=URLLIB3_READS)
@pytest.mark.parametrize("library", ["requests", "urllib3"])
def test_urllib3s_own_ways_to_read(library, read, url, monitor):
    check(monitor, lambda: read(FILES[library](url)))


@pytest.mark.parametrize("decode", [True, False])
def test_a_body_that_urllib3_has_loaded(decode, url, monitor):
    check(monitor, lambda: urllib3.request("POST", url, body=REQUEST, decode_content=decode).data)


@pytest.mark.parametrize(
    ("path", "read"),
    [
        ("whole", lambda file: file.json()),
        ("whole", lambda file: copy.copy(file).read()),
        ("stream", lambda file: list(file.read_chunked())),
    ],
)
def test_urllib3s_ways_for_one_kind_of_body(path, read, origin, monitor):
    check(monitor, lambda: read(FILES["urllib3"](f"{origin}/{path}/v1/messages")))


@pytest.mark.parametrize("send", FILES.values(), ids=FILES)
def test_a_body_that_is_read_by_its_length_is_billed_at_once(send, origin, monitor):
    with monitor.watch():
        file = send(f"{origin}/whole/v1/messages")
        file.read(len(WHOLE))
        assert bill(monitor) == BILLED


@pytest.mark.parametrize("send", FILES.values(), ids=FILES)
def test_a_file_that_is_closed_early_is_cancelled(send, origin, monitor):
    with monitor.watch():
        file = send(f"{origin}/stream/v1/messages")
        file.readline(), file.readline()
        file.close()
        assert bill(monitor) == (700, ["cancelled"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "read", [*(FILE_READS[way] for way in ("read", "readinto", "readlines", "iter")), copied_out]
)
def test_ways_to_read_with_botocore(read, origin, monitor):
    check(monitor, lambda: read(by_botocore(f"{origin}/whole/v1/messages")))


def outcome(use, body):
    try:
        return use(body).__class__
    except Exception as error:
        return type(error)


def traits(body):
    uses = (copy.copy, copy.deepcopy, pickle.dumps, weakref.ref, hash, bool, len, repr)
    names = ("stream", "json", "read1", "readinto1", "peek", "read_chunked", "drain_conn")
    return (
        body.__class__,
        isinstance(body, io.IOBase),
        [hasattr(body, name) for name in names],
        [outcome(use, body) for use in uses],
        "Proxy" in repr(body),
    )


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("library", [*FILES, "httpx"])
def test_a_body_passes_for_the_librarys_own(library, origin, monitor):
    def use():
        url = f"{origin}/whole/v1/messages"
        if library == "httpx":
            with httpx.stream("POST", url, content=REQUEST) as response:
                return traits(response.stream)
        return traits(FILES[library](url))

    unwatched = use()
    with monitor.watch():
        assert use() == unwatched


def test_other_traffic_gets_the_librarys_very_own_response(origin, monitor):
    with monitor.watch():
        kinds = [type(send(f"{origin}/upload")) for send in FILES.values()]
    assert kinds == [urllib3.HTTPResponse] * 2 + [http.client.HTTPResponse] * 2


@pytest.mark.parametrize(
    "post", [requests.post, lambda url, data: urllib.request.urlopen(url, data)]
)
def test_a_request_that_only_has_a_models_path_is_none_at_any_layer(post, origin, monitor):
    with monitor.watch():
        post(f"{origin}/survey/responses", b'{"rating": 5}')
    assert monitor.conversations == {}


def test_a_request_that_http_client_sends_in_steps(origin, monitor):
    connection = http.client.HTTPConnection(urlsplit(origin).netloc)
    with monitor.watch():
        connection.putrequest("POST", "/v1/messages")
        connection.putheader("content-length", len(REQUEST))
        connection.endheaders(REQUEST)
    assert connection.getresponse().read() == WHOLE
    assert bill(monitor) == BILLED


def test_a_connection_that_is_closed_unanswered_and_used_again(origin, monitor):
    connection = http.client.HTTPConnection(urlsplit(origin).netloc)
    with monitor.watch():
        connection.request("POST", "/v1/messages", REQUEST)
        connection.close()
    connection.request("POST", "/v1/messages", REQUEST)
    connection.getresponse().read()
    assert list(monitor.to_frame()["status"]) == ["cancelled"]


def test_a_refusal_that_urllib_raises_teaches_the_window(monitor):
    with OfflineServer(window=3) as server, monitor.watch():
        with pytest.raises(urllib.error.HTTPError) as caught:
            urllib.request.urlopen(f"{server.url}/v1/messages", REQUEST)
        assert json.load(caught.value)["type"] == "error"
    assert monitor.context.capacity == 3


async def past_the_end(reader):
    with pytest.raises(asyncio.IncompleteReadError) as caught:
        await reader.readexactly(10_000)
    return caught.value.partial


async def put_back(reader):
    with warnings.catch_warnings(action="ignore"):
        reader.unread_data(await reader.readexactly(20))
    return await reader.read()


async def by_lines(reader):
    return [line async for line in reader]


async def without_waiting(reader):
    await reader.wait_eof()
    return reader.read_nowait()


@pytest.mark.parametrize("decompress", [True, False])
@pytest.mark.parametrize("read", [past_the_end, put_back, by_lines, without_waiting])
def test_ways_to_read_with_aiohttp(read, decompress, url, monitor):
    async def use():
        async with (
            aiohttp.ClientSession(auto_decompress=decompress) as session,
            session.post(url, data=REQUEST) as response,
        ):
            return await read(response.content)

    check(monitor, lambda: asyncio.run(use()))


@pytest.mark.parametrize("is_async", [False, True])
def test_websocket_messages_that_are_read_in_fragments(is_async, server, monitor):
    url = f"ws{server.url.removeprefix('http')}/v1/responses"
    request = json.dumps({"type": "response.create", "model": GPT, "input": "Hello."})

    def use():
        with websockets.sync.client.connect(url) as socket:
            socket.send(request)
            while "response.completed" not in "".join(socket.recv_streaming()):
                pass

    async def use_async():
        async with websockets.asyncio.client.connect(url) as socket:
            await socket.send(request)
            while "response.completed" not in "".join([x async for x in socket.recv_streaming()]):
                pass

    with monitor.watch():
        asyncio.run(use_async()) if is_async else use()
    assert bill(monitor) == (120, ["completed"])


async def whole_with_aiohttp(url):
    async with aiohttp.ClientSession() as session, session.post(url, data=REQUEST) as response:
        return await response.content.read()


@pytest.mark.parametrize("is_stored_plain", [False, True])
@pytest.mark.parametrize(
    "call",
    [
        lambda url: requests.post(url, data=REQUEST).content,
        lambda url: urllib3.PoolManager().request("POST", url, body=REQUEST).data,
        lambda url: urllib.request.urlopen(url, REQUEST).read(),
        lambda url: asyncio.run(whole_with_aiohttp(url)),
    ],
    ids=["requests", "urllib3", "urllib", "aiohttp"],
)
def test_a_compressed_answer_from_a_cassette(call, is_stored_plain, origin, monitor, tmp_path):
    def use():
        with vcr.use_cassette(str(tmp_path / "a.yaml"), decode_compressed_response=is_stored_plain):
            return call(f"{origin}/whole-gzip/v1/messages")

    use()
    check(monitor, use)
