"""Watching beside the libraries that patch the same things, started and stopped in any order."""

import asyncio
import gzip
import json
import subprocess
import sys
import urllib.request
from unittest import mock

import aiohttp
import httpx
import neighbours
import pytest
import requests
import responses
import respx
import urllib3
import vcr
from neighbours import BODY, ORDERS

# A block sees eight calls of 120 tokens after each step that leaves it open.
EXPECTED = {
    "<()>": [960, 960, 0],
    "(<>)": [2880, 960, 0],
    "<(>)": [1920, 960, 0],
    "(<)>": [1920, 960, 0],
}
URL = "http://127.0.0.1/v1/messages"
ANSWER = {"type": "message", "id": "msg_1", "usage": {"input_tokens": 40, "output_tokens": 2}}


def python(*arguments):
    return json.loads(subprocess.check_output([sys.executable, *arguments]))


@pytest.mark.slow
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("name", ["vcrpy", "responses", "respx", "opentelemetry"])
def test_both_work_in_every_order(name, order, server):
    assert neighbours.run(order, getattr(neighbours, name), server.url) == EXPECTED[order]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "order"),
    # vcrpy and responses save the methods that they find when they are first imported.
    [*(("sentry", order) for order in ORDERS), ("vcrpy", "(<)>"), ("responses", "(<)>")],
)
def test_both_work_in_a_new_process(name, order, server):
    assert python(neighbours.__file__, name, order, server.url) == EXPECTED[order]


@pytest.mark.slow
@pytest.mark.parametrize("patched", ["first", "before the block", "in the block", "never"])
def test_greenlets_are_inside_the_blocks_that_spawn_them(patched, server):
    script = f"""
def patch(moment):
    if moment == {patched!r}:
        from gevent import monkey
        monkey.patch_all(ssl=False)

patch("first")
import json, threading, urllib.request, ctxwidget

def ask(_=None):
    urllib.request.urlopen("{server.url}/v1/messages", {json.dumps(BODY).encode()!r}).read()

def in_own_block(calls):
    own = ctxwidget.ContextMonitor()
    with own.watch():
        gevent.joinall([gevent.spawn(ask) for _ in range(calls)], raise_error=True)
    return own.billed.total

monitor = ctxwidget.ContextMonitor()
patch("before the block")
with monitor.watch():
    patch("in the block")
    import gevent, gevent.pool
    gevent.spawn(lambda: gevent.spawn_later(0, ask).get()).get()
    gevent.pool.Pool(2).map(ask, range(2))
    gevent.get_hub().threadpool.apply(ask)
    thread = threading.Thread(target=ask)
    thread.start()
    thread.join()
apart = gevent.pool.Pool(2).map(in_own_block, [1, 2])
print(json.dumps([monitor.billed.total, apart, monitor.faults, "watched" in repr(monitor)]))
"""
    assert python("-c", script) == [600, [120, 240], 0, False]


def test_answers_that_mocks_make_up_are_billed(monitor):
    packed = gzip.compress(json.dumps(ANSWER | {"id": "msg_2"}).encode())
    with monitor.watch(), responses.RequestsMock() as adapter, respx.mock() as router:
        adapter.post(URL, body=packed, headers={"content-encoding": "gzip"})
        router.post(URL).respond(json=ANSWER)
        assert requests.post(URL, json=BODY).json()["id"] == "msg_2"
        assert httpx.post(URL, json=BODY).json() == ANSWER
    assert monitor.billed.total == 84


async def with_aiohttp(url):
    async with aiohttp.ClientSession() as session, session.post(url, json=BODY) as response:
        return await response.json()


@pytest.mark.parametrize(
    "call",
    [
        lambda url: requests.post(url, json=BODY).json(),
        lambda url: httpx.post(url, json=BODY).json(),
        lambda url: asyncio.run(with_aiohttp(url)),
        lambda url: urllib3.PoolManager().request("POST", url, json=BODY).json(),
        lambda url: json.load(urllib.request.urlopen(url, json.dumps(BODY).encode())),
    ],
    ids=["requests", "httpx", "aiohttp", "urllib3", "urllib"],
)
def test_a_cassette_that_is_played_is_billed(call, server, monitor, tmp_path):
    url, cassette = f"{server.url}/v1/messages", str(tmp_path / "cassette.yaml")
    with vcr.use_cassette(cassette):
        recorded = call(url)
    with monitor.watch(), vcr.use_cassette(cassette, record_mode="none"):
        assert call(url) == recorded
    assert (monitor.billed.total, len(server.served)) == (120, 1)


def test_a_mock_in_a_hooked_methods_place_can_be_asked_about_its_calls(monitor):
    adapter = requests.adapters.HTTPAdapter()
    with monitor.watch(), mock.patch.object(adapter, "send", return_value=7):
        assert adapter.send(requests.Request("GET", URL).prepare()) == 7
        assert adapter.send.call_count == 1
