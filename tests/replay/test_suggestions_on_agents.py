"""Wasteful and lean agents, run with the real SDKs against the offline server."""

import itertools
import time
from contextlib import nullcontext, suppress
from types import SimpleNamespace

import anthropic
import openai
import pytest
from replay.test_labels import claude_rows

import ctxwidget
from ctxwidget import policies
from ctxwidget.core import channel
from ctxwidget.offline import OfflineServer, Reply, ToolCall

RULES = "Answer from the parish records alone. " * 200
both_caches = pytest.mark.parametrize("cache", ["marked", "automatic"])


def text(tokens, page):
    return (f"On page {page} the miller sold the field. " * tokens)[: tokens * 4]


def run(
    cache,
    sizes=(300,) * 6,
    *,
    pages=None,
    system=lambda step: RULES,
    tools=lambda step: ["read"],
    last_calls=None,
    kept=None,
    window=None,
    marks="5m",
    clock=None,
    pause=0,
    **settings,
):
    """An agent that reads pages of these sizes. `kept` is how many steps it keeps."""
    steps = itertools.count()

    def script(_request):
        step = next(steps)
        name = "read" if step < len(sizes) else last_calls
        return Reply("Reading.", [ToolCall(name, {"line": step})] if name else [])

    monitor, history = ctxwidget.ContextMonitor(**settings), []
    with (
        OfflineServer(script, window=window) as server,
        nullcontext() if clock else monitor.watch(),
        suppress(anthropic.BadRequestError, openai.BadRequestError),
    ):
        ask = claude(server.url, marks) if cache == "marked" else gpt(server.url)
        for step, size in enumerate((*sizes, 0)):
            messages = [{"role": "user", "content": "Who owns the field?"}]
            messages += itertools.chain(*history[-(kept or len(history)) :])
            result = text(size, pages[step] if pages and size else step)
            request, reply, added = ask(system(step), tools(step), messages, result)
            history.append(added)
            if clock:
                clock.now += pause
                monitor.feed(aged(reply, marks, pause), request=request)
    return monitor


def definition(name):
    return {"name": name, "description": text(20 if name == "read" else 600, name)}


def claude(url, marks):
    client = anthropic.Anthropic(base_url=url, api_key="dummy", max_retries=0)
    mark = {"cache_control": {"type": "ephemeral", "ttl": marks[:2]}} if marks else {}

    def ask(system, tools, messages, result):
        request = {
            "model": "claude-sonnet-4-6",
            "max_tokens": 99,
            "system": [{"type": "text", "text": system, **mark}],
            "tools": [definition(name) | {"input_schema": {"type": "object"}} for name in tools],
            "messages": messages,
            **({} if marks == "5m on the system prompt" else mark),
        }
        reply = client.messages.create(**request).model_dump(exclude_none=True)
        call = reply["content"][-1].get("id")
        answer = [{"type": "tool_result", "tool_use_id": call, "content": result}]
        said = {"role": "assistant", "content": reply["content"]}
        return request, reply, [said, {"role": "user", "content": answer}]

    return ask


def gpt(url):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="dummy", max_retries=0)

    def ask(system, tools, messages, result):
        reply = client.chat.completions.create(
            model="gpt-4.1",
            tools=[{"type": "function", "function": definition(name)} for name in tools],
            messages=[{"role": "system", "content": system}, *messages],
        )
        said = reply.choices[0].message.model_dump(exclude_none=True)
        call = said.get("tool_calls", [{}])[0].get("id")
        return None, None, [said, {"role": "tool", "tool_call_id": call, "content": result}]

    return ask


def aged(reply, marks, pause):
    """The server's cache has no lifetimes, so this gives its counts one."""
    usage = reply["usage"]
    if pause > {"5m": 300, "1h": 3600}[marks]:
        usage["cache_creation_input_tokens"] += usage["cache_read_input_tokens"]
        usage["cache_read_input_tokens"] = 0
    written = {f"ephemeral_{marks}_input_tokens": usage["cache_creation_input_tokens"]}
    return reply | {"usage": usage | {"cache_creation": written}}


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=time.time(), time=lambda: clock.now)
    monkeypatch.setattr(channel, "time", clock)
    return clock


def rows(monitor):
    """Whether each suggested call is lossless."""
    table = monitor.suggestions()
    calls = table["replay"].str.replace("policies.", "").str.removeprefix("monitor.replay(")
    return dict(zip(calls.str[:-1], table["is_lossless"], strict=True))


def row(monitor, name):
    table = monitor.suggestions()
    (found,) = table[table["replay"].str.contains(name, regex=False)].itertuples()
    return found


def stamped(step):
    return f"It is 10:{step:02}. {RULES}"


@both_caches
@pytest.mark.parametrize(
    "lean",
    [
        {},
        {"sizes": ()},
        {"sizes": (60,) * 15},
        {"sizes": (1500, 200, 900)},
        {"sizes": (2, 2, 2), "pages": "aaa"},
        {"tools": lambda step: ["read", "submit"], "last_calls": "submit"},
    ],
    ids=["usual", "one answer", "long", "uneven", "tiny repeats", "ends with a call"],
)
def test_a_lean_agent_gets_no_row(cache, lean):
    assert rows(run(cache, **lean)) == {}


def test_no_caching():
    wasteful = run("marked", marks=None)
    assert rows(wasteful) == {"cache='5m'": True}
    assert row(wasteful, "5m").cost == pytest.approx(run("marked").billed.cost, rel=0.02)


def test_a_history_that_is_not_cached():
    assert rows(run("marked", marks="5m on the system prompt"))["CacheHistory()"]


@pytest.mark.parametrize(
    ("marks", "pause", "expected"),
    [
        ("1h", 10, {"cache='5m'": True}),
        ("5m", 600, {"cache='1h'": True}),
        ("5m", 10, {}),
        ("1h", 600, {}),
        ("5m", 7200, {"cache='off'": True}),
    ],
)
def test_the_lifetime_must_suit_the_pauses(clock, marks, pause, expected):
    assert rows(run("marked", marks=marks, pause=pause, clock=clock)) == expected


@both_caches
def test_a_timestamp_in_the_system_prompt(cache):
    wasteful = run(cache, system=stamped)
    assert rows(wasteful) == {"StablePrefix()": True}
    assert row(wasteful, "Stable").cost == pytest.approx(run(cache).billed.cost, rel=0.05)


def test_a_timestamp_and_no_caching():
    assert rows(run("marked", system=stamped, marks=None)) == {"StablePrefix(), cache='5m'": True}


@both_caches
def test_tools_in_a_changing_order(cache):
    names = ["read", "note", "list"]
    assert rows(run(cache, tools=lambda step: names[step % 3 :] + names[: step % 3]))[
        "StablePrefix()"
    ]


@both_caches
@pytest.mark.parametrize(
    "changing",
    [
        {"system": lambda step: RULES + ("You do refunds." if step < 3 else "You do billing.")},
        {"system": lambda step: RULES + ("You do refunds.", "You do billing.")[step % 2]},
        {"system": lambda step: RULES + "A fact to remember. " * 5 * step},
        {"tools": lambda step: ["read"] if step % 2 else ["note", "read"]},
    ],
    ids=["hand-off", "hand-offs", "memory", "tools"],
)
def test_a_prefix_that_changes_for_a_reason_is_never_kept_without_loss(cache, changing):
    wasteful = run(cache, **changing)
    assert not row(wasteful, "StablePrefix").is_lossless
    assert "More than a timestamp" in row(wasteful, "StablePrefix").change


def test_a_prefix_that_lacks_a_tool_which_was_called_is_not_kept():
    found = rows(run("marked", tools=lambda step: ["read", "note"][: step % 3] or ["note"]))
    assert "StablePrefix()" not in found


@both_caches
def test_repeated_results(cache):
    assert rows(run(cache, (900,) * 5, pages="ababa")) == {"DropDuplicates()": True}


@both_caches
def test_a_repeat_that_outlives_the_first_copy_is_not_dropped_without_loss(cache):
    assert not rows(run(cache, (900,) * 6, pages="ababab", kept=3))["DropDuplicates()"]


@both_caches
def test_tools_that_are_never_called(cache):
    three = {"tools": lambda step: ["read", "note", "submit"]}
    assert rows(run(cache, **three)) == {"DropTools(['note', 'submit'])": False}
    assert "last answer" not in row(run(cache, **three), "DropTools").change
    assert "last answer" in row(run(cache, **three, last_calls="submit"), "DropTools").change


@both_caches
def test_an_oversized_result(cache):
    found = rows(run(cache, (300, 20_000, 300, 300)))
    assert next(iter(found.items())) == ("TruncateToolResults(2_000)", False)


@pytest.mark.slow
@both_caches
def test_the_threshold_is_the_best_of_its_neighbours(cache):
    wasteful = run(cache, (1800,) * 40)
    makers = {"Clear": lambda at: policies.ClearToolResults(3, at=at), "Compact": policies.Compact}
    for name, policy in makers.items():
        costs = [wasteful.replay(policy(at)).billed.cost for at in range(10_000, 70_000, 5000)]
        assert row(wasteful, name).cost == pytest.approx(min(costs), rel=0.03)
        assert not row(wasteful, name).is_lossless


@both_caches
@pytest.mark.parametrize("limit", ["capacity", "window"])
def test_a_run_that_outgrew_a_small_window_or_was_refused(cache, limit):
    wasteful = run(cache, (800,) * 9, **{limit: 8000})
    assert row(wasteful, "Clear").peak_context <= 8000
    assert row(wasteful, "Compact").peak_context <= 8000


def test_advice_for_a_harness_says_that_it_may_have_no_setting():
    harness = ctxwidget.ContextMonitor()
    for each in claude_rows(is_stream=True):
        harness.feed(each)
    assert row(harness, "DropDuplicates").is_lossless
    assert harness.suggestions()["change"].str.contains("only if it has a setting").all()
    assert "harness" not in row(run("marked", marks=None), "5m").change
