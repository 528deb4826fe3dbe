"""A session of Gemini CLI: a header, messages, and rows that edit what came before.

A message is written again, under the same id, whenever it gains its counts or a tool's result. Old
versions wrote one object, which is the header with all the `messages`.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from ...core import events as ev
from ...core.usage import Usage
from ...prompts.labelling import Labeller
from ...prompts.writer import PromptWriter, Role
from ..decoder import Decoder
from ..edited_history import EditedHistory, as_summary, items_of, unlogged_summary
from ..fields import Count, convert, field, listed, seconds, text
from ..unknown_rows import notices_of_unknown
from .parser import read_parts

Json = dict[str, Any]

_EDITS = ("$set", "$patch", "$rewindTo")
_NOT_SENT = ("info", "warning", "error")
_SNAPSHOT = "<state_snapshot>"
# The answer that the CLI puts after a summary, whatever the model made that look like.
_ACKNOWLEDGEMENT = "Got it. Thanks for the additional context!"
_NO_PROMPTS = ("<session_context>", "<hook_context>")
_RESULTS = "/results"


class FileRow(NamedTuple):
    """A row from a reader that looks for the subagents' files itself. `agent` is the file's."""

    row: object
    agent: str | None


class _Tokens(msgspec.Struct):
    input: Count | None = None
    cached: Count | None = None
    tool: Count | None = None
    output: Count | None = None
    thoughts: Count | None = None
    total: Count | None = None

    def usage(self) -> Usage | None:
        """The CLI writes 0 for a count that the server left out."""
        prompt, output = (self.input or 0) + (self.tool or 0), self.output or 0
        output += self.thoughts or 0
        if not (prompt or output):
            return None
        return Usage.from_inclusive(
            prompt=prompt or None,
            cache_read=self.cached,
            output=output,
            reasoning=self.thoughts,
            total=self.total,
        )


def is_header(row: object) -> bool:
    return isinstance(row, dict) and "sessionId" in row and "projectHash" in row


def subagents_named(row: object) -> list[str]:
    """The ids of the subagents that a row's tool calls ran."""
    calls = (call for each in _messages_in(row) for call in listed(each.get("toolCalls")))
    return [agent for call in calls if (agent := text(field(call, "agentId")))]


class GeminiCliDecoder(Decoder):
    format = "gemini-cli"
    venue = "harness"

    def __init__(self) -> None:
        self._chats: dict[str | None, _Chat] = {}
        self._session: object = None
        self._missed: set[str] = set()

    @classmethod
    def recognises(cls, event: object) -> bool:
        if not isinstance(event, dict):
            return isinstance(event, FileRow)
        # A user's row could be any program's, and is known by the rows before it.
        is_edit = len(event) == 1 and next(iter(event)) in _EDITS
        return is_edit or (event.get("type") == "gemini" and "id" in event) or is_header(event)

    def decode(self, event: object) -> Iterator[ev.Event]:
        row, agent = event if isinstance(event, FileRow) else (event, None)
        if not isinstance(row, dict):
            return
        if agent is None and is_header(row) and row["sessionId"] != self._session:
            if self._chats.pop(None, None):
                yield ev.ConversationCleared(id=text(row["sessionId"]))
            self._session = row["sessionId"]
        if agent not in self._chats:
            self._chats[agent] = _Chat(agent, self.labeller)
        at = seconds(row.get("timestamp"))
        for news in self._chats[agent].read(row):
            news.at = news.at or at
            yield news
        for missed in () if isinstance(event, FileRow) else subagents_named(row):
            if missed not in self._missed:
                self._missed.add(missed)
                yield ev.Noticed(kind="unlogged_requests", about=missed[:60])


class _Chat:
    """The session's own conversation, or a subagent's."""

    def __init__(self, agent: str | None, labeller: Labeller | None) -> None:
        self._agent, self._labeller = agent, labeller
        self._history = EditedHistory(agent)
        self._model: str | None = None
        self._prompt_id: str | None = None
        # By id, whether it is the user's.
        self._is_users: dict[str, bool] = {}
        self._requests: set[str] = set()
        self._latest_reply = ""
        self._answered: set[str] = set()
        self._snapshot: int | None = None
        self._acknowledgements: set[str] = set()
        self._awaits_acknowledgement = False
        self._latest_user: tuple[str, list[Json]] = "", []

    def read(self, row: Json) -> Iterator[ev.Event]:
        if "$rewindTo" in row:
            self._history.remove_from(text(row["$rewindTo"]))
            self._prompt_id = None
        elif isinstance(patch := row.get("$patch"), dict):
            yield from self._patch(patch)
        elif "$set" in row or is_header(row) or "id" in row:
            is_replacement = isinstance(field(row.get("$set"), "messages"), list)
            if is_replacement:
                self._history.remove_from(None)
            for message in _messages_in(row):
                for news in self._read_message(message):
                    news.at = seconds(message.get("timestamp"))
                    yield news
            self._prompt_id = None if is_replacement else self._prompt_id
        else:
            yield from notices_of_unknown(row, row.get("type"), None)

    def _read_message(self, message: Json) -> Iterator[ev.Event]:
        key, kind = str(message.get("id")), message.get("type")
        parts = _parts(message.get("content"))
        if kind == "user":
            is_new, self._is_users[key] = key not in self._is_users, True
            if is_new and (words := _text_of(parts)) and not words.startswith(_NO_PROMPTS):
                self._prompt_id = key
            yield from self._put_users(key, parts, is_new=is_new)
        elif kind == "gemini":
            self._is_users[key] = False
            yield from self._read_reply(key, message, parts)
        elif kind not in _NOT_SENT:
            yield from notices_of_unknown(message, kind, None)

    def _put_users(self, key: str, parts: list[Json], *, is_new: bool) -> Iterator[ev.Event]:
        items, words = items_of(self._labeller, _write, "user", parts), _text_of(parts)
        if any("functionResponse" in part for part in parts):
            # New versions repeat the results that the reply before holds, as they are sent.
            self._answered.add(self._latest_reply)
            self._history.remove(self._latest_reply + _RESULTS)
        is_summary = words.startswith(_SNAPSHOT) or hash(words) == self._snapshot
        self._history.put(key, as_summary(items) if is_summary else items)
        self._latest_user, self._awaits_acknowledgement = (key, parts), False
        # The history may be copied under new ids, with its old summary.
        if is_new and words.startswith(_SNAPSHOT) and hash(words) != self._snapshot:
            yield from self._compact()
            self._awaits_acknowledgement = True

    def _read_reply(self, key: str, message: Json, parts: list[Json]) -> Iterator[ev.Event]:
        calls = [each for each in listed(message.get("toolCalls")) if isinstance(each, dict)]
        stated, model = message.get("tokens"), text(message.get("model"))
        self._model = model or self._model
        # What the CLI writes for itself has no model, or no place for counts.
        if stated or (model and "tokens" in message) or key in self._requests:
            usage = convert(stated or {}, _Tokens).usage()
            yield from self._request(key, usage, calls_tool=bool(calls))
        elif "thoughts" not in message:
            yield from self._note_acknowledgement(key, parts)
        if not any("functionCall" in part for part in parts):
            parts = [*parts, *({"functionCall": call} for call in calls)]
        self._history.put(key, items_of(self._labeller, _write, "assistant", parts))
        self._latest_reply = key
        results = [part for call in calls for part in _parts(call.get("result"))]
        if results and key not in self._answered:
            self._history.put(key + _RESULTS, items_of(None, _write, "user", results))
        for call in calls if key in self._requests else ():
            yield from self._end_subagent(call)

    def _request(self, key: str, usage: Usage | None, *, calls_tool: bool) -> Iterator[ev.Event]:
        kind = ev.RequestUpdated if key in self._requests else ev.RequestStarted
        if key not in self._requests:
            self._requests.add(key)
            if self._prompt_id is not None:
                yield ev.TurnStarted(id=self._prompt_id, agent=self._agent)
                self._prompt_id = None
            self._history.remove(key)
            yield from self._history.news()
        yield kind(
            id=key,
            agent=self._agent,
            model=self._model,
            usage=usage,
            calls_tool=calls_tool,
            outcome="completed",
        )

    def _end_subagent(self, call: Json) -> Iterator[ev.Event]:
        if agent := text(call.get("agentId")):
            result = items_of(None, _write, "user", _parts(call.get("result")))
            status = call.get("status")
            yield ev.SubagentSeen(
                agent=agent,
                name=text(field(call.get("args"), "agent_name")) or text(call.get("name")),
                outcome="completed" if status == "success" else
                "cancelled" if status == "cancelled" else "failed",
                handed_back=sum(item.size for item in result),
            )  # fmt: skip

    def _patch(self, patch: Json) -> Iterator[ev.Event]:
        for update in (patch, *listed(patch.get("updates"))):
            key = text(field(update, "id")) or ""
            if key in self._is_users and key in self._history and "content" in update:
                # A subagent's compaction is written over its first messages.
                parts = _parts(update["content"])
                if self._is_users[key]:
                    yield from self._put_users(key, parts, is_new=True)
                else:
                    yield from self._note_acknowledgement(key, parts)
                    self._history.put(key, items_of(self._labeller, _write, "assistant", parts))
                    self._latest_reply = key
        for key in _with_results(patch.get("removeIds")):
            self._history.remove(key)
            # What was written just before are copies, and no prompt.
            self._prompt_id = None
        self._history.move_to_end(_with_results(patch.get("orderIds")))

    def _note_acknowledgement(self, key: str, parts: list[Json]) -> Iterator[ev.Event]:
        if _text_of(parts) == _ACKNOWLEDGEMENT:
            if key not in self._acknowledgements and not self._awaits_acknowledgement:
                yield from self._compact()
            self._acknowledgements.add(key)
        self._awaits_acknowledgement = False

    def _compact(self) -> Iterator[ev.Event]:
        """The user's latest message is the summary."""
        key, parts = self._latest_user
        self._history.put(key, as_summary(items_of(None, _write, "user", parts)))
        self._history.restate()
        self._snapshot, self._prompt_id = hash(_text_of(parts)), None
        mark = f"{key}/{len(self._requests)}" if self._agent else key
        yield unlogged_summary(f"{mark}/summary", None, self._agent)
        yield ev.CompactionSeen(status="completed", id=mark, agent=self._agent)


def _messages_in(row: object) -> list[Json]:
    holder = field(row, "$set") or row
    messages = listed(field(holder, "messages")) if holder is not row or is_header(row) else [row]
    return [each for each in messages if isinstance(each, dict)]


def _with_results(keys: object) -> Iterable[str]:
    return (key + end for key in listed(keys) if isinstance(key, str) for end in ("", _RESULTS))


def _parts(content: object) -> list[Json]:
    """Content is a text, a part, or a list of either."""
    pieces = content if isinstance(content, list) else [content] if content else []
    return [each if isinstance(each, dict) else {"text": str(each)} for each in pieces]


def _text_of(parts: list[Json]) -> str:
    return (text(parts[0].get("text")) or "").strip() if parts else ""


def _write(writer: PromptWriter, role: Role, parts: list[Json]) -> None:
    for part in parts:
        try:
            read_parts(writer, role, {"parts": [part]})
        except (AttributeError, LookupError, TypeError, ValueError):
            writer.other(role, part)
