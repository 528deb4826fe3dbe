"""LangChain's messages, alone or as LangGraph and `astream_events` wrap them.

Unlike every stream on the wire, the counts of LangChain's chunks add up.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import astuple

from ..core.catalogue import seller_named
from ..core.events import Event, RequestUpdated
from ..core.recent import Recent
from ..core.usage import add_counts
from .anthropic.usage import (
    SERVER_TOOL_BLOCKS,
    SIDE_PASS_BLOCKS,
    TURN_GOES_ON,
    compactions_in,
    passed_on,
    seller_of,
)
from .charges import itemised, unusual
from .counts import Inclusive, gateway_cost, overlay
from .decoder import ApiDecoder
from .fields import Count, convert, field, first_count, listed, own_fields, text
from .gemini import charges as gemini
from .openai import charges as openai
from .openai.chat_usage import chat_counts

_CHUNK = "AIMessageChunk"
_TYPES = (
    "ai", _CHUNK, "human", "system", "tool", "function", "chat", "remove", "HumanMessageChunk",
    "ToolMessageChunk",
)  # fmt: skip
_FINISHES = ("finish_reason", "stop_reason", "stopReason", "done_reason")
_SERVER_TOOLS = SERVER_TOOL_BLOCKS | {"server_tool_call", "web_search_call"}
_TELLING_BLOCKS = _SERVER_TOOLS | SIDE_PASS_BLOCKS
_OWN_ID_PREFIXES = ("lc_", "run-")

Message = dict[str, Any]


class _Metadata(msgspec.Struct):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    total_tokens: Count | None = None
    input_token_details: dict[str, Count | None] | None = None
    output_token_details: dict[str, Count | None] | None = None


@dataclass(slots=True)
class _Stream:
    id: str | None
    counts: Inclusive
    calls_tool: bool = False
    has_finished: bool = False
    has_had_last: bool = False
    is_over: bool = False


class LangChainDecoder(ApiDecoder):
    format = "langchain"

    def __init__(self) -> None:
        super().__init__()
        self._latest = _Stream(None, Inclusive(), is_over=True)
        self._by_id: Recent[str, _Stream] = Recent()

    @classmethod
    def recognises(cls, event: object) -> bool:
        return next(_messages_in(event), None) is not None or _is_run_event(own_fields(event))

    def skips(self, event: Any) -> bool:
        if not self._is_open:
            return False
        try:
            chunk = (event[0] if type(event) is tuple else event).__dict__
            return (
                chunk["usage_metadata"] is None
                and chunk["chunk_position"] is None
                and chunk["id"] == self._latest.id
                # Every chunk names its provider; more than that may be news.
                and len(chunk["response_metadata"])
                == ("model_provider" in chunk["response_metadata"])
                and (self._latest.calls_tool or not chunk["tool_call_chunks"])
                and (type(chunk["content"]) is str or not _has_block(chunk, _TELLING_BLOCKS))
            )
        except (AttributeError, LookupError, TypeError):
            return False

    def finish(self) -> Iterator[Event]:
        if self._is_open and self._latest.has_finished:
            self._latest.is_over = True
            yield self._news(id=self._latest.id, outcome="completed", hint=_hint(self._latest))

    def _read(self, event: object) -> Iterator[Event]:
        for message in _messages_in(event):
            if message["type"] == _CHUNK:
                yield self._read_chunk(message)
            # A message with neither was written by hand, as an example in a prompt is.
            elif message["type"] == "ai" and (
                message.get("usage_metadata") or message.get("response_metadata")
            ):
                yield from self._read_whole(message)

    def _read_whole(self, message: Message) -> Iterator[Event]:
        # The provider's id is the one that `watch` sees too.
        own_id = text(message.get("id"))
        streamed = self._by_id.get(own_id or "")
        stated_id = text(field(message.get("response_metadata"), "id")) or own_id
        self._is_open = False
        if streamed:
            streamed.is_over = True
        whole = _Stream(
            streamed.id if streamed else stated_id, _whole_counts(message), is_over=True
        )
        usage = passed_on(field(message.get("response_metadata"), "usage"))
        news = self._describe(message, whole, hint=_hint(whole) if whole.counts.output else None)
        news.is_sum |= usage.ran_server_tools()
        if usage.iterations:
            news.passes, news.hint = usage.passes(), None
        news.is_summary = field(message.get("response_metadata"), "stop_reason") == "compaction"
        yield news
        yield from compactions_in(news.passes, whole.id)

    def _read_chunk(self, chunk: Message) -> RequestUpdated:
        stream = self._latest = self._stream_of(text(chunk.get("id")))
        counts, is_last = _counts(chunk), chunk.get("chunk_position") == "last"
        # Counts that come after the end are the sum of the chunks, which has their type and id.
        is_settled = stream.has_had_last and stream.counts.usage() is not None
        if not (is_settled or (stream.is_over and counts == stream.counts)):
            stream.counts = Inclusive(*map(add_counts, astuple(stream.counts), astuple(counts)))
        stream.has_had_last |= is_last
        metadata = chunk.get("response_metadata")
        stream.has_finished |= any(field(metadata, name) for name in _FINISHES)
        stream.is_over |= is_last or (stream.has_finished and counts.output is not None)
        return self._describe(chunk, stream, hint=_hint(stream) if stream.is_over else None)

    def _stream_of(self, chunk_id: str | None) -> _Stream:
        latest = self._latest
        stream = self._by_id.get(chunk_id or "")
        if stream is None and not latest.is_over and _may_share_a_stream(latest.id, chunk_id):
            stream = latest
        self._is_open = stream is not None
        stream = stream or _Stream(chunk_id, Inclusive())
        if chunk_id:
            self._by_id[chunk_id] = stream
        return stream

    def _describe(self, message: Message, stream: _Stream, hint: str | None) -> RequestUpdated:
        metadata = message.get("response_metadata")
        calls = ("tool_calls", "invalid_tool_calls", "tool_call_chunks")
        stream.calls_tool |= any(map(message.get, calls))
        stream.calls_tool |= field(metadata, "stop_reason") in TURN_GOES_ON
        return self._news(
            id=stream.id,
            model=text(field(metadata, "model_name")) or text(field(metadata, "model")),
            usage=stream.counts.usage(),
            is_sum=_has_block(message, _SERVER_TOOLS),
            calls_tool=stream.calls_tool,
            outcome="completed" if stream.is_over else None,
            cost=gateway_cost(field(metadata, "token_usage") or metadata),
            hint="passes_lost" if _has_block(message, SIDE_PASS_BLOCKS) else hint,
            **_charges(message, stream.id),
        )


def _messages_in(event: object, depth: int = 2) -> Iterator[Message]:
    """The messages in a message, a (chunk, metadata) pair, a graph's state or its update."""
    if isinstance(event, tuple):
        # With several modes or with subgraphs, LangGraph puts labels before the payload.
        for part in event if depth >= 0 else ():
            yield from _messages_in(part, depth - 1)
        return
    fields = own_fields(event)
    if _is_run_event(fields):
        payload = {"on_chat_model_stream": "chunk", "on_chat_model_end": "output"}
        if name := payload.get(fields["event"]):
            yield from _message(field(fields.get("data"), name))
    elif "type" in fields:
        yield from _message(event)
    elif "messages" in fields:
        for each in listed(fields["messages"]):
            yield from _message(each)
    elif isinstance(event, dict):
        for update in event.values():
            for each in listed(update.get("messages") if isinstance(update, dict) else None):
                yield from _message(each)


def _message(value: object) -> Iterator[Message]:
    """`value` as a dict if it is a message, or one as `message_to_dict` or `dumpd` writes it."""
    fields = own_fields(value)
    if fields.get("type") == "constructor":
        fields = own_fields(fields.get("kwargs"))
    elif fields.get("type") in _TYPES and "data" in fields:
        fields = own_fields(fields["data"])
    elif "response_metadata" not in fields and "usage_metadata" not in fields:
        return
    if fields.get("type") in _TYPES and "content" in fields:
        yield fields


def _is_run_event(fields: dict[str, Any]) -> bool:
    return "run_id" in fields and (text(fields.get("event")) or "").startswith("on_")


def _may_share_a_stream(first: str | None, second: str | None) -> bool:
    """Some integrations give one chunk the provider's id, and the rest LangChain's own."""
    if first is None or second is None:
        return True
    return first.startswith(_OWN_ID_PREFIXES) != second.startswith(_OWN_ID_PREFIXES)


def _has_block(message: Message, kinds: frozenset[str]) -> bool:
    blocks = listed(message.get("content"))
    return any(text(field(block, "type")) in kinds for block in blocks)


def _charges(message: Message, response_id: str | None) -> dict[str, Any]:
    """Each integration passes on some of its provider's own fields."""
    metadata = own_fields(message.get("response_metadata"))
    native = own_fields(metadata.get("usage") or metadata.get("token_usage"))
    integration = text(metadata.get("model_provider"))
    seller = seller_of(response_id) or openai.seller_of(metadata)
    if integration and not seller:
        seller = "ollama" if integration == "ollama" else seller_named(integration)
    return {
        "seller": seller,
        "tier": unusual(metadata.get("service_tier") or native.get("service_tier")),
        "speed": unusual(native.get("speed")),
        "region": unusual(native.get("inference_geo") or metadata.get("inference_geo")),
        "itemised": _itemised(message, metadata, native),
    }


def _itemised(message: Message, metadata: Message, native: Message) -> dict[str, int]:
    usage = message.get("usage_metadata")
    searches = field(native.get("server_tool_use"), "web_search_requests")
    blocks = listed(message.get("content"))
    kinds = [text(field(block, "type")) or "" for block in blocks]
    queries = listed(field(metadata.get("grounding_metadata"), "web_search_queries"))
    if searches is None:
        # Anthropic's streams keep the calls, and lose the count of them.
        searches = sum(
            kind in _SERVER_TOOLS and field(block, "name") == "web_search"
            for kind, block in zip(kinds, blocks, strict=True)
        )
    return (
        itemised(
            input_audio_tokens=field(field(usage, "input_token_details"), "audio"),
            output_audio_tokens=field(field(usage, "output_token_details"), "audio"),
            web_searches=searches,
        )
        | openai.response_items({"output": blocks}, kinds)
        | gemini.searches(text(metadata.get("model_name")), len(queries))
    )


def _hint(stream: _Stream) -> str | None:
    if stream.counts.usage() is None:
        return "stream_usage"
    return None if stream.counts.prompt else "output_only"


def _counts(message: Message) -> Inclusive:
    stated = convert(message.get("usage_metadata") or {}, _Metadata)
    given = stated.input_token_details or {}
    for_an_hour = given.get("ephemeral_1h_input_tokens")
    # langchain-anthropic sets `cache_creation` to 0 when it lists the lifetimes.
    by_lifetime = add_counts(given.get("ephemeral_5m_input_tokens"), for_an_hour)
    return Inclusive(
        stated.input_tokens,
        _detail(given, "cache_read"),
        by_lifetime or _detail(given, "cache_creation"),
        stated.output_tokens,
        _detail(stated.output_token_details or {}, "reasoning"),
        stated.total_tokens,
        for_an_hour,
    )


def _whole_counts(message: Message) -> Inclusive:
    """A Chat Completions server's own usage, where it is kept, has counts that LangChain drops."""
    counts = _counts(message)
    with suppress(ValueError):
        stated = chat_counts(field(message.get("response_metadata"), "token_usage"))
        if stated.prompt is not None and counts.prompt in (None, stated.prompt):
            return overlay(counts, stated)
    return counts


def _detail(details: dict[str, int | None], name: str) -> int | None:
    """langchain-openai puts the service tier before the name, as in `priority_cache_read`."""
    return first_count(*(count for key, count in details.items() if key.endswith(name)))
