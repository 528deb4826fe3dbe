"""Which spans are requests, and whose."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress

from msgspec.structs import replace

from ...core import events as ev
from ...core.recent import Recent
from ...core.records import Outcome
from ..anthropic import spans as anthropic_spans
from ..anthropic.usage import compactions_in
from ..counts import overlay
from ..decoder import Decoder
from ..fields import dollars, text
from . import containers, mlflow
from .parser import SpanParser, reply_of, request_of
from .spans import IS_CUT, REMAINDER, RunningSpan, Span
from .tree import Node, Place, Tree, inform_ancestors

_EVALUATOR = "overhead/evaluator"


class OTelDecoder(Decoder):
    format = "otel"
    parser = SpanParser()

    def __init__(self) -> None:
        self._tree = Tree()
        self._held: list[Span] = []
        # A trace's main conversation is that of its first request outside any subagent.
        self._conversations: Recent[str, str | None] = Recent()
        self._latest: Recent[Place, tuple[Span, ev.RequestUpdated]] = Recent()

    @classmethod
    def recognises(cls, event: object) -> bool:
        return isinstance(event, RunningSpan) or containers.holds_spans(event)

    def decode(self, event: object) -> Iterable[ev.Event]:
        if isinstance(event, RunningSpan):
            return self._begin(event)
        batch = [*containers.spans_in(event)]
        if not self.is_replay:
            return self._read(batch)
        # A collector writes a line for each batch, in no order. A bad count is named by its line.
        for span in batch:
            if span.is_request:
                span.counts()
        self._held += batch
        return ()

    def finish(self) -> Iterable[ev.Event]:
        held, self._held = self._held, []
        if held and not any(span.is_request or span.may_hold_usage for span in held):
            return [ev.Noticed(kind="empty_log", about="spans")]
        return self._read(held)

    def _begin(self, running: RunningSpan) -> Iterator[ev.Event]:
        """Learn of a span that is still running. The first sight of a request announces it."""
        span = containers.from_sdk(running.span)
        span.texts.clear()
        node = self._tree.add(span)
        node.is_accounted_for |= not running.announces
        if span.is_request and node.place is None:
            inform_ancestors(node, span)
            if running.announces:
                place = yield from self._enter(node, span)
                model = span.get("request.model")
                yield ev.RequestStarted(agent=place.agent, model=model, at=span.start)

    def _read(self, batch: list[Span]) -> Iterator[ev.Event]:
        batch.sort(key=lambda span: (span.start or span.end or 0, span.end or 0))
        nodes = [(self._tree.add(span), span) for span in batch]
        for node, span in nodes:
            inform_ancestors(node, span)
        for node, span in nodes:
            if span.is_request and _is_own_request(node, span):
                yield from self._read_request(node, span)
            elif span.is_tool:
                yield from self._read_tool(node, span)
            if _has_unread_counts(node, span):
                yield from self._read_other(node, span)
            span.texts.clear()
        for node, span in nodes:
            if node.is_subagent:
                outcome: Outcome = "failed" if span.has_failed else "completed"
                yield ev.SubagentSeen(agent=node.key, outcome=outcome, at=span.end)
        self._tree.forget_oldest()

    def _enter(self, node: Node, span: Span) -> Generator[ev.Event, None, Place]:
        """Go to a request's conversation. What was decided at its start holds at its end."""
        outer = node.outer_request()
        node.place = node.place or (outer.place if outer else None)
        if node.place is not None:
            yield ev.ConversationEntered(by="span", key=node.place.conversation)
            return node.place

        subagents = node.subagents()
        if any(each.span and each.span.is_evaluator for each in (node, *node.ancestors())):
            yield ev.ConversationBegun(key=_EVALUATOR, name="evaluator", is_overhead=True)
            yield ev.ConversationEntered(by="span", key=_EVALUATOR)
            node.place = Place(_EVALUATOR, None)
            return node.place
        lineage = (each.span for each in (node, *node.ancestors()) if each.span)
        name = next(filter(None, (each.get("conversation.id") for each in lineage)), None)
        is_first = span.trace not in self._conversations and not subagents
        if is_first:
            self._conversations[span.trace] = name
        elif subagents or name is None:
            name = self._conversations.get(span.trace, name)
        yield ev.ConversationEntered(by="span", key=name, is_main=is_first and name is not None)
        agent = None
        for subagent in subagents:
            if not subagent.is_subagent:
                subagent.is_subagent = True
                label = _subagent_name(subagent, node)
                yield ev.SubagentSeen(agent=subagent.key, name=label, parent=agent)
            agent = subagent.key
        node.place = Place(name, agent)
        return node.place

    def _read_request(self, node: Node, span: Span) -> Iterator[ev.Event]:
        place = yield from self._enter(node, span)
        node.is_counted = True
        try:
            ending = _ending(node, span, place)
        except ValueError:
            yield ev.RequestStarted(agent=place.agent, outcome="incomplete", at=span.start)
            raise
        request = request_of(span)
        yield ev.RequestStarted(agent=place.agent, id=ending.id, at=span.start, request=request)
        yield replace(ending, reply=reply_of(span), error=text(span.texts.get("error")) or "")
        for compaction in compactions_in(ending.passes, ending.id):
            yield replace(compaction, agent=place.agent, at=span.end)
        newest, reading = self._latest.get(place, (span, ending))
        if (span.end or 0) >= (newest.start or 0) or newest is span:
            self._latest[place] = span, ending
            return
        # It came late, so the request that followed it is still the one to read.
        yield ev.RequestStarted(
            agent=place.agent,
            model=reading.model,
            usage=reading.usage,
            is_sum=reading.is_sum,
            is_unbilled=True,
            calls_tool=reading.calls_tool,
            outcome=reading.outcome,
            at=reading.at,
        )

    def _read_other(self, node: Node, span: Span) -> Iterator[ev.Event]:
        is_remainder = span.get("operation.name") == REMAINDER
        is_aside = span.is_embedding or is_remainder
        # MLflow puts counts on a span of any type, and here no span below it has them.
        usage = span.counts().usage() if is_aside or mlflow.USAGE in span.attributes else None
        if usage is None:
            yield ev.Noticed(kind="unread_event", about=span.get("operation.name") or "span")
            return
        if not is_aside:
            yield from self._read_request(node, span)
            return
        if is_remainder:
            yield ev.Noticed(kind="unlisted_requests", about=f"{usage.total:,}")
        place = yield from self._enter(node, span)
        ending = _ending(node, span, place)
        yield ev.RequestStarted(agent=place.agent, id=ending.id, at=span.start, is_aside=True)
        yield replace(ending, has_final_usage=True)

    def _read_tool(self, node: Node, span: Span) -> Iterator[ev.Event]:
        """A tool ran, so the request before it called one, whatever reason that gave."""
        caller = node.outer_request()
        if caller is not None and not (caller.is_counted or caller.is_wrapper):
            caller.calls_tool = True
            return
        subagents = node.subagents()
        place = Place(self._conversations.get(span.trace), subagents[-1].key if subagents else None)
        request, ending = self._latest.get(place, (None, None))
        if (
            request
            and ending
            and ending.id
            and request.trace == span.trace
            and not ending.calls_tool
        ):
            yield ev.ConversationEntered(by="span", key=place.conversation)
            yield ev.RequestUpdated(agent=place.agent, id=ending.id, calls_tool=True, at=ending.at)


def _is_own_request(node: Node, span: Span) -> bool:
    """Of nested request spans, the innermost with counts is the request."""
    if node.is_wrapper:
        return False
    outer = node.outer_request()
    return outer is None or (span.has_counts and not outer.is_counted)


def _has_unread_counts(node: Node, span: Span) -> bool:
    """Whether it has counts, and is no part of any request that is read."""
    if span.is_request or node.is_accounted_for or not span.may_hold_usage:
        return False
    node.is_accounted_for = True
    return node.outer_request() is None


def _ending(node: Node, span: Span, place: Place) -> ev.RequestUpdated:
    counts, named = span.counts(), [span]
    if node.inner is not None:
        with suppress(ValueError):
            inner_counts = node.inner.counts()
            if counts.prompt in (None, inner_counts.prompt):
                counts, named = overlay(inner_counts, counts), [span, node.inner]

    def first(name: str) -> str | None:
        return next(filter(None, (each.get(name) for each in named)), None)

    ending = ev.RequestUpdated(
        agent=place.agent,
        id=first("response.id") or node.key,
        model=first("response.model") or first("request.model"),
        usage=counts.usage(),
        is_sum=any(each.is_sum for each in named),
        calls_tool=node.calls_tool or any(each.calls_tool for each in named),
        outcome="failed" if span.has_failed else "completed",
        has_final_usage=span.has_failed and counts.prompt is None,
        cost=dollars(span.attributes.get("gen_ai.usage.cost")),
        seller=next(filter(None, (each.seller for each in named)), None),
        tier=next(filter(None, (each.tier for each in named)), None),
        at=span.end,
    )
    if IS_CUT in span.attributes and None in (counts.prompt, counts.output):
        ending.hint = "dropped_attributes"
    for each in named:
        shows_reply = bool(each.texts.get("gen_ai.output.messages"))
        anthropic_spans.describe(ending, each.attributes, shows_reply=shows_reply)
    return ending


def _subagent_name(subagent: Node, request: Node) -> str | None:
    """The name of the outermost agent span from `subagent` down, or else that of the tool."""
    chain = [*request.ancestors()]
    below = (each.span for each in reversed(chain[: chain.index(subagent) + 1]) if each.is_agent)
    names = (span.get("agent.name") for span in below if span)
    return next(filter(None, names), subagent.span.get("tool.name") if subagent.span else None)
