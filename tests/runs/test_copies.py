"""What runs share is billed once."""

import copy
import itertools
import json
import subprocess

import claude_cli
import pytest
from runs.sweeps import RECORDED, response, run, write_lines
from traffic import SONNET, answer_row, bucket, fed, init, result, usage

import ctxwidget


def answer(name, tokens, session):
    """A transcript's request, made at the second that its name ends in."""
    return answer_row(usage(tokens, out=0), id=name, sessionId=session, second=int(name[1:]))


def totals(tokens, session):
    return {"type": "cost-state", "sessionId": session, "modelUsage": {SONNET: bucket(tokens, 0)}}


def session(name, *rows):
    """Each row is a request's name and tokens, or the running totals."""
    return [totals(row, name) if isinstance(row, int) else answer(*row, name) for row in rows]


A, B, C, D = ("m1", 100), ("m2", 200), ("m3", 400), ("m4", 800)
FAMILIES = {
    "a fork with no totals": {"origin": ([A], 100), "fork": ([A, B], 200)},
    "totals that carried on": {"origin": ([A, 150], 150), "fork": ([A, B, 370], 220)},
    "an origin with no totals": {"origin": ([A], 100), "fork": ([A, B, 300], 200)},
    "a killed origin, whose totals were lost": {"origin": ([A], 100), "fork": ([A, B, 200], 200)},
    "a fork that is still running": {"origin": ([A, 150], 150), "fork": ([A, B], 200)},
    "siblings": {
        "origin": ([A, 100], 100),
        "left": ([A, B, 300], 200),
        "right": ([A, C, 500], 400),
    },
    "a fork of a fork, and an aunt": {
        "origin": ([A, 100], 100),
        "aunt": ([A, B, 300], 200),
        "child": ([A, C, 500], 400),
        "grandchild": ([A, C, D, 1300], 800),
    },
    "an origin that went on": {"origin": ([A, 100, B, 300], 300), "fork": ([A, D, 900], 800)},
    "strangers with equal totals": {"one": ([A, 500], 500), "other": ([B, 500], 500)},
}


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_each_run_is_billed_for_its_own_work_in_any_order(family):
    expected = {name: own for name, (_, own) in family.items()}
    for order in itertools.permutations(family):
        runs = ctxwidget.Runs({name: fed(session(name, *family[name][0])) for name in order})
        assert runs.summary().set_index("run").billed.to_dict() == expected
        assert runs.billed.total == runs.merge().billed.total == sum(expected.values())
        assert runs.to_frame().id.is_unique


def test_a_monitor_keeps_its_own_figures():
    fork = fed(session("fork", A, B, 370))
    runs = ctxwidget.Runs([fed(session("origin", A, 150)), fork])
    assert runs.summary()[["billed", "inherited"]].to_numpy().tolist() == [[150, 0], [220, 150]]
    assert fork.billed.total == 370
    assert runs.to_frame()[["run", "request"]].to_numpy().tolist() == [["run 1", 1], ["run 2", 2]]


def test_a_copy_with_its_counts_zeroed_is_no_request():
    kept = answer_row(usage(0, 0, 0, 0), id="m1", sessionId="fork")
    runs = ctxwidget.Runs([fed(kept, session("fork", B, 350)), fed(session("origin", A, 150))])
    assert runs.summary()[["requests", "billed"]].to_numpy().tolist() == [[1, 200], [1, 150]]


def test_streams_whose_totals_carried_on():
    def stream(name, total, new=None):
        since = {"model_usage_since_last_result": {SONNET: bucket(new, 0)}} if new else {}
        ending = result(usage(new or 1), {SONNET: bucket(total, 0)}, session=name, **since)
        return fed(init(session=name), ending)

    resumed, fork, stranger = stream("s", 300), stream("f", 700, new=400), stream("x", 900, new=900)
    runs = ctxwidget.Runs([fork, stranger, resumed, stream("s", 100)])
    assert runs.summary().billed.tolist() == [400, 900, 200, 100]


def test_ids_that_a_mock_repeats_are_not_copies(tmp_path):
    live = [fed(response(100, id="msg_1")) for _ in range(2)]
    assert ctxwidget.Runs(live).billed.total == 220
    for size in (100, 200):
        write_lines(tmp_path / f"api-{size}.jsonl", [response(size, id="msg_1")])
        write_lines(tmp_path / f"harness-{size}.jsonl", session("s", ("m1", size), size))
    assert ctxwidget.load_runs(tmp_path).billed.total == 320 + 300


def test_a_monitor_that_was_copied_and_fed_further():
    origin = run(100)
    branch = copy.deepcopy(origin)
    runs = ctxwidget.Runs([origin, branch])
    assert runs.summary().billed.tolist() == [110, 0]
    origin.feed(response(200))
    branch.feed(response(400))
    assert runs.summary().billed.tolist() == [320, 410]


def test_a_stream_and_a_transcript_of_one_session():
    both = ctxwidget.load_runs(RECORDED / "claude-*" / "subagent.jsonl")
    assert len(both) == 2
    assert both.billed.total == both[0].billed.total > 0


@pytest.mark.slow
def test_the_real_cli_resumed_and_forked(tmp_path, serve):
    server = serve(claude_cli.read_notes)
    streams = tmp_path / "streams"
    streams.mkdir()

    def claude(name, *options):
        command = [claude_cli.CLI, "-p", "Read the notes.", "--model", claude_cli.MODEL, *options]
        command += ["--output-format", "stream-json", "--verbose", "--tools", "Read"]
        output = subprocess.check_output(
            command,
            cwd=claude_cli.project(tmp_path),
            env=claude_cli.environment(tmp_path, server.url),
            stdin=subprocess.DEVNULL,
        )
        (streams / f"{name}.jsonl").write_bytes(output)
        return json.loads(output.splitlines()[-1])["session_id"]

    first = claude("first")
    claude("fork", "--resume", first, "--fork-session")
    claude("resumed", "--resume", first)
    transcripts = tmp_path / "home" / ".claude" / "projects"
    assert sum(each.total for each in server.served) == 3 * 24_510
    assert ctxwidget.load_runs(streams).summary().billed.tolist() == [24_510] * 3
    assert sorted(ctxwidget.load_runs(transcripts).summary().billed) == [24_510, 49_020]
    assert ctxwidget.load_runs([streams, transcripts]).billed.total == 73_530
