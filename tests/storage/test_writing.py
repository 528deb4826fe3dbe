"""Every kind of file that is written, on a disk that fails and at paths that are odd."""

import errno
import os

import pytest
from traffic import fed, stream

import ctxwidget
from ctxwidget.testing import assert_baseline

WRITERS = {
    "saved": lambda monitor, path: monitor.save(path),
    "report": lambda monitor, path: monitor.to_html(path),
    "comparison": lambda monitor, path: ctxwidget.Runs([monitor]).to_html(path),
    "baseline": lambda monitor, path: assert_baseline(monitor, path, update=True),
}
pytestmark = pytest.mark.parametrize("writer", WRITERS.values(), ids=WRITERS)


def test_a_full_disk_leaves_the_old_file_and_no_draft(writer, tmp_path, file_size_limit):
    path = tmp_path / "out"
    writer(fed(stream(100, 5)), path)
    old, newer = path.read_bytes(), fed(stream(700, 5))
    with file_size_limit(40), pytest.raises(OSError, match="too large") as raised:
        writer(newer, path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (old, [path])
    assert raised.value.filename == str(path)


def test_a_loop_of_links_is_an_os_error(writer, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(OSError, match=os.strerror(errno.ELOOP)):
        writer(fed(stream(100, 5)), tmp_path / "loop")


def test_a_tilde_that_is_no_user_begins_a_name(writer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    writer(fed(stream(100, 5)), "~no-such-user.out")
    assert [each.name for each in tmp_path.iterdir()] == ["~no-such-user.out"]
