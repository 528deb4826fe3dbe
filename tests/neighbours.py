"""Libraries that patch what we patch, and a call by each way that we watch.

As a script, it runs one of them in one order and prints the result. That is for those that cannot
be stopped, or that change the process for good.
"""

import asyncio
import json
import sys
import tempfile
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import aiohttp
import httpx
import requests
import urllib3
from sdk_runs import CLAUDE, QUESTION, bedrock_client, converse

from ctxwidget import ContextMonitor

BODY = {"model": CLAUDE, "max_tokens": 99, "messages": [QUESTION]}
# ( and ) enter and leave a block. < and > start and stop the other library.
ORDERS = ["<()>", "(<>)", "<(>)", "(<)>"]


def call_every_way(origin):
    """Eight calls of 120 tokens."""
    url, data = f"{origin}/v1/messages", json.dumps(BODY).encode()

    async def with_aiohttp():
        async with aiohttp.ClientSession() as session, session.post(url, json=BODY) as response:
            return await response.json()

    def with_requests():
        return requests.post(url, json=BODY).json()

    answers = [
        with_requests(),
        httpx.post(url, json=BODY, verify=False).json(),
        asyncio.run(with_aiohttp()),
        urllib3.PoolManager().request("POST", url, body=data).json(),
        json.load(urllib.request.build_opener().open(url, data)),
    ]
    with ThreadPoolExecutor(1) as pool:
        answers.append(pool.submit(with_requests).result())
    thread = threading.Thread(target=lambda: answers.append(with_requests()))
    thread.start()
    thread.join()
    assert [each["usage"]["output_tokens"] for each in answers] == [20] * 7
    assert converse(bedrock_client(origin), [QUESTION], False)["usage"]["outputTokens"] == 20


def run(order, neighbour, origin):
    """Call after each step of `order`, and then in a new block.

    Gives what each of the two blocks was billed, their faults, and any notice of a lost hook.
    """
    first, second = ContextMonitor(), ContextMonitor()
    with ExitStack() as block, ExitStack() as other:
        for step in order:
            if step == "(":
                block.enter_context(first.watch())
            elif step == "<":
                other.enter_context(neighbour(origin))
            else:
                (block if step == ")" else other).close()
            call_every_way(origin)
    with second.watch():
        call_every_way(origin)
    lines = f"{first!r}\n{second!r}".splitlines()
    notices = [line for line in lines if "cannot be watched" in line]
    return [first.billed.total, second.billed.total, first.faults + second.faults, *notices]


@contextmanager
def vcrpy(origin):
    import vcr

    with (
        tempfile.TemporaryDirectory() as folder,
        vcr.use_cassette(f"{folder}/cassette.yaml", record_mode="all") as cassette,
    ):
        yield
        assert len(cassette) >= 8


@contextmanager
def responses(origin):
    import responses

    with responses.RequestsMock() as mock:
        mock.add(responses.PassthroughResponse("POST", f"{origin}/v1/messages"))
        yield


@contextmanager
def respx(origin):
    import respx

    with respx.mock() as router:
        route = router.route(host="127.0.0.1").pass_through()
        yield
        assert route.called


@contextmanager
def opentelemetry(origin):
    from opentelemetry.instrumentation.aiohttp_client import AioHttpClientInstrumentor
    from opentelemetry.instrumentation.botocore import BotocoreInstrumentor
    from opentelemetry.instrumentation.httpx import HTTPXClientInstrumentor
    from opentelemetry.instrumentation.requests import RequestsInstrumentor
    from opentelemetry.instrumentation.threading import ThreadingInstrumentor
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    instrumentors = [
        *(AioHttpClientInstrumentor(), BotocoreInstrumentor(), HTTPXClientInstrumentor()),
        *(RequestsInstrumentor(), ThreadingInstrumentor()),
    ]
    for each in instrumentors:
        each.instrument(tracer_provider=provider)
    try:
        yield
    finally:
        for each in instrumentors:
            each.uninstrument()
    assert len({span.instrumentation_scope.name for span in exporter.get_finished_spans()}) == 4
    assert not hasattr(threading.Thread.start, "__wrapped__")
    assert not hasattr(ThreadPoolExecutor.submit, "__wrapped__")


@contextmanager
def sentry(origin):
    import sentry_sdk
    from sentry_sdk.integrations.aiohttp import AioHttpIntegration
    from sentry_sdk.integrations.boto3 import Boto3Integration
    from sentry_sdk.integrations.httpx import HttpxIntegration

    integrations = [AioHttpIntegration(), Boto3Integration(), HttpxIntegration()]
    sentry_sdk.init(dsn="", auto_enabling_integrations=False, integrations=integrations)
    yield
    # Sentry still carries its own scope into a thread.
    mine, found = sentry_sdk.get_isolation_scope(), []
    mine.set_tag("run", "7")
    thread = threading.Thread(target=lambda: found.append(sentry_sdk.get_isolation_scope()._tags))
    thread.start()
    thread.join()
    assert found == [{"run": "7"}]
    sentry_sdk.get_client().close()


if __name__ == "__main__":
    name, order, origin = sys.argv[1:]
    print(json.dumps(run(order, globals()[name], origin)))
