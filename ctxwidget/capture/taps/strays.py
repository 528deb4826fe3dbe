"""Model calls that are sent while a block is open, and that no meter can count.

One is in a format that is not read. Another comes from outside every block, such as from a thread
that was already running, or from a forked child. Each becomes a notice once the server accepts it.
"""

import os
import re
from collections.abc import Callable

import msgspec

from ...core.notices import NoticeKind
from ...recording.recorder import recorder_of
from .exchange import Listener
from .watchers import Watcher, forked_calls, meters_of

_PROMPTS = ("messages", "contents", "input", "inputs", "prompt", "message", "query", "texts")
# These take a model and a prompt, and bill no tokens.
_FREE = re.compile(r"count[-_]?tokens|tokenize|token[-_]count|input_tokens|moderations", re.I)
# An account's id or a key, as some gateways have in their paths.
_SECRET_LIKE = re.compile(r"[^/]{24,}")
_fields_of = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_turns_of = msgspec.json.Decoder(list[dict[str, msgspec.Raw]]).decode


def looks_like_model_call(path: str, body: bytes) -> bool:
    """It names a model and has a prompt, or holds a chat's turns for a model in its path."""
    if _FREE.search(path):
        return False
    try:
        fields = _fields_of(body)
        names_model = bytes(fields.get("model") or fields.get("modelId") or b"").startswith(b'"')
        if names_model and any(name in fields for name in _PROMPTS):
            return True
        turns = _turns_of(fields.get("messages") or fields.get("contents") or b"[]")
    except (ValueError, RecursionError):
        return False
    names_one_in_path = re.search("model|chat|complet|generat|infer|predict", path, re.I)
    return bool(turns and names_one_in_path) and all("role" in each for each in turns)


class StrayCall(Listener):
    """Calls `report` if the answer is no refusal. The body is not looked at."""

    def __init__(self, report: Callable[[], None]) -> None:
        super().__init__([])
        self._report = report

    def respond(self, status: int) -> None:
        if status < 300:
            self._report()

    def receive(self, chunk: bytes) -> None:
        """Its format is not read, or its meter is elsewhere."""

    def finish(self) -> None:
        """Nothing was kept."""

    def settle(self, error: BaseException | None = None) -> None:
        """Nothing is in flight."""


def unread(watchers: list[Watcher], path: str) -> StrayCall:
    return StrayCall(lambda: _notice(watchers, "unread_call", path))


def unwatched(open_watchers: list[Watcher], path: str) -> StrayCall:
    own = [watcher for watcher in open_watchers if watcher.process == os.getpid()]
    return StrayCall(lambda: _notice(own, "unwatched_call", path) if own else forked_calls.add())


def _notice(watchers: list[Watcher], kind: NoticeKind, path: str) -> None:
    for watcher in watchers:
        watcher.announce_call()
    for meter in meters_of(watchers):
        with meter.faults:
            recorder_of(meter).notice(kind, _SECRET_LIKE.sub("…", path)[:200])
