"""What unfolds under the gauge, now or as of a request."""

import msgspec

from ..analysis.answers import answers_for
from ..core.bills import Bill
from ..core.history import History
from ..core.meter import Meter
from .agents import MOST_AGENTS, ConversationRow, agents_beside
from .figures import Charge, trimmed

_LISTED = 6
_PARTS = 14


class Details(msgspec.Struct, kw_only=True):
    """Each list holds short rows: see `js/src/monitor/frame.ts` for their columns."""

    billed: Charge
    agents: list[ConversationRow] = []
    agent_count: int = 0
    forecast: tuple[int, int, str, int, float] | None = None
    is_stated: bool = False
    parts: list[tuple[str, str | None, int, float | None]] = []
    other_parts: tuple[int, int, float | None] | None = None
    changes: list[tuple[str, str | None, int, int]] = []
    largest: list[tuple[str, str | None, int, int]] = []
    misses: list[tuple[str, int, int, float | None]] = []


def details_of(
    meter: Meter, history: History, billed: Bill, upto: int | None, agents: int = MOST_AGENTS
) -> Details:
    answers = answers_for(meter)
    details = Details(billed=Charge.of(billed))
    details.agents, details.agent_count = agents_beside(meter, history, upto, agents)
    details.misses = [
        (each.cause, each.requests, each.tokens, trimmed(each.cost))
        for each in answers.miss_totals(history, upto)
    ]
    if forecast := answers.forecast(history, upto):
        low, high, growth = forecast.low, forecast.high, round(forecast.growth)
        details.forecast = (low, high, forecast.until, growth, forecast.confidence)
    measured = history.latest_reading(upto)
    if measured and meter.context(history, upto).tokens is not None:
        _add_contents(details, meter, measured.seq)
    return details


def _add_contents(details: Details, meter: Meter, seq: int) -> None:
    answers = answers_for(meter)
    split = answers.split(seq)
    if split is None or split.culprit is None:
        return
    details.is_stated = split.is_stated
    details.parts = [
        (part.kind, part.tool, part.tokens, trimmed(split.share(part)))
        for part in split.parts[:_PARTS]
    ]
    if rest := split.parts[_PARTS:]:
        share = trimmed(sum(map(split.share, rest)))
        details.other_parts = (len(rest), sum(part.tokens for part in rest), share)
    details.changes = [
        (each.kind, each.tool, each.tokens if each.change == "added" else -each.tokens, each.items)
        for each in answers.changes(seq)[:_LISTED]
    ]
    details.largest = [
        (each.kind, each.tool, each.tokens, meter.ledger.number_of(each.since))
        for each in answers.largest(seq)
    ]
