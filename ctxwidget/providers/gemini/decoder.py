"""Gemini's `generateContent`, in the wire's camelCase and the SDK's snake_case."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import astuple

from ...core.events import Event
from ...core.recent import Recent
from ...core.records import Outcome
from ...core.usage import Usage, add_counts
from ..counts import Inclusive, overlay
from ..decoder import ApiDecoder
from ..fields import Count, convert, field, listed, own_fields, text
from ..model_lists import ModelList
from . import charges
from .parser import GeminiParser

_UNFINISHED = (None, "", "FINISH_REASON_UNSPECIFIED")
_COUNTS = re.compile(rb'TokenCount"\s*:\s*([^\s,}]+)')


class TokenCounts(msgspec.Struct, frozen=True):
    """The prompt count includes the cache; tool results and thoughts are counted apart."""

    prompt_token_count: Count | None = None
    cached_content_token_count: Count | None = None
    tool_use_prompt_token_count: Count | None = None
    candidates_token_count: Count | None = None
    thoughts_token_count: Count | None = None
    total_token_count: Count | None = None

    def usage(self) -> Usage | None:
        prompt, thoughts = self.prompt_token_count, self.thoughts_token_count
        return Inclusive(
            None if prompt is None else prompt + (self.tool_use_prompt_token_count or 0),
            self.cached_content_token_count,
            output=add_counts(self.candidates_token_count, thoughts),
            reasoning=thoughts,
            total=self.total_token_count,
        ).usage()


class _WireCounts(TokenCounts, frozen=True, rename="camel"):
    prompt_token_count: Count | None = None
    cached_content_token_count: Count | None = None
    tool_use_prompt_token_count: Count | None = None
    candidates_token_count: Count | None = None
    thoughts_token_count: Count | None = None
    total_token_count: Count | None = None


class _Spelling(NamedTuple):
    counts: type[TokenCounts]
    usage: str
    id: str
    model: str
    time: str
    feedback: str
    block_reason: str
    finish_reason: str
    function_call: str
    tiers: tuple[str, ...]
    details: tuple[str, ...]
    grounding: str
    queries: tuple[str, ...]
    sources: str
    retrievals: str
    function_response: str
    history: str


_WIRE = _Spelling(
    _WireCounts, "usageMetadata", "responseId", "modelVersion", "createTime",
    "promptFeedback", "blockReason", "finishReason", "functionCall",
    ("serviceTier", "trafficType"),
    ("promptTokensDetails", "toolUsePromptTokensDetails", "cacheTokensDetails",
     "candidatesTokensDetails"),
    "groundingMetadata", ("webSearchQueries", "imageSearchQueries"),
    "groundingChunks", "retrievalQueries", "functionResponse", "automaticFunctionCallingHistory",
)  # fmt: skip
_SDK = _Spelling(
    TokenCounts, "usage_metadata", "response_id", "model_version",
    "create_time", "prompt_feedback", "block_reason", "finish_reason", "function_call",
    ("service_tier", "traffic_type"),
    ("prompt_tokens_details", "tool_use_prompt_tokens_details", "cache_tokens_details",
     "candidates_tokens_details"),
    "grounding_metadata", ("web_search_queries", "image_search_queries"),
    "grounding_chunks", "retrieval_queries", "function_response",
    "automatic_function_calling_history",
)  # fmt: skip


@dataclass(slots=True)
class _Response:
    """`rounds` is how many responses in a row called a function just before this one."""

    id: str | None
    counts: TokenCounts
    rounds: int = 0
    calls_tool: bool = False
    outcome: Outcome | None = None
    queries: frozenset[str] = frozenset()


class GeminiDecoder(ApiDecoder):
    format = "gemini"
    paths = (":generateContent", ":streamGenerateContent")
    parser = GeminiParser()
    overflow_wordings = (
        r"input token count \({prompt}\) exceeds",
        r"input token count .{0,20}exceeds the maximum number of tokens allowed \(?{window}",
    )
    model_lists = (ModelList(r"/v\d\w*/models(/[^/]+)?", ("inputTokenLimit",)),)

    def __init__(self) -> None:
        super().__init__()
        self._latest = _Response(None, TokenCounts())
        self._by_id: Recent[str, _Response] = Recent()
        # The latest counts, in the forms in which a chunk that repeats them is quickest to tell.
        self._total: int | None = None
        self._count_digits: set[bytes] = set()

    @classmethod
    def recognises(cls, event: object) -> bool:
        fields = own_fields(event)
        if "embedding" in fields or "embeddings" in fields:
            return False
        return (
            isinstance(fields.get("candidates"), list)
            or "usageMetadata" in fields
            or "promptFeedback" in fields
            or "prompt_feedback" in fields
            # LangChain's messages have a `usage_metadata` too.
            or field(fields.get("usage_metadata"), "prompt_token_count") is not None
        )

    def skips(self, event: Any) -> bool:
        """A chunk with more text and no more counted tokens."""
        if not self._is_open:
            return False
        try:
            if type(event) is dict:
                (candidate,) = event["candidates"]
                (part,) = candidate["content"]["parts"]
                counts = event.get("usageMetadata")
                return (
                    "text" in part
                    and "finishReason" not in candidate
                    and "groundingMetadata" not in candidate
                    and event["responseId"] == self._latest.id
                    and (not counts or counts["totalTokenCount"] == self._total)
                )
            # Pydantic's attributes are slower to read than its dicts.
            fields = event.__dict__
            (candidate,) = fields["candidates"]
            candidate = candidate.__dict__
            (part,) = candidate["content"].__dict__["parts"]
            counts = fields["usage_metadata"]
            return (
                part.__dict__["text"] is not None
                and candidate["finish_reason"] is None
                and candidate["grounding_metadata"] is None
                and fields["response_id"] == self._latest.id
                and (counts is None or counts.__dict__["total_token_count"] == self._total)
            )
        except (AttributeError, LookupError, TypeError, ValueError):
            return False

    def skips_bytes(self, data: bytes) -> bool:
        return (
            self._is_open
            and data.find(b'Reason"') < 0
            and data.find(b'"functionCall"') < 0
            and data.find(b'"error"') < 0
            and data.find(b'"groundingMetadata"') < 0
            and self._count_digits.issuperset(_COUNTS.findall(data))
        )

    def _read(self, event: object) -> Iterator[Event]:
        if not self.recognises(event):
            if field(event, "error"):
                self._latest.outcome = "failed" if self._is_open else self._latest.outcome
                yield self._failure(self._latest.id)
            return
        fields = own_fields(event)
        candidates = listed(fields.get("candidates"))
        names = _spelling(fields)
        is_blocked = field(fields.get(names.feedback), names.block_reason)
        is_bare = not (candidates or is_blocked)
        response = self._response(text(fields.get(names.id)), is_bare=is_bare)
        stated = fields.get(names.usage)
        response.counts = overlay(response.counts, convert(stated or {}, names.counts))
        self._total = response.counts.total_token_count
        self._count_digits = {b"%d" % count for count in astuple(response.counts) if count}
        reasons = (field(candidate, names.finish_reason) for candidate in candidates)
        if is_blocked or any(reason not in _UNFINISHED for reason in reasons):
            response.outcome = "completed"
        parts = (
            part
            for candidate in candidates
            for part in listed(field(field(candidate, "content"), "parts"))
        )
        # The SDK adds up the requests of an answer that it had to continue.
        first_prompt = getattr(stated, "initial_prompt_token_count", None)
        model = (text(fields.get(names.model)) or "").removeprefix("models/") or None
        response.queries = response.queries.union(_queries(candidates, names))
        tiers = (charges.tier(field(stated, name)) for name in names.tiers)
        was_continued = first_prompt not in (None, response.counts.prompt_token_count)
        has_choices = len(candidates) > 1 or any(field(each, "index") for each in candidates)
        response.calls_tool |= any(field(part, names.function_call) is not None for part in parts)
        # Where the SDK runs the functions itself, only a stream has the responses that called them.
        has_hidden = _rounds_in(fields.get(names.history), names) > response.rounds
        yield self._news(
            id=response.id,
            model=model,
            tier=next(filter(None, tiers), None),
            itemised=charges.modalities(*(field(stated, name) for name in names.details))
            | charges.searches(model, len(response.queries), *_lookups(candidates, names)),
            usage=response.counts.usage(),
            is_sum=was_continued or has_choices,
            calls_tool=response.calls_tool,
            hint="automatic_calls" if has_hidden else None,
            outcome=response.outcome,
            # An output of 0 is left out, as after a blocked prompt.
            has_final_usage=bool(response.outcome and response.counts.prompt_token_count),
            at=self._time(fields.get(names.time)),
        )

    def _response(self, response_id: str | None, *, is_bare: bool) -> _Response:
        """The response that a chunk belongs to, begun if it is new. Bare counts follow one."""
        if response_id is not None:
            known = self._by_id.get(response_id)
            # Some relays give every response one id. The ledger tells them apart by their counts.
            if known is not None and known.outcome is not None and not is_bare:
                known = None
        else:
            is_sequel = self._is_open or (is_bare and self._latest.outcome == "completed")
            known = self._latest if is_sequel else None
        self._is_open = known is not None
        rounds = self._latest.rounds + 1 if self._latest.calls_tool else 0
        self._latest = known or _Response(response_id, TokenCounts(), rounds)
        if response_id is not None:
            self._by_id[response_id] = self._latest
        return self._latest


def _queries(candidates: Iterable[object], names: _Spelling) -> Iterator[str]:
    for candidate in candidates:
        if grounding := field(candidate, names.grounding):
            for name in names.queries:
                yield from filter(text, listed(field(grounding, name)))


def _lookups(candidates: Iterable[object], names: _Spelling) -> tuple[bool, bool]:
    """Whether the answer was grounded in Google Maps, and in a store of the user's."""
    in_maps = in_store = False
    for candidate in candidates:
        if grounding := field(candidate, names.grounding):
            sources = listed(field(grounding, names.sources))
            in_maps |= any(field(source, "maps") is not None for source in sources)
            in_store |= bool(field(grounding, names.retrievals))
    return in_maps, in_store


def _rounds_in(history: object, names: _Spelling) -> int:
    """How many times functions were answered since the user last spoke."""
    rounds = 0
    for content in reversed(listed(history)):
        parts = listed(field(content, "parts"))
        if any(field(part, names.function_response) is not None for part in parts):
            rounds += 1
        elif parts and field(content, "role") != "model":
            break
    return rounds


def _spelling(fields: dict[str, Any]) -> _Spelling:
    candidates = listed(fields.get("candidates"))
    is_snake_case = any(name in fields for name in (_SDK.usage, _SDK.id, _SDK.model, _SDK.feedback))
    is_snake_case |= any(field(each, _SDK.finish_reason) for each in candidates)
    return _SDK if is_snake_case else _WIRE
