"""OpenCode's database while it is written, after a crash, and damaged."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import ctxwidget
from ctxwidget.storage.database import Database

SQL = Path(__file__).parents[2] / "fixtures/recorded/opencode/store.sql"
# What the server served, less the titles.
BILLED = 284_955
WRITER = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
for statement in sys.stdin:
    database.execute(statement)
    print(flush=True)
"""


def addition(number):
    """A request of 1,005 tokens in the newest session."""
    data = {"role": "assistant", "finish": "stop", "tokens": {"input": 1000, "output": 5}}
    return (
        f"insert into message select 'msg_z{number}', id, 9e12, 9e12, '{json.dumps(data)}'"
        " from session order by time_created desc limit 1"
    )


def contents(folder):
    return {each.name: (each.read_bytes(), each.stat().st_mtime_ns) for each in folder.iterdir()}


def change(path, *statements):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        for statement in statements:
            database.execute(statement)


@pytest.fixture
def store(tmp_path):
    (path := tmp_path / "data #1?" / "opencode.db").parent.mkdir()
    with closing(sqlite3.connect(path)) as database:
        database.executescript(SQL.read_text(encoding="utf-8"))
        database.executescript("create table credential (key); pragma journal_mode = wal")
    return path


@contextmanager
def writing(path):
    """Another process, which is killed in the end and so leaves its log behind."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", WRITER, path], **pipes) as process:

        def execute(*statements):
            for statement in statements:
                print(statement, file=process.stdin, flush=True)
                assert process.stdout.readline()

        try:
            yield execute
        finally:
            process.kill()


def billed_without_a_trace(path):
    before, runs = contents(path.parent), ctxwidget.load_runs(path.parent)
    assert (contents(path.parent), runs.errors) == (before, {})
    return runs.billed.total


def test_a_closed_database_gets_no_files_beside_it_and_keys_beside_it_are_passed_over(store):
    (store.parent / "auth.json").write_text('{"anthropic": {"type": "api", "key": "dummy"}}')

    assert billed_without_a_trace(store) == BILLED


@pytest.mark.slow
def test_what_is_committed_to_the_log_counts_and_what_is_not_does_not(store):
    with writing(store) as execute:
        execute(addition(1), "begin", addition(2))
        assert billed_without_a_trace(store) == BILLED + 1_005
        execute("commit")
        assert billed_without_a_trace(store) == BILLED + 2_010
        execute("pragma wal_checkpoint(truncate)")
        assert billed_without_a_trace(store) == BILLED + 2_010
        execute(addition(3))
    assert billed_without_a_trace(store) == BILLED + 3_015
    Path(f"{store}-shm").unlink()
    assert billed_without_a_trace(store) == BILLED + 3_015


@pytest.mark.slow
def test_a_followed_store_keeps_up_and_reads_only_the_session_that_changed(store):
    with writing(store) as execute, ctxwidget.follow_runs(store.parent) as runs:
        first = runs[runs.names[0]]
        execute(addition(1))
        runs.refresh()
        assert (len(runs), runs.billed.total) == (4, BILLED + 1_005)
        execute("update message set time_updated = 1, data = json_set(data, '$.tokens.output', 9)"
                " where id = 'msg_z1'")  # fmt: skip
        runs.refresh()
        assert (len(runs), runs.billed.total) == (4, BILLED + 1_009)
        assert runs[runs.names[0]] is first


def test_a_read_without_a_lock_is_made_again_if_a_writer_came(store):
    counts = []

    def count(connection):
        counts.append(connection.execute("select count(*) from session").fetchone()[0])
        if len(counts) == 1:
            change(store, "delete from session where parent_id is not null")
        return counts[-1]

    with Database(store) as database:
        assert (database.read(count), counts) == (4, [5, 4])


def test_only_the_tables_of_sessions_are_read(store, monkeypatch):
    connect, tables = sqlite3.connect, set()

    def note(action, table, *_):
        tables.update([table] if action == sqlite3.SQLITE_READ else [])
        return sqlite3.SQLITE_OK

    def noting(*arguments, **options):
        (connection := connect(*arguments, **options)).set_authorizer(note)
        return connection

    monkeypatch.setattr(sqlite3, "connect", noting)
    ctxwidget.load_runs(store)

    assert tables == {"sqlite_master", "session", "message", "part", "session_message"}


def test_a_store_is_known_by_its_tables_and_another_database_is_passed_over(store):
    store = store.rename(store.with_name("backup.sqlite"))
    change(store.with_name("other.db"), "pragma journal_mode = wal", "create table session (id)")

    assert billed_without_a_trace(store) == BILLED


@pytest.mark.parametrize("data", ["'{\"role\"'", "'[]'", "x'ff00'", '\'{"tokens":{"input":-1}}\''])
def test_a_damaged_row_is_a_gap_in_its_own_run(store, data):
    change(store, addition(1), f"update message set data = {data} where id = 'msg_z1'")

    runs = ctxwidget.load_runs(store)

    assert runs.billed.total == BILLED
    assert [each.billed.is_complete for each in runs] == [True, True, True, False]


def test_half_a_surrogate_pair_is_no_damage(store):
    change(store, r"update part set data = replace(data, 'Looking.', 'Looking \ud83d')")

    assert ctxwidget.load_runs(store).billed.is_complete


def test_sessions_that_are_empty_or_whose_parents_are_gone_or_circular(store):
    change(
        store,
        "insert into session (id, project_id, slug, directory, title, version, time_created,"
        " time_updated) values ('ses_new', '', '', '', '', '', 1, 1)",
    )
    assert len(ctxwidget.load_runs(store)) == 4
    for parent in ("'ses_gone'", "id"):
        change(store, f"update session set parent_id = {parent} where parent_id is not null")
        runs = ctxwidget.load_runs(store)
        assert (len(runs), runs.billed.total) == (5, BILLED)


def test_a_cut_database_or_one_with_a_view_for_a_table_is_refused(store):
    cut = shutil.copy(store, store.with_name("opencode-cut.db"))
    Path(cut).write_bytes(store.read_bytes()[:9000])
    endless = "with recursive c(id) as (select 1 union all select id from c) select * from c"
    change(store, "drop table part", f"create view part as {endless}")

    with pytest.raises(ctxwidget.FormatError, match="SQLite cannot read it"):
        ctxwidget.load(cut)
    with pytest.raises(ctxwidget.FormatError, match="no table 'part'"):
        ctxwidget.load(store)
