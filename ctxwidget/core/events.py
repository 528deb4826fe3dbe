"""What the ledger's writer is told, in terms that no provider owns.

Every event may give `agent`, the id of the subagent that it is about, and `at`, its time in seconds
since the epoch. A mark that gives an `id` takes effect once, however often it is seen.
"""

from collections.abc import Container, Mapping, Sequence
from typing import Any, Literal

import msgspec

from .caching import CacheUse
from .contents import Contents, ItemFields
from .records import CompactionStatus, Outcome, Placement, Record, Share, TotalsRole
from .usage import Usage


class Event(msgspec.Struct, kw_only=True, gc=False):
    agent: str | None = None
    at: float | None = None


class Pass(msgspec.Struct, frozen=True, gc=False):
    """One sampling pass of a request. Only an "answer" is context; all are processed.

    With `is_sum` it may stand for several passes, so as context it is an upper bound.
    """

    role: Literal["answer", "summary", "aside"]
    usage: Usage
    model: str | None = None
    is_free: bool = False
    is_sum: bool = False


class RequestUpdated(Event, kw_only=True):
    """News about a request: the one with this `id`, else the one that the input is at.

    An `id` that is new begins a request. Whatever is left out keeps its value.

    Attributes:
        usage: Counts so far. They replace earlier ones, field by field.
        passes: Every pass of the request, where the provider lists them.
        is_sum: `usage` adds up passes that are not listed, so as context it is an upper bound.
        is_summary: The request summarises the history: it is billed and is not context.
        is_aside: It is billed, and is no context and no part of a turn, like an embedding.
        is_unbilled: The counts are a reading only, as from a status line.
        awaits_totals: Its conversation is billed at once; the overall bill waits for the totals.
        calls_tool: The response calls a tool, so the turn goes on.
        outcome: How it ended. `None` while it is in flight.
        cost: What a gateway says that it cost, in US dollars.
        session: The harness session whose `TotalsReported` will include it.
        hint: A code for what was unusual about it, such as why it has no usage. "" clears it.
        has_final_usage: Nothing more is billed, even if it did not complete or a count is absent.
        seller, tier, speed, region: Its `Terms`.
        prices: What its format lists for its model. The recorder adds these.
        itemised: Counts that have a rate of their own. They replace earlier ones, name by name.
        link: The name by which a later request can go on from it, where that is not `id`.
        cache_use: What is stated of its cache. Whatever is at its default keeps its value.
        stamp: What tells a response with no id from others with equal counts, such as its time.
        error: Why it failed, where the input's event holds more than this request.
        reply: Its answer for the request parser, where the input's event holds more than that.
    """

    id: str | None = None
    model: str | None = None
    usage: Usage | None = None
    passes: Sequence[Pass] = ()
    is_sum: bool = False
    is_summary: bool = False
    is_aside: bool = False
    is_unbilled: bool = False
    awaits_totals: bool = False
    calls_tool: bool = False
    outcome: Outcome | None = None
    cost: float | None = None
    session: str | None = None
    hint: str | None = None
    has_final_usage: bool = False
    seller: str | None = None
    tier: str | None = None
    speed: str | None = None
    region: str | None = None
    prices: tuple[tuple[str, float], ...] = ()
    itemised: Mapping[str, int] | None = None
    link: str | None = None
    cache_use: CacheUse | None = None
    stamp: str | None = None
    error: str | None = None
    reply: Any = None


class RequestStarted(RequestUpdated, kw_only=True):
    """A request begins, perhaps with no id yet. A whole response is this event with an outcome.

    Attributes:
        request: The body that was sent, for the format's request parser. The recorder reduces it
            to the fields that follow it, and keeps none of it.
        answers_tool: The prompt ends with a tool's result, so the turn goes on even if the call
            was written in prose.
        started_at: When it was sent, if that was before `at`.
    """

    request: Any = None
    contents: Contents | None = None
    asked_model: str | None = None
    asked_window: int | None = None
    least_prompt: int = 0
    answers_tool: bool = False
    started_at: float | None = None


class RequestWithdrawn(Event, kw_only=True):
    """The request that the input has only announced is recorded elsewhere, or was never sent.

    With an `id` it is that one, which stood in for others that have now been recorded.
    """

    id: str | None = None


class LoggedRequest(msgspec.Struct, gc=False):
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


class RequestsLogged(Event, kw_only=True):
    """Requests that followed one another with no other news between them."""

    requests: list[LoggedRequest]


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
        is_before_input: All of it was processed before its input began.
        opened_at: The seq of the first request that its input has shown since the report before.
        leaves_out: The seqs of later requests, which another form has recorded already.
    """

    session: str
    table: Sequence[Share]
    new: Sequence[Share] | None = None
    is_first_of_process: bool = False
    ends_turn: bool = False
    id: str | None = None
    role: TotalsRole = "cover"
    is_before_input: bool = False
    opened_at: int | None = None
    leaves_out: Container[int] = ()


class RequestsCovered(Event, kw_only=True):
    """The requests with these ids are in totals that were billed before they were seen."""

    ids: Sequence[str]


class SessionForked(Event, kw_only=True):
    """`session` began as a copy of `origin`, so it may repeat its requests or its totals."""

    session: str
    origin: str
    last_copy: str | None = None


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
    """Later events belong to the conversation `key`, or with `None` to the input's own again.

    With `is_main`, the gauge moves there at the next request. A user's label outranks all this.
    """

    key: str | None
    by: Placement
    is_main: bool = False


class ConversationBegun(Event, kw_only=True):
    """The conversation `key` begins, unless it has. Its `name` gets a number if that is taken."""

    key: str
    name: str
    parent: str | None = None
    is_guess: bool = False
    keyed_with: int | None = None
    is_overhead: bool = False


class MainChosen(Event, kw_only=True):
    """The gauge is to show the conversation `key`. Only the user can undo the user's choice."""

    key: str
    by_user: bool = False


class SubagentSeen(Event, kw_only=True):
    """The subagent `agent` began or ended. Its `parent` is a subagent, or by default the root."""

    name: str | None = None
    parent: str | None = None
    outcome: Outcome | None = None
    handed_back: int | None = None


class SubagentResumed(Event, kw_only=True):
    """The subagent `agent` goes on after it was taken to have ended."""


class SubagentJudged(Event, kw_only=True):
    """The subagent `agent` is now only a guess, or is one no longer."""

    is_guess: bool


class SubagentAdopted(Event, kw_only=True):
    """The conversation `agent` seems to have been a subagent of `parent`, and is named anew."""

    name: str
    parent: str


class SubagentDisowned(Event, kw_only=True):
    """`agent` was wrongly taken for a subagent, and is a conversation of its own called `name`."""

    name: str


class ItemsAppended(Event, kw_only=True):
    """A harness added these to the history; the next request's prompt holds them.

    With `is_all` the harness has edited its history, and these are all that it now holds.
    """

    items: Sequence[ItemFields]
    id: str | None = None
    is_all: bool = False


class PartsStated(Event, kw_only=True):
    """A harness's own breakdown of the window: (kind, tool, tokens) for each part."""

    parts: Sequence[tuple[str, str | None, int]]


class InputEnded(Event, kw_only=True):
    """Nothing more will come, so requests in flight end with `outcome`."""

    outcome: Outcome = "incomplete"


class RecordingStopped(Event, kw_only=True):
    """Whatever was being recorded, by any input, will not be finished."""


class ChangeInterrupted(Event, kw_only=True):
    """A change that began at the seq `since` was cut short, as by Ctrl-C, at any step."""

    since: int


class Noticed(Event, kw_only=True):
    """Something was missed or is in doubt. `notices` lists the kinds.

    It may add to the count of a like notice, but to none from before the seq `since`. `session` is
    the harness session whose next totals will cover it.
    """

    since: int = 0
    kind: str
    about: str = ""
    count: int = 1
    session: str | None = None


class RecordsRestored(Event, kw_only=True):
    """Records that were made earlier, or revisions of them, from a file or another ledger."""

    records: Sequence[Record]
