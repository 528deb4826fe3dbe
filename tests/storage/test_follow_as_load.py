"""A followed log gives what `load` gives, however its pieces arrive."""

import gzip
import json
import random

import pytest
from traffic import body, stream, usage

import ctxwidget


def figures(monitor):
    bill = monitor.billed
    contexts = {name: each.context.tokens for name, each in monitor.conversations.items()}
    return bill.total, bill.requests, bill.cost, monitor.context.state, contexts, monitor.notices


def append(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(data)


@pytest.mark.parametrize("seed", range(40))
def test_a_sessions_files_in_any_order(recorded, tmp_path, seed):
    chance, folder = random.Random(seed), recorded / "claude-transcript"
    sources = [folder / "subagent.jsonl", *sorted((folder / "subagent").rglob("*.json*"))]
    left = {tmp_path / each.relative_to(folder): each.read_bytes() for each in sources}
    session = tmp_path / "subagent.jsonl"
    if seed % 2:
        left[session] = left[session][: left[session].rindex(b'{"type":"cost-state"') + 9]
    if seed % 3 == 0:
        subagent = next(path for path in left if path.match("agent-*.jsonl"))
        left[subagent] = left[subagent][:-20]
    with ctxwidget.follow(session) as followed:
        while left:
            path = chance.choice(sorted(left))
            size = chance.choice([len(left[path]), chance.randint(1, len(left[path]))])
            append(path, left[path][:size])
            left[path] = left[path][size:]
            left = {each: data for each, data in left.items() if data}
            followed.refresh()
    assert figures(followed) == figures(ctxwidget.load(session))


def rotate(log, how, count):
    for number in range(count, 0, -1):
        for older in log.parent.glob(f"{log.name}.{number}*"):
            older.rename(older.with_name(older.name.replace(f".{number}", f".{number + 1}")))
    first = log.with_name(f"{log.name}.1")
    if how == "copy and empty":
        first.write_bytes(log.read_bytes())
        log.write_bytes(b"")
    elif how == "compress":
        log.with_name(f"{first.name}.gz").write_bytes(gzip.compress(log.read_bytes()))
        log.unlink()
    else:
        log.rename(first)


@pytest.mark.parametrize("how", ["rename", "copy and empty", "compress"])
@pytest.mark.parametrize("seed", range(15))
def test_a_log_that_is_rotated(tmp_path, write, how, seed):
    chance, rotations, log = random.Random(seed), 0, tmp_path / "logs" / "run.jsonl"
    write([body(usage(9999, 0, 0, 0))], "logs/run.jsonl.1")
    # With no ids, nothing but its place tells a response from its copy.
    bodies = [body(usage(size, 0, 0, 1)) | {"id": None} for size in range(1, 13)]
    events = [*bodies[:6], *stream(500, 7), *bodies[6:]]
    with ctxwidget.follow(log) as followed:
        for event in events:
            line = json.dumps(event).encode() + b"\n"
            cut = chance.randrange(len(line))
            for piece in (line[:cut], line[cut:]):
                append(log, piece)
                if chance.random() < 0.15:
                    followed.refresh()
            is_bare = event in bodies or event is events[-7]
            if rotations < 7 and chance.random() < 0.4 and is_bare:
                rotations += 1
                rotate(log, how, rotations)
    assert followed.billed.total == 78 + 12 + 507
    assert figures(followed) == figures(ctxwidget.load(write(events)))


def test_a_copy_that_is_made_beside_the_log_is_not_billed(write):
    first, second = (body(usage(size, 0, 0, 0)) | {"id": None} for size in (1, 20))
    with ctxwidget.follow(write([first])) as followed:
        write([first], "log.jsonl.1")
        write([second], mode="ab")
    assert followed.billed.total == 21


def test_the_last_lines_of_a_log_that_is_moved_away_are_read(tmp_path, write):
    log = write([body(usage(1, 0, 0, 0))], "logs/run.jsonl")
    with ctxwidget.follow(log) as followed:
        write([body(usage(20, 0, 0, 0))], "logs/run.jsonl", mode="ab")
        log.rename(tmp_path / "archived")
        followed.refresh()
        write([body(usage(300, 0, 0, 0))], "archived", mode="ab")
        write([body(usage(4000, 0, 0, 0))], "logs/run.jsonl")
    assert (followed.billed.total, followed.notices) == (4321, ())
