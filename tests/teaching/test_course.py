"""Copying the course, and the form that students get. nbval runs the solutions where they lie."""

import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from ctxwidget.offline import OfflineServer
from ctxwidget.teaching.course import copy_course, practice
from ctxwidget.teaching.course.checking import check, exercises

ROOT = Path(__file__).parents[2]
LESSONS = ROOT / "ctxwidget/teaching/course/lessons"
NAMES = [
    "1-three-quantities.ipynb",
    "2-streams.ipynb",
    "3-caching.ipynb",
    "4-compaction.ipynb",
    "5-subagents.ipynb",
    "6-fewer-tokens.ipynb",
]
UNANSWERED = "Your turn. Put your prediction in place of the `...`, and run the cell again."


def read(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    return notebook


def is_exercise(cell):
    return "exercise" in cell.metadata.get("tags", ())


def test_students_get_no_answer_and_no_output(tmp_path):
    copied = copy_course(tmp_path / "课程" / "week 1")
    assert sorted(path.name for path in copied.folder.iterdir()) == NAMES
    cells = [cell for path in copied.written for cell in read(path).cells]
    blanks = [cell.source for cell in cells if is_exercise(cell)]
    assert len(blanks) == 26
    assert all(re.fullmatch(r'(\w+) = \.\.\.\ncheck\("\d\.\d", \1\)', each) for each in blanks)
    assert not any(cell.get("outputs") or "A good answer" in cell.source for cell in cells)


def test_solutions_come_when_asked_for_and_answer_every_exercise(tmp_path):
    copy_course(str(tmp_path), solutions=True)
    cells = [cell for name in NAMES for cell in read(tmp_path / "solutions" / name).cells]
    marks = {
        re.search(r'check\("(.+?)"', cell.source)[1]: cell.outputs[0].data["text/plain"][:6]
        for cell in cells
        if is_exercise(cell)
    }
    assert marks == dict.fromkeys([*exercises(), "6.6"], "Right.")


@pytest.mark.parametrize("name", NAMES)
def test_each_numeric_answer_is_what_the_next_run_prints(name):
    waiting = []
    for cell in read(LESSONS / name).cells:
        if is_exercise(cell) and "6.6" not in cell.source:
            waiting.append(exercises()[re.search(r'check\("(.+?)"', cell.source)[1]])
        elif cell.cell_type == "code" and waiting:
            text = "".join(output.get("text", "") for output in cell.outputs)
            printed = re.findall(r"[\d.]+|None", text)
            answers = [each.answer for each in waiting if not each.choices]
            assert {"None" if each == "unknown" else f"{each:g}" for each in answers} <= {*printed}
            waiting = []
    assert waiting == []


def test_a_students_work_is_never_overwritten(tmp_path):
    (tmp_path / NAMES[1]).write_bytes(b"my work")
    copied = copy_course(tmp_path)
    assert (len(copied.written), copied.kept) == (5, (tmp_path / NAMES[1],))
    assert (tmp_path / NAMES[1]).read_bytes() == b"my work"
    assert str(copied).splitlines()[1:3] == [f"  wrote {NAMES[0]}", f"  kept  {NAMES[1]}"]
    again = copy_course(tmp_path, solutions=True)
    assert {path.parent.name for path in again.written} == {"solutions"}


@pytest.mark.parametrize("obstacle", ["class", "class/solutions"])
def test_a_file_in_the_folders_place_is_named_before_anything_is_written(tmp_path, obstacle):
    (tmp_path / obstacle).parent.mkdir(exist_ok=True)
    (tmp_path / obstacle).write_bytes(b"notes")
    with pytest.raises(NotADirectoryError, match="is a file, and the course needs a folder"):
        copy_course(tmp_path / "class", solutions=True)
    assert list(tmp_path.rglob("*.ipynb")) == []


def test_a_missing_sdk_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "anthropic", None)
    with pytest.raises(ImportError, match=r'pip install "ctxwidget\[course\]"'):
        practice.client()


@pytest.mark.slow
def test_the_student_form_passes_strict_nbval_on_an_awkward_machine(tmp_path):
    """Each cell must give the solution's output, except that an exercise is still unanswered."""
    for path in copy_course(tmp_path).written:
        notebook, solved = read(path), {cell.id: cell for cell in read(LESSONS / path.name).cells}
        for cell in notebook.cells:
            if cell.cell_type == "code":
                twin = solved[cell.id]
                cell.update(outputs=twin.outputs, execution_count=twin.execution_count)
                if is_exercise(cell):
                    html = check("1.1", ...)._repr_html_()
                    cell.outputs[0].data = {"text/plain": UNANSWERED, "text/html": html}
        nbformat.write(notebook, path)
    inherited = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    with OfflineServer() as proxy:
        proxies = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), proxy.url)
        proxies["ALL_PROXY"] = proxy.url.replace("http", "socks5")
        run = subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "--nbval", "--nbval-current-env"],
            cwd=tmp_path,
            env=inherited | ascii_only | proxies | {"HOME": str(tmp_path)},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    assert run.returncode == 0, run.stdout
    assert proxy.served == []
