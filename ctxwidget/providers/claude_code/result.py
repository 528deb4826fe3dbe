"""The `result` line, which ends a turn and reports the session's totals."""

from collections.abc import Iterator

import msgspec

from ...core.events import Event, TotalsReported, TurnEnded
from ...core.records import Outcome
from ..anthropic.usage import AnthropicUsage
from ..fields import convert, field
from .model_usage import Table, shares, window_under_another_key, windows

# The harness stopped between requests, so the last one stands.
_ORDERLY_STOPS = (
    "max_turns", "aborted_tools", "hook_stopped", "stop_hook_prevented", "tool_deferred",
    "error_max_turns", "error_max_budget_usd", "error_max_structured_output_retries",
)  # fmt: skip


class _Result(msgspec.Struct, gc=False):
    uuid: str | None = None
    subtype: str | None = None
    is_error: bool = False
    terminal_reason: str | None = None
    num_turns: int | None = None
    result_index: int | None = None
    usage: AnthropicUsage | None = None
    model_usage_since_last_result: Table | None = None


def read_result(line: object, session: str, model: str | None) -> Iterator[Event]:
    result = convert(line, _Result)
    table = convert(field(line, "modelUsage") or field(line, "model_usage") or {}, Table)
    yield from windows(table)
    # A result with no turns answers a slash command.
    if result.num_turns != 0:
        yield from window_under_another_key(table, model)
        yield _turn_end(result)
    new = result.model_usage_since_last_result
    yield TotalsReported(
        session=session,
        table=shares(table),
        new=None if new is None else shares(new),
        is_first_of_process=result.result_index == 0,
        id=result.uuid,
    )


def _turn_end(result: _Result) -> TurnEnded:
    ended = TurnEnded(outcome=_outcome(result), id=result.uuid)
    usage = result.usage
    if usage is not None and not usage.is_made_up():
        answers = [each.usage for each in usage.passes() if each.role == "answer"]
        ended.total = usage.counts() if usage.counts().total is not None else None
        ended.last_pass = answers[-1] if answers and answers[-1].prompt is not None else None
    return ended


def _outcome(result: _Result) -> Outcome:
    if result.terminal_reason == "aborted_streaming":
        return "cancelled"
    is_orderly = result.terminal_reason in _ORDERLY_STOPS or result.subtype in _ORDERLY_STOPS
    return "failed" if result.is_error and not is_orderly else "completed"
