"""The CPU time of reading a long stream while it is watched, over that of the same call unwatched.

    python benchmarks/watch_stream.py

Each stream is recorded once from the offline server and replayed from memory to the real SDK, one
event to a chunk. With no socket in the baseline, the ratio is higher than it is over a network.
Watched and unwatched calls alternate, and the figure is the median ratio of neighbouring calls.
The peer is OpenLLMetry's instrumentation of the same SDK, with its spans going nowhere.
"""

import asyncio
import re
import statistics
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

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
REPEATS = 21
REPLY = Reply("The quick brown fox jumps over the lazy dog. " * 600)
MESSAGES: Any = [{"role": "user", "content": "Tell me a long story."}]
CLAUDE = {"model": "claude-sonnet-4-6", "max_tokens": 99, "messages": MESSAGES, "stream": True}

Observer = Callable[[], AbstractContextManager[object]]


class Replay:
    """A transport that asks the server once, and then answers from memory."""

    def __init__(self, library: Any) -> None:
        self._library = library
        self._headers: dict[str, str] = {}
        self.chunks: list[bytes] = []

    def transport(self, *, is_async: bool = False) -> Any:
        def answer(request: Any) -> Any:
            if not self.chunks:
                self._record(request)
            content = self._async_chunks() if is_async else iter(self.chunks)
            return self._library.Response(200, headers=self._headers, content=content)

        return self._library.MockTransport(answer)

    def _record(self, request: Any) -> None:
        response = httpx.post(str(request.url), content=request.content)
        self._headers = {"content-type": response.headers["content-type"]}
        # An event ends with a line's end, and in server-sent events with a blank line after it.
        self.chunks = re.findall(rb"(?:event: .*\n)?.+\n(?:\r?\n)?", response.content)

    async def _async_chunks(self) -> AsyncIterator[bytes]:
        for chunk in self.chunks:
            yield chunk


def streams(url: str) -> Iterator[tuple[str, Replay, Callable[[], object]]]:
    """Each case's name, its transport, and a function that makes its call and reads it all."""

    def drain(stream: Any) -> None:
        for _ in stream:
            pass

    def client_of(kind: Any, replay: Replay, path: str = "") -> Any:
        http = httpx2.Client(transport=replay.transport())
        return kind(base_url=url + path, api_key="dummy", http_client=http)

    replay = Replay(httpx2)
    claude = client_of(anthropic.Anthropic, replay)
    yield "anthropic", replay, lambda: drain(claude.messages.create(**CLAUDE))

    replay = Replay(httpx2)
    http = httpx2.AsyncClient(transport=replay.transport(is_async=True))
    async_claude: Any = anthropic.AsyncAnthropic(base_url=url, api_key="dummy", http_client=http)

    async def read_async() -> None:
        async for _ in await async_claude.messages.create(**CLAUDE):
            pass

    yield "anthropic, async", replay, lambda: asyncio.run(read_async())

    replay = Replay(httpx2)
    chat = client_of(openai.OpenAI, replay, "/v1").chat.completions
    options = {"model": "gpt-4.1", "stream": True, "stream_options": {"include_usage": True}}
    yield "openai, chat", replay, lambda: drain(chat.create(messages=MESSAGES, **options))

    replay = Replay(httpx2)
    responses = client_of(openai.OpenAI, replay, "/v1").responses
    yield (
        "openai, responses",
        replay,
        lambda: drain(responses.create(model="gpt-4.1", input=MESSAGES, stream=True)),
    )

    replay = Replay(httpx2)
    settings: Any = {"base_url": url, "httpx_client": httpx2.Client(transport=replay.transport())}
    gemini = genai.Client(api_key="dummy", vertexai=False, http_options=settings)
    generate = gemini.models.generate_content_stream
    yield "google-genai", replay, lambda: drain(generate(model="gemini-2.5-flash", contents="Go."))

    replay = Replay(httpx)
    local = ollama.Client(host=url, transport=replay.transport())
    yield "ollama", replay, lambda: drain(local.chat("llama3.2", MESSAGES, stream=True))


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
    seconds(call, observer)
    pairs = [(seconds(call, nullcontext), seconds(call, observer)) for _ in range(REPEATS)]
    ratios = (observed / alone for alone, observed in pairs)
    return statistics.median(alone for alone, _ in pairs), statistics.median(ratios)


def main() -> int:
    print(f"{'SDK':<20}{'events':>8}{'µs/event':>10}{'ctxwidget':>11}{'OpenTelemetry':>15}")
    ratios = []
    with OfflineServer([REPLY]) as server:
        for name, replay, call in streams(server.url):
            call()
            alone, ratio = compare(call, watched)
            peer = f"{compare(call, traced)[1]:.3f}" if name.startswith("anthropic") else ""
            events = len(replay.chunks)
            print(
                f"{name:<20}{events:>8,}{alone / events * 1e6:>10.1f}{ratio:>11.3f}{peer:>15}",
                flush=True,
            )
            ratios.append(ratio)
    print(f"The limit of {LIMIT} is {'kept' if max(ratios) <= LIMIT else 'passed'}.")
    return max(ratios) > LIMIT


if __name__ == "__main__":
    sys.exit(main())
