"""Naming a request, and saying what filled it and why it missed the cache."""

from ..analysis.answers import answers_for
from ..core.meter import Meter
from ..core.records import Request
from ..view.words import percent

_MOST_PARTS = 4
_PARTS = {
    "system": "system prompt",
    "tools": "tool definitions",
    "user": "user messages",
    "assistant": "assistant messages",
    "tool_call": "tool calls",
    "tool_result": "tool results",
}
_PARTS_OF_TOOL = {"tool_result": "results of {}", "tool_call": "calls of {}"}
_CAUSES = {
    "system_changed": "the system prompt changed",
    "tools_changed": "the tools changed",
    "history_edited": "the history was edited",
    "model_changed": "the model changed",
    "settings_changed": "a setting changed",
    "expired": "the cache had expired",
    "compaction": "the history was compacted",
}


def name_of(meter: Meter, request: Request) -> str:
    """Such as "request 7 (turn 2, claude-sonnet-4-6)". The number is the one in `to_frame`."""
    history = meter.ledger.histories[request.conversation]
    conversation = None if history is meter.ledger.main else history.declaration.name
    details = filter(None, (conversation, f"turn {request.turn}", request.model))
    return f"request {meter.ledger.number_of(request.seq)} ({', '.join(details)})"


def what_filled(meter: Meter, request: Request) -> list[str]:
    answers = answers_for(meter)
    split = answers.split(request.seq)
    if split is None:
        return []
    if split.culprit is None:
        return ["What filled it is not known, as its prompt was not seen. Use monitor.watch()."]
    parts = [
        f"{name_of_part(each.kind, each.tool)} {each.tokens:,} ({percent(split.share(each))})"
        for each in split.parts[:_MOST_PARTS]
    ]
    lines = [f"What filled it{'' if split.is_stated else ' (estimated)'}: {', '.join(parts)}."]
    added = [each for each in answers.changes(request.seq) if each.change == "added"]
    is_first = meter.ledger.histories[request.conversation].requests[0] == request.seq
    if added and not is_first:
        news = (
            f"{name_of_part(each.kind, each.tool)} +{each.tokens:,}" for each in added[:_MOST_PARTS]
        )
        lines.append(f"New since the request before: {', '.join(news)}.")
    return lines


def why_it_missed(meter: Meter, request: Request) -> list[str]:
    miss = answers_for(meter).cache_miss(request.seq)
    if miss is None:
        return []
    cause = f", as {_CAUSES[miss.cause]}" if miss.cause in _CAUSES else ""
    return [f"It paid again for {miss.tokens:,} tokens that had been cached{cause}."]


def name_of_part(kind: str, tool: str | None) -> str:
    return (
        _PARTS_OF_TOOL[kind].format(tool)
        if tool and kind in _PARTS_OF_TOOL
        else _PARTS.get(kind, kind)
    )
