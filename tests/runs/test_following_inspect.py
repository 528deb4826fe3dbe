"""`follow_runs` on the logs of a real Inspect eval."""

import json
import re
import time

import inspect_cli
import pytest

import ctxwidget
from ctxwidget.storage.archive import Archive


def rows_on_view(view):
    """As they were last sent to the page."""
    frame = json.loads(view._frame)
    return {row["name"]: row["figures"]["billed"] for row in frame["runs"]}


@pytest.mark.slow
@pytest.mark.skipif(not inspect_cli.PYTHON.exists(), reason="`make test` installs Inspect")
def test_an_eval_fills_a_comparison_as_its_samples_finish(tmp_path, monkeypatch):
    seen, unpacked, answer, read = {}, [], inspect_cli.answer, Archive.read

    def answer_in_turn(request):
        """A sample gets no answer until the view has all those before it."""
        number, deadline = int(re.search(r"port (\d)", request.prompt)[1]), time.monotonic() + 120
        while len(rows_on_view(view)) < number and time.monotonic() < deadline:
            time.sleep(0.05)
        if number not in seen:
            seen[number] = {name: runs[name].score for name in rows_on_view(view)}
        return answer(request)

    def noted_read(archive, name):
        unpacked.append(name)
        return read(archive, name)

    monkeypatch.setattr(inspect_cli, "answer", answer_in_turn)
    monkeypatch.setattr(Archive, "read", noted_read)
    with ctxwidget.follow_runs(tmp_path / "logs") as runs:
        view = ctxwidget.compare(runs)
        accounts, _ = inspect_cli.run_evals(tmp_path / "logs", "plain")
    assert seen == {0: {}, 1: {"port-0": 1}, 2: {"port-0": 1, "port-1": 0}}
    assert [(run.params["task"], run.score, run.billed.total) for run in runs] == [
        (each["task"], each["score"], each["billed"]) for each in accounts["plain"]
    ]
    assert (runs.errors, runs.notices) == ({}, ())
    samples = [name for name in unpacked if name.startswith("samples/")]
    assert samples == [f"samples/port-{number}_epoch_1.json" for number in range(3)]
    assert runs.summary().equals(ctxwidget.load_runs(tmp_path / "logs").summary())
