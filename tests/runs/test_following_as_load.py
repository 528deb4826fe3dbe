"""Whatever is written to a followed folder, it comes to what `load_runs` gives."""

import gzip
import random
import shutil
import sqlite3
from contextlib import closing

import pytest
from runs.sweeps import RECORDED

import ctxwidget
from ctxwidget.storage.polling import Poller

FORMATS = sorted(each.name for each in RECORDED.iterdir() if each.is_dir())


def figures(runs):
    table = runs.summary().astype(object).fillna("unknown").to_dict("records")
    errors = {path: str(error) for path, error in runs.errors.items()}
    return table, runs.billed, sorted(map(str, runs.notices)), errors


def some_files(chance, source):
    """Of a few of the recordings, with all that lies beside and below each."""
    stems = sorted({each.name.partition(".")[0] for each in source.iterdir()})
    chosen = chance.sample(stems, 3 if len(stems) > 6 else len(stems))
    files = {each.relative_to(source): each for each in sorted(source.rglob("*")) if each.is_file()}
    return {
        name: file.read_bytes()
        for name, file in files.items()
        if name.parts[0].partition(".")[0] in chosen
    }


def write_at_random(chance, path, whole):
    """One step of a writer, or of a user who tidies up."""
    path.parent.mkdir(parents=True, exist_ok=True)
    held = path.read_bytes() if path.exists() else b""
    step = chance.choice(["grow"] * 5 + ["finish", "finish", "rewrite", "swap", "delete", "clear"])
    if step in ("grow", "finish") and whole.startswith(held):
        end = len(whole) if step == "finish" else chance.randint(len(held), len(whole))
        if chance.random() < 0.5:
            end = whole.find(b"\n", end) + 1 or len(whole)
        with path.open("ab") as file:
            file.write(whole[len(held) : end])
    elif step == "swap":
        path.with_name(".draft").write_bytes(whole)
        path.with_name(".draft").replace(path)
    elif step == "delete":
        path.unlink(missing_ok=True)
    elif step == "clear" and chance.random() < 0.3:
        shutil.rmtree(path.parent)
    else:
        path.write_bytes(whole[: chance.randint(0, len(whole))])


def check(followed, folder):
    followed.refresh()
    # A file that keeps its last good reading is among the errors, and the exception to the rule.
    if not any(log.runs and log.failure for log in followed._follower._logs.values()):
        try:
            fresh = ctxwidget.load_runs(folder)
        except (FileNotFoundError, ctxwidget.FormatError):
            assert not len(followed)
        else:
            assert figures(followed) == figures(fresh)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", FORMATS)
def test_any_sequence_of_writes(tmp_path, monkeypatch, name, seed):
    monkeypatch.setattr(Poller, "start", lambda _: None)
    chance, folder = random.Random(f"{name} {seed}"), tmp_path / "logs"
    sources = some_files(chance, RECORDED / name)
    # The two copies share their requests, which are billed once.
    files = {folder / copy / path: data for copy in "ab" for path, data in sources.items()}
    with ctxwidget.follow_runs(folder) as followed:
        for _ in range(40):
            path = chance.choice(sorted(files))
            write_at_random(chance, path, files[path])
            if (draw := chance.random()) < 0.2:
                check(followed, folder)
            elif draw < 0.8:
                followed._follower._look()
                _ = followed.billed
        for path in chance.sample(sorted(files), len(files)):
            if chance.random() < 0.15:
                path.unlink(missing_ok=True)
            elif not path.exists() or path.read_bytes() != files[path]:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(files[path])
            if chance.random() < 0.5:
                followed._follower._look()
    assert figures(followed) == figures(ctxwidget.load_runs(folder))


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_commits_to_a_database(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(Poller, "start", lambda _: None)
    chance, tables = random.Random(seed), ("session", "message", "part")
    with closing(sqlite3.connect(tmp_path / "opencode.db", isolation_level=None)) as store:
        store.executescript((RECORDED / "opencode" / "store.sql").read_text(encoding="utf-8"))
        store.execute("pragma journal_mode = wal")
        rows = [(name, row) for name in tables for row in store.execute(f"select * from {name}")]
        with ctxwidget.follow_runs(tmp_path) as followed:
            for step in range(13):
                for name, row in chance.sample(rows, 5):
                    store.execute(f"delete from {name} where id = ?", row[:1])
                    if chance.random() < 0.6:
                        store.execute(
                            f"insert into {name} values ({','.join('?' * len(row))})", row
                        )
                if chance.random() < 0.3:
                    store.execute("pragma wal_checkpoint")
                if step % 3:
                    followed._follower._look()
                else:
                    followed.refresh()
                    assert figures(followed) == figures(ctxwidget.load_runs(tmp_path))
    assert figures(followed) == figures(ctxwidget.load_runs(tmp_path))


def test_a_log_that_is_rotated_and_compressed(tmp_path):
    source = RECORDED / "claude-transcript" / "multi-step.jsonl"
    lines, log = source.read_bytes().splitlines(keepends=True), tmp_path / "run.jsonl"
    first = tmp_path / "run.jsonl.1"
    with ctxwidget.follow_runs(tmp_path) as followed:
        for step in (
            lambda: log.write_bytes(b"".join(lines[:12])),
            lambda: log.rename(first),
            lambda: log.write_bytes(b"".join(lines[12:15])),
            lambda: (tmp_path / "run.jsonl.1.gz").write_bytes(gzip.compress(first.read_bytes())),
            first.unlink,
            lambda: log.write_bytes(b"".join(lines[12:])),
        ):
            step()
            check(followed, tmp_path)
    assert (followed.names, followed[0].context.tokens) == (["run"], 21_694)
