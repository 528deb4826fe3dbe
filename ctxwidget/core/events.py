"""What decoders tell the core, in terms that no provider owns.

Every event may give `agent`, the id of the subagent that it is about, and `at`, its time in seconds
since the epoch. A mark that gives an `id` takes effect once, however often it is seen.
"""

from collections.abc import Sequence
from typing import Literal

import msgspec

from .contents import Contents, ItemFields
from .records import CompactionStatus, Outcome, Share
from .usage import Usage


class Event(msgspec.Struct, kw_only=True, gc=False):
    agent: str | None = None
    at: float | None = None


class Pass(msgspec.Struct, frozen=True, gc=False):
    """One sampling pass of a request. Only an "answer" is context; all are billed."""

    role: Literal["answer", "summary", "aside"]
    usage: Usage
    model: str | None = None


class RequestUpdated(Event, kw_only=True):
    """News about a request: the one with this `id`, else the one that the input is at.

    An `id` that is new begins a request. Whatever is left out keeps its value.

    Attributes:
        usage: Counts so far. They replace earlier ones, field by field.
        passes: Every pass of the request, where the provider lists them.
        is_sum: `usage` adds up passes that are not listed, so as context it is an upper bound.
        is_summary: The request summarises the history: it is billed and is not context.
        is_unbilled: The counts are a reading only, as from a status line.
        awaits_totals: Its conversation is billed at once; the overall bill waits for the totals.
        calls_tool: The response calls a tool, so the turn goes on.
        outcome: How it ended. `None` while it is in flight.
        cost: What a gateway says that it cost, in US dollars.
        session: The harness session whose `TotalsReported` will include it.
        hint: The code of advice for the user.
    """

    id: str | None = None
    model: str | None = None
    usage: Usage | None = None
    passes: Sequence[Pass] = ()
    is_sum: bool = False
    is_summary: bool = False
    is_unbilled: bool = False
    awaits_totals: bool = False
    calls_tool: bool = False
    outcome: Outcome | None = None
    cost: float | None = None
    session: str | None = None
    hint: str | None = None


class RequestStarted(RequestUpdated, kw_only=True):
    """A request begins, perhaps with no id yet. A whole response is this event with an outcome.

    `model` of a request with no id and no usage is the model that was asked for.
    """

    contents: Contents | None = None


class Step(msgspec.Struct, gc=False):
    """A completed request of one pass, with an id and a prompt count, as most in a log are.

    Attributes:
        items: What was appended to the history since the request before.
        is_announced: The harness said at `started_at` that it was sending a request.
    """

    id: str
    model: str
    usage: Usage
    source: Literal["usage", "iterations"]
    calls_tool: bool
    session: str
    items: list[ItemFields]
    is_announced: bool
    started_at: float
    ended_at: float


class StepsTaken(Event, kw_only=True):
    """Requests that followed one another with no other news between them."""

    steps: list[Step]


class TurnStarted(Event, kw_only=True):
    """The user sent a prompt. From here on, marks alone decide where turns end."""

    id: str | None = None


class TurnEnded(Event, kw_only=True):
    """A turn is over. `total` is the harness's sum for it, and `last_pass` its final reading."""

    outcome: Outcome = "completed"
    total: Usage | None = None
    last_pass: Usage | None = None
    id: str | None = None


class SessionOpened(Event, kw_only=True):
    """A harness is ready for a prompt. What it left unfinished before this stays unfinished."""

    id: str | None = None


class TotalsReported(Event, kw_only=True):
    """A harness's running totals for a session, by model, all agents included.

    Attributes:
        new: What was processed since the report before, where the harness says so.
        is_first_of_process: No earlier report came from this process.
        ends_turn: The report is all that tells of a turn, which is the session's increase.
    """

    session: str
    table: Sequence[Share]
    new: Sequence[Share] | None = None
    is_first_of_process: bool = False
    ends_turn: bool = False
    id: str | None = None


class CompactionSeen(Event, kw_only=True):
    """A compaction began or ended. `is_inline` is one that the request in flight goes on from."""

    status: CompactionStatus
    trigger: str | None = None
    pre_tokens: int | None = None
    post_tokens: int | None = None
    is_inline: bool = False
    inferred: bool = False
    id: str | None = None


class ConversationCleared(Event, kw_only=True):
    id: str | None = None


class ModelStated(Event, kw_only=True):
    """A harness names the conversation's model. Names on its responses then change nothing."""

    model: str


class CapacityStated(Event, kw_only=True):
    """The window of `model`. With no model, it is a guess for a conversation that names none."""

    model: str | None
    tokens: int


class ThresholdStated(Event, kw_only=True):
    """The size at which the conversation is compacted, or `None` if that is switched off."""

    tokens: int | None


class ConversationEntered(Event, kw_only=True):
    """Later events belong to the conversation `name`, or with `None` to the input's own again."""

    name: str | None
    is_main: bool = False


class SubagentSeen(Event, kw_only=True):
    """The subagent `agent` began or ended. Its `parent` is a subagent, or by default the root."""

    name: str | None = None
    parent: str | None = None
    outcome: Outcome | None = None
    handed_back: int | None = None


class ItemsAppended(Event, kw_only=True):
    """A harness added these to the history; the next request's prompt holds them."""

    items: Sequence[ItemFields]
    id: str | None = None


class PartsStated(Event, kw_only=True):
    """A harness's own breakdown of the window: (kind, tool, tokens) for each part."""

    parts: Sequence[tuple[str, str | None, int]]


class InputEnded(Event, kw_only=True):
    """Nothing more will come, so requests in flight end with `outcome`."""

    outcome: Outcome = "incomplete"
