"""The lessons as a student meets them: in IPython, with any answer, and with no pandas."""

import json
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import nbformat
import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from ctxwidget.teaching.course import cells, copy_course

ROOT = Path(__file__).parents[2]
LESSONS = sorted((ROOT / "ctxwidget/teaching/course/lessons").glob("*.ipynb"))
TRANSCRIPT = ROOT / "fixtures/recorded/claude-transcript/multi-step.jsonl"
RUN_CELLS = """
import json, sys, time
sys.modules["pandas"] = sys.modules["numpy"] = sys.modules["matplotlib"] = None
time.sleep = lambda seconds: None
from IPython.core.interactiveshell import InteractiveShell
from ctxwidget import ContextMonitor

shell = InteractiveShell.instance()
for lesson in json.load(sys.stdin):
    shell.reset()
    for source in lesson:
        shell.run_cell(source).raise_error()
    for monitor in [each for each in shell.user_ns.values() if type(each) is ContextMonitor]:
        widget = monitor.widget()
        assert widget.frame and widget._still() and monitor.faults == 0
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a cell in IPython, and give its value."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / ".ipython"))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.chdir(tmp_path)
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    cells.install()

    def run_cell(source):
        result = shell.run_cell(source)
        result.raise_error()
        return result.result

    run_cell("from ctxwidget import policies; from ctxwidget.teaching.course import *")
    yield run_cell
    InteractiveShell.clear_instance()


@pytest.mark.parametrize(
    ("exercise", "typed", "said"),
    [
        *(("2.3", each, "Right.") for each in ("c", "C", '"c"', "(c)", "“c”", "'c", "c  # stale")),
        *(
            ("1.2", each, "Right.")
            for each in (
                "14,400",
                "14 400",
                "14.4k",
                "14_400",
                "...14400",
                "14400 tokens",
                "014400",
            )
        ),
        ("1.2", "2,100 + 3,100 + 4,100 + 5,100", "Right."),
        ("1.2", "sum(range(2_100, 5_101, 1_000))  # a staircase", "Right."),
        ("5.5", "122.000", "Right."),
        ("1.2", "14.400", "Right."),
        ("5.3", "1.350", "Right."),
        ("2.2", "5,040", "Not yet. You stopped early."),
        ("5.3", "5%", "Not yet. You divided by the subagent's window."),
        ("3.3", "$0.05", "Not yet. That is too high."),
        ("4.1", "unknown", "Right."),
        ("4.1", "None", "Right."),
        ("2.3", "yes", "Your turn. Answer with one of"),
        *(("1.1", each, "Your turn. Answer with one") for each in ("?", "no idea", "1/0", "(5")),
        *(("1.1", each, "Your turn. Put your prediction") for each in ("...", "", "# later")),
        ("6.6", "policies.ClearToolResults(keep=1, at=15_000)", "Right."),
        ("6.6", "policies.SlidingWindow(0)", "Your turn. Python says: steps must be a whole"),
        ("6.6", "SlidingWindow(5)", "Your turn. Python says: name 'SlidingWindow' is not"),
        ("6.6", "policies.ClearToolResults(keep=1, at=15,000)", "Right."),
        ("6.6", "policies.ClearToolResults(keep=1, at=15k)", "Right."),
        ("6.6", "policies.Compact(at=1, 5)", "Your turn. Python says: positional argument"),
    ],
)
def test_what_a_student_types_gets_feedback(run, exercise, typed, said):
    assert repr(run(f'guess = {typed}\ncheck("{exercise}", guess)')).startswith(said)


def test_an_answer_is_a_number_for_later_sums_and_a_letter_is_no_variable(run):
    run('c = 7\ncontext = 5,100\ncheck("1.1", context)')
    assert run('billed = 4 * (2_100 + context) / 2\ncheck("1.2", billed)')
    assert run('choice = c\ncheck("2.3", choice)')


def test_an_answer_may_take_several_lines(run):
    assert run('context = (\n    2_000 + 3_100\n)\ncheck("1.1", context)')


def test_other_cells_are_left_to_python(run):
    assert run("billed = 14,400\nbilled") == (14, 400)
    run("check = lambda *given: given")
    assert run('x = 1,400\ncheck("1.1", x)')[1] == (1, 400)
    with pytest.raises(NameError):
        run("print(monitor)")


def test_a_cell_that_needs_a_skipped_one_says_so(run):
    said = "Your turn. Run the cells above first: this one needs `run` from them."
    assert repr(run("print_dearest(run)")) == said


@pytest.mark.parametrize("typed", ["{}", '"{}"', 'r""{}""', "__import__('pathlib').Path(r'{}')"])
def test_a_log_opens_however_its_path_is_written(run, typed, capsys):
    run(f"path = {typed.format(TRANSCRIPT)}\nlog = open_log(path)")
    assert capsys.readouterr().out == "This is your log, multi-step.jsonl.\n"
    assert run("log.name") != "sample"


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("...", "No log was named, and that is fine.\nThese may be logs: notes.json\n"),
        (r'"C:\Users\new.jsonl"', r"There is no file C:\Users\new.jsonl. In a browser, upload"),
        ("my log.jsonl", "There is no file my log.jsonl."),
        (".", ". is a folder. Name one file in it.\nThese may be logs: notes.json\n"),
        ("notes.json", "That is no log that can be read. notes.json"),
        ("unanswered.jsonl", "unanswered.jsonl has no request with a token count"),
    ],
)
def test_without_a_log_there_is_a_reason_and_a_sample(run, typed, said, capsys):
    Path("notes.json").write_text("buy milk", encoding="utf-8")
    if "unanswered" in typed:
        lines = TRANSCRIPT.read_bytes().splitlines(keepends=True)
        Path(typed).write_bytes(b"".join(takewhile(lambda line: b'"usage"' not in line, lines)))
    run(f"path = {typed}\nlog = open_log(path)")
    printed = capsys.readouterr().out
    assert printed.startswith(said)
    assert "Here is a sample instead" in printed
    # 13 requests, from 2,100 to 14,100.
    assert run("log.billed.total") == 105_300


def test_the_samples_habit_is_the_one_that_the_solution_names(run):
    best = run("open_log().suggestions()").iloc[0]
    assert (best["replay"], best["is_lossless"]) == (
        "monitor.replay(policies.StablePrefix())",
        True,
    )


def test_the_samples_habit_heads_its_table(run, capsys):
    run("log = open_log()")
    capsys.readouterr()
    run("print_dearest(log)")
    _, dearest, *_, note = capsys.readouterr().out.splitlines()
    name, _, tokens, requests, billed, _ = dearest.strip().rsplit(maxsplit=5)
    assert (name, requests) == ("system (13 versions)", "13")
    assert int(billed) == pytest.approx(13 * int(tokens), abs=13)
    assert note.startswith("versions: this item was changed between requests.")


def test_a_real_logs_table_says_what_unattributed_is(run, capsys):
    run(f"print_dearest(open_log({str(TRANSCRIPT)!r}))")
    printed = capsys.readouterr().out
    assert "\nunattributed: tokens that were billed, but" in printed
    assert "versions" not in printed


@pytest.mark.slow
def test_every_lesson_runs_without_pandas_solved_unanswered_or_with_cells_skipped(tmp_path):
    def code(path):
        return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]

    solved = [[cell.source for cell in code(path)] for path in LESSONS]
    blank = [code(path) for path in copy_course(tmp_path).written]
    lessons = solved + [[cell.source for cell in each] for each in blank]
    lessons += [[cell.source for cell in each if not cell.metadata.get("tags")] for each in blank]
    # Backwards after the imports, each cell runs with all the others before it skipped.
    lessons += [[first, *reversed(rest)] for first, *rest in solved]
    assert len(lessons) == 24
    ran = subprocess.run(
        [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{RUN_CELLS}"],
        input=json.dumps(lessons),
        cwd=tmp_path,
        capture_output=True,
        encoding="utf-8",
    )
    assert ran.returncode == 0, ran.stdout[-2_000:] + ran.stderr
