"""Playing a session's messages, and its subagents', in the order of time."""

import heapq
import re
from collections.abc import Iterator
from itertools import repeat

from ...core import events as ev
from ...core.contents import Item
from ...core.records import CompactionStatus, Outcome
from ...prompts.labelling import Labeller
from ...prompts.writer import PromptWriter, Role
from ..decoder import Decoder
from ..edited_history import EditedHistory, as_summary, items_of, unlogged_summary
from ..fields import convert, dollars, field, listed, seconds, text
from ..sellers import seller_called
from ..unknown_rows import unknown_row
from .records import Family, Message, MessageInfo, Part, Session, Tokens

# Begins the id of a fork's copy of a request, which only its time and counts tie to the original.
RENAMED_COPY = "copy/"
_CLEARED = "[Old tool result content cleared]"
_REFUSALS = ("ContextOverflowError", "ProviderAuthError")
# These come with a text part that holds their contents.
_INLINED = ("text/plain", "application/x-directory")
# Versions before 1.3 may state no total, and count reasoning in the output.
_OLD_VERSION = re.compile(r"0\.(?!0\.0)|1\.[0-2]\.")


class OpenCodeDecoder(Decoder):
    format = "opencode"
    venue = "harness"

    @classmethod
    def recognises(cls, event: object) -> bool:
        if not isinstance(event, dict):
            return isinstance(event, Family)
        if "messages" not in event or not text(field(event.get("info"), "id")):
            return False
        first = next(iter(listed(event["messages"])), None)
        return field(first, "parts") is not None or "projectID" in event["info"]

    def decode(self, event: object) -> Iterator[ev.Event]:
        family = event if isinstance(event, Family) else Family([convert(event, Session)])
        root, *children = family.sessions
        players = [_Player(root, None, self.labeller)]
        players += (_Player(each, each.info.id, self.labeller) for each in children)
        by_id = {each.session.info.id: each for each in players if each.session.messages}
        yield ev.SessionOpened()
        queues = (zip(each.session.messages, repeat(each)) for each in players)
        for message, player in heapq.merge(*queues, key=lambda due: due[0].info.time.created or 0):
            for news in player.play(message):
                news.agent, news.at = player.agent, news.at or _seconds(message.info.time.created)
                yield news
        for player in players:
            for child, size in player.handed_back.items():
                if child not in by_id:
                    yield ev.Noticed(kind="unlogged_requests", about=child[:60])
                elif by_id[child].agent and size is not None:
                    yield ev.SubagentSeen(agent=child, handed_back=size)
            if player.agent and player.outcome:
                yield ev.SubagentSeen(agent=player.agent, outcome=player.outcome)
            sums = player.session.info.tokens
            if sums and sums.size > player.counted and not family.unread:
                yield ev.Noticed(kind="unlogged_requests", about=player.session.info.id[:60])
        for name in family.unread:
            yield ev.Noticed(kind="unread_line", about=name)


class _Player:
    """One session.

    Attributes:
        handed_back: By the id of each session that a tool ran, the size of that tool's results.
        outcome: How its latest answer ended, if no request is to follow.
        counted: The sum of its requests' counts, as OpenCode adds them.
    """

    def __init__(self, session: Session, agent: str | None, labeller: Labeller | None) -> None:
        self.session, self.agent, self._labeller = session, agent, labeller
        self.handed_back: dict[str, int | None] = {}
        self.outcome: Outcome | None = None
        self.counted = 0
        self._history = EditedHistory()
        self._is_old = bool(_OLD_VERSION.match(session.info.version or ""))
        self._compactions: dict[str | None, Part] = {}
        # When each result was cleared from the prompt, and what took its place.
        self._prunings: list[tuple[float, str, list[Item]]] = []

    def play(self, message: Message) -> Iterator[ev.Event]:
        info = message.info
        if self.agent and message is self.session.messages[0]:
            yield ev.SubagentSeen(name=info.agent or info.mode, parent=self.session.info.parent)
        if info.role == "user":
            yield from self._play_prompt(message)
        elif info.role == "assistant" and info.summary is True:
            yield from self._play_summary(message)
        elif info.role == "assistant":
            yield from self._play_answer(message)
        elif info.tokens or info.usage:
            yield unknown_row(info.role, None)
        for part in message.parts:
            if part.type != "step-finish" and (part.tokens or part.usage):
                yield unknown_row(part.type, None)

    def _play_prompt(self, message: Message) -> Iterator[ev.Event]:
        key, parts, self.outcome = message.info.id, message.parts, None
        self._history.put(key, items_of(None, _write, "user", parts))
        if asked := next((part for part in parts if part.type == "compaction"), None):
            self._compactions[key] = asked
        elif not all(part.synthetic or part.ignored for part in parts):
            yield ev.TurnStarted(id=key)

    def _play_summary(self, message: Message) -> Iterator[ev.Event]:
        info = message.info
        if info.tokens is None and info.finish:
            yield unlogged_summary(info.id, info.model_id)
        for request, _ in self._requests(message):
            request.is_summary = True
            yield from self._prompt_news(info)
            yield request
        asked = self._compactions.get(info.parent, Part())
        trigger = None if asked.auto is None else "auto" if asked.auto else "manual"
        if info.error or not (info.finish or info.time.completed):
            status: CompactionStatus = "failed" if info.error else "in_progress"
            yield ev.CompactionSeen(status=status, trigger=trigger, id=f"{info.id}/{status}")
            return
        self._history.put(info.id, as_summary(items_of(None, _write, "assistant", message.parts)))
        self._history.keep_from(asked.tail_start_id, leading=[info.id])
        at = _seconds(info.time.completed)
        yield ev.CompactionSeen(status="completed", trigger=trigger, id=info.id, at=at)

    def _play_answer(self, message: Message) -> Iterator[ev.Event]:
        info = message.info
        steps = [*self._requests(message)] or [(ev.RequestStarted(), message.parts)]
        for request, parts in steps:
            if request.id is not None:
                yield from self._prompt_news(info)
                yield request
            if not info.error or request.outcome == "cancelled":
                self._append((request.id or info.id).removeprefix(RENAMED_COPY), parts)
            for part in parts if not self.session.is_copy(message) else ():
                self._note_subagent(part)
            self.outcome = None if request.calls_tool and not info.error else request.outcome

    def _requests(self, message: Message) -> Iterator[tuple[ev.RequestStarted, list[Part]]]:
        """One for each step. A message has only its last step's counts, and old ones had many."""
        info = message.info
        steps = _steps(message.parts)
        name = RENAMED_COPY + info.id if self.session.is_copy(message) else info.id
        for number, parts in enumerate(steps, 1):
            end = next((part for part in parts if part.type == "step-finish"), None)
            is_last, tokens, cost = number == len(steps), end and end.tokens, end and end.cost
            if len(steps) == 1 and info.tokens and info.tokens.size:
                tokens, cost = info.tokens, info.cost
            tokens = tokens or Tokens()
            was_sent = end or info.error or any(part.type == "step-start" for part in parts)
            # OpenCode writes an answer of zeros for a command that the user ran.
            if not (tokens.size or was_sent) and (info.time.completed or info.finish or parts):
                continue
            self.counted += tokens.size
            request = ev.RequestStarted(
                id=name if number == 1 else f"{name}/{number}",
                model=info.model_id,
                seller=seller_called(info.provider),
                usage=tokens.usage(is_old=self._is_old and "gemini" not in (info.model_id or "")),
                # A model that OpenCode has no price for costs 0 there.
                cost=dollars(cost) or None,
                calls_tool=any(part.type == "tool" for part in parts),
                started_at=_seconds(info.time.created),
                at=_seconds(info.time.completed),
            )
            if is_last and info.error:
                _fail(request, info.error, has_begun=bool(parts))
            elif end or info.finish or info.time.completed:
                request.outcome = "completed"
            yield request, parts

    def _append(self, key: str, parts: list[Part]) -> None:
        self._history.put(key, items_of(self._labeller, _write, "assistant", parts))
        for number, part in enumerate(parts):
            if part.type == "tool" and part.state:
                name = f"{key}/result/{number}"
                self._history.put(name, items_of(None, _write_result, part))
                if part.state.time.compacted:
                    stub = items_of(None, PromptWriter.result, part.tool, part.call_id, [_CLEARED])
                    heapq.heappush(self._prunings, (part.state.time.compacted, name, [*stub]))

    def _prompt_news(self, info: MessageInfo) -> Iterator[ev.Event]:
        while self._prunings and self._prunings[0][0] <= (info.time.created or 0):
            _, name, stub = heapq.heappop(self._prunings)
            if name in self._history:
                self._history.put(name, stub)
        return self._history.news()

    def _note_subagent(self, part: Part) -> None:
        if part.tool == "task" and part.state:
            child = text(field(part.state.metadata, "sessionId"))
            if child and part.state.status == "completed":
                size = sum(item.size for item in items_of(None, _write_result, part))
                self.handed_back[child] = (self.handed_back.get(child) or 0) + size
            elif child:
                self.handed_back.setdefault(child, None)


def _steps(parts: list[Part]) -> list[list[Part]]:
    """A step that began again before it finished was retried, and the first attempt is a step."""
    steps: list[list[Part]] = [[]]
    seen: set[str] = set()
    for part in parts:
        if part.type in ("step-start", "step-finish"):
            if part.type in seen or "step-finish" in seen:
                steps.append([])
                seen.clear()
            seen.add(part.type)
        steps[-1].append(part)
    return steps


def _fail(request: ev.RequestStarted, error: object, *, has_begun: bool) -> None:
    name, details = field(error, "name"), field(error, "data") or error
    request.outcome = "cancelled" if name == "MessageAbortedError" else "failed"
    request.error = text(field(details, "message"))
    is_refusal = field(details, "statusCode") or name in _REFUSALS
    request.has_final_usage = request.usage is not None or bool(is_refusal and not has_begun)


def _seconds(milliseconds: float | None) -> float | None:
    return seconds(milliseconds / 1000) if milliseconds else None


def _write(writer: PromptWriter, role: Role, parts: list[Part]) -> None:
    for part in parts:
        if part.type == "text" and not part.ignored:
            writer.text(role, text(part.text))
        elif part.type == "reasoning":
            writer.reasoning(text(part.text))
        elif part.type == "file" and part.mime not in _INLINED:
            writer.media(part.url)
        elif part.type == "tool":
            writer.call(part.tool, part.call_id, part.state and part.state.input)


def _write_result(writer: PromptWriter, part: Part) -> None:
    if state := part.state:
        result = state.output or state.error or ""
        writer.result(part.tool, part.call_id, [result], listed(state.attachments))
