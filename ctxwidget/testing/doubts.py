"""What keeps a run's figures from being trusted, however far within the limits they are."""

from collections.abc import Collection, Iterator, Sequence

from ..core.notices import is_gap
from ..core.records import Request
from ..following import FollowingMonitor
from ..runs.members import Member
from ..view.notices import Notice, notices_of
from ..view.words import Words
from .explaining import name_of
from .limits import OVERFLOW, SIMULATED, SMALL_COUNT, Limits

_ON_CONTEXT = {"max_context", "max_fraction"}
_DOUBTED = {SMALL_COUNT: _ON_CONTEXT, "unread_context": {*_ON_CONTEXT, "max_compactions"}}
_ON_BILL = {"max_billed", "max_cost", "min_cache_share"}
_UNMEASURED = "The run is not fully measured"
_ENDINGS = {
    "completed": "reported no usage",
    "incomplete": "ended without its final usage",
    "failed": "failed",
    "cancelled": "was cancelled",
}


def notices_in(run: Member) -> tuple[Notice, ...]:
    """Those about requests that another run made are left to that one."""
    with run.meter.lock:
        return notices_of(run.own.ledger.notices, Words("en"))


def doubts(
    run: Member, in_scope: Sequence[Request], limits: Limits, allow: Collection[str]
) -> Iterator[list[str]]:
    """The cause and the remedy of each. `in_scope` has the requests whose context is limited."""
    names, notices = limits.given().keys(), notices_in(run)
    requests = list(run.own.ledger.requests())
    if run.simulation and SIMULATED not in allow:
        yield ["The run is a replay, and no measurement.", to_allow(SIMULATED)]
    for notice in notices:
        if notice.kind == "outgrown" and notice.kind not in allow:
            yield [notice.message]
        elif notice.kind == "limit_reached" and notice.kind not in allow:
            yield [notice.message, to_allow(notice.kind)]
    if not run.meter.ledger.request_seqs:
        if not any(each.kind == "empty_log" and each.kind in allow for each in notices):
            remedy = "Run the agent inside `with monitor.watch():`, or feed or track its responses."
            yield ["No request was seen.", *([each.message for each in notices] or [remedy])]
            return
    elif (
        run.own is run.meter
        and not any(each.reading for each in in_scope)
        and (names & _ON_CONTEXT or run.own.billed().total is None)
    ):
        yield [f"{_UNMEASURED}: no request gave a reading of context."]

    messages: dict[str, list[str]] = {}
    # A local server that cut a prompt has billed what it read. Any other may be a recording.
    is_stale = any(each.cause == SMALL_COUNT for each in run.own.ledger.notices)
    doubted = _DOUBTED | ({SMALL_COUNT: _ON_CONTEXT | _ON_BILL} if is_stale else {})
    for notice in notices:
        is_in_the_way = notice.is_gap or names & doubted.get(notice.kind, set())
        if is_in_the_way and notice.kind not in allow:
            messages.setdefault(notice.kind, []).append(notice.message)
    for kind, lines in messages.items():
        first = next(filter(is_gap, requests), None) if kind == "no_usage" else None
        yield [_unmeasured(run, first) if first else f"{_UNMEASURED}.", *lines, to_allow(kind)]

    if OVERFLOW not in allow and (refused := [each for each in requests if each.hint == OVERFLOW]):
        which = name_of(run.meter, refused[0])
        others = f", and so were {len(refused) - 1:,} more" if len(refused) > 1 else ""
        yield [
            f"The prompt of {which} was refused as too long for the window{others}.",
            "Shorten the history before it is sent. suggestions() lists changes that make it fit.",
            to_allow(OVERFLOW),
        ]

    awaited = requests if names & _ON_BILL else in_scope
    if unfinished := next((each for each in awaited if each.status == "in_flight"), None):
        yield [
            f"{_UNMEASURED}: {name_of(run.meter, unfinished)} is still in flight.",
            "Read its response to the end before the check.",
        ]

    if isinstance(run.monitor, FollowingMonitor) and "unread_line" not in allow:
        for path in run.monitor._follower.half_written():
            yield [
                f"{_UNMEASURED}: {path.name} ends in the middle of a line.",
                "Let its writer finish before the check.",
                to_allow("unread_line"),
            ]

    if "no_usage" not in (*allow, *messages):
        unread = next((each for each in in_scope if _leaves_context_unknown(run, each)), None)
        if unread:
            cause = "The context at that request is not known. Run the agent again."
            yield [_unmeasured(run, unread), cause, to_allow("no_usage")]


def _leaves_context_unknown(run: Member, request: Request) -> bool:
    """For requests that are no gap in the bill: refused ones, and those in a harness's totals."""
    if request.status == "in_flight" or request.hint == OVERFLOW:
        return False
    if request.status == "completed":
        return request.reading is None
    # One that was refused or broken off is made good by a later one of its conversation.
    is_last = run.own.ledger.histories[request.conversation].latest() is request
    has_counts = request.reading is not None or request.usage.prompt is not None
    return is_last or not (has_counts or request.status == "failed")


def _unmeasured(run: Member, request: Request) -> str:
    return f"{_UNMEASURED}: {name_of(run.meter, request)} {_ENDINGS[request.status]}."


def to_allow(kind: str) -> str:
    return f'To accept this, pass allow="{kind}", or on the command line --allow {kind}.'
