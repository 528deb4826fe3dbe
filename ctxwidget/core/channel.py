"""How far one input has got: a response's stream, a harness's output, a trace or a file."""

import time
from dataclasses import dataclass, field

from .contents import ItemFields
from .events import RequestUpdated
from .records import LATEST_TIME, NO_TERMS, Placement, Terms, Venue

DEFAULT_CONVERSATION = "main"
# How the key begins of a conversation of calls beside the agent's, such as embeddings.
SIDE = "side/"


@dataclass(slots=True, eq=False)
class Channel:
    """What the writer must know of an input, since its later events name no request.

    Attributes:
        label: The key of the conversation that the user gave it to.
        is_summary: The user said that its requests summarise the history.
        is_live: Events happen as they arrive, so the clock gives their time.
        is_one_request: It was seen to be a request of its own, whatever id the response has.
        terms: What is known of its seller before any response.
        home: The key of its conversation if nothing places it elsewhere.
        entered: The key of the conversation that it was last placed in, and `entered_by` how.
        inferred: The key of the latest conversation that a request's body placed it in.
        takes_gauge: The entered conversation becomes the main one at its next request.
        current: By conversation, the seq of the request that the input is at.
        latest: The seq of the request that its latest news was about.
        held: The news so far of a response that has the id of a completed one.
        items: By conversation, what was appended to the history since its last request.
        restated: The conversations whose `items` are their whole history.
        edited: By conversation, the ranges of its last prompt, once its history has been edited.
        opened_at: The ledger's next seq when a harness last opened its session.
    """

    format: str
    venue: Venue = "api"
    label: str | None = None
    is_summary: bool = False
    is_live: bool = True
    is_one_request: bool = False
    terms: Terms = NO_TERMS
    home: str = DEFAULT_CONVERSATION
    entered: str | None = None
    entered_by: Placement = "default"
    inferred: str | None = None
    takes_gauge: bool = False
    current: dict[str, int] = field(default_factory=dict)
    latest: int | None = None
    held: list[RequestUpdated] = field(default_factory=list)
    items: dict[str, list[ItemFields]] = field(default_factory=dict)
    restated: set[str] = field(default_factory=set)
    edited: dict[str, tuple[int, ...]] = field(default_factory=dict)
    opened_at: int = 0

    @property
    def conversation(self) -> str:
        return self.label or self.entered or self.home

    def placement(self, agent: str | None) -> Placement:
        """What puts the input's next request, or that of the subagent `agent`, where it goes."""
        if self.venue == "harness":
            return "harness"
        if self.label is not None and agent is None:
            return "label"
        return self.entered_by if agent is None else "span"

    def time_of(self, stated: float | None) -> float | None:
        if stated is not None and 0 <= stated <= LATEST_TIME:
            return stated
        return time.time() if self.is_live else None
