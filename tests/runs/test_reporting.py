"""Runs in other processes."""

import multiprocessing
import pickle
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.connection import Client
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from runs.sweeps import die_once, report, response, watch_and_report
from traffic import delta, feed, stream, usage

import ctxwidget
from ctxwidget.runs.reporting.pieces import Inbox, Outbox

SPAWN = multiprocessing.get_context("spawn")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def bills(runs):
    return runs.summary().set_index("run").billed.to_dict()


@pytest.mark.slow
def test_a_pool_reports_and_a_returned_monitor_counts_once():
    runs = ctxwidget.Runs()
    with runs.reporter() as reporter, ProcessPoolExecutor(2, SPAWN) as pool:
        returned = list(pool.map(report, [reporter] * 3, [100, 200, 300]))
        assert bills(runs) == {"size 100": 630, "size 200": 1230, "size 300": 1830}
    for monitor in returned:
        runs.add(monitor)
    assert len(runs) == 3
    assert runs["size 200"].params == {"size": 200}


def test_each_request_has_arrived_before_the_agent_goes_on():
    runs = ctxwidget.Runs()
    with runs.reporter() as reporter:
        monitor = pickle.loads(pickle.dumps(reporter)).monitor(name="live")
        start, *rest = stream(100, 20)
        monitor.feed(start)
        assert (runs["live"].state, runs["live"].tokens) == ("updating", 101)
        feed(monitor, rest)
        assert (runs["live"].state, runs["live"].tokens) == ("measured", 120)
        monitor.params = {"score": 0.5}
        assert runs.summary().score.tolist() == [0.5]


def test_threads_share_a_reporter():
    runs = ctxwidget.Runs()
    with runs.reporter() as reporter, ThreadPoolExecutor(8) as pool:
        list(pool.map(report, [reporter] * 40, [100] * 40))
    assert (len(runs), runs.billed.total) == (40, 40 * 630)


@pytest.mark.slow
def test_a_killed_process_loses_nothing_and_its_retry_is_a_run(tmp_path):
    runs = ctxwidget.Runs()
    with runs.reporter() as reporter:
        for _ in range(2):
            process = SPAWN.Process(target=die_once, args=(reporter, tmp_path / "died"))
            process.start()
            process.join()
        wait_until(lambda: runs[0].state == "stale")
    assert bills(runs) == {"size 100": 21_200 + 5001, "size 100 (2)": 21_200}


def test_an_agent_goes_on_when_the_reporter_has_closed(caplog):
    runs = ctxwidget.Runs()
    with runs.reporter() as reporter:
        monitor = report(reporter, 100, requests=1)
    feed(monitor, response(200), response(300))
    assert (monitor.billed.total, runs.billed.total) == (630, 110)
    assert caplog.text.count("cannot report this run") == 1
    # What was not reported is not lost, and what was is not billed again.
    runs.add(pickle.loads(pickle.dumps(monitor)))
    assert runs.billed.total == 630


@pytest.mark.slow
def test_a_peer_without_the_key_is_not_read():
    runs = ctxwidget.Runs()
    with runs.reporter() as reporter:
        address = reporter._route.address
        with pytest.raises(multiprocessing.AuthenticationError):
            Client(address, authkey=b"a guess")
        with Client(address):
            report(reporter, 100)
    assert runs.names == ["size 100"]
    assert not Path(address).exists()


def kinds(source):
    return {each.kind: each.count for each in source.notices}


@pytest.mark.slow
def test_a_worker_killed_between_requests_in_a_block_broke_off():
    runs = ctxwidget.Runs()
    with runs.reporter() as reporter:
        process = SPAWN.Process(target=watch_and_report, args=(reporter, True))
        process.start()
        process.join()
        wait_until(lambda: runs.notices)
    assert (kinds(runs), runs.billed.total) == ({"broken_report": 1}, 110)
    assert kinds(pickle.loads(pickle.dumps(runs.merge()))) == {"broken_report": 1}
    assert "at least 110 tokens" in repr(runs)


@pytest.mark.slow
def test_a_pool_that_ends_its_idle_workers_is_no_notice():
    runs = ctxwidget.Runs()
    with runs.reporter() as reporter, SPAWN.Pool(1) as pool:
        pool.map(watch_and_report, [reporter] * 2)
    assert (kinds(runs), runs.billed.total) == ({}, 220)


def test_a_reporter_that_closes_in_mid_run_is_a_gap_until_the_monitor_is_added():
    runs = ctxwidget.Runs()
    reporter = runs.reporter()
    monitor = report(reporter, 100, requests=0)
    with monitor.watch():
        monitor.feed(response(100))
        reporter.close()
        monitor.feed(response(200))
    assert (kinds(runs), runs.billed.total) == ({"broken_report": 1}, 110)
    runs.add(pickle.loads(pickle.dumps(monitor)))
    assert (kinds(runs), runs.billed.total, runs.billed.is_complete) == ({}, 320, True)


def test_workers_notices_are_reported_and_added_up():
    runs = ctxwidget.Runs()
    with runs.reporter() as reporter:
        for size in (100, 200):
            report(reporter, size).feed({"strange": True, "usage": {"tokens": 5}})
    assert kinds(runs) == kinds(runs.merge()) == {"unread_event": 2}


@pytest.mark.parametrize("lost", [0, 2, -1])
def test_a_missing_piece_is_a_gap_until_it_comes(lost):
    monitor, pieces, meters = ctxwidget.ContextMonitor(), [], []
    monitor._meter.listeners.append(Outbox(monitor._meter, pieces.append))
    with monitor.watch():
        feed(monitor, stream(100, 20), response(200), response(300))
    inbox, late = Inbox(meters.append), pieces.pop(lost)
    for piece in pieces:
        inbox.receive(piece)
    inbox.settle()
    inbox.settle()
    (arrived,) = map(ctxwidget.ContextMonitor._of, meters)
    assert kinds(arrived)["broken_report"] == 1
    inbox.receive(late)
    inbox.settle()
    assert (kinds(arrived), arrived.billed.total, arrived.billed.is_complete) == ({}, 640, True)


def recorded_pieces():
    monitor, pieces = ctxwidget.ContextMonitor(name="一"), []
    monitor._meter.listeners.append(Outbox(monitor._meter, pieces.append))
    feed(monitor, stream(100, 20), stream(200, 30), response(300))
    return pieces


@given(st.data())
def test_pieces_may_come_twice_and_in_any_order(data):
    pieces, meters = recorded_pieces(), []
    inbox = Inbox(meters.append)
    for piece in data.draw(st.permutations(pieces * 2)):
        inbox.receive(piece)
    (meter,) = meters
    assert (meter.billed().total, meter.context().state) == (660, "measured")


def test_a_piece_that_is_not_json_is_skipped_and_never_unpickled(caplog):
    meters = []
    Inbox(meters.append).receive(pickle.dumps(ctxwidget.ContextMonitor()))
    assert meters == []
    assert "DecodeError" in caplog.text


@pytest.mark.parametrize("has_arrived", [True, False])
def test_a_failed_piece_goes_again_with_the_next(has_arrived):
    monitor, meters, failures = ctxwidget.ContextMonitor(), [], [OSError("reset")]
    inbox = Inbox(meters.append)

    def send(piece):
        if has_arrived or not failures:
            inbox.receive(piece)
        if failures:
            raise failures.pop()

    monitor._meter.listeners.append(Outbox(monitor._meter, send))
    feed(monitor, response(100), response(200))
    assert meters[0].billed().total == 320


def test_counts_that_change_with_each_chunk_are_not_each_sent():
    monitor, pieces = ctxwidget.ContextMonitor(), []
    monitor._meter.listeners.append(Outbox(monitor._meter, pieces.append))
    start, *_, stop = stream(100, 0)
    feed(monitor, start, [delta(usage(out=out), stop=None) for out in range(2, 500)])
    feed(monitor, delta(usage(out=500)), stop)
    assert len(pieces) < 100
    assert b"500" in pieces[-1]


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster

    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as connected:
        yield connected


@pytest.mark.slow
def test_dask_workers_report(client):
    runs, others = ctxwidget.Runs(), ctxwidget.Runs()
    with runs.reporter(client) as reporter, others.reporter(client):
        client.gather([client.submit(report, reporter, size) for size in (100, 200)])
        assert bills(runs) == {"size 100": 630, "size 200": 1230}
    assert len(others) == 0


@pytest.mark.slow
def test_an_async_dask_task_reports(client):
    async def task(reporter):
        report(reporter, 100)

    runs = ctxwidget.Runs()
    with runs.reporter(client) as reporter:
        client.submit(task, reporter).result()
        wait_until(lambda: runs.billed.total == 630)


@pytest.mark.slow
def test_a_killed_dask_worker_loses_nothing_and_the_retry_is_a_run(client, tmp_path):
    runs = ctxwidget.Runs()
    with runs.reporter(client) as reporter:
        client.submit(die_once, reporter, tmp_path / "died").result()
    assert bills(runs) == {"size 100": 21_200 + 5001, "size 100 (2)": 21_200}
    assert [monitor.state for monitor in runs] == ["stale", "measured"]
    assert [kinds(monitor) for monitor in runs] == [{"broken_report": 1, "no_usage": 1}, {}]


@pytest.mark.slow
def test_a_dask_task_that_outlasts_the_reporter_is_a_gap(client):
    from distributed import Event

    def task(reporter, closed):
        monitor = report(reporter, 100, requests=0)
        with monitor.watch():
            monitor.feed(response(100))
            closed.wait(30)

    runs, closed = ctxwidget.Runs(), Event()
    with runs.reporter(client) as reporter:
        running = client.submit(task, reporter, closed)
        wait_until(lambda: runs.billed.total == 110)
    closed.set()
    running.result()
    assert (kinds(runs), runs.billed.is_complete) == ({"broken_report": 1}, False)


def test_only_a_dask_client_is_a_client():
    with ThreadPoolExecutor() as pool, pytest.raises(TypeError, match="leave it out"):
        ctxwidget.Runs().reporter(pool)
