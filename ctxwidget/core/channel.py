"""One ordered run of events, such as a response's stream or a harness's output."""

import time
from dataclasses import dataclass, field

from .contents import ItemFields
from .records import LATEST_TIME, Venue

DEFAULT_CONVERSATION = "main"


@dataclass(slots=True, eq=False)
class Channel:
    """Where events come from, and how far that input has got.

    Attributes:
        conversation: The key of the conversation that its events belong to.
        is_live: Events happen as they arrive, so the clock gives their time.
        is_one_request: It was seen to be a request of its own, whatever id the response has.
        is_summary: The user said that its requests summarise the history.
        entered: The key of a conversation that the input itself named, in place of that one.
        current: By conversation, the seq of the request that the input is at.
        items: By conversation, what was appended to the history since its last request.
        opened_at: The ledger's next seq when a harness last opened its session.
    """

    format: str
    conversation: str = DEFAULT_CONVERSATION
    venue: Venue = "api"
    is_live: bool = True
    is_one_request: bool = False
    is_summary: bool = False
    entered: str | None = None
    current: dict[str, int] = field(default_factory=dict)
    items: dict[str, list[ItemFields]] = field(default_factory=dict)
    opened_at: int = 0

    def time_of(self, stated: float | None) -> float | None:
        if stated is not None and 0 <= stated <= LATEST_TIME:
            return stated
        return time.time() if self.is_live else None
