"""The Python that a student's browser runs: Pyodide, the wheels, and a lock file of them."""

import hashlib
import json
import shutil
import tarfile
import zipfile
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

from ..course.copying import student_form

_PACKAGE = Path(__file__).parents[2]
_LOCK = "pyodide-lock.json"
# A browser runs no script that is served as plain bytes, and nginx knows no type for ".mjs".
ENTRY, _ENGINE = "pyodide.js", "pyodide.asm.js"


def write_runtime(folder: Path, archive: Path, wheels: Iterable[Path]) -> None:
    folder.mkdir(parents=True)
    with tarfile.open(archive) as pyodide:

        def read(name: str) -> bytes:
            file = pyodide.extractfile(f"package/{name}")
            assert file is not None
            return file.read()

        entry = read("pyodide.mjs").replace(b"pyodide.asm.mjs", _ENGINE.encode())
        (folder / ENTRY).write_bytes(entry)
        (folder / _ENGINE).write_bytes(read("pyodide.asm.mjs"))
        for name in ("pyodide.asm.wasm", "python_stdlib.zip"):
            (folder / name).write_bytes(read(name))
        platform = json.loads(read(_LOCK))["info"]
    copies = [shutil.copyfile(wheel, folder / wheel.name) for wheel in wheels]
    packages = {name_of(wheel): _lock_entry(wheel) for wheel in copies}
    lock = json.dumps({"info": platform, "packages": packages}, indent=1)
    (folder / _LOCK).write_text(lock, encoding="utf-8")


def name_of(wheel: Path) -> str:
    return wheel.name.partition("-")[0].lower().replace("_", "-")


def _lock_entry(wheel: Path) -> dict[str, Any]:
    """All are loaded at the start, so none has to name its imports or what it depends on."""
    return {
        "name": name_of(wheel),
        "version": wheel.name.split("-")[1],
        "file_name": wheel.name,
        "sha256": hashlib.sha256(wheel.read_bytes()).hexdigest(),
        "package_type": "package",
        "install_dir": "site",
        "imports": [],
        "depends": [],
    }


def own_wheel(folder: Path) -> Path:
    """The ctxwidget that is running, however it was installed, without the lessons' solutions."""
    contents = {}
    for path in sorted(_PACKAGE.rglob("*")):
        name = path.relative_to(_PACKAGE.parent)
        if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in name.parts):
            content = path.read_bytes()
            contents[name.as_posix()] = (
                student_form(content) if path.suffix == ".ipynb" else content
            )
    installed = metadata.distribution("ctxwidget")
    info = f"ctxwidget-{installed.version}.dist-info"
    about = {
        "METADATA": f"Metadata-Version: 2.1\nName: ctxwidget\nVersion: {installed.version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "LICENSE": installed.read_text("licenses/LICENSE") or "",
    }
    contents |= {f"{info}/{name}": text.encode() for name, text in about.items()}
    # With the course loaded, a cell that is run first after a reload says to start from the top.
    startup = f"ctxwidget-{installed.version}.data/data/etc/ipython/startup/course.py"
    contents[startup] = b'__import__("ctxwidget.teaching.course")\n'
    listed = [*contents, f"{info}/RECORD"]
    contents[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in listed).encode()
    # With the digest in its name, a wheel that a browser has cached cannot be taken for a new one.
    digest = hashlib.sha256(b"".join(contents.values())).hexdigest()[:8]
    wheel = folder / f"ctxwidget-{installed.version}-0{digest}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for member, content in contents.items():
            # A bare `ZipInfo` has a fixed date, so that builds repeat.
            archive.writestr(zipfile.ZipInfo(member), content, zipfile.ZIP_DEFLATED)
    return wheel
