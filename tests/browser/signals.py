"""For code in a kernel: stay busy until the test has seen what it is waiting for."""

import time
from pathlib import Path


def await_signal(name, seconds=120):
    """Wait for `Notebook.signal(name)`."""
    file, deadline = Path(f"{name}.signal"), time.monotonic() + seconds
    while not file.exists():
        if time.monotonic() > deadline:
            raise TimeoutError(name)
        time.sleep(0.01)
    file.unlink()
