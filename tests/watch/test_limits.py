"""Limits. Each request here processes 1,000 + 100 tokens and costs $0.0045."""

import asyncio
import gc
import inspect
import json
import pickle
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPConnection
from multiprocessing.pool import ThreadPool

import anthropic
import httpx2
import openai
import pytest
from sdk_runs import CLAUDE, GPT, QUESTION, RUNS

import ctxwidget
from ctxwidget import ContextMonitor, LimitReached
from ctxwidget.capture import watching
from ctxwidget.core.limits import Allowance
from ctxwidget.offline import Reply
from ctxwidget.testing import BudgetError, assert_budget

USAGE = {"input": 1000, "cache_read": 0, "cache_write": 0, "output": 100}
UNHOOKED = httpx2.Client._send_single_request


@pytest.fixture(autouse=True)
def no_fence_is_left():
    """A framework's lasting threads would keep a stopped block's hooks in place for later tests."""
    yield
    watching._switch._fences.clear()
    watching._switch.unhook_if_idle()


@pytest.fixture
def steady(serve):
    return serve(lambda request: Reply("Done.", usage=USAGE))


def asker(server, kind=anthropic.Anthropic, model=CLAUDE, **options):
    client = kind(base_url=server.url, api_key="dummy", **options)
    return lambda **more: client.messages.create(
        model=model, max_tokens=99, messages=[QUESTION], **more
    )


def stubbornly(work):
    """As a framework that takes every error for a passing one."""
    while True:
        with suppress(Exception):
            work()


def stopped(monitor, work, **limits):
    with pytest.raises(LimitReached) as caught, monitor.watch(**limits):
        work()
    return caught.value


@pytest.mark.slow
@pytest.mark.parametrize(
    "cell", [each for each in RUNS if each[0] != "claude-agent-sdk"], ids=" | ".join
)
@pytest.mark.parametrize("limit", [{"max_requests": 1}, {"max_billed": 120}], ids=["n", "tokens"])
def test_every_sdk_and_framework_is_stopped_after_its_first_request(cell, limit, server, monitor):
    run, stream = RUNS[cell]
    finish = asyncio.run if inspect.iscoroutinefunction(run) else lambda result: result
    error = stopped(monitor, lambda: finish(run(server.url, stream)), **limit)
    assert {error.limit: error.spent} == limit
    assert len(server.served) == 1
    assert (monitor.billed.total, monitor.billed.is_complete) == (120, True)


@pytest.mark.slow
def test_a_cli_finishes_its_turn_and_is_given_no_other(server, monitor):
    run, _ = RUNS["claude-agent-sdk", "Claude Code CLI", "async streamed"]
    turns = []

    def work():
        for _ in range(3):
            turns.append(asyncio.run(run(server.url, True)))

    error = stopped(monitor, work, max_requests=1)
    assert (len(turns), len(server.served), error.spent) == (1, 2, 2)


@pytest.mark.parametrize(
    ("limits", "sent", "message"),
    [
        ({"max_cost": 0.02}, 5, "max_cost=0.02 is reached: $0.0225 of $0.0200."),
        ({"max_cost": 0.009}, 2, "max_cost=0.009 is reached: $0.0090 of $0.0090."),
        ({"max_billed": 2201}, 3, "max_billed=2201 is reached: 3,300 of 2,201."),
        ({"max_requests": 4, "max_cost": 1}, 4, "max_requests=4 is reached: 4 of 4."),
        ({"max_requests": 0}, 0, "max_requests=0 is reached: 0 of 0."),
    ],
)
def test_a_loop_that_swallows_errors_ends_at_the_limit(limits, sent, message, steady, monitor):
    ask = asker(steady)
    error = stopped(monitor, lambda: stubbornly(ask), **limits)
    assert (len(steady.served), monitor.billed.requests, str(error)) == (sent, sent, message)


def test_the_block_ends_with_an_ordinary_exception_whatever_was_caught(steady, monitor):
    ask = asker(steady)

    def swallow_all():
        for _ in range(3):
            with suppress(BaseException):
                ask()

    def disguise():
        try:
            ask()
        except BaseException as error:
            raise RuntimeError("the framework's own") from error

    assert isinstance(stopped(monitor, swallow_all, max_requests=1), Exception)
    error = stopped(monitor, disguise, max_requests=0)
    assert type(error.__cause__) is RuntimeError
    copy = pickle.loads(pickle.dumps(error))
    assert isinstance(copy, LimitReached)
    assert isinstance(copy, Exception)
    assert (copy.limit, copy.allowed, copy.spent, str(copy)) == ("max_requests", 0, 0, str(error))
    assert len(steady.served) == 1


def test_ctrl_c_and_errors_within_the_limit_go_on_as_they_are(steady, monitor):
    def interrupted():
        with monitor.watch(max_requests=0):
            with suppress(LimitReached):
                asker(steady)()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    with pytest.raises(KeyError), monitor.watch(max_requests=0):
        {}["mine"]


def test_to_equal_a_limit_is_to_keep_it_and_to_pass_it_is_not(steady, monitor):
    ask = asker(steady)
    with monitor.watch(max_requests=1, max_billed=1100, max_cost=0.0045):
        ask()
    assert monitor.notices == ()
    assert stopped(monitor, ask, max_billed=1099).spent == 1100


def test_each_block_has_its_own_allowance_and_one_without_holds_nothing_back(steady, monitor):
    ask = asker(steady)
    for _ in range(2):
        stopped(monitor, lambda: stubbornly(ask), max_requests=2)
    with monitor.watch():
        ask()
    ask()
    assert (len(steady.served), monitor.billed.requests) == (6, 5)
    gc.collect()
    assert httpx2.Client._send_single_request is UNHOOKED


def test_an_inner_limit_ends_only_the_inner_block_and_an_outer_one_ends_both(steady, monitor):
    ask, finished = asker(steady), []

    def episodes():
        while True:
            try:
                with ContextMonitor().watch(max_requests=2):
                    stubbornly(ask)
            except Exception:
                finished.append(len(steady.served))

    assert stopped(monitor, episodes, max_requests=5).allowed == 5
    assert (finished, len(steady.served)) == ([2, 4], 5)


def in_threads(work):
    threads = [threading.Thread(target=work) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def in_executor(work):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: work(), range(8)))


def in_thread_pool(work):
    with ThreadPool(8) as pool:
        pool.map_async(lambda _: work(), range(8), 1).get(30)


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("spread", [in_threads, in_executor, in_thread_pool])
def test_racing_threads_send_exactly_the_number_allowed(spread, steady, monitor):
    ask = asker(steady)
    stopped(monitor, lambda: spread(lambda: stubbornly(ask)), max_requests=13)
    assert (len(steady.served), monitor.billed.total) == (13, 14_300)


async def gathered(jobs):
    await asyncio.gather(*jobs)


async def gathered_with_errors(jobs):
    await asyncio.gather(*jobs, return_exceptions=True)


async def grouped(jobs):
    async with asyncio.TaskGroup() as group:
        for job in jobs:
            group.create_task(job)


@pytest.mark.parametrize("spread", [gathered, gathered_with_errors, grouped])
def test_requests_in_flight_finish_before_their_tasks_are_cancelled(spread, serve, monitor):
    server = serve(lambda request: Reply("word " * 10, usage=USAGE), delay=0.02)

    async def main():
        ask = asker(server, anthropic.AsyncAnthropic)

        async def job():
            assert [event async for event in await ask(stream=True)]

        await spread([job() for _ in range(5)])

    stopped(monitor, lambda: asyncio.run(main()), max_requests=3)
    billed = monitor.billed
    assert (len(server.served), billed.total, billed.is_complete) == (3, 3300, True)


@pytest.mark.slow
def test_a_task_that_is_held_does_not_wait_for_a_stream_that_waits_for_it(serve, monitor):
    server = serve(lambda request: Reply("word " * 10, usage=USAGE), delay=0.02)

    async def main():
        ask = asker(server, anthropic.AsyncAnthropic)
        async with await ask(stream=True) as stream:
            async for _ in stream:
                await asyncio.wait_for(asyncio.create_task(ask()), 30)

    error = stopped(monitor, lambda: asyncio.run(main()), max_requests=1)
    assert (error.__cause__, len(server.served)) == (None, 1)


def test_a_thread_that_outlives_a_stopped_block_stays_stopped(steady, monitor):
    ask, block_is_over = asker(steady), threading.Event()
    straggler = threading.Thread(target=lambda: (block_is_over.wait(), ask(), ask()))
    stopped(monitor, lambda: (straggler.start(), stubbornly(ask)), max_requests=1)
    ask()
    block_is_over.set()
    straggler.join()
    assert len(steady.served) == 2
    gc.collect()
    assert httpx2.Client._send_single_request is UNHOOKED


def test_a_task_that_outlives_a_stopped_block_stays_stopped(steady, monitor):
    async def main():
        ask, block_is_over = asker(steady, anthropic.AsyncAnthropic), asyncio.Event()

        async def straggle():
            await block_is_over.wait()
            await ask()

        with suppress(LimitReached), monitor.watch(max_requests=0):
            straggler = asyncio.create_task(straggle())
            await ask()
        block_is_over.set()
        return await asyncio.gather(straggler, ask(), return_exceptions=True)

    held, answered = asyncio.run(main())
    assert (type(held), answered.usage.output_tokens, len(steady.served)) == (LimitReached, 100, 1)


def test_a_thread_of_no_block_makes_a_gap_and_is_held_but_not_ended(steady, monitor):
    ask, go, outcomes = asker(steady, max_retries=0), threading.Event(), []

    def stray():
        go.wait()
        for _ in range(3):
            try:
                outcomes.append(ask().type)
            except Exception:
                outcomes.append("held")

    earlier = threading.Thread(target=stray)
    earlier.start()
    error = stopped(monitor, lambda: (go.set(), earlier.join()), max_cost=1)
    assert "outside every watch() block" in str(error)
    assert (outcomes, len(steady.served)) == (["message", "held", "held"], 1)


def test_a_queue_of_threads_drains(steady, monitor):
    ask, jobs = asker(steady, max_retries=0), queue.Queue()

    def worker():
        while not jobs.empty():
            jobs.get()
            with suppress(Exception):
                ask()
            jobs.task_done()

    for job in range(6):
        jobs.put(job)
    thread = threading.Thread(target=worker)
    stopped(monitor, lambda: (thread.start(), thread.join()), max_requests=2)
    assert (jobs.unfinished_tasks, len(steady.served), monitor.billed.is_complete) == (0, 2, True)


def test_a_queue_of_tasks_drains(steady, monitor):
    async def main():
        ask, jobs = asker(steady, anthropic.AsyncAnthropic, max_retries=0), asyncio.Queue()

        async def worker():
            while True:
                await jobs.get()
                with suppress(Exception):
                    await ask()
                jobs.task_done()

        for job in range(6):
            jobs.put_nowait(job)
        workers = [asyncio.create_task(worker()) for _ in range(2)]
        await asyncio.wait_for(jobs.join(), 30)
        for each in workers:
            each.cancel()

    error = stopped(monitor, lambda: asyncio.run(main()), max_requests=3)
    assert (error.__cause__, len(steady.served)) == (None, 3)


@pytest.mark.slow
@pytest.mark.parametrize("is_loop_blocked", [False, True])
def test_a_thread_that_is_held_waits_for_a_task_that_can_finish(is_loop_blocked, serve, monitor):
    server = serve(lambda request: Reply("word " * 10, usage=USAGE), delay=0.05)
    ask = asker(server)

    async def main():
        stream = await asker(server, anthropic.AsyncAnthropic)(stream=True)

        async def read():
            return [event async for event in stream]

        async def from_thread():
            if not is_loop_blocked:
                return await asyncio.to_thread(ask)
            with ThreadPoolExecutor() as pool:
                return pool.submit(ask).result(30)

        await grouped([read(), from_thread()])

    stopped(monitor, lambda: asyncio.run(main()), max_requests=1)
    assert (len(server.served), monitor.billed.is_complete) == (1, not is_loop_blocked)


def test_another_monitors_block_is_not_held(steady, monitor):
    ask, go = asker(steady), threading.Event()

    def neighbour():
        with ContextMonitor().watch():
            go.wait()
            ask()

    def work():
        with suppress(LimitReached):
            ask()
        go.set()
        other.join()

    other = threading.Thread(target=neighbour)
    other.start()
    stopped(monitor, work, max_requests=0)
    assert len(steady.served) == 1


def test_a_cost_with_no_price_stops_the_run_and_says_why(steady, monitor):
    ask = asker(steady, model="our-own-model")
    error = stopped(monitor, lambda: stubbornly(ask), max_cost=5)
    assert (len(steady.served), error.spent) == (1, None)
    assert "max_cost=5.0 cannot be judged" in str(error)
    assert "no price for our-own-model" in str(error)
    assert "Limit on cost: unknown of $5.00" in repr(monitor)
    monitor.prices = {"our-own-model": {"input": 1000, "output": 10_000}}
    assert stopped(monitor, lambda: stubbornly(ask), max_cost=5).spent == 6


def test_a_stream_without_usage_stops_a_limit_on_tokens_and_not_one_on_requests(steady, monitor):
    client = openai.OpenAI(base_url=f"{steady.url}/v1", api_key="dummy")

    def ask():
        list(client.chat.completions.create(model=GPT, messages=[QUESTION], stream=True))

    assert "include_usage" in str(stopped(monitor, lambda: stubbornly(ask), max_billed=10**6))
    assert len(steady.served) == 1
    assert stopped(monitor, lambda: stubbornly(ask), max_requests=3).spent == 3
    # An earlier block's gap is no matter of this one's.
    with monitor.watch(max_billed=1100):
        asker(steady)()


def mocked(answer):
    seen = []

    def handle(request):
        seen.append(request.url.path)
        return answer(request)

    transport = httpx2.MockTransport(handle)
    return seen, httpx2.Client(transport=transport, base_url="http://127.0.0.1:9")


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/images/generations", {"prompt": "A cat."}),
        ("/v1/batches", {"input_file_id": "file-1"}),
        ("/unheard/of", {"model": "m", "prompt": "Hi."}),
    ],
)
def test_calls_that_cannot_be_counted_are_held_too(path, body, monitor):
    batch = {"id": "batch_1", "object": "batch", "status": "validating"}
    seen, client = mocked(lambda request: httpx2.Response(200, json=batch))
    work = lambda: stubbornly(lambda: client.post(path, json=body))  # noqa: E731
    assert "cannot be judged" in str(stopped(monitor, work, max_requests=5))
    assert seen == [path]


def test_other_traffic_passes_a_limit_that_is_reached(steady, monitor):
    seen, client = mocked(lambda request: httpx2.Response(200, json={}))
    with monitor.watch(max_requests=0):
        client.post("/v1/messages", json={"channel": "team", "text": "The run is over."})
        client.post("/v1/messages/count_tokens", json={"model": CLAUDE, "messages": [QUESTION]})
        client.get("/v1/models")
    assert len(seen) == 3


def test_each_retry_counts_and_a_redirect_does_not(monitor):
    def answer(request):
        if request.url.path == "/v1/messages":
            return httpx2.Response(307, headers={"location": "/moved/v1/messages"})
        return httpx2.Response(529, headers={"retry-after-ms": "1"}, json={"type": "error"})

    seen, client = mocked(answer)
    client.follow_redirects = True
    sdk = anthropic.Anthropic(
        base_url="http://127.0.0.1:9", api_key="dummy", http_client=client, max_retries=10
    )
    ask = lambda: sdk.messages.create(model=CLAUDE, max_tokens=9, messages=[QUESTION])  # noqa: E731
    stopped(monitor, ask, max_requests=3)
    assert seen.count("/moved/v1/messages") == 3


def test_a_connection_that_was_held_back_can_be_used_again(steady, monitor):
    connection = HTTPConnection(steady.url.removeprefix("http://"))
    body = json.dumps({"model": GPT, "messages": [QUESTION]})
    send = lambda: connection.request("POST", "/v1/chat/completions", body)  # noqa: E731
    stopped(monitor, send, max_requests=0)
    send()
    assert json.load(connection.getresponse())["usage"]["total_tokens"] == 1100
    connection.close()


def test_a_fault_in_judging_holds_the_request_back(steady, monkeypatch):
    monitor = ContextMonitor()
    monkeypatch.setattr(Allowance, "spends", lambda self: 1 / 0)
    assert "ZeroDivisionError" in str(stopped(monitor, asker(steady), max_cost=1))
    assert steady.served == []


def test_the_meter_shows_what_is_spent_and_a_saved_run_says_that_it_was_stopped(
    steady, monitor, tmp_path
):
    ask = asker(steady)
    with monitor.watch(max_cost=0.018, max_billed=11_000):
        ask()
        assert "Limit on cost: $0.0045 of $0.0180" in repr(monitor)
        shown = monitor.widget().frame["limits"]
    assert [(each["text"], each["share"]) for each in shown] == [
        ("$0.0045 of $0.0180", 0.25),
        ("1,100 of 11,000", 0.1),
    ]
    stopped(monitor, lambda: stubbornly(ask), max_requests=1)
    assert "Limit on requests: 1 of 1" in repr(monitor)
    assert "Limit on cost" not in repr(monitor)
    monitor.save(tmp_path / "run.jsonl")
    [notice] = ctxwidget.load(tmp_path / "run.jsonl").notices
    assert (notice.kind, notice.is_gap) == ("limit_reached", False)
    assert "max_requests=1" in notice.message
    with monitor.watch():
        assert "Limit on" not in repr(monitor)


def test_a_run_that_was_cut_short_passes_no_budget_unless_that_is_allowed(steady, monitor):
    ask = asker(steady)
    stopped(monitor, lambda: stubbornly(ask), max_requests=1)
    with pytest.raises(BudgetError, match="A limit ended the run"):
        assert_budget(monitor, max_cost=1)
    assert_budget(monitor, max_cost=1, allow="limit_reached")


@pytest.mark.parametrize("value", [-1, float("nan"), float("inf"), "5", True, 2.5])
def test_a_limit_that_is_no_count_is_refused(value, monitor):
    with pytest.raises(ValueError, match="max_requests must be"):
        monitor.watch(max_requests=value)


@pytest.mark.slow
def test_trios_tasks_finish_their_requests_too(serve, monitor):
    import trio

    server = serve(lambda request: Reply("word " * 10, usage=USAGE), delay=0.02)

    async def main():
        ask = asker(server, anthropic.AsyncAnthropic)

        async def job():
            assert [event async for event in await ask(stream=True)]

        async with trio.open_nursery() as nursery:
            for _ in range(5):
                nursery.start_soon(job)

    stopped(monitor, lambda: trio.run(main), max_requests=3)
    assert (len(server.served), monitor.billed.total) == (3, 3300)


def test_retries_beneath_an_adapter_are_held(serve, monitor):
    import requests
    from urllib3 import Retry

    asked = []
    server = serve(lambda request: asked.append(1) or Reply("No.", status=529))
    session = requests.Session()
    retry = Retry(total=9, status_forcelist=[529], allowed_methods=None)
    session.mount("http://", requests.adapters.HTTPAdapter(max_retries=retry))
    body = {"model": GPT, "messages": [QUESTION]}
    send = lambda: session.post(f"{server.url}/v1/chat/completions", json=body)  # noqa: E731
    stopped(monitor, send, max_requests=3)
    assert len(asked) == 3


def test_what_is_recorded_by_hand_counts(steady, monitor):
    def work():
        monitor.record(prompt=900, output=100, model="engine")
        asker(steady)()

    assert stopped(monitor, work, max_billed=1000).spent == 1000
    assert steady.served == []
