"""How spans nest, which tells one request from its wrappers, and an agent from its subagents."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import NamedTuple

from .spans import Span

_DEEPEST = 256
_SPANS_KEPT = 10_000


class Place(NamedTuple):
    """A conversation's name, and the key of a subagent within it."""

    conversation: str | None
    agent: str | None


@dataclass(slots=True, eq=False)
class Node:
    """A span and what is known of it. Children end first, so `span` may not have come yet.

    Attributes:
        inner: A span below this one with counts, which may name more of the same request.
        is_wrapper: A request span below it has counts, which this one can only repeat.
        has_requests: It is the nearest agent span above a request.
        is_accounted_for: Its counts can only repeat those of a span below it, or of a watched call.
    """

    key: str | None
    span: Span | None = None
    parent: "Node | None" = None
    inner: Span | None = None
    place: Place | None = None
    is_wrapper: bool = False
    is_counted: bool = False
    is_subagent: bool = False
    has_requests: bool = False
    calls_tool: bool = False
    is_accounted_for: bool = False

    @property
    def is_request(self) -> bool:
        return self.span is not None and self.span.is_request

    @property
    def is_tool(self) -> bool:
        return self.span is not None and self.span.is_tool

    @property
    def is_agent(self) -> bool:
        return self.span is not None and self.span.is_agent

    def ancestors(self) -> Iterator["Node"]:
        node = self.parent
        for _ in range(_DEEPEST):
            if node is None or node is self:
                return
            yield node
            node = node.parent

    def wrappers(self) -> Iterator["Node"]:
        """The spans above, as far as they can be about the same request."""
        return takewhile(lambda node: not (node.is_tool or node.is_agent), self.ancestors())

    def outer_request(self) -> "Node | None":
        return next((node for node in self.wrappers() if node.is_request), None)

    def subagents(self) -> list["Node"]:
        """The spans above that each begin a subagent, outermost first.

        A tool's requests are a subagent's, as are an agent's below one that makes its own.
        """
        found: list[Node] = []
        has_parent = False
        for node in reversed([*self.ancestors()]):
            if node.is_tool or (node.is_agent and has_parent):
                found.append(node)
                has_parent = False
            has_parent |= node.has_requests
        return found


class Tree:
    def __init__(self) -> None:
        self._nodes: dict[str, Node] = {}

    def add(self, span: Span) -> Node:
        node = self._node(span.trace, span.id) if span.id else Node(None)
        node.span = span
        node.parent = self._node(span.trace, span.parent) if span.parent else None
        return node

    def forget_oldest(self) -> None:
        if len(self._nodes) > 2 * _SPANS_KEPT:
            self._nodes = dict(islice(self._nodes.items(), len(self._nodes) - _SPANS_KEPT, None))

    def _node(self, trace: str, span_id: str) -> Node:
        key = f"{trace}/{span_id}"
        return self._nodes.get(key) or self._nodes.setdefault(key, Node(key))


def inform_ancestors(node: Node, span: Span) -> None:
    if span.is_request:
        owner = next((each for each in node.ancestors() if each.is_agent or each.is_tool), None)
        if owner is not None:
            owner.has_requests = True
    if span.may_hold_usage:
        for ancestor in node.ancestors():
            ancestor.is_accounted_for = True
    inner = node.inner or (span if span.has_counts else None)
    if inner is not None and not (span.is_tool or span.is_agent):
        for wrapper in node.wrappers():
            wrapper.inner = wrapper.inner or inner
            wrapper.is_wrapper |= node.is_wrapper or (span.is_request and span.has_counts)
