"""What users call, and what they get."""

import errno
import os
from pathlib import Path

from ...prompts.labelling import LabelCalls
from ...storage.files import user_path
from ...storage.polling import Following
from ..collection import Runs
from ..finding import StrPath
from ..loading import check_options
from .follower import FolderFollower


class FollowingRuns(Following, Runs):
    """What `follow_runs` returns. In a `with` block, it stops at the block's end."""


def follow_runs(
    folder: StrPath,
    *,
    processes: int | None = None,
    progress: bool | None = None,
    label_calls: LabelCalls | None = None,
) -> FollowingRuns:
    """Load a folder as `load_runs` does, and keep up with it as an eval or a harness writes there.

    The folder need not exist yet. A background thread reads the logs that change, and ends when
    the result is stopped or no longer used. A run that has changed may have a new monitor.

    Args:
        folder: The folder.
        processes: How many to read in at first, as in `load_runs`.
        progress: Whether to show a bar for the first reading.
        label_calls: Names tool calls, as in `load`.
    """
    check_options(processes, label_calls)
    path = Path(os.path.abspath(user_path(folder)))  # noqa: PTH100
    if path.exists() and not path.is_dir():
        raise NotADirectoryError(errno.ENOTDIR, "It is no folder; give the one it is in", str(path))
    if not path.exists() and any(mark in str(folder) for mark in "*?"):
        raise ValueError(f"follow_runs takes a folder and no glob, not {str(folder)!r}")
    runs = FollowingRuns()
    runs._follower = follower = FolderFollower(runs._set, path, label_calls)
    follower.start(processes, progress)
    return runs
