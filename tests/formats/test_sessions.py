"""A harness's session is billed once, whatever its forms and its forks."""

import itertools
import random

import pytest
from formats.inputs import codex_count, codex_row, loaded
from traffic import (
    SONNET,
    answer_row,
    assistant,
    bucket,
    fed,
    init,
    kinds,
    line,
    prompt_row,
    result,
    row,
    usage,
)

import ctxwidget


def table(prompt, output=0):
    return {SONNET: bucket(prompt, output)}


def turn(name, prompt, total, new=None, session="s1"):
    """A turn of the stream. Without `new`, it is as the Python SDK gives it."""
    since = {} if new is None else {"model_usage_since_last_result": table(new)}
    counts = usage(prompt, out=0)
    return [
        init(session=session),
        assistant(counts, id=name, session=session),
        result(counts, table(total), session=session, **since),
    ]


def logged(name, prompt):
    return [prompt_row(), row("api-request"), answer_row(usage(prompt, out=0), id=name)]


def cost_state(total):
    return row("cost-state", modelUsage=table(total))


# The totals have 30 tokens of a request that neither form shows.
STREAM = [*turn("a", 1000, 1000, 1000), *turn("b", 2000, 3030, 2030), *turn("c", 4000, 7030, 4000)]
SDK_STREAM = [*turn("a", 1000, 1000), *turn("b", 2000, 3030), *turn("c", 4000, 7030)]
TRANSCRIPT = [*logged("a", 1000), *logged("b", 2000), *logged("c", 4000), cost_state(7030)]
FORMS = {
    "both whole": (STREAM, TRANSCRIPT),
    "the SDK's stream": (SDK_STREAM, TRANSCRIPT),
    "a transcript with no totals": (STREAM, TRANSCRIPT[:-1]),
    "a transcript that is behind": (STREAM, TRANSCRIPT[:3]),
    "a stream that broke off": (STREAM[:5], TRANSCRIPT),
    "a stream that began late": (STREAM[3:], TRANSCRIPT),
    "forms that share no request": (STREAM[3:], TRANSCRIPT[:3]),
}


@pytest.mark.parametrize("forms", FORMS.values(), ids=FORMS)
def test_a_stream_and_a_transcript_in_either_order(forms):
    for order in itertools.permutations(forms):
        for whole in (fed(*order), ctxwidget.Runs(map(fed, order))):
            bill = whole.billed
            assert (bill.total, bill.requests, bill.is_complete) == (7030, 3, True)


def test_the_second_form_leaves_the_context_and_the_turn(tmp_path):
    after_loading = loaded(tmp_path, *TRANSCRIPT)
    for event in STREAM:
        after_loading.feed(event)
    for monitor in (after_loading, fed(STREAM, TRANSCRIPT)):
        context = monitor.context
        assert (context.tokens, context.state, monitor.turn.total) == (4000, "measured", 4000)
        assert (monitor.billed.total, kinds(monitor)) == (7030, [])


def interleaved(seed, *inputs):
    turns = [each for events in inputs for each in [iter(events)] * len(events)]
    random.Random(seed).shuffle(turns)
    return [next(each) for each in turns]


@pytest.mark.parametrize("seed", range(20))
def test_two_forms_that_are_written_at_once(seed):
    assert fed(interleaved(seed, STREAM, TRANSCRIPT)).billed.total == 7030


def test_a_session_goes_on_from_its_transcript():
    monitor = fed(TRANSCRIPT, turn("d", 5000, 12_030, 5000))
    assert (monitor.billed.total, monitor.turn.total, kinds(monitor)) == (12_030, 5000, [])


def test_a_new_session_with_large_subagents_is_no_fork():
    opening, answer, ending = turn("b", 500, 9500, session="s2")
    subagent = assistant(usage(9000, out=0), parent="call", session="s2")
    monitor = fed(turn("a", 1000, 1000), opening, subagent, answer, ending)
    assert (monitor.billed.total, kinds(monitor)) == (10_500, [])


@pytest.mark.parametrize(("total", "notices"), [(1500, []), (9500, ["guessed_fork"])])
def test_a_fork_is_in_doubt_unless_its_requests_add_up(total, notices):
    monitor = fed(turn("a", 1000, 1000), turn("b", 500, total, session="s2"))
    assert (monitor.billed.total, kinds(monitor)) == (total, notices)
    assert monitor.billed.is_complete == (not notices)


def test_a_fork_that_the_sdk_does_not_mark_is_found_among_runs():
    origin, fork = fed(turn("a", 1000, 1000)), fed(turn("b", 1200, 2200, session="s2"))
    stranger = fed(turn("c", 5000, 5000, session="s3"))
    assert ctxwidget.Runs([fork, stranger, origin]).summary().billed.tolist() == [1200, 5000, 1000]


def forked(name, prompt, total):
    """A fork's transcript, which repeats the request "b" of the session "s1"."""
    copied = {**answer_row(usage(2000, out=0), id="b"), "requestSessionId": "s1"}
    rows = [copied, *logged(name, prompt), cost_state(total)]
    return [{**each, "sessionId": name} for each in rows]


@pytest.mark.parametrize(
    ("logs", "billed"),
    [
        ([STREAM[:6], forked("x", 2500, 5530)], 5530),
        ([STREAM, forked("x", 2500, 5530)], 9530),
        ([TRANSCRIPT, forked("x", 2500, 5530)], 9530),
        ([TRANSCRIPT, forked("x", 2500, 5530), forked("y", 6000, 9030)], 15_530),
        ([forked("x", 2500, 5530), forked("y", 6000, 9030)], 11_530),
    ],
)
def test_a_transcripts_fork_and_its_origin_in_any_order(logs, billed):
    for order in itertools.permutations(logs):
        assert (fed(*order).billed.total, ctxwidget.Runs(map(fed, order)).billed.total) == (
            billed,
            billed,
        )


def test_a_session_that_was_joined_late_says_so():
    monitor = fed(STREAM[6:])
    (notice,) = monitor.notices
    assert (notice.kind, notice.is_gap, monitor.billed.total) == ("joined_late", False, 7030)
    assert "3,030" in notice.message


# Codex

PROMPT = codex_row("event_msg", type="user_message")


def rollout(*prompts, thread="t", start=0, **meta):
    rows = [codex_row("session_meta", id=thread, **meta), codex_row("turn_context", model="gpt-5")]
    totals = itertools.accumulate(prompts, initial=start)
    for prompt, total in zip(prompts, list(totals)[1:], strict=True):
        rows += [PROMPT, codex_count((prompt, 0), (total, 0))]
    return rows


def exec_output(*totals, thread="t"):
    lines = [{"type": "thread.started", "thread_id": thread}]
    for total in totals:
        counts = {"input_tokens": total, "output_tokens": 0}
        lines += [{"type": "turn.started"}, {"type": "turn.completed", "usage": counts}]
    return lines


@pytest.mark.parametrize(
    ("requests", "totals", "cost"),
    [
        ((1000, 3000), (1000, 4000), 0.005),
        ((1000, 3000), (1000,), 0.005),
        ((1000, 3000), (4000,), 0.005),
        ((1000,), (1000, 4000), 0.00125),
    ],
)
def test_exec_output_is_billed_for_what_the_rollout_lacks(requests, totals, cost, tmp_path):
    forms = rollout(*requests), exec_output(*totals)
    monitors = [fed(interleaved(seed, *forms)) for seed in range(5)]
    monitors += [fed(*forms), fed(*reversed(forms))]
    monitors[-1].save(tmp_path / "saved.jsonl")
    runs = [ctxwidget.Runs(map(fed, order)) for order in itertools.permutations(forms)]
    for whole in (*monitors, *runs, ctxwidget.load(tmp_path / "saved.jsonl")):
        assert (whole.billed.total, whole.billed.cost) == (4000, pytest.approx(cost))


def test_an_exec_total_does_not_replace_the_rollouts_reading():
    context = fed(rollout(1000, 3000), exec_output(4000)).context
    assert (context.tokens, context.state) == (3000, "measured")


def fork(thread, *prompts, origin="t", **more):
    return rollout(*prompts, thread=thread, forked_from_id=origin, **more)


def with_origins_meta(rows):
    return [rows[0], codex_row("session_meta", id="t"), *rows[1:]]


CODEX_FAMILIES = {
    "a fork of a fork": (
        [rollout(100, 200), fork("a", 100, 200, 400), fork("b", 100, 200, 400, 800, origin="a")],
        1500,
    ),
    "an origin that went on": ([rollout(100, 200), fork("a", 100, 400)], 700),
    "forks whose origin is missing": ([fork("a", 100, 200), fork("b", 100, 400)], 700),
    "forks that repeat nothing": (
        [rollout(100, 200), fork("a", 400, start=100), fork("b", 800, start=300)],
        1500,
    ),
    "those, with no origin": ([fork("a", 400, start=100), fork("b", 800, start=300)], 1500),
    "a fork and its exec output": (
        [rollout(100), fork("a", 100, 400), exec_output(500, thread="a")],
        500,
    ),
    "strangers": ([rollout(100, 200), rollout(100, 200, thread="x")], 600),
}


@pytest.mark.parametrize(("logs", "billed"), CODEX_FAMILIES.values(), ids=CODEX_FAMILIES)
def test_codex_forks_in_any_order(logs, billed):
    for order in itertools.permutations(logs):
        runs = ctxwidget.Runs(map(fed, order))
        assert (runs.billed.total, runs.merge().billed.total) == (billed, billed)
        assert fed(*order).billed.total == billed


@pytest.mark.parametrize("shape", [list, with_origins_meta])
def test_sibling_forks_keep_requests_of_one_size(shape):
    logs = [rollout(100), shape(fork("a", 100, 400)), shape(fork("b", 100, 400))]
    assert ctxwidget.Runs(map(fed, logs[::-1])).summary().billed.tolist() == [400, 400, 100]
    assert fed(*logs).billed.total == 900


def settings(**stated):
    return codex_row("event_msg", type="thread_settings_applied", thread_settings=stated)


@pytest.mark.parametrize(
    ("stated", "cost"),
    [
        ([], 0.125),
        ([settings(service_tier="priority")], 0.25),
        ([settings(service_tier="fast"), codex_row("turn_context", model="gpt-5")], 0.25),
        ([settings(service_tier="priority"), settings(model_provider_id="openai")], 0.125),
        ([codex_row("turn_context", service_tier="flex")], 0.0625),
        ([settings(service_tier="overnight")], None),
        ([settings(model_provider_id="ollama")], None),
        ([settings(model_provider_id="groq")], None),
    ],
)
def test_codex_is_priced_on_its_stated_terms(stated, cost):
    rows = rollout(100_000)
    # The catalogue's rates for tiers begin in October.
    late = [{**each, "timestamp": "2026-11-01T10:00:00Z"} for each in rows[2:]]
    assert fed(rows[:2], stated, late).billed.cost == cost


# Codex's app server


def note(method, thread="t", **params):
    return {"method": method, "params": {"threadId": thread, **params}}


def opened(thread="t", tier=None, **about):
    stated = {"model": "gpt-5", "modelProvider": "openai", "serviceTier": tier}
    return {"id": 1, "result": {"thread": {"id": thread, **about}, **stated}}


def begun(thread, **about):
    return {"method": "thread/started", "params": {"thread": {"id": thread, **about}}}


def counted(prompt, total, thread="t"):
    last, whole = ({"inputTokens": each, "outputTokens": 0} for each in (prompt, total))
    counts = {"last": last, "total": whole, "modelContextWindow": 100_000}
    return note("thread/tokenUsage/updated", thread, tokenUsage=counts)


def served(number, *between, thread="t"):
    about = {"id": f"0-0-0-0-{number}"}
    ended = note("turn/completed", thread, turn={**about, "status": "completed"})
    return [note("turn/started", thread, turn=about), *between, ended]


def recorded(name, prompt, total):
    counts, whole = ({"input_tokens": each, "output_tokens": 0} for each in (prompt, total))
    return codex_row("token_usage_record", response_id=name, usage=counts, thread_token_usage=whole)


SERVER = [opened(), *served(1, counted(100, 100), counted(100, 100), counted(200, 300))]
RESUMED = [opened(), counted(200, 300), *served(2, counted(400, 700))]
FORKED = [
    opened("a", forkedFromId="t"),
    counted(200, 300, "a"),
    begun("a", forkedFromId="t"),
    *served(3, counted(800, 1100, "a"), thread="a"),
]
RECORDS = [*rollout(), recorded("r1", 100, 100), recorded("r2", 200, 300), recorded("r3", 400, 700)]
SERVED = {
    "a rollout with records": ([SERVER, RESUMED, RECORDS], 700),
    "a rollout with counts": ([SERVER, RESUMED, rollout(100, 200, 400)], 700),
    "two processes": ([SERVER, RESUMED], 700),
    "a resume and the rollout": ([RESUMED, RECORDS], 700),
    "exec output": ([SERVER, exec_output(700)], 700),
    "a fork": ([SERVER, FORKED, fork("a", 800, start=300)], 1100),
    "a fork whose origin went on": ([FORKED, RECORDS], 1500),
}


@pytest.mark.parametrize(("logs", "billed"), SERVED.values(), ids=SERVED)
def test_the_app_server_and_other_forms_in_any_order(logs, billed):
    for order in itertools.permutations(logs):
        assert (fed(*order).billed.total, ctxwidget.Runs(map(fed, order)).billed.total) == (
            billed,
            billed,
        )


def test_the_app_server_gives_context_turn_and_window(tmp_path):
    chatter = note("item/completed", item={"type": "agentMessage"}, contentTokenCount=7)
    for monitor in (fed(SERVER, chatter), loaded(tmp_path, *SERVER, chatter)):
        context = monitor.context
        assert (context.tokens, context.capacity, context.state) == (200, 100_000, "measured")
        assert (monitor.turn.total, monitor.billed.requests, kinds(monitor)) == (300, 2, [])
    assert fed([each for each in SERVER if "token" in each.get("method", "")]).billed.total == 300


def test_a_resumed_thread_says_that_it_was_joined_late():
    monitor = fed(RESUMED)
    assert (monitor.billed.total, monitor.turn.total) == (700, 400)
    assert (kinds(monitor), kinds(fed(SERVER, RESUMED))) == (["joined_late"], [])


def test_the_app_servers_subagent_leaves_the_gauge():
    child = [begun("c", parentThreadId="t"), *served(2, counted(900, 900, "c"), thread="c")]
    monitor = fed(opened(), served(1, counted(100, 100), *child))
    assert (monitor.context.tokens, monitor.turn.total, monitor.billed.total) == (100, 100, 1000)


def test_a_compaction_that_both_forms_show_is_one():
    item = {"type": "contextCompaction"}
    start, end = note("item/started", item=item), note("item/completed", item=item)
    server = [opened(), *served(1, counted(100, 100), start, counted(200, 300), end)]
    task = codex_row("event_msg", type="task_started", turn_id="0-0-0-0-1")
    compacted = codex_row("compacted", window_id="w", compaction_response_id="r2")
    log = [*rollout(), task, *RECORDS[2:4], compacted]
    for monitor in (fed(server), fed(server, log), fed(log, server)):
        assert (len(monitor.compactions), monitor.billed.total) == (1, 300)
        assert monitor.context.state == "unknown"


def test_the_app_servers_tier_reaches_the_price():
    assert fed(opened(tier="flex"), served(1, counted(80_000, 80_000))).billed.cost == 0.05


def test_an_unknown_notification_with_usage_is_a_gap():
    assert kinds(fed(SERVER, note("review/done", usage={"inputTokens": 5}))) == ["unknown_row"]


# Rows of a type that is not known

COUNTS = {"usage": {"input_tokens": 900}}
UNKNOWN = {
    "transcript": (logged("a", 1000), row("review", detail=COUNTS), [cost_state(1900)]),
    "its system rows": (
        logged("a", 1000),
        row("system", subtype="review", **COUNTS),
        [cost_state(1900)],
    ),
    "stream": (turn("a", 1000, 1000), line("review", **COUNTS), turn("b", 100, 2000)),
    "its system lines": (
        turn("a", 1000, 1000),
        line("system", subtype="review", **COUNTS),
        turn("b", 100, 2000),
    ),
    "rollout": (
        rollout(1000),
        codex_row("event_msg", type="review", **COUNTS),
        [codex_count((100, 0), (2000, 0))],
    ),
}


@pytest.mark.parametrize(("before", "unknown", "totals"), UNKNOWN.values(), ids=UNKNOWN)
def test_an_unknown_row_with_usage_is_a_gap_until_totals_cover_it(
    before, unknown, totals, tmp_path
):
    for monitor in (fed(before, unknown), loaded(tmp_path, *before, unknown)):
        assert (kinds(monitor), monitor.billed.is_complete) == (["unknown_row"], False)
        assert "review" in monitor.notices[0].message
    rows = [*before, unknown, *totals]
    for monitor in (fed(rows), loaded(tmp_path, *rows)):
        assert (kinds(monitor), monitor.billed.is_complete) == ([], True)


def test_an_unknown_row_without_usage_is_no_gap(tmp_path):
    unknown = row("bookmark", message="A note on usage.", max_tokens=5)
    assert kinds(loaded(tmp_path, *logged("a", 1000), unknown)) == []
