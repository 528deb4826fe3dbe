"""What Gemini CLI, OpenCode and pi can write, and the recordings do not show."""

import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from traffic import kinds

import ctxwidget
from ctxwidget.core.contents import Item, ItemTable
from ctxwidget.providers.edited_history import EditedHistory

TIME = "2026-03-01T10:00:00Z"
LONG = "The tide rises and the tide falls. " * 200


@pytest.fixture
def load(tmp_path):
    def load(*rows):
        (tmp_path / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return ctxwidget.load(tmp_path / "log.jsonl")

    return load


def prompts(monitor):
    """The kinds of the items in each request's prompt."""
    history = monitor._meter.ledger.main
    requests = (monitor._meter.ledger.request(seq) for seq in history.requests)
    return [
        " ".join(history.items[at].kind for at in each.contents.positions())
        for each in requests
        if each.kind == "request"
    ]


@given(st.lists(st.tuples(st.sampled_from("ppprms"), st.sampled_from("abcd"), st.integers(0, 3))))
def test_each_prompt_is_the_history_as_it_then_stood(steps):
    history, table, ranges, plain = EditedHistory(), ItemTable(), (), {}
    for action, key, size in [*steps, ("s", "", 0)]:
        if action == "p":
            plain[key] = [Item("user", digest, None, digest) for digest in range(1, size + 1)]
            history.put(key, iter(plain[key]))
        elif action == "r":
            plain.pop(key, None)
            history.remove(key)
        elif action == "m" and key in plain:
            plain[key] = plain.pop(key)
            history.move_to_end([key])
        elif action == "s":
            for news in history.news():
                contents = table.pack_edit(news.items, ranges, is_all=news.is_all)
                table.extend(contents)
                ranges = contents.ranges
            sent = [table[at] for a, b in zip(ranges[::2], ranges[1::2]) for at in range(a, b)]  # noqa: B905
            assert sent == [item for items in plain.values() for item in items]


# Gemini CLI

HEADER = {"sessionId": "s1", "projectHash": "p"}
SNAPSHOT = "<state_snapshot>Tides.</state_snapshot>"
THANKS = [{"text": "Got it. Thanks for the additional context!"}]


def asked(id, content="When is high tide?"):
    return {"id": id, "timestamp": TIME, "type": "user", "content": content}


def replied(id, prompt=None, content="At noon.", **more):
    counted = {"model": "gemini-2.5-pro", "tokens": {"input": prompt, "output": 5}}
    row = {"id": id, "timestamp": TIME, "type": "gemini", "content": content}
    return row | (counted if prompt else {}) | more


def test_geminis_counts_and_a_reply_whose_counts_come_late(load):
    tokens = {"input": 900, "cached": 600, "tool": 40, "output": 7, "thoughts": 30, "total": 977}
    bare = replied("g", model="gemini-2.5-pro", tokens=None)

    session = load(HEADER, asked("u"), bare, bare | {"tokens": tokens})

    bill = session.billed
    assert (bill.input, bill.cache_read, bill.output, bill.requests) == (340, 600, 37, 1)
    assert (session.context.tokens, kinds(session)) == (977, [])
    assert kinds(load(HEADER, asked("u"), bare)) == ["no_usage"]


def test_an_old_gemini_file_is_one_object_with_results_in_the_replies(load):
    result = [{"functionResponse": {"id": "c", "name": "ls", "response": {"output": LONG}}}]
    call = {"id": "c", "name": "ls", "args": {}, "result": result}
    info = {"id": "i", "type": "info", "content": "Update available."}
    messages = [asked("u"), replied("g", 100, toolCalls=[call]), info, replied("h", 2000)]

    session = load(HEADER | {"messages": messages})

    assert (session.billed.total, session.turn.total, kinds(session)) == (2110, 2110, [])
    assert prompts(session) == ["user", "user assistant tool_call tool_result"]


@pytest.mark.parametrize(
    "edit",
    [
        {"$rewindTo": "u2"},
        {"$patch": {"removeIds": ["u2", "g2"]}},
        {"$set": {"messages": [asked("u1"), replied("g1", 100)]}},
    ],
)
def test_what_gemini_removes_leaves_the_prompt_and_stays_billed(load, edit):
    first = [asked("u1"), replied("g1", 100), asked("u2", LONG), replied("g2", 2000)]

    session = load(HEADER, *first, edit, asked("u3", "And low?"), replied("g3", 120))

    assert (session.billed.total, session.turn.total, session.compactions) == (2235, 125, ())
    assert prompts(session)[-1] == "user assistant user"
    assert session.replay().billed.total == 2235


@pytest.mark.parametrize("summary", [SNAPSHOT, f"<scratchpad>Hm.</scratchpad>{SNAPSHOT}"])
@pytest.mark.parametrize("way", ["rows", "$set"])
def test_each_of_geminis_compactions_counts_once_though_the_summaries_are_equal(load, way, summary):
    rows = [HEADER, asked("u"), replied("g0", 900)]
    for n in (1, 2):
        new = [asked(f"s{n}", summary), replied(f"t{n}", content=THANKS)]
        removal = {"$patch": {"removeIds": ["u", f"s{n - 1}", f"t{n - 1}", f"g{n - 1}"]}}
        rows += [*new, removal] if way == "rows" else [{"$set": {"messages": new}}] * 2
        rows.append(replied(f"g{n}", 100))

    session = load(*rows)

    assert (len(session.compactions), session.billed.total) == (2, 1115)
    assert prompts(session)[1:] == ["summary assistant"] * 2


def test_a_compaction_that_is_written_over_the_first_messages(load):
    updates = [{"id": "u", "content": [{"text": SNAPSHOT}]}, {"id": "g", "content": THANKS}]
    patch = {"$patch": {"updates": updates, "removeIds": ["v", "h"]}}
    rows = [HEADER, asked("u"), replied("g", 100), asked("v"), replied("h", 900), patch]

    assert load(*rows).context.state == "unknown"
    session = load(*rows, replied("i", 50))
    assert (len(session.compactions), prompts(session)[-1]) == (1, "summary assistant")


# pi

SESSION = {"type": "session", "version": 3, "id": "s1", "timestamp": TIME, "cwd": "/project"}


def entry(id, parent, type="message", **more):
    return {"type": type, "id": id, "parentId": parent, "timestamp": TIME} | more


def said(id, parent, role="user", content="When is high tide?", **more):
    return entry(id, parent, message={"role": role, "content": content, "timestamp": 1} | more)


def counts(prompt, output=5):
    return {"input": prompt, "output": output, "cacheRead": 0, "cacheWrite": 0}


def answered(id, parent, prompt, **more):
    facts = {"content": [{"type": "text", "text": id}], "model": "gpt-4o", "usage": counts(prompt)}
    return said(id, parent, "assistant", **facts | more)


TRUNK = [SESSION, said("a", None), answered("b", "a", 100), said("c", "b"), answered("d", "c", 900)]


def test_pi_bills_every_branch_and_shows_the_last(load):
    left = entry("e", "b", "branch_summary", summary="Asked twice.", usage=counts(50))

    assert (load(*TRUNK, left).context.tokens, load(*TRUNK, left).billed.total) == (105, 1065)
    session = load(*TRUNK, left, said("f", "e"), answered("g", "f", 130))
    assert (session.context.tokens, session.billed.total, kinds(session)) == (135, 1200, [])
    assert prompts(session)[-1] == "user assistant summary user"
    assert load(*TRUNK, said("e", None)).context.state == "unknown"


def test_pis_other_usage_is_billed_and_is_no_context(load):
    warming = entry("e", "d", "usage", model="gpt-4o", usage=counts(7000, 0))
    tool = said("f", "e", "toolResult", [], toolName="ask", usage=counts(300))

    session = load(*TRUNK, warming, tool)

    assert (session.context.tokens, session.context.state) == (905, "measured")
    assert (session.billed.total, kinds(session)) == (8315, [])


def test_pis_edits_hold_only_on_their_branch(load):
    edit = entry("e", "d", "context_edit", targetId="b", replacement=None)
    tools = said("f", "e", "system", "Be brief.", toolsAdded=[{"name": "ls"}])

    session = load(*TRUNK, edit, tools, answered("g", "f", 950), answered("h", "d", 920))

    assert prompts(session)[2:] == [
        "tools system user user assistant",
        "user assistant user assistant",
    ]


def test_pis_first_format_has_no_ids_and_keeps_by_index(load):
    cut = entry("e", "d", "compaction", summary="Tides.", firstKeptEntryIndex=3, tokensBefore=905)
    rows = [*TRUNK[1:], cut, answered("f", "e", 60)]
    bare = ({k: v for k, v in row.items() if k not in ("id", "parentId")} for row in rows)

    session = load(SESSION, *bare)

    assert (session.billed.total, session.compactions[0].pre_tokens) == (1075, 905)
    assert (prompts(session)[-1], kinds(session)) == ("summary user assistant", ["no_usage"])


@pytest.mark.parametrize("reason", ["aborted", "error", "stop"])
def test_pis_zeros_are_no_reading(load, reason):
    session = load(*TRUNK, answered("e", "d", 0, usage=counts(0, 0), stopReason=reason))

    assert (session.context.tokens, session.context.state) == (905, "stale")
    assert kinds(session) == ["no_usage"]


# OpenCode


def message(id, at, *parts, role="assistant", **more):
    info = {"id": id, "role": role, "time": {"created": at * 1e9, "completed": at * 1e9 + 1}}
    return {"info": info | more, "parts": list(parts)}


def export(*messages, **info):
    prompt = message("u", 1000, {"type": "text", "text": "When is high tide?"}, role="user")
    return {"info": {"id": "ses_1"} | info, "messages": [prompt, *messages]}


def tokens(prompt, **more):
    return {"input": prompt, "output": 50, "reasoning": 0, "cache": {"read": 0, "write": 0}} | more


@pytest.mark.parametrize(
    ("version", "total", "output"),
    [("1.19.5", 170, 70), ("1.19.5", None, 70), ("1.2.0", 150, 50), ("0.15.0", None, 50)],
)
def test_opencodes_reasoning_is_counted_once(load, version, total, output):
    answer = message("a", 1001, tokens=tokens(100, reasoning=20, total=total))

    assert load(export(answer, version=version)).billed.output == output


def test_each_step_of_an_opencode_message_is_a_request(load):
    steps = [
        [{"type": "step-start"}, {"type": "step-finish", "tokens": tokens(n)}] for n in (9, 90)
    ]

    session = load(export(message("a", 1001, *steps[0], *steps[1], tokens=tokens(90))))

    assert (session.billed.total, session.context.tokens) == (199, 140)


@pytest.mark.parametrize(
    ("more", "part", "state", "notices"),
    [
        ({}, "tool", "measured", []),
        ({"time": {"created": 1002e9}}, "step-start", "stale", ["no_usage"]),
        ({"error": {"name": "MessageAbortedError"}}, "step-start", "stale", ["no_usage"]),
        ({"finish": "stop"}, "step-finish", "stale", ["no_usage"]),
    ],
)
def test_opencodes_zeros_are_no_reading(load, more, part, state, notices):
    zeros = message("b", 1002, {"type": part}, tokens=tokens(0, output=0), **more)

    session = load(export(message("a", 1001, tokens=tokens(100)), zeros))

    assert (session.context.tokens, session.context.state, kinds(session)) == (150, state, notices)


def test_a_result_that_opencode_pruned_is_whole_until_then(load):
    state = {"status": "completed", "input": {}, "output": LONG, "time": {"compacted": 1003e9}}
    call = {"type": "tool", "tool": "read", "callID": "c", "state": state}
    before = [message("a", 1001, call, tokens=tokens(100)), message("b", 1002, tokens=tokens(1900))]

    for last, is_whole in (([], True), ([message("c", 1004, tokens=tokens(170))], False)):
        parts = load(export(*before, *last)).breakdown().set_index("kind").tokens
        assert (parts["tool_result"] > 1000) == is_whole


def test_a_summary_that_failed_is_no_compaction(load):
    request = message("c", 1002, {"type": "compaction", "auto": False}, role="user")
    error = {"name": "APIError", "data": {"statusCode": 500}}
    summary = message("s", 1003, parentID="c", summary=True, error=error)

    session = load(export(message("a", 1001, tokens=tokens(100)), request, summary))

    assert [(each.status, each.trigger) for each in session.compactions] == [("failed", "manual")]
    assert (session.context.tokens, session.context.state) == (150, "measured")


def test_a_sessions_sums_above_its_messages_are_a_gap(load):
    session = load(export(message("a", 1001, tokens=tokens(100)), tokens=tokens(500)))

    assert kinds(session) == ["unlogged_requests"]


def test_opencodes_table_of_whole_messages(tmp_path):
    state = {"status": "completed", "input": {}, "content": [{"type": "text", "text": LONG}]}
    call = {"type": "tool", "id": "c", "name": "read", "state": state}
    answer = {"model": {"id": "gpt-4o", "providerID": "openai"}, "finish": "stop"}
    rows = [
        ("user", {"text": "When is high tide?"}),
        ("model-switched", {}),
        ("assistant", answer | {"content": [call], "tokens": tokens(100)}),
        ("assistant", answer | {"content": [], "tokens": tokens(1900)}),
        ("compaction", {"reason": "auto", "summary": "Tides.", "recent": ""}),
        ("assistant", answer | {"content": [], "tokens": tokens(30)}),
    ]
    with closing(sqlite3.connect(tmp_path / "opencode.db")) as database, database:
        columns = "id, session_id, time_created, time_updated, data"
        database.executescript(
            "create table session as select 'ses_1' id, null parent_id, 0 time_created;"
            f"create table message ({columns}); create table part ({columns}, message_id);"
            f"create table session_message ({columns}, type)"
        )
        for at, (kind, data) in enumerate(rows):
            values = (f"msg_{at}", at, json.dumps(data), kind)
            database.execute("insert into session_message values (?, 'ses_1', ?, 1, ?, ?)", values)

    session = ctxwidget.load(tmp_path / "opencode.db")

    assert (session.billed.total, len(session.compactions)) == (2180, 1)
    assert prompts(session) == ["user", "user tool_call tool_result", "summary"]


# All three


@pytest.mark.parametrize(
    ("plain", "counting"),
    [
        ([HEADER, {"$new": {}}], {"id": "x", "type": "new", "tokens": {"input": 9}}),
        ([SESSION, entry("x", None, "new")], entry("y", "x", "new", usage=counts(9))),
        (
            [export(message("a", 1001, {"type": "new"}))],
            export(message("b", 1002, role="new", tokens=tokens(9))),
        ),
    ],
)
def test_an_unknown_row_is_a_gap_if_it_counts_tokens(load, plain, counting):
    assert (kinds(load(*plain)), kinds(load(*plain, counting))) == ([], ["unknown_row"])


@pytest.mark.parametrize("count", [-1, 1.5, "many", 10**12])
def test_a_count_that_cannot_be_one_is_refused(load, count):
    for rows in (
        [HEADER, replied("g", count)],
        [SESSION, answered("a", None, count)],
        [export(message("a", 1001, tokens=tokens(count)))],
    ):
        with pytest.raises(ctxwidget.FormatError, match=f"line {len(rows)}: "):
            load(*rows)
