"""The view of many runs."""

from typing import TYPE_CHECKING

from ..loading import RunsLike, as_runs

if TYPE_CHECKING:
    from .widget import CompareWidget


def compare(runs: RunsLike, *, group_by: str | None = None, locale: str = "en") -> "CompareWidget":
    """A live view of runs: their context curves overlaid, their bills, and a table of them.

    Args:
        runs: A `Runs`, some monitors, a mapping from names to monitors, or a folder or glob.
        group_by: The parameter to colour and summarise by, "folder", "model", or "" for none. By
            default it is the first parameter in which the runs differ.
        locale: The language, "en" or "zh-CN".
    """
    from .widget import CompareWidget

    return CompareWidget(as_runs(runs), group_by=group_by, locale=locale)
