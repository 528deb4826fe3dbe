"""`track` with the real anthropic SDK."""

import asyncio

import anthropic
import pytest
from traffic import reading, stream

import ctxwidget
from ctxwidget.offline import Reply

ASK = {
    "model": "claude-haiku-4-5",
    "max_tokens": 99,
    "messages": [{"role": "user", "content": "Hi"}],
}
COUNTS = {"input": 12, "cache_read": 3000, "cache_write": 400, "output": 88}
TEXT = "One two three four five six."


@pytest.fixture
def monitor():
    monitor = ctxwidget.ContextMonitor()
    yield monitor
    assert monitor.faults == 0


@pytest.fixture
def messages(serve):
    def connect(client=anthropic.Anthropic, **faults):
        server = serve([Reply(TEXT, usage=COUNTS, **faults)])
        return client(base_url=server.url, api_key="dummy", max_retries=0).messages

    return connect


def test_the_same_objects_come_through(monitor):
    events = stream(5, 5)

    assert all(a is b for a, b in zip(monitor.track(events), events, strict=True))


def test_a_stream(monitor, messages):
    seen = [reading(monitor) for _ in monitor.track(messages().create(**ASK, stream=True))]

    assert (seen[0], seen[-1]) == ((3413, "updating"), (3500, "measured"))


def test_a_stream_as_a_context_manager(monitor, messages):
    with monitor.track(messages().create(**ASK, stream=True)) as events:
        assert events.response.status_code == 200
        assert next(events).type == "message_start"
        assert reading(monitor) == (3413, "updating")

    assert reading(monitor) == (3413, "stale")


def test_a_whole_response(monitor, messages):
    assert monitor.track(messages().create(**ASK)).content[0].text == TEXT
    assert reading(monitor) == (3500, "measured")


@pytest.mark.parametrize(
    "read",
    [
        lambda helper: "".join(helper.text_stream),
        lambda helper: helper.get_final_text(),
        lambda helper: "".join(event.text for event in helper if event.type == "text"),
    ],
)
def test_the_stream_helper_however_it_is_read(monitor, messages, read):
    with monitor.track(messages().stream(**ASK)) as helper:
        assert read(helper) == TEXT
    with messages().stream(**ASK) as helper:
        assert read(monitor.track(helper)) == TEXT

    assert (reading(monitor), monitor.billed.total) == ((3500, "measured"), 7000)


def test_feeding_the_helpers_events_and_its_final_message_counts_once(monitor, messages):
    with messages().stream(**ASK) as helper:
        for event in helper:
            monitor.feed(event)
        monitor.feed(helper.get_final_message())

    assert (reading(monitor), monitor.billed.total) == ((3500, "measured"), 3500)


def test_async(monitor, messages):
    async def main():
        client = messages(anthropic.AsyncAnthropic)
        async for _ in monitor.track(await client.create(**ASK, stream=True)):
            pass
        async with monitor.track(client.stream(**ASK)) as helper:
            assert await helper.get_final_text() == TEXT
        await monitor.track(client.create(**ASK))

    asyncio.run(main())

    assert (reading(monitor), monitor.billed.total) == ((3500, "measured"), 10_500)


def test_leaving_the_loop_is_stale(monitor, messages):
    for _ in monitor.track(messages().create(**ASK, stream=True)):
        break

    assert reading(monitor) == (3413, "stale")


def test_an_exception_in_the_loop_goes_on_unchanged(monitor, messages):
    interrupt = KeyboardInterrupt()

    def loop():
        for _ in monitor.track(messages().create(**ASK, stream=True)):
            raise interrupt

    with pytest.raises(KeyboardInterrupt) as raised:
        loop()

    assert (raised.value, reading(monitor)) == (interrupt, (3413, "stale"))


@pytest.mark.parametrize("breaks", ["error", "drop"])
def test_a_broken_stream_raises_what_it_would_have(monitor, messages, breaks):
    def error_of(events):
        try:
            list(events)
        except Exception as error:
            return type(error)

    untracked = error_of(messages(breaks=breaks).create(**ASK, stream=True))
    tracked = error_of(monitor.track(messages(breaks=breaks).create(**ASK, stream=True)))

    assert tracked is untracked is not None
    assert (reading(monitor), monitor.to_frame().status[0]) == ((3413, "stale"), "failed")


def test_a_refused_request_makes_the_last_reading_stale(monitor, messages):
    monitor.track(messages().create(**ASK))
    with pytest.raises(anthropic.RateLimitError), monitor.track(messages(status=429).stream(**ASK)):
        pass

    assert (reading(monitor), monitor.billed.total) == ((3500, "stale"), 3500)


def test_a_cancelled_task_is_stale(monitor):
    async def stalls():
        yield stream(700, 5)[0]
        await asyncio.Event().wait()

    async def main():
        async with asyncio.timeout(0.01):
            async for _ in monitor.track(stalls()):
                pass

    with pytest.raises(TimeoutError):
        asyncio.run(main())

    assert (reading(monitor), monitor.to_frame().status[0]) == ((701, "stale"), "cancelled")


def test_two_streams_read_in_step(monitor):
    list(zip(monitor.track(stream(100, 1)), monitor.track(stream(200, 2)), strict=True))

    assert list(monitor.to_frame().billed) == [101, 202]


def test_what_is_no_stream_is_refused(monitor):
    with pytest.raises(TypeError, match="takes a stream or a response, not int"):
        monitor.track(5)
