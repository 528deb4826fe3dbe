"""Handing the course out. `lessons/` holds the solutions, which give the student's form."""

import json
import os
import re
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from ...storage.files import user_path

_SOLUTION = re.compile(r"^(\s*\w+ = ).*  # solution$", re.MULTILINE)


class Copied(NamedTuple):
    """`kept` are the files that were there already, and were left as they were."""

    folder: Path
    written: tuple[Path, ...]
    kept: tuple[Path, ...]

    def __repr__(self) -> str:
        lines = [f"The course is in {self.folder}"]
        for path in sorted(self.written + self.kept, key=lambda path: (len(path.parts), path)):
            action = "wrote" if path in self.written else "kept "
            lines.append(f"  {action} {path.relative_to(self.folder)}")
        if self.kept:
            lines.append("A kept file was there already. Rename or delete it to get a fresh copy.")
        return "\n".join([*lines, "To begin, run `jupyter lab` in that folder and open lesson 1."])


def copy_course(folder: str | os.PathLike[str], *, solutions: bool = False) -> Copied:
    """Write the lessons into `folder`, and if asked their solutions into `folder/solutions`.

    A file that exists is never touched, so this is safe to repeat over a student's work.
    """
    root = user_path(folder).absolute()
    contents = {}
    for lesson in sorted((files(__package__) / "lessons").iterdir(), key=lambda each: each.name):
        if lesson.name.endswith(".ipynb"):
            contents[root / lesson.name] = student_form(lesson.read_bytes())
            if solutions:
                contents[root / "solutions" / lesson.name] = lesson.read_bytes()
    for directory in sorted({path.parent for path in contents}):
        if directory.exists() and not directory.is_dir():
            raise NotADirectoryError(f"{directory} is a file, and the course needs a folder")
        directory.mkdir(parents=True, exist_ok=True)
    written = tuple(path for path, content in contents.items() if _create(path, content))
    return Copied(root, written, tuple(path for path in contents if path not in written))


def student_form(solved: bytes) -> bytes:
    """Without the answers, the cells tagged "solution", and the telltale outputs."""
    notebook = json.loads(solved)
    cells: list[dict[str, Any]] = notebook["cells"]
    cells[:] = [cell for cell in cells if "solution" not in cell["metadata"].get("tags", ())]
    for cell in cells:
        if cell["cell_type"] == "code":
            source = _SOLUTION.sub(r"\1...", "".join(cell["source"]))
            cell.update(source=source.splitlines(keepends=True), outputs=[], execution_count=None)
    return (json.dumps(notebook, indent=1, ensure_ascii=False) + "\n").encode()


def _create(path: Path, content: bytes) -> bool:
    try:
        file = path.open("xb")
    except FileExistsError:
        return False
    try:
        with file:
            file.write(content)
    except OSError:
        # Half a notebook would be kept next time, as if it were a student's.
        path.unlink()
        raise
    return True
