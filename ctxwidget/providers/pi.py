"""A session of pi: a header, then entries that form a tree by `id` and `parentId`.

Every branch is billed. A request's prompt is the path from the root to its entry, less what a
compaction or an edit on that path took out. Format 1 has no ids, and is one line of entries.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from ..core import events as ev
from ..core.contents import Item
from ..core.records import Outcome
from ..core.usage import Usage
from ..prompts.writer import PromptWriter, Role
from .decoder import Decoder
from .edited_history import EditedHistory, as_summary, items_of, unlogged_summary
from .fields import Count, convert, dollars, field, listed, seconds, text, window
from .sellers import seller_called
from .unknown_rows import notices_of_unknown

Json = dict[str, Any]

# Any counts in these are an extension's own data.
_SILENT = ("model_change", "thinking_level_change", "custom", "label", "session_info")
_TYPES = ("message", "compaction", "branch_summary", "custom_message", "context_edit", "usage")
_OUTCOMES: dict[str | None, Outcome] = {
    "aborted": "cancelled", "error": "failed", "pending": "incomplete", "deferred": "incomplete",
}  # fmt: skip
_HTTP_STATUS = re.compile(r"\b[45]\d\d\b")
_PREAMBLE = ""


class _Counts(msgspec.Struct, rename="camel"):
    input: Count | None = None
    cache_read: Count | None = None
    cache_write: Count | None = None
    output: Count | None = None
    reasoning: Count | None = None
    cache_write_1h: Count | None = msgspec.field(default=None, name="cacheWrite1h")

    def usage(self) -> Usage | None:
        """pi writes zeros where it got no counts."""
        usage = Usage(
            self.input,
            self.cache_read,
            self.cache_write,
            self.output,
            self.reasoning and min(self.reasoning, self.output or 0),
            min(self.cache_write_1h or 0, self.cache_write or 0) or None,
        )
        return usage if usage.total else None


@dataclass(slots=True)
class _Entry:
    """What an entry does to the prompts below it.

    Attributes:
        target: The entry whose items it replaces with its own.
        system: The system prompt and the tools from here on, by section and name.
        answer: The latest answer on its path.
    """

    key: str
    parent: "_Entry | None"
    items: list[Item]
    system: dict[tuple[str, str], list[Item]]
    answer: ev.RequestStarted | None
    target: str | None = None
    is_compaction: bool = False
    first_kept: str | None = None


class PiDecoder(Decoder):
    format = "pi"
    venue = "harness"

    def __init__(self) -> None:
        self._header: object = None
        self._seen: set[str] = set()
        self._count = 0
        self._model: str | None = None
        self._seller: str | None = None
        self._begin()

    def _begin(self) -> None:
        self._entries: dict[str, _Entry] = {}
        self._leaf: _Entry | None = None
        self._history = EditedHistory()
        # The entry up to which `_history` is made.
        self._reached: _Entry | None = None
        self._latest_answer: ev.RequestStarted | None = None

    @classmethod
    def recognises(cls, event: object) -> bool:
        if not isinstance(event, dict) or "timestamp" not in event:
            return False
        kind = event.get("type")
        if kind == "session":
            return "cwd" in event
        if kind == "message":
            message = event.get("message")
            return isinstance(message, dict) and "role" in message and "timestamp" in message
        is_first_format = kind == "compaction" and "tokensBefore" in event
        return is_first_format or ("parentId" in event and kind in (*_TYPES, *_SILENT))

    def decode(self, event: object) -> Iterator[ev.Event]:
        if not isinstance(event, dict):
            return
        if event.get("type") == "session":
            if self._leaf is not None and event.get("id") != self._header:
                is_fork = "parentSession" in event or "branchedFrom" in event
                if not is_fork:
                    self._begin()
                    yield ev.ConversationCleared(id=text(event.get("id")))
            self._header, self._count = event.get("id"), 0
            yield ev.SessionOpened()
            return
        self._count += 1
        key = text(event.get("id")) or str(self._count)
        # An id has only eight digits, and a fork's copy keeps both that and the time.
        mark = f"{key}@{event.get('timestamp')}"
        if mark not in self._seen:
            self._seen.add(mark)
            at = seconds(event.get("timestamp"))
            for news in self._read(event, self._entry(key, event), mark):
                news.at = at
                yield news

    def finish(self) -> Iterator[ev.Event]:
        """The session may end on another branch than that of its latest request."""
        answer = self._leaf.answer if self._leaf else None
        if answer is not self._latest_answer:
            self._latest_answer = answer
            if answer is None:
                yield ev.ConversationCleared()
            else:
                yield from self._prompt_news(self._leaf)
                yield ev.RequestStarted(
                    model=answer.model, usage=answer.usage, outcome=answer.outcome, is_unbilled=True
                )

    def _entry(self, key: str, row: Json) -> _Entry:
        # An entry whose parent's line is damaged goes on from the one before.
        named = row.get("parentId", "")
        parent = None if named is None else self._entries.get(str(named), self._leaf)
        system, answer = (parent.system, parent.answer) if parent else ({}, None)
        self._leaf = self._entries[key] = _Entry(key, parent, [], system, answer)
        return self._leaf

    def _read(self, row: Json, entry: _Entry, mark: str) -> Iterator[ev.Event]:
        kind = row.get("type")
        if kind == "message" and isinstance(message := row.get("message"), dict):
            yield from self._read_message(message, entry, mark)
        elif kind in ("compaction", "branch_summary"):
            yield from self._read_summary(row, entry, mark)
        elif kind == "custom_message":
            entry.items = self._items("user", row.get("content"))
        elif kind == "context_edit":
            self._read_edit(row, entry)
        elif kind == "usage":
            yield self._billed(row, mark, is_aside=True)
        elif kind not in _SILENT:
            yield from notices_of_unknown(row, kind, None)

    def _read_message(self, message: Json, entry: _Entry, mark: str) -> Iterator[ev.Event]:
        match role := message.get("role"):
            case "assistant":
                yield from self._read_answer(message, entry, mark)
            case "user":
                entry.items = self._items("user", message.get("content"))
                yield ev.TurnStarted(id=mark)
            case "toolResult":
                call = text(message.get("toolName")), text(message.get("toolCallId"))
                entry.items = [*items_of(None, _write_result, *call, message.get("content"))]
                if message.get("usage"):
                    yield self._billed(message, mark, is_aside=True)
            case "system":
                entry.system = _system_after(entry.system, message, entry.key)
            case "bashExecution":
                if not message.get("excludeFromContext"):
                    ran = f"{message.get('command')}\n{message.get('output')}"
                    entry.items = self._items("user", ran)
            case "custom" | "hookMessage":
                entry.items = self._items("user", message.get("content"))
            case _:
                entry.items = self._items("user", message.get("content"))
                yield from notices_of_unknown(message, role, None)

    def _read_answer(self, message: Json, entry: _Entry, mark: str) -> Iterator[ev.Event]:
        request, content = self._billed(message, mark), message.get("content")
        self._model, self._seller = request.model, request.seller
        request.outcome = _OUTCOMES.get(text(message.get("stopReason")), "completed")
        request.calls_tool = any(field(each, "type") == "toolCall" for each in listed(content))
        if isinstance(sent := message.get("timestamp"), int | float) and 0 < sent < 2**63:
            request.started_at = seconds(sent / 1000)
        if request.outcome == "failed":
            request.error = text(message.get("errorMessage"))
            is_refusal = not content and _HTTP_STATUS.search((request.error or "")[:80])
            request.has_final_usage = bool(is_refusal)
        elif request.outcome == "completed":
            # pi does not send back an answer that broke off.
            entry.items = self._items("assistant", content)
        entry.answer = self._latest_answer = request
        yield from self._prompt_news(entry.parent)
        yield request

    def _read_summary(self, row: Json, entry: _Entry, mark: str) -> Iterator[ev.Event]:
        entry.items = [*as_summary(self._items("user", row.get("summary")))]
        if row.get("usage"):
            request = self._billed(row, mark, is_summary=True)
            # pi summarises with the session's model, and an extension with any.
            if not (request.model or row.get("fromHook")):
                request.model, request.seller = self._model, self._seller
            yield request
        elif entry.items and not row.get("fromHook"):
            yield unlogged_summary(mark, self._model)
        if row.get("type") == "compaction":
            entry.is_compaction, entry.answer, self._latest_answer = True, None, None
            entry.first_kept = str(row.get("firstKeptEntryId", row.get("firstKeptEntryIndex")))
            if isinstance(system := row.get("systemMessage"), dict):
                entry.system = _system_after({}, system, entry.key)
            self._history.restate()
            before = window(row.get("tokensBefore"))
            yield ev.CompactionSeen(status="completed", pre_tokens=before, id=mark)

    def _read_edit(self, row: Json, entry: _Entry) -> None:
        target, replacement = self._entries.get(str(row.get("targetId"))), row.get("replacement")
        if target is None or not target.items:
            return
        entry.target, first, content = target.key, target.items[0], field(replacement, "content")
        if replacement is not None and first.kind == "tool_result":
            entry.items = [*items_of(None, _write_result, first.tool, first.call_id, content)]
        else:
            is_answer = first.kind in ("assistant", "reasoning", "tool_call")
            entry.items = self._items("assistant" if is_answer else "user", content)

    def _billed(self, holder: Json, mark: str, **facts: Any) -> ev.RequestStarted:
        stated = holder.get("usage") or {}
        return ev.RequestStarted(
            id=mark,
            model=text(holder.get("model")),
            seller=seller_called(text(holder.get("provider"))),
            usage=convert(stated, _Counts).usage(),
            # A model that pi has no price for costs 0 there.
            cost=dollars(field(field(stated, "cost"), "total")) or None,
            outcome="completed",
            **facts,
        )

    def _items(self, role: Role, content: object) -> list[Item]:
        return [*items_of(self.labeller, _write, role, content)]

    def _prompt_news(self, last: _Entry | None) -> Iterator[ev.Event]:
        history, path, step = self._history, [], last
        while step is not None and step is not self._reached:
            path.append(step)
            step = step.parent
        if step is None:
            history.remove_from(None)
        if step is None or (last and last.system is not step.system):
            parts = sorted(last.system.items(), key=_is_text) if last else ()
            history.put(_PREAMBLE, [item for _, items in parts for item in items])
        for entry in reversed(path):
            if entry.target and entry.target in history:
                history.put(entry.target, entry.items)
            history.put(entry.key, () if entry.target else entry.items)
            if entry.is_compaction:
                history.keep_from(entry.first_kept, leading=(_PREAMBLE, entry.key))
        self._reached = last
        yield from history.news()


def _is_text(part: tuple[tuple[str, str], object]) -> bool:
    return part[0][0] != "tool"


def _system_after(
    earlier: dict[tuple[str, str], list[Item]], message: Json, key: str
) -> dict[tuple[str, str], list[Item]]:
    """A later system message adds a text, and replaces or removes sections and tools by name."""
    system = earlier | {("text", key): [*items_of(None, _write, "system", message.get("content"))]}
    sections = message.get("sections")
    for name, words in sections.items() if isinstance(sections, dict) else ():
        system["section", name] = [*items_of(None, _write, "system", words)]
    for tool in listed(message.get("toolsRemoved")):
        system.pop(("tool", str(field(tool, "name"))), None)
    for tool in listed(message.get("toolsAdded")):
        name = str(field(tool, "name"))
        system["tool", name] = [*items_of(None, PromptWriter.tool, name, tool)]
    return {name: items for name, items in system.items() if items}


def _write(writer: PromptWriter, role: Role, content: object) -> None:
    for block in _blocks(content):
        match block:
            case {"type": "text", "text": str(words)}:
                writer.text(role, words)
            case {"type": "thinking"}:
                writer.reasoning(text(block.get("thinking")), text(block.get("thinkingSignature")))
            case {"type": "toolCall"}:
                writer.call(text(block.get("name")), text(block.get("id")), block.get("arguments"))
            case {"type": "image"}:
                writer.media(block)
            case _:
                writer.other(role, block)


def _write_result(
    writer: PromptWriter, tool: str | None, call_id: str | None, content: object
) -> None:
    blocks = _blocks(content)
    images = [each for each in blocks if field(each, "type") == "image"]
    others = (each for each in blocks if field(each, "type") != "image")
    parts = [
        field(each, "text") or "" if field(each, "type") == "text" else each for each in others
    ]
    writer.result(tool, call_id, parts, images)


def _blocks(content: object) -> list[Any]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else [*listed(content)]
