"""The JSON-RPC messages of `codex app-server`, in which several threads may take turns.

A request shows only as its counts, and is named by its place in its thread's running total.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from ...core import events as ev
from ...core.records import Outcome, Share, place_name
from ..fields import convert, field, own_fields, seconds, text, window
from ..unknown_rows import notices_of_unknown
from .marks import inheritance_mark, turn_mark
from .terms import ThreadTerms
from .totals import RequestCounts, RunningTotal, ThreadTotal

_METHODS = ("thread/", "turn/", "item/")
# The counts in these are a text's size, a limit, or said again elsewhere.
_UNBILLED = (
    "item/", "turn/", "thread/goal/", "account/", "rawResponse", "codex/event/", "mcpServer/",
)  # fmt: skip
_OUTCOMES: dict[str | None, Outcome] = {"interrupted": "cancelled", "failed": "failed"}
_CAPITAL = re.compile("(?=[A-Z])")

Fields = dict[str, Any]


def is_message(fields: Fields) -> bool:
    if "params" in fields:
        return (text(fields.get("method")) or "").startswith(_METHODS)
    result = fields.get("result")
    return "id" in fields and bool(field(result, "codexHome") or field(result, "thread"))


class AppServer:
    def __init__(self) -> None:
        self._threads: defaultdict[str, _Thread] = defaultdict(_Thread)
        # Some programs pass on nothing but the counts.
        self._shows_turns = False

    def read(self, message: Fields) -> Iterator[ev.Event]:
        method = text(message.get("method"))
        body = _snake_case(message.get("params" if method else "result"))
        described = _snake_case(body.get("thread"))
        name = text(body.get("thread_id") or described.get("id")) or "codex"
        if described and "model" in body and self._threads[name].turn is None:
            # The answer to a start, a resume or a fork, after which the total is stated afresh.
            del self._threads[name]
        thread, sent = self._threads[name], message.get("emittedAtMs")
        thread.id = name
        self._shows_turns |= bool(described) or method == "turn/started"
        for event in self._events(thread, method, body, described):
            event.agent = name if thread.is_subagent else None
            event.at = seconds(sent / 1000) if type(sent) is int else None
            yield event

    def _events(
        self, thread: "_Thread", method: str | None, body: Fields, described: Fields
    ) -> Iterable[ev.Event]:
        match method:
            case "thread/started" | None if described:
                return thread.describe({**described, **body}, is_new=method is not None)
            case "thread/settings/updated":
                thread.configure(_snake_case(body.get("thread_settings")))
            case "turn/start":
                thread.configure(body)
            case "model/rerouted":
                thread.rerouted_to = text(body.get("to_model"))
            case "turn/started":
                return thread.start_turn(text(field(body.get("turn"), "id")))
            case "turn/completed":
                return thread.end_turn(body.get("turn"))
            case "thread/tokenUsage/updated":
                is_replay = self._shows_turns and thread.is_before_turns
                return thread.count(_snake_case(body.get("token_usage")), is_replay=is_replay)
            case "item/started" | "item/completed":
                if field(body.get("item"), "type") == "contextCompaction":
                    return thread.compact(has_ended=method == "item/completed")
            case None if "usage" in body:
                return notices_of_unknown(body, "result", thread.id)
            case str() if not method.startswith(_UNBILLED):
                return notices_of_unknown(body, method, thread.id)
        return ()


class _Thread:
    """What is known of one thread.

    Attributes:
        earlier: The total that it came with, from a resume or a fork, until that is reported.
        has_unseen: Its total has requests that this input does not show.
    """

    def __init__(self) -> None:
        self.id = ""
        self.model: str | None = None
        self.rerouted_to: str | None = None
        self.turn: str | None = None
        self.terms, self.total = ThreadTerms(), ThreadTotal()
        self.earlier: RunningTotal | None = None
        self.has_unseen = self.is_new_fork = self.is_subagent = self.is_compacting = False
        self.is_before_turns = True

    def describe(self, about: Fields, *, is_new: bool) -> Iterator[ev.Event]:
        self.configure(about)
        parent = text(about.get("parent_thread_id"))
        if origin := text(about.get("forked_from_id")) or parent:
            self.is_new_fork |= is_new and not self.has_unseen
            yield ev.SessionForked(session=self.id, origin=origin)
        if parent and is_new:
            self.is_subagent = True
            yield ev.SubagentSeen(name=text(about.get("agent_role")))

    def configure(self, settings: Fields) -> None:
        self.model = text(settings.get("model")) or self.model
        self.terms.read(settings, is_whole="service_tier" in settings)

    def start_turn(self, turn: str | None) -> Iterator[ev.Event]:
        earlier, self.earlier = self.earlier, None
        self.turn, self.is_before_turns, self.rerouted_to = turn, False, None
        if earlier is not None:
            yield from self._report_earlier(earlier)
        if self.model:
            yield ev.ModelStated(model=self.model)
        yield ev.TurnStarted(id=turn_mark(turn, "start"))

    def end_turn(self, turn: object) -> Iterator[ev.Event]:
        outcome = _OUTCOMES.get(text(field(turn, "status")), "completed")
        if self.is_compacting:
            yield ev.CompactionSeen(status="failed", id=turn_mark(self.turn, "not compacted"))
        self.turn, self.is_compacting = None, False
        yield ev.TurnEnded(outcome=outcome, id=turn_mark(text(field(turn, "id")), "end"))

    def compact(self, *, has_ended: bool) -> Iterator[ev.Event]:
        self.is_compacting = not has_ended
        if has_ended:
            yield ev.CompactionSeen(status="completed", id=turn_mark(self.turn, self.total.size))

    def count(self, usage: Fields, *, is_replay: bool) -> Iterator[ev.Event]:
        counts = convert(_snake_case(usage.get("last")), RequestCounts)
        total = convert(_snake_case(usage.get("total")), RunningTotal)
        is_first = self.total.is_unused
        if (unseen := self.total.advance(total, counts)) is None:
            return
        if is_replay:
            self.earlier, self.is_before_turns = total, False
            return
        if is_first and unseen.size:
            yield from self._report_earlier(unseen)
        else:
            self.has_unseen |= unseen.size > 0
        model = self.rerouted_to or self.model
        if tokens := window(usage.get("model_context_window")):
            yield ev.CapacityStated(model=model, tokens=tokens)
        if counts.size:
            yield ev.RequestStarted(
                id=place_name(self.id, total.size), model=model, session=self.id,
                usage=counts.usage(), outcome="completed", is_summary=self.is_compacting,
                calls_tool=self.turn is not None, seller=self.terms.seller, tier=self.terms.tier,
            )  # fmt: skip
        if self.has_unseen:
            yield ev.TotalsReported(session=self.id, table=_table(total), role="floor")

    def _report_earlier(self, earlier: RunningTotal) -> Iterator[ev.Event]:
        if self.is_new_fork:
            self.is_new_fork, mark = False, inheritance_mark(self.id)
            yield ev.TotalsReported(
                session=self.id, table=_table(earlier), role="inherited", id=mark
            )
        else:
            self.has_unseen = True
            yield ev.TotalsReported(
                session=self.id, table=_table(earlier), role="floor", is_before_input=True
            )


def _table(total: RunningTotal) -> list[Share]:
    """Nothing says which models the requests that were not shown had."""
    return [Share(None, total.usage())]


def _snake_case(value: object) -> Fields:
    """Its fields under the names that a rollout gives them."""
    return {_CAPITAL.sub("_", name).lower(): each for name, each in own_fields(value).items()}
