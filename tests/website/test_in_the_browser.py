"""The built site in Chromium, which can reach nothing but loopback."""

import json
import shutil
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
LESSONS = sorted(ROOT.glob("ctxwidget/teaching/course/lessons/*.ipynb"))
WIDGET = "application/vnd.jupyter.widget-view+json"

# A cell that spins gives the event loop no turn. It goes on when the test has made the file.
BUSY_CELL = """
import os, ctxwidget
from ctxwidget.teaching.course import practice

def spin_until(name):
    while name not in os.listdir():
        pass

monitor = ctxwidget.ContextMonitor(capacity=10_000)
display(monitor)
with monitor.watch():
    for pages in (1, 2):
        question = {"role": "user", "content": practice.read_page(1) * pages}
        with practice.client().messages.stream(
            model=practice.MODEL, max_tokens=999, messages=[question]
        ) as stream:
            stream.get_final_message()
        spin_until(f"seen-{pages}")
"""
FIGURES = """
import json, shutil, ctxwidget

def figures(archive, folder):
    shutil.unpack_archive(archive, folder)
    runs = ctxwidget.load_runs(folder)
    return [[run.name, run.context.tokens, run.billed.total, run.billed.cost] for run in runs]
"""


def said(outputs):
    """What a cell printed and gave, with no widget."""
    printed = "".join("".join(each["text"]) for each in outputs if each["output_type"] == "stream")
    results = [each["data"] for each in outputs if each["output_type"] == "execute_result"]
    return printed, ["".join(each["text/plain"]) for each in results if each and WIDGET not in each]


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_runs_as_it_does_in_jupyter(lesson, path):
    lesson.open(path.name)
    solved = {cell.id: cell for cell in nbformat.read(path, 4).cells}
    code = {at: solved[cell["id"]] for at, cell in enumerate(lesson.cells()) if "outputs" in cell}
    first, *others = [
        at for at, cell in code.items() if "exercise" in cell.metadata.get("tags", ())
    ]
    for at in others:
        lesson.write(at, code[at].source)
    lesson.run_all()

    expect(lesson.cell(first)).to_contain_text("Your turn.")
    lesson.type_and_run(first, code[first].source.replace("  # solution", ""))
    expect(lesson.cell(first)).to_contain_text("Right.")

    cells = lesson.cells()
    assert {at: said(cells[at]["outputs"]) for at in code} == {
        at: said(cell.outputs) for at, cell in code.items()
    }
    views = [
        at for at in code if any(WIDGET in out.get("data", ()) for out in cells[at]["outputs"])
    ]
    assert views
    for at in views:
        # A live view hides the still one once it has drawn.
        expect(lesson.cell(at).locator(".ctxwidget-still").first).to_be_hidden()
        expect(lesson.cell(at).get_by_role("button").first).to_be_visible()


def test_a_student_uploads_a_log_in_the_last_lesson(lesson, tmp_path):
    usage = {"input_tokens": 4_000, "cache_read_input_tokens": 30_000, "output_tokens": 500}
    message = {"id": "msg_1", "role": "assistant", "model": "claude-sonnet-4-5", "usage": usage}
    row = {"type": "assistant", "sessionId": "s", "uuid": "u", "message": message | {"content": []}}
    log = tmp_path / "my session.jsonl"
    # Jupyter uploads a megabyte at a time, and cuts characters in two as it does.
    question = {"type": "user", "uuid": "q", "message": {"role": "user", "content": "课" * 10**6}}
    lines = [json.dumps(each, ensure_ascii=False) + "\n" for each in (question, row)]
    log.write_text("".join(lines), encoding="utf-8")
    lesson.open(LESSONS[-1].name)
    lesson.upload(log)
    sources = {at: "".join(cell["source"]) for at, cell in enumerate(lesson.cells())}
    (at,) = [at for at, source in sources.items() if "= open_log(" in source]
    lesson.write(at, sources[at].replace("...", log.name))
    lesson.run(next(at for at, cell in enumerate(lesson.cells()) if "outputs" in cell), at, at + 1)

    expect(lesson.cell(at)).to_contain_text("This is your log, my session.jsonl.")
    expect(lesson.gauge(at + 1)).to_have_attribute("aria-valuenow", "34500")
    # 4,000 at $3, 30,000 at $0.30 and 500 at $15 a million.
    assert lesson.output_of("print(f'{log.billed.cost:.4f}')") == "0.0285\n"
    arrived = lesson.output_of("print(open(path, encoding='utf-8').read().count('课'))")
    assert arrived == "1000000\n"


def test_every_recorded_log_gives_the_figures_that_it_gives_here(lesson, tmp_path):
    """Pyodide has 32 bits, another file system and no processes."""
    archive = Path(shutil.make_archive(tmp_path / "logs", "zip", ROOT / "fixtures", "recorded"))
    lesson.upload(archive)
    lesson.run(lesson.append(FIGURES))
    there = lesson.output_of("print(json.dumps(figures('logs.zip', '/tmp/logs')))")
    names = {}
    exec(FIGURES, names)
    here = names["figures"](archive, tmp_path / "logs")
    assert len(here) > 30
    assert json.loads(there.splitlines()[-1]) == here


def test_a_view_gets_answers_from_the_kernel(lesson):
    at = lesson.append("from ctxwidget.teaching import Playground\nPlayground()")
    lesson.run(at)
    box = lesson.cell(at).get_by_role("textbox", name="Result size")
    box.fill("900")
    box.press("Enter")
    expect(lesson.cell(at).locator(".tile.billed .large")).to_have_text("254,100")

    at = lesson.append("from ctxwidget.teaching.course import open_log\nopen_log()")
    lesson.run(at)
    lesson.cell(at).get_by_role("button", name="What if").click()
    expect(lesson.cell(at).locator(".panel")).to_contain_text("stable", ignore_case=True)


def test_the_code_to_paste_names_the_monitors_variable(lesson):
    at = lesson.append(
        "from ctxwidget.teaching.course import practice\nimport ctxwidget\n"
        "mine = ctxwidget.ContextMonitor(prices=practice.PRICES)\n"
        "practice.run_agent(mine, 'Read 9 pages.')\nmine"
    )
    lesson.run(at)
    lesson.cell(at).get_by_role("button", name="What if").click()
    expect(lesson.cell(at).locator(".panel")).to_contain_text("mine.replay(")


def test_the_gauge_moves_while_a_cell_runs(lesson):
    at = lesson.append(BUSY_CELL)
    lesson.start(at)
    for pages, reading in ((1, "1,000 of 10,000 tokens, 10%"), (2, "1,900 of 10,000 tokens, 19%")):
        expect(lesson.gauge(at)).to_have_attribute("aria-valuetext", f"{reading}, measured")
        assert lesson.is_busy()
        lesson.signal(f"seen-{pages}")
    lesson.wait()
    assert lesson.output_of("print(monitor.billed.total, monitor.notices)") == "2900 ()\n"
    # The still view, which a downloaded notebook shows, has kept up.
    assert "1,900" in "".join(lesson.cells()[at]["outputs"][-1]["data"]["text/html"])

    lesson.run(lesson.append("from ctxwidget.offline import OfflineServer"))
    for source, explanation in {
        "monitor.to_frame()": "the Python in this browser has no pandas",
        "monitor.profile()": "the Python in this browser has no pandas",
        "OfflineServer()": "a browser cannot run a server",
        "ctxwidget.follow('seen-1')": "a browser has no thread to follow a log with",
    }.items():
        caught = f"try:\n    {source}\nexcept Exception as error:\n    print(error)"
        assert explanation in lesson.output_of(caught)


def test_after_a_reload_the_work_is_there_and_a_cell_says_to_start_from_the_top(lesson):
    answer = 'billed = 12k\ncheck("1.2", billed)'
    name, at = lesson.name, lesson.append(answer)
    lesson.page.wait_for_function("!window.notebook.model.dirty", timeout=30_000)
    lesson.reload()
    assert (lesson.name, lesson.cells()[at]["source"]) == (name, answer)
    lesson.run(at)
    expect(lesson.cell(at)).to_contain_text("Run the cells above first")
