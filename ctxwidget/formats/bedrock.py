"""Amazon Bedrock's Converse API. Its responses have no id, and only the URL names the model."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ..core.events import Event, RequestUpdated
from ..core.usage import NO_USAGE, Usage
from .provider import ProviderDecoder
from .wire import Count, convert, field, first_count, listed, text

_SEQUELS = frozenset(("contentBlockStart", "contentBlockDelta", "contentBlockStop", "messageStop"))
_FAILURES = frozenset(
    ("internalServerException", "modelStreamErrorException", "validationException",
     "throttlingException", "serviceUnavailableException")
)  # fmt: skip


class _CacheWrite(msgspec.Struct, rename="camel"):
    ttl: str | None = None
    input_tokens: Count = 0


class _Usage(msgspec.Struct, rename="camel"):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_write_input_tokens: Count | None = None
    cache_read_input_token_count: Count | None = None
    cache_write_input_token_count: Count | None = None
    cache_details: list[_CacheWrite] | None = None


class BedrockDecoder(ProviderDecoder):
    format = "bedrock"
    paths = ("/converse", "/converse-stream")

    @classmethod
    def recognises(cls, event: object) -> bool:
        if not isinstance(event, dict):
            return False
        return "messageStart" in event or _is_whole(event) or cls.continues(event)

    @classmethod
    def continues(cls, event: object) -> bool:
        if not isinstance(event, dict) or len(event) != 1:
            return False
        ((name, body),) = event.items()
        if name == "metadata":
            return isinstance(body, dict) and ("usage" in body or "metrics" in body)
        return name in _SEQUELS or name in _FAILURES

    def skips(self, event: Any) -> bool:
        return self._is_open and type(event) is dict and "contentBlockDelta" in event

    def _read(self, event: object) -> Iterator[Event]:
        if not isinstance(event, dict):
            return
        if _is_whole(event):
            self._is_open = False
            blocks = listed(field(field(event.get("output"), "message"), "content"))
            yield self._end(event, **_tool_use(blocks, event.get("stopReason")))
        elif "messageStart" in event:
            self._is_open = False
            yield self._news()
        elif not self.continues(event):
            return
        elif "metadata" in event:
            yield self._end(event["metadata"])
        elif not _FAILURES.isdisjoint(event):
            yield self._news(outcome="failed")
        else:
            (body,) = event.values()
            yield self._news(**_tool_use([field(body, "start")], field(body, "stopReason")))

    def _end(self, body: object, **facts: bool) -> RequestUpdated:
        router = field(field(body, "trace"), "promptRouter")
        routed_to = text(field(router, "invokedModelId"))
        return self._news(
            model=routed_to and routed_to.rpartition("/")[2],
            usage=_usage(field(body, "usage")),
            outcome="completed",
            **facts,
        )


def _is_whole(event: dict[str, object]) -> bool:
    return "stopReason" in event or (
        "output" in event and field(event.get("usage"), "inputTokens") is not None
    )


def _tool_use(blocks: Any, stop_reason: object) -> dict[str, bool]:
    calls = filter(None, (field(block, "toolUse") for block in blocks))
    on_server = [field(call, "type") == "server_tool_use" for call in calls]
    return {"calls_tool": stop_reason == "tool_use" or not all(on_server), "is_sum": any(on_server)}


def _usage(stated: object) -> Usage | None:
    counts = convert(stated or {}, _Usage)
    written = first_count(counts.cache_write_input_tokens, counts.cache_write_input_token_count)
    for_an_hour = sum(each.input_tokens for each in counts.cache_details or () if each.ttl == "1h")
    usage = Usage(
        counts.input_tokens,
        first_count(counts.cache_read_input_tokens, counts.cache_read_input_token_count),
        written,
        counts.output_tokens,
        cache_write_1h=min(for_an_hour, written or 0) or None,
    )
    return None if usage == NO_USAGE else usage
