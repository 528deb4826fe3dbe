"""The answer to `get_context_usage`: the compaction threshold, and what fills the window."""

from collections.abc import Iterator

import msgspec

from ...core.events import Event, PartsStated, ThresholdStated
from ..fields import Count, convert, field


class _Category(msgspec.Struct, gc=False):
    name: str = ""
    tokens: Count = 0
    kind: str | None = None


class _Tool(msgspec.Struct, rename="camel", gc=False):
    name: str
    call_tokens: Count = 0
    result_tokens: Count = 0


class _Messages(msgspec.Struct, rename="camel", gc=False):
    user_message_tokens: Count = 0
    assistant_message_tokens: Count = 0
    attachment_tokens: Count = 0
    tool_calls_by_type: list[_Tool] = []


class _Answer(msgspec.Struct, rename="camel", gc=False):
    categories: list[_Category] = []
    message_breakdown: _Messages | None = None
    auto_compact_threshold: Count | None = None
    is_auto_compact_enabled: bool = True


def is_context_usage(answer: object) -> bool:
    return field(answer, "categories") is not None and field(answer, "totalTokens") is not None


def read_context_usage(event: object) -> Iterator[Event]:
    answer = convert(event, _Answer)
    threshold = answer.auto_compact_threshold if answer.is_auto_compact_enabled else None
    yield ThresholdStated(tokens=threshold or None)
    yield PartsStated(parts=[part for part in _parts(answer) if part[2]])


def _parts(answer: _Answer) -> Iterator[tuple[str, str | None, int]]:
    for category in answer.categories:
        if category.kind == "used" and category.name != "Messages":
            yield "tools" if "tools" in category.name.lower() else "system", None, category.tokens
    if messages := answer.message_breakdown:
        yield "system", None, messages.attachment_tokens
        yield "user", None, messages.user_message_tokens
        yield "assistant", None, messages.assistant_message_tokens
        for tool in messages.tool_calls_by_type:
            yield "tool_call", tool.name, tool.call_tokens
            yield "tool_result", tool.name, tool.result_tokens
