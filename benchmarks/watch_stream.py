"""The CPU time of reading a long stream while it is watched, over that of the same call unwatched.

    python benchmarks/watch_stream.py

Each real SDK reads 5,400 events in two ways: over a loopback socket from a server in another
process, and replayed from memory, one event to a chunk. The second leaves the network's cost out of
the baseline, so it is the worst case. A watched and an unwatched stream are read by turns, 100
events at a time, so that a busy machine slows both alike. The figure is the median of several such
races, each from the sending of the request to the end of its stream. "Control" races two unwatched
streams, and shows the noise. The peer is OpenLLMetry's instrumentation of the SDK, its spans going
nowhere.
"""

import asyncio
import gc
import multiprocessing
import re
import statistics
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import islice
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
RACES = 11
EVENTS_AT_A_TIME = 100
REPLY = Reply("The quick brown fox jumps over the lazy dog. " * 600)
MESSAGES: Any = [{"role": "user", "content": "Tell me a long story."}]
CLAUDE = {"model": "claude-sonnet-4-6", "max_tokens": 99, "messages": MESSAGES, "stream": True}
CHAT = {"model": "gpt-4.1", "stream": True, "stream_options": {"include_usage": True}}
ROW = "{:<20}{:>10}{:>11}{:>15}{:>9}"
EVENT = re.compile(rb"(?:event: .*\n)?.+\n(?:\r?\n)?")

# Makes a call, and pauses after each batch of its events.
Call = Callable[[], Iterator[None]]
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


def batches(stream: Any) -> Iterator[None]:
    events = iter(stream)
    while sum(1 for _ in islice(events, EVENTS_AT_A_TIME)):
        yield


def async_batches(loop: asyncio.AbstractEventLoop, opening: Any) -> Iterator[None]:
    events = aiter(loop.run_until_complete(opening))

    async def read_batch() -> bool:
        for _ in range(EVENTS_AT_A_TIME):
            if await anext(events, None) is None:
                return False
        return True

    while loop.run_until_complete(read_batch()):
        yield


def calls(url: str, transport: Callable[..., Any]) -> dict[str, Call]:
    def http() -> httpx2.Client:
        return httpx2.Client(transport=transport(httpx2))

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
        "anthropic": lambda: batches(claude.messages.create(**CLAUDE)),
        "anthropic, async": lambda: async_batches(loop, async_claude.messages.create(**CLAUDE)),
        "openai, chat": lambda: batches(chat.completions.create(messages=MESSAGES, **CHAT)),
        "openai, responses": lambda: batches(
            responses.create(model="gpt-4.1", input=MESSAGES, stream=True)
        ),
        "google-genai": lambda: batches(
            gemini.models.generate_content_stream(model="gemini-2.5-flash", contents="Go.")
        ),
        "ollama": lambda: batches(local.chat("llama3.2", MESSAGES, stream=True)),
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


class Runner:
    """A call that has been sent, and the CPU time that it has taken so far."""

    def __init__(self, call: Call) -> None:
        start = time.process_time()
        self._batches = call()
        self.seconds = time.process_time() - start
        # Some SDKs send nothing until the first event is asked for.
        self.advance()

    def advance(self) -> bool:
        start = time.process_time()
        has_more = next(self._batches, False) is None
        self.seconds += time.process_time() - start
        return has_more


def race(call: Call, observer: Observer) -> tuple[float, float]:
    """The seconds of an unobserved call and of an observed one."""
    gc.collect()
    alone = Runner(call)
    with observer():
        observed = Runner(call)
        while alone.advance() | observed.advance():
            pass
    return alone.seconds, observed.seconds


def compare(call: Call, observer: Observer) -> tuple[float, float]:
    """The seconds of an unobserved call, and the observer's ratio to that."""
    race(call, observer)
    # Else a collection of the SDKs' many modules would fall on one stream of a race.
    gc.freeze()
    races = [race(call, observer) for _ in range(RACES)]
    ratios = (observed / alone for alone, observed in races)
    return statistics.median(alone for alone, _ in races), statistics.median(ratios)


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
        print("\n" + ROW.format(heading, "unwatched", "ctxwidget", "OpenTelemetry", "control"))
        for name, call in calls(url, transport).items():
            alone, ratio = compare(call, watched)
            others = (traced, nullcontext) if name.startswith("anthropic") else ()
            peer, control = [f"{compare(call, each)[1]:.3f}" for each in others] or ("", "")
            print(
                ROW.format(name, f"{alone * 1000:.0f} ms", f"{ratio:.3f}", peer, control),
                flush=True,
            )
            is_kept &= ratio <= LIMIT or transport is from_memory
    print(f"\nOver a socket, the limit of {LIMIT} is {'kept' if is_kept else 'NOT kept'}.")
    return not is_kept


if __name__ == "__main__":
    sys.exit(main())
