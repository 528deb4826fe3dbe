"""The secret that keys this user's digests. It is made on first use, and never leaves its file.

Every kernel of one user on one machine finds the same secret, so a journal's conversations carry on
after a restart. If it is lost, files still open whole, and only a conversation that goes on from
one is taken for a new one.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from ..core.browser import IS_BROWSER

_BYTES = 32


@cache
def user_secret() -> bytes:
    with suppress(OSError):
        for folder in _folders():
            with suppress(OSError):
                return _read_or_make(folder / "secret")
    # With nowhere to write, it lasts as long as the process.
    return os.urandom(_BYTES)


def _folders() -> Iterator[Path]:
    from platformdirs import user_state_path

    # A browser's files go with its kernel, and it cannot link them.
    if IS_BROWSER:
        return
    # With no home folder the path is relative, and would put the secret among the user's files.
    if (state := user_state_path("ctxwidget", appauthor=False)).is_absolute():
        yield state
    # For a home folder that is read-only, as in many containers.
    yield Path(tempfile.gettempdir(), f"ctxwidget-{_user_id()}")


def _read_or_make(path: Path) -> bytes:
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A link is whole from the start, and fails if another process was quicker.
        with tempfile.NamedTemporaryFile(dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(os.urandom(_BYTES))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    status = path.lstat()
    is_private = os.name != "posix" or (status.st_uid == _user_id() and not status.st_mode & 0o077)
    # A disk that lost power can leave a file of zeros.
    if not is_private or status.st_size != _BYTES or not any(secret := path.read_bytes()):
        raise PermissionError(f"{path} is not a secret of this user's alone")
    return secret


def _user_id() -> int:
    return os.getuid() if os.name == "posix" else 0
