"""Gemini CLI, OpenCode and pi, held to what the server says that it served them."""

import json
import shutil
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import pytest
from traffic import kinds

import ctxwidget

RECORDED = Path(__file__).parents[2] / "fixtures/recorded"
LINES = [
    *(f"gemini-cli/{name}.jsonl" for name in ("subagent", "compaction", "refused")),
    *(f"pi/{name}.jsonl" for name in ("compaction", "fork", "refused")),
]


def served(tool, *sessions, roles=("main", "subagent", "summary")):
    """The prompt and output of each request."""
    every = tomllib.loads((RECORDED / tool / "served.toml").read_text(encoding="utf-8"))
    rows = (line.split() for name in sessions or every for line in every[name])
    return [(int(prompt), int(output)) for role, prompt, output in rows if role in roles]


def counted(monitor, kind="request"):
    frame = monitor.to_frame()
    frame = frame[(frame.kind == kind) & frame.output.notna()]
    prompts = frame[["input", "cache_read", "cache_write"]].sum(axis=1)
    return list(zip(prompts, frame.output, strict=True))


def total(requests):
    return sum(map(sum, requests))


@pytest.fixture
def store(tmp_path):
    with closing(sqlite3.connect(tmp_path / "opencode.db")) as database:
        database.executescript((RECORDED / "opencode/store.sql").read_text(encoding="utf-8"))
    return tmp_path / "opencode.db"


@pytest.mark.parametrize("name", ["subagent", "compaction", "refused"])
def test_gemini_cli_has_each_request_but_the_summaries(name):
    session = ctxwidget.load(RECORDED / f"gemini-cli/{name}.jsonl")

    assert counted(session) == served("gemini-cli", name, roles=("main", "subagent"))
    assert session.context.tokens == sum(served("gemini-cli", name, roles=["main"])[-1])
    assert len(session.compactions) == (name == "compaction")
    assert kinds(session) == (["no_usage"] if name == "compaction" else [])


def test_a_compactions_copies_of_prompts_begin_no_turn():
    session = ctxwidget.load(RECORDED / "gemini-cli/compaction.jsonl")

    assert list(session.to_frame().turn) == [1, 1, 2, 2, 3, 3, 3]
    assert "summary" in list(session.breakdown().kind)
    assert "leaves out" in session.notices[0].message


def test_a_gemini_subagents_file_is_no_run_and_its_neighbours_are_no_errors(tmp_path):
    chats = shutil.copytree(RECORDED / "gemini-cli", tmp_path / "project/chats")
    (chats / "subagent.jsonl").rename(chats / "session-1.jsonl")
    (tmp_path / "project/logs.json").write_text('[{"sessionId": "a", "type": "user"}]')

    runs = ctxwidget.load_runs(tmp_path)

    assert (len(runs), runs.errors) == (3, {})
    assert runs.billed.total == total(served("gemini-cli", roles=("main", "subagent")))
    [subagent] = runs["session-1"].subagents().itertuples()
    assert (subagent.name, subagent.state, subagent.peak) == ("generalist", "completed", 11_190)


@pytest.mark.parametrize("way", ["missing", "link to a file", "link to a folder"])
def test_a_gemini_subagent_outside_the_folder_is_a_gap(tmp_path, way):
    [file] = RECORDED.glob("gemini-cli/*/*.jsonl")
    shutil.copy(RECORDED / "gemini-cli/subagent.jsonl", tmp_path)
    if way == "link to a folder":
        (tmp_path / file.parent.name).symlink_to(file.parent)
    elif way == "link to a file":
        (tmp_path / file.parent.name).mkdir()
        (tmp_path / file.parent.name / file.name).symlink_to(file)

    session = ctxwidget.load(tmp_path / "subagent.jsonl")

    assert session.billed.total == total(served("gemini-cli", "subagent", roles=["main"]))
    assert kinds(session) == ["missing_file"]


def test_a_gemini_subagent_that_was_still_running_is_billed(tmp_path):
    log = shutil.copytree(RECORDED / "gemini-cli", tmp_path / "chats") / "subagent.jsonl"
    text = log.read_text()
    log.write_text(text[: text.rindex("\n", 0, text.index('"agentId"')) + 1])

    assert counted(ctxwidget.load(log)) == served("gemini-cli", "subagent")[:3]


def test_opencodes_store_has_each_request_but_the_titles(store):
    runs = ctxwidget.load_runs(store)
    subagent, compaction, fork, refused = runs

    assert counted(subagent) == served("opencode", "subagent")
    assert counted(compaction) == served("opencode", "compaction", roles=["main"])
    assert counted(compaction, "summary") == served("opencode", "compaction", roles=["summary"])
    assert fork.billed.total == total(served("opencode", "compaction", "fork"))
    assert runs.billed.total == total(served("opencode"))
    assert [(each.status, each.trigger) for each in fork.compactions] == [("completed", "auto")]
    assert (refused.context.state, refused.context.tokens) == ("stale", 7_474)
    assert list(subagent.subagents().name) == ["general"]
    assert [kinds(each) for each in runs] == [[]] * 4
    with pytest.raises(ctxwidget.FormatError, match="load_runs"):
        ctxwidget.load(store)


def test_an_export_is_its_session_in_the_store_and_says_that_it_lacks_subagents(store):
    whole, alone = (
        ctxwidget.load(RECORDED / f"opencode/{name}.json") for name in ("compaction", "subagent")
    )

    assert whole.to_frame().equals(list(ctxwidget.load_runs(store))[1].to_frame())
    assert counted(alone) == served("opencode", "subagent", roles=["main"])
    assert (kinds(whole), kinds(alone)) == ([], ["unlogged_requests"])
    shutil.copy(RECORDED / "opencode/compaction.json", store.parent)
    assert ctxwidget.load_runs(store.parent).billed.total == total(served("opencode"))


def test_the_exports_of_forks_bill_what_they_share_once(tmp_path):
    origin = (RECORDED / "opencode/compaction.json").read_text(encoding="utf-8")
    for name in ("a", "b"):
        fork = json.loads(origin.replace('"msg_', f'"msg_{name}').replace('"ses_', f'"ses_{name}'))
        fork["info"]["time"]["created"] += 3_600_000
        (tmp_path / f"{name}.json").write_text(json.dumps(fork), encoding="utf-8")
    assert ctxwidget.load_runs(tmp_path).billed.total == total(served("opencode", "compaction"))

    (tmp_path / "origin.json").write_text(origin, encoding="utf-8")
    billed = ctxwidget.load_runs(tmp_path).summary().billed.tolist()
    assert billed == [0, 0, total(served("opencode", "compaction"))]


def test_opencodes_old_folder_of_files_reads_as_its_database(store, tmp_path):
    with closing(sqlite3.connect(store)) as database:
        query = "select id, parent_id, time_created from session"
        records = {
            f"session/global/{id}": {"id": id, "parentID": parent, "time": {"created": created}}
            for id, parent, created in database.execute(query)
        }
        for table, owner in (("message", "session_id"), ("part", "message_id")):
            for id, folder, data in database.execute(f"select id, {owner}, data from {table}"):
                records[f"{table}/{folder}/{id}"] = json.loads(data) | {"id": id}
    for name, record in (records | {"../auth": {"key": "dummy"}, "todo/1": []}).items():
        (path := tmp_path / f"old/storage/{name}.json").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(record, indent=2))

    old, new = ctxwidget.load_runs(tmp_path / "old"), ctxwidget.load_runs(store)

    assert (old.names, old.errors) == (new.names, {})
    assert all(old[name].to_frame().equals(new[name].to_frame()) for name in new.names)


def test_pi_has_each_request_and_bills_a_forks_copies_once():
    runs = ctxwidget.load_runs(RECORDED / "pi")
    session = runs["compaction"]

    assert counted(session) == served("pi", "compaction", roles=["main"])
    assert session.billed.total == total(served("pi", "compaction"))
    assert runs["fork"].billed.total == total(served("pi", "compaction", "fork"))
    assert runs.billed.total == total(served("pi"))
    assert {"tools", "system", "summary"} <= set(session.breakdown().kind)
    assert (runs["refused"].context.state, runs["refused"].context.tokens) == ("stale", 1_378)
    assert [kinds(each) for each in runs] == [[]] * 3


@pytest.mark.parametrize("name", LINES)
def test_following_line_by_line_gives_what_load_does(tmp_path, name):
    folder = shutil.copytree((RECORDED / name).parent, tmp_path / "logs")
    log, whole = folder / "live.jsonl", ctxwidget.load(RECORDED / name)
    with ctxwidget.follow(log) as live, log.open("ab", buffering=0) as file:
        for line in (RECORDED / name).read_bytes().splitlines(keepends=True):
            file.write(line)
            live.refresh()

    assert sorted(counted(live)) == sorted(counted(whole))
    assert (live.context.tokens, kinds(live)) == (whole.context.tokens, kinds(whole))
    assert live.breakdown().equals(whole.breakdown())


@pytest.mark.parametrize("name", LINES[1:])
def test_rows_that_are_fed_twice_are_billed_once(name):
    fed, whole = ctxwidget.ContextMonitor(), ctxwidget.load(RECORDED / name)
    for line in (RECORDED / name).read_bytes().splitlines() * 2:
        fed.feed(json.loads(line))

    assert (counted(fed), kinds(fed)) == (counted(whole), kinds(whole))
    assert fed.breakdown().equals(whole.breakdown())
    assert (fed.context.tokens, fed.turn.total) == (whole.context.tokens, whole.turn.total)


@pytest.mark.parametrize("name", [*LINES, "opencode/compaction.json"])
def test_calls_are_labelled_and_the_run_replays_and_saves(tmp_path, name):
    calls = []

    def label(tool, arguments):
        calls.append(tool)
        return "tides"

    session = ctxwidget.load(RECORDED / name, label_calls=label)
    session.save(tmp_path / "saved.jsonl")

    assert calls
    assert "tides" in set(session.profile().label.dropna())
    assert session.replay().billed.total == session.billed.total
    assert ctxwidget.load(tmp_path / "saved.jsonl").breakdown().equals(session.breakdown())
    assert b"noon" not in (tmp_path / "saved.jsonl").read_bytes()
