"""Whose each request is: the agent's, a subagent's, a fork's or a grader's."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from ...providers.fields import text
from .schema import Event

Kind = Literal["agent", "subagent", "overhead"]

# By the type of a span, or of an event that holds others. A fork is an agent of its own.
_KINDS: dict[str | None, Kind] = {
    "scorer": "overhead", "scorers": "overhead", "tool": "subagent", "handoff": "subagent",
    "subtask": "agent",
}  # fmt: skip
_OVERHEAD_ORIGINS = ("scorer", "environment", "approval", "review", "sentinel", "setup")


@dataclass(slots=True, eq=False)
class Place:
    """A conversation, if any request is made in it. `key` is set when that happens."""

    kind: Kind = "agent"
    name: str = ""
    outer: "Place | None" = None
    key: str | None = None
    sides: dict[str, "Place"] = field(default_factory=dict)

    def inner(self, kind: Kind, name: str) -> "Place":
        """All within overhead is overhead, and a subagent's fork is a subagent."""
        is_inherited = self.kind == "overhead" or kind == "agent"
        return Place(self.kind if is_inherited else kind, name, self)

    def side(self, kind: Kind, name: str) -> "Place":
        if name not in self.sides:
            self.sides[name] = self.inner(kind, name)
        return self.sides[name]


def placed(events: list[Event], home: Place) -> Iterator[tuple[Event, Place]]:
    """Each model call, compaction and unknown holder of output, with its conversation."""
    spans: dict[str | None, Place] = {}
    unspanned = home
    for event in events:
        place = spans.get(event.span_id, unspanned)
        match event.event:
            case "span_begin":
                outer, kind = spans.get(event.parent_id, home), _KINDS.get(text(event.type))
                name = text(event.name) or text(event.type) or ""
                spans[text(event.id) or ""] = outer.inner(kind, name) if kind else outer
                # A handoff's tool is called "transfer_to_…", and the agent within has the name.
                if event.type == "agent" and outer.kind == "subagent" and outer.key is None:
                    outer.name = name
            case "step" if event.type == "scorer":
                # Logs from before there were spans.
                name = text(event.name) or "scorer"
                unspanned = home.inner("overhead", name) if event.action == "begin" else home
            case "model":
                yield event, _caller(event, place)
            case "compaction":
                yield event, place.sides.get(text(event.role) or "", place)
            case _ if event.events:
                name = text(event.function) or text(event.name) or event.event
                inner = place.inner(_KINDS.get(event.event, "subagent"), name)
                yield from placed(event.events, inner)
            case _ if event.output:
                yield event, place


def _caller(event: Event, place: Place) -> Place:
    """A call beside the agent's, in the agent's own span, has a context of its own."""
    origin, role = text(event.origin) or "agent", text(event.role)
    if place.kind == "overhead" or origin == "compaction":
        return place
    if origin in _OVERHEAD_ORIGINS or role == "grader":
        return place.side("overhead", role or origin)
    if place.kind == "subagent":
        return place
    if origin != "agent" or event.utility:
        return place.side("subagent", "helper" if origin == "agent" else origin)
    return place.side("agent", role) if role else place
