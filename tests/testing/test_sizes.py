"""A baseline holds the bytes that were sent, which a cassette cannot replay."""

import json
import pickle
from functools import partial
from pathlib import Path

import httpx
import pytest
from cassette_agent import SCRIPT, prose, watched
from runs.sweeps import response, run
from traffic import HAIKU

import ctxwidget
from ctxwidget.cli import main
from ctxwidget.offline import OfflineServer
from ctxwidget.prompts import writer
from ctxwidget.testing import BudgetError, assert_baseline, assert_budget

RELEASE = Path(__file__).parents[2] / "fixtures" / "releases" / "2513c82"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "agent.json"


def post(body, answer=None, status=200, url="/v1/messages"):
    """To a mock whose count is the same whatever is sent."""
    transport = httpx.MockTransport(lambda _: httpx.Response(status, json=answer or response(90)))
    with httpx.Client(transport=transport, base_url="http://127.0.0.1:9") as client:
        client.post(url, json={"model": HAIKU} | body)


def asking(*contents):
    return {"messages": [{"role": "user", "content": each} for each in contents]}


def sent(*bodies):
    monitor = ctxwidget.ContextMonitor()
    with monitor.watch():
        for body in bodies:
            post(body)
    return monitor


def sizes_of(monitor, path):
    assert_baseline(monitor, path, update=True)
    [figures] = json.loads(path.read_bytes())["runs"].values()
    return figures.get("sizes")


def failure(monitor, path, **options):
    with pytest.raises(BudgetError) as caught:
        assert_baseline(monitor, path, **options)
    return str(caught.value)


def recorded(tmp_path, *arguments, **options):
    """Gives the recorded run, and a function that replays it once the server is gone."""
    with OfflineServer(SCRIPT) as server:
        replay = partial(watched, tmp_path / "cassette.yaml", server.url, *arguments, **options)
        return replay(), replay


@pytest.mark.slow
@pytest.mark.parametrize("is_watch_outside", [False, True])
@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("sdk", ["anthropic", "openai"])
def test_growth_under_a_cassette_fails_and_is_named(tmp_path, path, sdk, streams, is_watch_outside):
    live, replay = recorded(tmp_path, sdk, streams, is_watch_outside=is_watch_outside)
    stored = sizes_of(live, path)["sent"]
    assert (stored["system"], stored["user"], stored["tool_result:search"]) == (2000, 40, 2000)

    assert_baseline(replay(), path, tolerance=0)
    for grown, words in [
        ({"system": 1200}, "system prompt +400 (+20.0%)"),
        ({"description": 1200}, "tool definitions +400 (+1"),
        ({"result": 2400}, "results of search +400 (+20.0%)"),
    ]:
        monitor = replay(**grown)
        assert monitor.billed.total == live.billed.total
        message = failure(monitor, path)
        assert f"What grew: {words}" in message
        assert "record it again" in message


@pytest.mark.slow
@pytest.mark.parametrize("limit", [{"max_billed": 5000}, {"max_cost": 1}, {"max_context": 5000}])
def test_a_budget_refuses_counts_that_cannot_be_of_what_was_sent(tmp_path, limit):
    _, replay = recorded(tmp_path)
    assert_budget(replay(), **limit)
    with pytest.raises(BudgetError, match=r"far too small .* record it again"):
        assert_budget(replay(result=400_000), **limit)


def test_a_local_server_that_cut_a_prompt_has_a_true_bill():
    monitor = ctxwidget.ContextMonitor()
    answer = {"model": "m", "message": {}, "done": True, "prompt_eval_count": 90, "eval_count": 9}
    with monitor.watch():
        post(asking(prose(40_000)) | {"model": "m"}, answer, url="/api/chat")
    assert [each.kind for each in monitor.notices] == ["small_count"]
    assert_budget(monitor, max_billed=99)


def test_the_sizes_are_bytes_of_utf8_and_no_estimate(path, monkeypatch):
    call = {"type": "tool_use", "id": "a", "name": "read", "input": {"n": 1}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": "r" * 50}
    first = asking("é中😀") | {"system": "s" * 30, "tools": [{"name": "read"}]}
    later = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    second = first | {"messages": first["messages"] + later}
    once = {"tool_call:read": len('read{"n":1}'), "tool_result:read": 50}
    expected = {
        "sent": once | {"system": 60, "tools": 2 * len('{"name":"read"}'), "user": 18},
        "peak_sent": once | {"system": 30, "tools": 15, "user": 9},
        "sent_media": {},
    }
    assert sizes_of(sent(first, second), path) == expected
    monkeypatch.setattr(writer, "estimate_text", lambda _: 998)
    assert sizes_of(sent(first, second), path) == expected


def test_a_long_history_that_is_edited_at_each_step(path):
    """Its blocks are written to the conversation's table more than once."""
    bodies, texts = [], []
    for step in range(80):
        texts.append(f"{step:03} " + prose(96))
        if step >= 3 and step % 2:
            texts[step - 3] = f"gone {step:05}"
        bodies.append(asking(*texts))
    expected = sum(len(each["content"]) for body in bodies for each in body["messages"])
    assert sizes_of(sent(*bodies), path)["sent"] == {"user": expected}


def test_a_history_that_the_server_holds_counts_without_its_replies(path, serve):
    monitor, url = ctxwidget.ContextMonitor(), serve().url + "/v1/responses"
    with monitor.watch():
        first = httpx.post(url, json={"model": "gpt-4o", "input": "a" * 100}).json()
        httpx.post(url, json={"model": "gpt-4o", "input": "b", "previous_response_id": first["id"]})
    assert sizes_of(monitor, path)["sent"] == {"user": 201}


@pytest.mark.parametrize(
    ("tolerance", "most"),
    [
        (0.05, 1050),
        (0, 1000),
        ({"billed": 0.3, "peak_context": 0.2}, 1200),
        ({"billed": 0.3, "peak_context": None}, 1300),
        ({"billed": None, "peak_sent": None, "sent": 0.1}, 1100),
    ],
)
def test_growth_passes_up_to_the_tolerance(path, tolerance, most):
    assert_baseline(sent(asking("a" * 1000)), path, update=True)
    assert_baseline(sent(asking("a" * most)), path, tolerance=tolerance)
    assert "from 1,000 to" in failure(sent(asking("a" * (most + 1))), path, tolerance=tolerance)


def test_one_prompt_that_grew_is_not_lost_among_many(path):
    small = [asking(f"{number} " + "a" * 500) for number in range(20)]
    assert_baseline(sent(*small, asking("b" * 1000)), path, update=True)
    message = failure(sent(*small, asking("b" * 1200)), path)
    assert "The largest prompt grew from 1,000 to 1,200 bytes (+20.0%)" in message
    assert "What was sent" not in message


def test_a_picture_hides_no_text_and_has_a_size_of_its_own(path):
    def shown(text, picture):
        source = {"type": "base64", "media_type": "image/png", "data": "A" * picture}
        blocks = [{"type": "text", "text": "a" * text}, {"type": "image", "source": source}]
        return sent(asking(blocks))

    assert_baseline(shown(100, 50_000), path, update=True)
    assert "user messages +20 " in failure(shown(120, 50_000), path)
    assert "media +10,000 " in failure(shown(100, 60_000), path)


def test_a_retry_and_a_judge_add_nothing(path):
    monitor = ctxwidget.ContextMonitor()
    with monitor.watch():
        post(asking("a" * 100), {"type": "error", "error": {"type": "rate_limit_error"}}, 429)
        post(asking("a" * 100))
        with monitor.conversation("judge", overhead=True):
            post(asking("b" * 500))
    assert sizes_of(monitor, path)["sent"] == {"user": 100}


def test_a_run_without_bodies_does_not_pass_for_one_that_sent_nothing(path):
    assert_baseline(sent(asking("a"), asking("b")), path, update=True)
    assert "no body was seen" in failure(run(90, 90), path)
    mixed = sent(asking("a"))
    mixed.feed(response(90))
    assert "the bodies of 1 of its requests were not seen" in failure(mixed, path)
    unchecked = dict.fromkeys(["sent", "peak_sent", "sent_media"])
    assert_baseline(run(90, 90), path, tolerance=unchecked)


def test_a_baseline_of_a_run_that_was_partly_fed_says_so(path, caplog):
    mixed = sent(asking("a"))
    mixed.feed(response(90))
    assert_baseline(mixed, path, update=True)
    assert_baseline(mixed, path)
    assert "checks no size for 1 of the requests" in caplog.text


def test_sizes_are_saved_and_pickled(path, tmp_path, capsys):
    assert_baseline(sent(asking("a" * 100)), path, update=True)
    grown = sent(asking("a" * 120))
    assert "+20.0%" in failure(pickle.loads(pickle.dumps(grown)), path)
    grown.save(tmp_path / "run.jsonl")
    assert main(["check", str(tmp_path / "run.jsonl"), "--baseline", str(path)]) == 1
    assert "What grew: user messages +20 (+20.0%)" in capsys.readouterr().out


def test_a_saved_run_with_too_few_lengths_is_refused(tmp_path):
    sent(asking("a" * 100, "b")).save(file := tmp_path / "run.jsonl")
    file.write_text(file.read_text().replace('"ZAAAAAEAAAA="', '"ZAAAAA=="'))
    with pytest.raises(ctxwidget.FormatError, match="one length for each item"):
        ctxwidget.load(file)


@pytest.mark.filterwarnings("error")
def test_the_first_releases_baseline_passes_and_says_that_it_has_no_sizes(caplog, tmp_path, capsys):
    baseline, monitor = RELEASE / "baseline.json", sent(asking("a"))
    assert_baseline(run(90), baseline)
    assert not caplog.text
    assert_baseline(monitor, baseline)
    assert "baseline.json holds no sizes" in caplog.text
    monitor.save(tmp_path / "run.jsonl")
    assert main(["check", str(tmp_path / "run.jsonl"), "--baseline", str(baseline)]) == 0
    assert "baseline.json holds no sizes" in capsys.readouterr().err


def test_the_first_releases_saved_run_has_no_sizes(path):
    assert sizes_of(ctxwidget.load(RELEASE / "saved.jsonl"), path) is None


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('baseline": 2', 'baseline": 3', "later format 3; upgrade"),
        ('"user": 7', '"user": -7', "not a baseline"),
        ('"peak_sent"', '"peak"', "not a baseline"),
    ],
)
def test_a_baseline_that_cannot_be_read_is_named(path, old, new, cause):
    assert_baseline(monitor := sent(asking("a" * 7)), path, update=True)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ctxwidget.FormatError, match=cause):
        assert_baseline(monitor, path)
