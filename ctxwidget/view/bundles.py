"""The JavaScript modules that `js/` builds, one for each entry."""

from functools import cache
from pathlib import Path


@cache
def bundle(entry: str) -> str:
    return (Path(__file__).parent / "static" / f"{entry}.js").read_text(encoding="utf-8")
