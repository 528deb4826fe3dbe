"""The history of a harness that does not only append to it, but drops and rewrites messages."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..core import events as ev
from ..core.contents import Item
from ..prompts.labelling import Labeller
from ..prompts.writer import ReplyWriter


def items_of(labeller: Labeller | None, write: Callable[..., None], *pieces: Any) -> Iterator[Item]:
    """What `write(writer, *pieces)` writes. It runs when the first item is asked for."""
    writer = ReplyWriter(labeller, is_whole=True)
    write(writer, *pieces)
    yield from writer.items.rows()


def as_summary(items: Iterable[Item]) -> Iterator[Item]:
    return (item._replace(kind="summary") for item in items)


class EditedHistory:
    """Messages by key, in the order of the next prompt.

    A message's items are taken only when a request is sent, as it may be written several times
    before that.
    """

    def __init__(self, agent: str | None = None) -> None:
        self._agent = agent
        self._messages: dict[str, list[Item]] = {}
        self._unsent: dict[str, Iterable[Item]] = {}
        self._is_edited = False

    def __contains__(self, key: str) -> bool:
        return key in self._messages

    def put(self, key: str, items: Iterable[Item]) -> None:
        """A message that is known keeps its place."""
        self._messages.setdefault(key, [])
        self._unsent[key] = items

    def remove(self, key: str) -> None:
        self._unsent.pop(key, None)
        self._is_edited |= bool(self._messages.pop(key, None))

    def remove_from(self, first: str | None) -> None:
        """Drop a message and all after it. If it is not there, drop all."""
        while self._messages:
            self.remove(last := next(reversed(self._messages)))
            if last == first:
                break

    def move_to_end(self, keys: Iterable[str]) -> None:
        for key in keys:
            if key in self._messages:
                self._messages[key] = self._messages.pop(key)
                self._is_edited = True

    def keep_from(self, first: str | None, leading: Iterable[str]) -> None:
        """After a compaction: the `leading` messages, then `first` and all after it."""
        keys = [*self._messages]
        tail = keys[keys.index(first) :] if first in self._messages else []
        kept = {key: self._messages[key] for key in (*leading, *tail) if key in self._messages}
        self._unsent = {key: items for key, items in self._unsent.items() if key in kept}
        self._messages, self._is_edited = kept, True

    def restate(self) -> None:
        """The ledger has forgotten the prompt, as it does at a compaction."""
        self._is_edited = True

    def news(self) -> Iterator[ev.Event]:
        """How the prompt differs from that of the request before."""
        unsent, self._unsent = self._unsent, {}
        appended: list[list[Item]] = []
        for key in reversed(self._messages):
            if key not in unsent or self._messages[key]:
                break
            appended.append(list(unsent.pop(key)))
            self._messages[key] = appended[-1]
        for key, items in unsent.items():
            earlier, self._messages[key] = self._messages[key], list(items)
            self._is_edited |= earlier != self._messages[key]
        messages = self._messages.values() if self._is_edited else reversed(appended)
        rows = [item for message in messages for item in message]
        if rows or self._is_edited:
            yield ev.ItemsAppended(items=rows, agent=self._agent, is_all=self._is_edited)
        self._is_edited = False


def unlogged_summary(request_id: str, model: str | None, agent: str | None = None) -> ev.Event:
    """A summary that the log holds without the usage of its request, which leaves a gap."""
    return ev.RequestStarted(
        id=request_id,
        model=model,
        agent=agent,
        is_summary=True,
        outcome="completed",
        hint="unlogged_summary",
    )
