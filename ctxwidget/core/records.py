"""The records of a ledger, which are also the lines of a saved file.

A record is immutable and is known by its `seq`. A later revision with the same `seq` replaces it.
Times are seconds since the epoch, or `None` where a file does not give them.
"""

from typing import Annotated, Literal

import msgspec

from .caching import USUAL_CACHE_USE, CacheRules, CacheUse
from .contents import Contents
from .usage import NO_USAGE, Usage

# "incomplete" is a request that ended without its final usage and gave no reason.
Outcome = Literal["completed", "incomplete", "failed", "cancelled"]
Source = Literal["iterations", "usage", "request_total", "turn_total"]
# A "loopback" server may be a proxy for a paid API; a "local" one runs the model itself.
Venue = Literal["api", "harness", "loopback", "local"]
CompactionStatus = Literal["in_progress", "completed", "failed"]
# What put a request in its conversation. "content" is inferred, and "default" is for want of any.
Placement = Literal["label", "harness", "span", "link", "content", "default"]

# What a harness's totals are to their session's requests. A "cover" is billed in their place. A
# "floor" is billed for what lies beyond them, and a "part" beside them. What a fork "inherited" is
# a part of its own session, and a floor of its origin's.
TotalsRole = Literal["cover", "floor", "part", "inherited"]

UPPER_BOUNDS: tuple[Source, ...] = ("request_total", "turn_total")

# The bounds are checked when a file is read.
LATEST_TIME = 7_258_118_400  # the year 2200
Time = Annotated[float, msgspec.Meta(ge=0, le=LATEST_TIME)]
Whole = Annotated[int, msgspec.Meta(ge=0, le=10**15)]
Cost = Annotated[float, msgspec.Meta(ge=0, le=10**15)]


class _Record(msgspec.Struct, frozen=True, omit_defaults=True, gc=False, tag_field="record"):
    seq: Whole


class Share(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """What one model processed, and what a harness says that it cost, in US dollars."""

    model: str | None
    usage: Usage
    cost: Cost | None = None


class Terms(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Who served a request and on what terms, as far as its traffic says.

    Attributes:
        seller: The price catalogue's id for whoever is paid, such as "aws" or "groq".
        tier: A class of service other than the usual one, such as "flex", "priority" or "batch".
        speed: A faster mode that is priced apart, such as "fast".
        region: Where it ran, if that was chosen.
        prices: What a third party's format lists for the model, in US dollars a million tokens.
        cache: How a third party's format says that its cache works.
    """

    seller: str | None = None
    tier: str | None = None
    speed: str | None = None
    region: str | None = None
    prices: tuple[tuple[str, Cost], ...] = ()
    cache: CacheRules | None = None


NO_TERMS = Terms()


class Request(_Record, frozen=True, tag="request"):
    """One request to a model.

    Attributes:
        kind: A "summary" is billed and is never context. A "reading" is context with no request
            to show for it, such as a turn's total. A "void" record was announced and never sent.
            An "aside", such as an embedding, is billed and is neither context nor part of a turn.
        usage: What it is billed.
        reading: What it says about context, if anything, and `source` is where that came from.
        shares: The bill of each pass, where it had several.
        window_model: The name under which to look its window up, where that is not `model`.
        session: The harness session whose running totals will include it.
        is_reported: Those totals have arrived, and stand in for it in the overall bill.
        is_merged: A later event left out the prompt counts, which are an earlier one's.
        hint: A code for what was unusual about it, such as why it has no usage.
        has_final_usage: Its usage is all that it is billed, though its status or a missing count
            would suggest otherwise. A refusal is billed nothing.
        itemised: Counts that have a rate of their own, by the price catalogue's name for them:
            tokens of a modality, which `usage` includes, and uses of a tool that has a fee.
        link: The name by which a later request can go on from it, where that is not `id`.
        asked_window: The window that it asked the server to run, as Ollama's `num_ctx` does.
        least_prompt: The fewest tokens that its body can be, or 0 if that is not known.
    """

    conversation: str
    turn: Whole
    format: str
    status: Outcome | Literal["in_flight"] = "in_flight"
    kind: Literal["request", "summary", "aside", "reading", "void"] = "request"
    id: str | None = None
    model: str | None = None
    window_model: str | None = None
    venue: Venue = "api"
    started_at: Time | None = None
    updated_at: Time | None = None
    usage: Usage = NO_USAGE
    reading: Usage | None = None
    source: Source | None = None
    shares: tuple[Share, ...] = ()
    cost: Cost | None = None
    calls_tool: bool = False
    session: str | None = None
    is_reported: bool = False
    contents: Contents | None = None
    hint: str | None = None
    is_merged: bool = False
    has_final_usage: bool = False
    terms: Terms = NO_TERMS
    itemised: tuple[tuple[str, Whole], ...] = ()
    placed_by: Placement = "default"
    link: str | None = None
    asked_window: Whole | None = None
    least_prompt: Whole = 0
    cache_use: CacheUse = USUAL_CACHE_USE


def place_name(session: str, size: int | str) -> str:
    """The id or link of the request after which the session's running total is `size`."""
    return f"{session}@{size}"


class Declaration(_Record, frozen=True, tag="conversation"):
    """A conversation's key and name. A subagent has a `parent`, and an `outcome` once it ends.

    Attributes:
        handed_back: An estimate of the tokens in the answer that a subagent gave its parent.
        is_guess: Nothing stated that it is a subagent. It began while its parent was waiting.
        keyed_with: The `secret_mark` of whoever's secret keyed its digests.
        is_overhead: It was stated to serve the experiment and not the agent, as a judge does, or
            it is a stated subagent of such a conversation.
    """

    key: str
    name: str
    parent: str | None = None
    outcome: Outcome | None = None
    handed_back: Whole | None = None
    is_guess: bool = False
    keyed_with: Whole | None = None
    is_overhead: bool = False

    @property
    def is_stated_subagent(self) -> bool:
        return self.parent is not None and not self.is_guess


class MainChoice(_Record, frozen=True, tag="main"):
    """The conversation that the main gauge shows from here on. The user's choice stays."""

    conversation: str
    by_user: bool = False


class TurnMark(_Record, frozen=True, tag="turn"):
    """A turn began or ended. `total` is a harness's own figure for a turn that ended."""

    conversation: str
    turn: Whole
    is_end: bool = False
    total: Usage | None = None
    id: str | None = None


class Compaction(_Record, frozen=True, tag="compaction"):
    """A conversation's history was replaced by a shorter one.

    Attributes:
        status: "in_progress", "completed" or "failed".
        trigger: What the harness or the user gave as the cause, such as "auto" or "manual".
        pre_tokens: The size before, as supplied.
        post_tokens: The size after, as supplied. It is not occupancy.
        inferred: Nobody reported it; a request's history was trimmed, summarised or edited.
    """

    conversation: str
    status: CompactionStatus
    trigger: str | None = None
    pre_tokens: Whole | None = None
    post_tokens: Whole | None = None
    inferred: bool = False
    at: Time | None = None
    # Readings with a lower seq are from before it.
    boundary: Whole = 0
    id: str | None = None

    def __repr__(self) -> str:
        return (
            f"Compaction(status={self.status!r}, trigger={self.trigger!r}, "
            f"pre_tokens={self.pre_tokens}, post_tokens={self.post_tokens}, "
            f"inferred={self.inferred})"
        )


class Clearing(_Record, frozen=True, tag="clear"):
    """A conversation was emptied."""

    conversation: str
    at: Time | None = None
    id: str | None = None


class Totals(_Record, frozen=True, tag="totals"):
    """A harness's running totals: as `stated`, and what they add to the bill.

    `added` was processed since the report before; `carried` before this input began.
    """

    conversation: str
    session: str
    stated: tuple[Share, ...]
    added: tuple[Share, ...] = ()
    carried: tuple[Share, ...] = ()
    at: Time | None = None
    id: str | None = None
    role: TotalsRole = "cover"


class Fork(_Record, frozen=True, tag="fork"):
    """A harness's `session` began as a copy of the session `origin`.

    `last_copy` is the id of the last request that its log repeats, where the log marks those.
    """

    session: str
    origin: str
    last_copy: str | None = None


class ModelChoice(_Record, frozen=True, tag="model"):
    """The model that a harness says the conversation uses, window suffix included."""

    conversation: str
    model: str


class Window(_Record, frozen=True, tag="window"):
    """A capacity that a provider or harness reported. With no `model` it is a last resort.

    It holds for requests with the `asked_window` that the model's latest one had.
    """

    model: str | None
    tokens: Whole
    asked_window: Whole | None = None


class Threshold(_Record, frozen=True, tag="threshold"):
    """The size at which a harness or server says that it compacts."""

    conversation: str
    tokens: Whole | None


class StatedParts(_Record, frozen=True, tag="parts"):
    """A harness's own estimate of what fills the window, in tokens by part."""

    conversation: str
    parts: tuple[tuple[str, str | None, Whole], ...]


class Incident(_Record, frozen=True, tag="notice"):
    """Something that the monitor missed or doubts, `count` times. `notices` lists the kinds.

    With a `session`, the count falls to 0 when that session's totals cover what was missed.
    """

    kind: str
    about: str = ""
    count: Whole = 1
    session: str | None = None


class Simulation(_Record, frozen=True, tag="simulation"):
    """The records are a replay's, and no measurement.

    Attributes:
        call: The call that made it, as text to paste.
        saving: US dollars less than the real run, if both have a price.
        margin: How many more steps the agent could take before that saving is gone.
        outgrown_at: The number of the first request whose prompt is larger than its window.
        accepted: By model, the largest prompt that it really took, which can refute a window.
        has_measured: Measured runs were merged with the replays.
    """

    call: str
    saving: float | None = None
    margin: Whole | None = None
    outgrown_at: Whole | None = None
    accepted: tuple[tuple[str | None, Whole], ...] = ()
    has_measured: bool = False

    def __repr__(self) -> str:
        return (
            f"Simulation(call={self.call!r}, saving={self.saving}, margin={self.margin}, "
            f"outgrown_at={self.outgrown_at})"
        )


Record = (
    Request
    | Declaration
    | MainChoice
    | TurnMark
    | Compaction
    | Clearing
    | Totals
    | Fork
    | ModelChoice
    | Window
    | Threshold
    | StatedParts
    | Incident
    | Simulation
)
