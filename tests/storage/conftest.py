import json
import logging
from contextlib import contextmanager
from pathlib import Path

import pytest


@pytest.fixture
def recorded():
    return Path(__file__).parents[2] / "fixtures" / "recorded"


@pytest.fixture
def write(tmp_path):
    """Write bytes, or rows as JSON Lines, to a file under the test's folder."""

    def write(content, name="log.jsonl", *, mode="wb"):
        if not isinstance(content, bytes):
            content = b"".join(json.dumps(row).encode() + b"\n" for row in content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode) as file:
            file.write(content)
        return path

    return write


@pytest.fixture
def warnings(caplog):
    """The messages that ctxwidget has logged as warnings so far."""
    return lambda: [
        record.getMessage()
        for record in caplog.records
        if record.name == "ctxwidget" and record.levelno == logging.WARNING
    ]


@pytest.fixture
def file_size_limit():
    """Within the block, a write past this size fails as it does on a full disk."""
    resource = pytest.importorskip("resource")

    @contextmanager
    def limit(size):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return limit


@pytest.fixture
def saved(tmp_path):
    """The bytes that a monitor saves."""

    def save(monitor):
        monitor.save(tmp_path / "saved-again.jsonl")
        return (tmp_path / "saved-again.jsonl").read_bytes()

    return save
