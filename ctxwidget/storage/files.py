"""Where a user's path leads, and the one way in which a file is written there."""

import errno
import os
import shutil
from collections.abc import Iterable
from pathlib import Path


def user_path(path: str | os.PathLike[str]) -> Path:
    """As in a shell, a `~` that stands for no user's home is part of a file's name."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def real_path(path: Path) -> Path:
    """`Path.resolve` raises `RuntimeError` at a loop of links. This leaves it to `open`."""
    return Path(os.path.realpath(path))


def write_file(path: Path, pieces: Iterable[bytes]) -> None:
    """Write a new file beside `path` and swap it in, so that a failure leaves the old one."""
    try:
        if path.exists() and not path.is_file():
            # A device or a pipe must not be replaced.
            with path.open("wb") as file:
                file.writelines(pieces)
        else:
            _swap_in(real_path(path), pieces)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def _swap_in(target: Path, pieces: Iterable[bytes]) -> None:
    try:
        is_there = bool(target.stat())
    except FileNotFoundError:
        is_there = False
    # A rename would pass over the file's own protection.
    if is_there and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    draft = target.with_name(f".ctxwidget-{os.urandom(6).hex()}")
    try:
        with draft.open("xb") as file:
            if is_there:
                shutil.copymode(target, draft)
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
