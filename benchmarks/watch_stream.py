"""The CPU time of reading a long stream while it is watched, over that of the same call unwatched.

    python benchmarks/watch_stream.py

Each real SDK reads 5,400 events in two ways: over a loopback socket from a server in another
process, and replayed from memory, one event to a chunk. The second leaves the network's cost out of
the baseline, so it is the worst case. Watched and unwatched calls alternate, and the figure is the
median ratio of neighbouring calls. The peer is OpenLLMetry's instrumentation of the same SDK, with
its spans going nowhere.
"""

import asyncio
import multiprocessing
import re
import statistics
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from multiprocessing.connection import Connection
from typing import Any
from urllib.request import urlopen

import anthropic
import httpx
import httpx2
import ollama
import openai
from google import genai
from opentelemetry.instrumentation.anthropic import AnthropicInstrumentor
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider

from ctxwidget import ContextMonitor
from ctxwidget.offline import OfflineServer, Reply

LIMIT = 1.05
SECONDS_TO_COMPARE = 10
FEWEST_PAIRS = 6
REPLY = Reply("The quick brown fox jumps over the lazy dog. " * 600)
MESSAGES: Any = [{"role": "user", "content": "Tell me a long story."}]
CLAUDE = {"model": "claude-sonnet-4-6", "max_tokens": 99, "messages": MESSAGES, "stream": True}
CHAT = {"model": "gpt-4.1", "stream": True, "stream_options": {"include_usage": True}}
EVENT = re.compile(rb"(?:event: .*\n)?.+\n(?:\r?\n)?")

Observer = Callable[[], AbstractContextManager[object]]


def over_socket(library: Any, *, is_async: bool = False) -> Any:
    return library.AsyncHTTPTransport() if is_async else library.HTTPTransport()


def from_memory(library: Any, *, is_async: bool = False) -> Any:
    """A transport that asks the server once, and then gives that answer again."""
    chunks: list[bytes] = []
    headers: dict[str, str] = {}

    async def async_chunks() -> AsyncIterator[bytes]:
        for chunk in chunks:
            yield chunk

    def answer(request: Any) -> Any:
        if not chunks:
            with urlopen(str(request.url), request.content) as response:
                headers["content-type"] = response.headers["content-type"]
                chunks.extend(EVENT.findall(response.read()))
        content = async_chunks() if is_async else iter(chunks)
        return library.Response(200, headers=headers, content=content)

    return library.MockTransport(answer)


def calls(url: str, transport: Callable[..., Any]) -> dict[str, Callable[[], object]]:
    """By SDK, a function that makes the call and reads its whole stream."""

    def drain(stream: Any) -> None:
        for _ in stream:
            pass

    def http() -> httpx2.Client:
        return httpx2.Client(transport=transport(httpx2))

    async def read_async() -> None:
        async for _ in await async_claude.messages.create(**CLAUDE):
            pass

    claude: Any = anthropic.Anthropic(base_url=url, api_key="dummy", http_client=http())
    async_http = httpx2.AsyncClient(transport=transport(httpx2, is_async=True))
    async_claude: Any = anthropic.AsyncAnthropic(
        base_url=url, api_key="dummy", http_client=async_http
    )
    loop = asyncio.new_event_loop()
    chat: Any = openai.OpenAI(base_url=f"{url}/v1", api_key="dummy", http_client=http()).chat
    responses = openai.OpenAI(base_url=f"{url}/v1", api_key="dummy", http_client=http()).responses
    settings: Any = {"base_url": url, "httpx_client": http()}
    gemini = genai.Client(api_key="dummy", vertexai=False, http_options=settings)
    local = ollama.Client(host=url, transport=transport(httpx))
    return {
        "anthropic": lambda: drain(claude.messages.create(**CLAUDE)),
        "anthropic, async": lambda: loop.run_until_complete(read_async()),
        "openai, chat": lambda: drain(chat.completions.create(messages=MESSAGES, **CHAT)),
        "openai, responses": lambda: drain(
            responses.create(model="gpt-4.1", input=MESSAGES, stream=True)
        ),
        "google-genai": lambda: drain(
            gemini.models.generate_content_stream(model="gemini-2.5-flash", contents="Go.")
        ),
        "ollama": lambda: drain(local.chat("llama3.2", MESSAGES, stream=True)),
    }


@contextmanager
def watched() -> Iterator[None]:
    monitor = ContextMonitor()
    with monitor.watch():
        yield
    if (monitor.context.state, monitor.faults) != ("measured", 0):
        raise RuntimeError(f"the stream was not measured: {monitor!r}")


class SpanCounter(SpanProcessor):
    count = 0

    def on_end(self, span: object) -> None:
        self.count += 1


@contextmanager
def traced() -> Iterator[None]:
    provider, spans = TracerProvider(shutdown_on_exit=False), SpanCounter()
    provider.add_span_processor(spans)
    instrumentor = AnthropicInstrumentor()
    instrumentor.instrument(tracer_provider=provider)
    yield
    instrumentor.uninstrument()
    if spans.count != 1:
        raise RuntimeError(f"the peer recorded {spans.count} spans of one call")


def seconds(call: Callable[[], object], observer: Observer) -> float:
    with observer():
        start = time.process_time()
        call()
        return time.process_time() - start


def compare(call: Callable[[], object], observer: Observer) -> tuple[float, float]:
    """The seconds of an unobserved call, and the observer's ratio to that."""
    call()
    seconds(call, observer)
    baselines: list[float] = []
    ratios = []
    deadline = time.process_time() + SECONDS_TO_COMPARE
    while len(ratios) < FEWEST_PAIRS or time.process_time() < deadline:
        order = (nullcontext, observer) if len(ratios) % 2 else (observer, nullcontext)
        taken = {each: seconds(call, each) for each in order}
        baselines.append(taken[nullcontext])
        ratios.append(taken[observer] / taken[nullcontext])
    return statistics.median(baselines), statistics.median(ratios)


def serve(parent: Connection) -> None:
    with OfflineServer([REPLY]) as server:
        parent.send(server.url)
        parent.recv()


def main() -> int:
    to_server, to_parent = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(to_parent,), daemon=True).start()
    url, is_kept = to_server.recv(), True
    for transport in (over_socket, from_memory):
        heading = transport.__name__.replace("_", " ")
        print(f"\n{heading:<20}{'unwatched':>12}{'ctxwidget':>11}{'OpenTelemetry':>15}")
        for name, call in calls(url, transport).items():
            alone, ratio = compare(call, watched)
            peer = f"{compare(call, traced)[1]:.3f}" if name.startswith("anthropic") else ""
            print(f"{name:<20}{alone * 1000:>9.0f} ms{ratio:>11.3f}{peer:>15}", flush=True)
            is_kept &= ratio <= LIMIT or transport is from_memory
    print(f"\nOver a socket, the limit of {LIMIT} is {'kept' if is_kept else 'NOT kept'}.")
    return not is_kept


if __name__ == "__main__":
    sys.exit(main())
