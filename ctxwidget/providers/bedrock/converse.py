"""Amazon Bedrock's Converse API. Only boto3 adds an id, and only the URL names the model."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ...core.events import Event, RequestUpdated
from ...core.usage import NO_USAGE, Usage
from ...prompts.parser import ParsedRequest, RequestParser
from ...prompts.writer import PromptWriter, ReplyWriter, Role
from ..bodies import (
    Json,
    count,
    dig,
    lifetime,
    model_in,
    role_of,
    without_arn,
)
from ..charges import itemised, unusual
from ..decoder import ApiDecoder
from ..fields import Count, convert, field, first_count, listed, text
from ..schemas import schema_section

_SEQUELS = frozenset(("contentBlockStart", "contentBlockDelta", "contentBlockStop", "messageStop"))
# A prompt that is blocked reaches no model, so its counts are rightly 0.
_BLOCKED = "guardrail_intervened"
_FAILURES = frozenset(
    ("internalServerException", "modelStreamErrorException", "validationException",
     "throttlingException", "serviceUnavailableException")
)  # fmt: skip
_MEDIA = frozenset(("image", "document", "video", "audio"))


class _Tools(msgspec.Struct, gc=False, rename="camel"):
    tools: list[msgspec.Raw] | None = None
    tool_choice: Any = None


class _Body(msgspec.Struct, gc=False, rename="camel"):
    messages: list[msgspec.Raw] | None = None
    system: list[msgspec.Raw] | None = None
    tool_config: _Tools | None = None
    model_id: str | None = None
    inference_config: Any = None
    prompt_variables: Any = None
    output_config: Any = None
    additional_model_request_fields: Any = None


class BedrockParser(RequestParser):
    def parse(self, body: bytes, path: str) -> ParsedRequest | None:
        request = msgspec.json.decode(body, type=_Body)
        model = without_arn(request.model_id) if request.model_id else model_in(path)
        if model is None and (path or request.messages is None):
            return None
        tools = request.tool_config or _Tools()
        return ParsedRequest(
            [
                (_read_tool, tools.tools or ()),
                schema_section(
                    dig(request.output_config, "textFormat", "structure", "jsonSchema", "schema")
                ),
                (_read_system, request.system or ()),
                (_read_message, request.messages or ()),
            ],
            model,
            output_limit=count(dig(request.inference_config, "maxTokens")),
            forces_tool=dig(tools.tool_choice, "tool") is not None,
            has_hidden_part=request.prompt_variables is not None,
            may_be_shortened=bool(
                dig(request.additional_model_request_fields, "context_management")
            ),
        )

    def read_reply(self, writer: ReplyWriter, event: Json) -> None:
        started = dig(event, "contentBlockStart", "start")
        for block in [started] if started else dig(event, "output", "message", "content") or ():
            _read_block(writer, "assistant", block)


def _read_tool(writer: PromptWriter, tool: Json) -> None:
    if definition := tool.get("toolSpec") or tool.get("systemTool"):
        writer.tool(definition.get("name"), definition)
    elif point := tool.get("cachePoint"):
        writer.cache_mark(lifetime(point))


def _read_system(writer: PromptWriter, block: Json) -> None:
    _read_block(writer, "system", block)


def _read_message(writer: PromptWriter, message: Json) -> None:
    for block in message["content"]:
        _read_block(writer, role_of(message), block)


def _read_block(writer: PromptWriter, role: Role, block: Json) -> None:
    match block:
        case {"text": text}:
            writer.text(role, text)
        case {"toolUse": call}:
            writer.call(call.get("name"), call.get("toolUseId"), call.get("input"))
        case {"toolResult": result}:
            content = result.get("content") or ()
            media = [part for part in content if not _MEDIA.isdisjoint(part)]
            parts = [p.get("text", p.get("json", p)) for p in content if _MEDIA.isdisjoint(p)]
            writer.result(None, result.get("toolUseId"), parts, media)
        case {"reasoningContent": thought}:
            writer.reasoning(dig(thought, "reasoningText", "text"), thought.get("redactedContent"))
        case {"cachePoint": point}:
            writer.cache_mark(lifetime(point))
        case _ if not _MEDIA.isdisjoint(block):
            writer.media(block, text=dig(block, "document", "source", "text"))
        case _:
            writer.other(role, block)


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


class BedrockDecoder(ApiDecoder):
    format = "bedrock"
    paths = ("/converse", "/converse-stream")
    parser = BedrockParser()
    overflow_wordings = (r"input is too long for requested model",)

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
            reason = event.get("stopReason")
            yield self._end(event, has_final_usage=reason == _BLOCKED, **_tool_use(blocks, reason))
        elif "messageStart" in event:
            self._is_open = False
            yield self._news()
        elif not self.continues(event):
            return
        elif "metadata" in event:
            yield self._end(event["metadata"])
        elif not _FAILURES.isdisjoint(event):
            yield self._failure()
        else:
            (body,) = event.values()
            reason = field(body, "stopReason")
            facts = _tool_use([field(body, "start")], reason)
            yield self._news(has_final_usage=reason == _BLOCKED, **facts)

    def _end(self, body: object, **facts: bool) -> RequestUpdated:
        latency = field(field(body, "metrics"), "latencyMs")
        router = field(field(body, "trace"), "promptRouter")
        routed_to = text(field(router, "invokedModelId"))
        has_guardrail = field(field(body, "trace"), "guardrail") is not None
        return self._news(
            id=text(field(field(body, "ResponseMetadata"), "RequestId")),
            itemised=itemised(side_charges=int(has_guardrail)),
            model=routed_to and routed_to.rpartition("/")[2],
            usage=_usage(field(body, "usage")),
            seller="aws",
            tier=unusual(field(field(body, "serviceTier"), "type")),
            speed=unusual(field(field(body, "performanceConfig"), "latency")),
            stamp=None if latency is None else str(latency),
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
