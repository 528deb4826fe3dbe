"""Letting a lesson's cells take what students type, where Python would give a traceback.

`14 400`, `5%`, `$0.05` and a bare `c` are good answers and bad Python, and they fail before `check`
is called. So IPython is asked to rewrite two kinds of cell, and runs every other as it is:

- One that sets a name and ends by giving it to `check` or `open_log`. What follows the `=` is read
  as an answer or a path, and is run as Python only where it is Python.
- A lesson's own cell that needs a name from a cell that was skipped. It says so, and does not run.
"""

import ast
import builtins
import json
import os
import re
import sys
import warnings
from functools import cache
from importlib.resources import files
from typing import Any, Self

from ..answers import Amount, read
from .checking import asks_for_count, check
from .feedback import Feedback
from .own_log import open_log

_BLANK = re.compile(
    r"^(?P<name>\w+) *=(?!=)(?P<typed>.*)\n\s*"
    r"""(?:check\(["'](?P<exercise>[\d.]+)["'], *|\w+ = (?P<path>open_log)\()(?P=name)\)\s*\Z""",
    re.MULTILINE,
)
_AMOUNT = re.compile(r"\b(?:\d{1,3}(?:,\d{3})+|\d+(?:\.\d+)?(?P<k>[kK]))\b")
_HERE = f"__import__('sys').modules[{__name__!r}]"


class NotPython(str):
    """What a student typed, with the `error` that Python made of it."""

    error: str

    @classmethod
    def of(cls, text: str, error: Exception) -> Self:
        typed = cls(text)
        typed.error = str(error.msg if isinstance(error, SyntaxError) else error)
        return typed


def install() -> None:
    """Do nothing outside IPython."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    if shell is not None and _rewrite not in shell.input_transformers_cleanup:
        shell.input_transformers_cleanup.append(_rewrite)


def answer(typed: str, names: dict[str, Any], exercise: str) -> object:
    text = typed.partition("#")[0].strip()
    if not text:
        return ...
    if isinstance(amount := read(text, is_count=asks_for_count(exercise)), Amount):
        return text if amount.unit else amount.value
    # A choice is a letter, even if the student has a variable of that name.
    return text if text in tuple("abcd") else _evaluated(typed.strip(), names)


def path(typed: str, names: dict[str, Any]) -> object:
    text = typed.strip() or "..."
    # A Windows path has backslashes that are no escapes, and may be pasted with quotes of its own.
    if quoted := re.fullmatch(r"""r?["']+([^"']*)["']+\s*(#.*)?""", text):
        return quoted[1]
    value = _evaluated(text, names)
    return value if value in (..., None) or isinstance(value, str | os.PathLike) else text


def skipped(missing: list[str]) -> Feedback:
    names = ", ".join(f"`{name}`" for name in missing)
    return Feedback("open", f"Run the cells above first: this one needs {names} from them.")


def _evaluated(text: str, names: dict[str, Any]) -> object:
    try:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            return eval(text, names)  # The student's own line, in the student's own kernel.
    except Exception as error:
        # Inside a call, as in `at=15,000`, an amount is written as in the other answers.
        if isinstance(error, SyntaxError) and (plain := _AMOUNT.sub(_in_python, text)) != text:
            return _evaluated(plain, names)
        return NotPython.of(text.partition("#")[0], error)


def _in_python(amount: re.Match[str]) -> str:
    return str(round(float(amount[0][:-1]) * 1000)) if amount["k"] else amount[0].replace(",", "")


def _rewrite(lines: list[str]) -> list[str]:
    names, cell = sys.modules["IPython"].get_ipython().user_ns, "".join(lines)
    if missing := sorted(_needs().get(cell.strip(), set()) - names.keys()):
        return [f"{_HERE}.skipped({missing!r})\n"]
    blank = _BLANK.search(cell)
    if blank is None:
        return lines
    taker, reader = (open_log, path) if blank["path"] else (check, answer)
    if taker.__name__ not in names:
        return [f"{_HERE}.skipped({[taker.__name__]!r})\n"]
    if names[taker.__name__] is not taker:
        return lines
    exercise = "" if blank["path"] else f", {blank['exercise']!r}"
    call = f" {_HERE}.{reader.__name__}({blank['typed']!r}, globals(){exercise})"
    return (cell[: blank.start("typed")] + call + cell[blank.end("typed") :]).splitlines(True)


@cache
def _needs() -> dict[str, set[str]]:
    """By the source of each of the lessons' cells, the names that it takes from earlier ones."""
    lessons = (files(__package__) / "lessons").iterdir()
    notebooks = [json.loads(each.read_bytes()) for each in lessons if each.name.endswith(".ipynb")]
    cells = [cell for each in notebooks for cell in each["cells"] if cell["cell_type"] == "code"]
    return {source: _free_names(source) for cell in cells if (source := "".join(cell["source"]))}


def _free_names(source: str) -> set[str]:
    needed, known = set[str](), {*dir(builtins), "display"}
    for statement in ast.parse(source).body:
        nodes = list(ast.walk(statement))
        named = [node for node in nodes if isinstance(node, ast.Name)]
        used = {node.id for node in named if isinstance(node.ctx, ast.Load)}
        known |= {node.id for node in named if isinstance(node.ctx, ast.Store)}
        known |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        known |= {node.name for node in nodes if isinstance(node, ast.alias | ast.FunctionDef)}
        needed |= used - known
    return needed
