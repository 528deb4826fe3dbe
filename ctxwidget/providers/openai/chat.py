"""OpenAI Chat Completions, and the servers that imitate it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from ...core.events import Event, RequestUpdated
from ...core.recent import Recent
from ...core.records import Outcome
from ...prompts.parser import RequestParser
from ..anthropic.usage import compactions_in, passed_on
from ..charges import unusual
from ..counts import Inclusive, gateway_cost, overlay
from ..decoder import ApiDecoder
from ..fields import LINE_END, field, listed, own_fields, text
from ..model_lists import ModelList
from .charges import REGIONAL_URL, chat_items, seller_of
from .chat_usage import chat_counts, is_sum, usage_in
from .parsers import OpenAIChatParser

_WHOLE = "chat.completion"
# A name can have its maker's before it.
_MODELS = r"/v\d\w*(/openai)?/models(/[^/]+){0,2}"
_TOOL_REASONS = ("tool_calls", "function_call")
# The events that `chat.completions.stream()` derives from a chunk, which it also passes on.
_DERIVED = frozenset(
    f"{subject}.{stage}"
    for subject in (
        "content", "refusal", "tool_calls.function.arguments", "logprobs.content",
        "logprobs.refusal",
    )
    for stage in ("delta", "done")
)  # fmt: skip
# A count, a reason to finish, or a tool call. One first character makes the search quick.
_COUNT_OR_FINISH = re.compile(rb'_(?:tokens"|reason"\s*:\s*"[^"])')
_THOSE_OR_CALL = re.compile(rb'_(?:tokens"|reason"\s*:\s*"[^"]|calls?"\s*:\s*(?:\[\s*)?\{)')
# A stream's text deltas all begin alike, so what follows that head is all there is to search.
_TEXT_START = b'"delta":{"content":"'
_REST_OF_DELTA = re.compile(
    rb'[^"]*"\},(?:"logprobs":null,)?"finish_reason":null\}\]'
    rb'(?:,"usage":null)?(?:,"obfuscation":"\w*")?\}\n\n'
)


@dataclass(slots=True)
class _Completion:
    """What one response has shown so far. `id` is `None` where `wire_id` may not be unique."""

    wire_id: object
    id: str | None
    model: object
    counts: Inclusive = Inclusive()  # noqa: RUF009
    calls_tool: bool = False
    is_sum: bool = False
    changes_ids: bool = False
    has_finished: bool = False
    ends_in_usage: bool = False
    outcome: Outcome | None = None


class OpenAIChatDecoder(ApiDecoder):
    format = "openai-chat"
    # Vertex AI serves Mistral and others at the last two.
    paths: ClassVar[tuple[str, ...]] = ("/chat/completions", ":rawPredict", ":streamRawPredict")
    parser: ClassVar[RequestParser] = OpenAIChatParser()
    # "At least N" and "you requested N", which counts the output too, are not the prompt's size.
    overflow_wordings = (
        r"context_length_exceeded",
        r"maximum (?:context|prompt) length (?:is|of) {window}",  # also vLLM, OpenRouter, xAI
        r"tokens exceed the configured limit of {window}",
        r"messages resulted in {prompt} tokens",
        r"{part} (?:in the messages|in the functions|in your prompt|of \w+ input)",
        r'n_ctx\\?": ?{window}',  # llama.cpp
        r'n_prompt_tokens\\?": ?{prompt}',
        r"request \({prompt} tokens\) exceeds",
        r"available context size \({window}",  # llama.cpp behind a gateway
        r"maximum model length of {window}",  # vLLM
        r"(?:request has|request contains|prompt contains) {prompt} (?:input )?tokens",
        r"prompt \((?:total )?length {prompt}\) is",
        r"model(?:'s)? \(?context length \(?{window}",  # vLLM, Together
        r"input \({prompt} tokens\) is longer",
        r"prompt token count of {prompt} exceeds the limit of {window}",  # Copilot
        r"model with {window} maximum context length",  # Mistral
        r"exceeded model token limit: {window}",  # Moonshot
        r"current length is {prompt} while limit is {window}",  # Cerebras
        r"loaded with (?:a )?context length of only {window}",  # LM Studio
        r">= n_ctx: {window}",
        r"`inputs` tokens \+ `max_new_tokens` must be <= {window}\. Given: {prompt}",  # TGI
        r"`inputs` must have less than {window} tokens\. Given: {prompt}",
        r"input length \({prompt} tokens\) exceeds the maximum allowed length \({window}",  # SGLang
        r"requested tokens \({prompt}\) exceed context window of {window}",  # llama-cpp-python
        r"range of input length should be \[1, ?{window}",  # Alibaba
        r"input too long: {prompt} input tokens, limit is {window}",
        r"maximum input length is {window} tokens",
    )
    regional_url = REGIONAL_URL
    model_lists: ClassVar[tuple[ModelList, ...]] = (
        ModelList(_MODELS, ("max_model_len",)),  # vLLM
        ModelList(_MODELS, ("context_length",)),  # OpenRouter
        ModelList(_MODELS, ("meta", "n_ctx")),  # llama.cpp
        ModelList(_MODELS, ("context_window",)),  # Groq
        ModelList(_MODELS, ("loaded_context_length",)),  # LM Studio
        ModelList("/api/v1/models", ("config", "context_length")),  # LM Studio
        # Mistral. Under LM Studio's "/api", this is the trained length and not the loaded one.
        ModelList(r"(?<!/api)/v1/models(/[^/]+)?", ("max_context_length",)),
        ModelList("/props", ("default_generation_settings", "n_ctx")),
    )

    def __init__(self) -> None:
        super().__init__()
        self._delta_head: bytes | None = None
        self._latest: _Completion | None = None
        self._by_id: Recent[str, _Completion] = Recent()
        self._ids_seen_once: Recent[str, None] = Recent()
        # The latest completion while it is still writing, when most chunks say nothing.
        self._writing: _Completion | None = None

    @classmethod
    def recognises(cls, event: object) -> bool:
        fields = own_fields(_unwrapped(event))
        kind = fields.get("object")
        if isinstance(kind, str) and kind:
            return kind.startswith(_WHOLE) and kind != "chat.completion.deleted"
        return isinstance(fields.get("choices"), list) or text(fields.get("type")) in _DERIVED

    @classmethod
    def continues(cls, event: object) -> bool:
        return text(own_fields(event).get("type")) in _DERIVED

    def skips(self, event: Any) -> bool:
        writing = self._writing
        if writing is None:
            return False
        try:
            if type(event) is dict:
                (choice,) = event["choices"]
                delta = choice["delta"]
                return (
                    event["id"] == writing.wire_id
                    and not (event.get("usage") or choice.get("finish_reason"))
                    and "error" not in event
                    and (writing.calls_tool or not delta.get("tool_calls"))
                )
            fields = event.__dict__
            if "usage" in fields:
                # Pydantic's attributes are slower to read than its dicts.
                (choice,) = fields["choices"]
                choice = choice.__dict__
                return (
                    fields["usage"] is None
                    and choice["finish_reason"] is None
                    and fields["id"] == writing.wire_id
                    and (writing.calls_tool or not choice["delta"].__dict__["tool_calls"])
                )
            if "choices" not in fields:
                return fields["type"] in _DERIVED
            # LiteLLM leaves these fields undeclared.
            (choice,) = fields["choices"]
            choice = choice.__pydantic_extra__
            return (
                "usage" not in event.__pydantic_extra__
                and choice["finish_reason"] is None
                and fields["id"] == writing.wire_id
                and (writing.calls_tool or not choice["delta"].__pydantic_extra__["tool_calls"])
            )
        except (AttributeError, LookupError, TypeError, ValueError):
            return False

    def skips_bytes(self, data: bytes) -> bool:
        writing, head = self._writing, self._delta_head
        if writing is None:
            return False
        if head and data.startswith(head) and _REST_OF_DELTA.fullmatch(data, len(head)):
            return True
        is_quiet = (
            not (_COUNT_OR_FINISH if writing.calls_tool else _THOSE_OR_CALL).search(data)
            and data.find(b'"error"') < 0
            and data.find(b"[DONE]") < 0
        )
        # Some servers put the time of each chunk in its head, which then changes every second.
        if is_quiet and head != b"" and data.find(LINE_END) == len(data) - 2:
            start, mark, rest = data.partition(_TEXT_START)
            self._delta_head = start + mark if _REST_OF_DELTA.fullmatch(rest) else head or b""
        return is_quiet

    def finish(self) -> Iterator[Event]:
        latest = self._latest
        if latest is not None and latest.outcome is None:
            yield self._close(latest)

    def _read(self, event: object) -> Iterator[Event]:
        event = _unwrapped(event)
        choices = listed(field(event, "choices"))
        usage = usage_in(event, choices)
        has_failed = bool(field(event, "error")) or any(map(_has_failed, choices))
        if not (choices or usage is not None or has_failed):
            return  # Such as Azure's first chunk, which only has the prompt's filter results.

        try:
            counts = chat_counts(usage, field(event, "timings"))
        except ValueError:
            self._is_open = self._known(event, choices, Inclusive()) is not None
            raise
        if not (choices or has_failed) and counts == Inclusive():
            return  # A `usage` of some other format's, which the recorder then notices.
        completion = self._known(event, choices, counts)
        is_new = completion is None
        if completion is None:
            if self._latest and self._latest.has_finished and self._latest.outcome is None:
                yield self._close(self._latest)
            completion = self._begin(event)
        self._latest, self._writing = completion, None
        self._is_open = not is_new

        completion.counts = overlay(completion.counts, counts)
        completion.calls_tool |= any(map(_calls_tool, choices))
        completion.is_sum |= is_sum(event, usage, choices)
        completion.has_finished |= any(field(choice, "finish_reason") for choice in choices)
        completion.ends_in_usage = not choices
        so_far = completion.counts.usage()
        if has_failed or completion.outcome == "failed":
            completion.outcome = "failed"
        elif _is_whole(event, choices) or (so_far and completion.has_finished):
            completion.outcome = "completed"
        elif is_new and not choices:
            completion.outcome = "completed" if counts.output else None
        elif not completion.has_finished:
            self._writing = completion
        # LiteLLM passes on Claude's list of passes, and gives their sum as the counts.
        passes = passed_on(usage).passes() if field(usage, "iterations") else []
        yield self._news(
            id=completion.id,
            model=text(field(event, "model")),
            usage=so_far,
            passes=passes,
            is_sum=completion.is_sum,
            calls_tool=completion.calls_tool,
            outcome=completion.outcome,
            # An error that opens a response is a refusal, and one with usage beside it is final.
            has_final_usage=has_failed and (usage is not None or (is_new and not choices)),
            cost=gateway_cost(usage) if usage is not None else None,
            seller=seller_of(event),
            tier=unusual(field(event, "service_tier")),
            itemised=chat_items(usage, event) if usage is not None else None,
            at=self._time(field(event, "created")),
        )
        yield from compactions_in(passes, completion.id)

    def _known(
        self, event: object, choices: Sequence[object], counts: Inclusive
    ) -> _Completion | None:
        """The completion that `event` goes on with, if any."""
        if response_id := _unique_id(event):
            known = self._by_id.get(response_id)
            if known is None:
                return self._under_new_id(response_id, event, choices, counts)
            # Some relays give every response one id. The ledger tells them apart by their counts.
            # Of several choices, one can finish while another is still writing.
            writes = not known.is_sum and any(map(_writes_first, choices))
            begins_again = _is_whole(event, choices) or writes
            return None if known.outcome is not None and begins_again else known
        latest, wire_id = self._latest, field(event, "id")
        if latest is None or _is_whole(event, choices) or (wire_id and wire_id != latest.wire_id):
            return None
        if field(event, "error") and not choices:
            return latest if latest.outcome is None else None
        is_over = latest.has_finished or latest.outcome is not None
        return None if is_over and any(map(_writes, choices)) else latest

    def _under_new_id(
        self, chunk_id: str, event: object, choices: Sequence[object], counts: Inclusive
    ) -> _Completion | None:
        """The latest completion, if the chunk can be its next: Foundry Local gives each a new id.

        It may also be the first of a stream that overlaps. Then its id comes again, and begins it.
        """
        latest = self._latest
        if latest is None or chunk_id in self._ids_seen_once or _is_whole(event, choices):
            return None
        if latest.model != field(event, "model") or not _can_follow(latest, choices, counts):
            return None
        latest.changes_ids = True
        if any(field(choice, "finish_reason") for choice in choices) or not choices:
            self._by_id[chunk_id] = latest
        else:
            self._ids_seen_once[chunk_id] = None
        return latest

    def _begin(self, event: object) -> _Completion:
        completion = _Completion(field(event, "id"), _unique_id(event), field(event, "model"))
        if completion.id:
            self._by_id[completion.id] = completion
        return completion

    def _close(self, completion: _Completion) -> RequestUpdated:
        """End a stream that has not shown both a reason to finish and its usage."""
        is_whole = completion.has_finished or completion.ends_in_usage
        completion.outcome = "completed" if is_whole else "incomplete"
        self._is_open, self._writing = False, None
        lacks_usage = completion.has_finished and completion.counts.usage() is None
        hint = "include_usage" if lacks_usage else None
        return RequestUpdated(id=completion.id, outcome=completion.outcome, hint=hint)


def _unwrapped(event: object) -> object:
    fields = own_fields(event)
    if "success" in fields and isinstance(fields.get("result"), dict):  # Cloudflare's envelope
        return fields["result"]
    return fields.get("chunk") if fields.get("type") == "chunk" else event


def _unique_id(event: object) -> str | None:
    # Ollama draws its ids from a thousand numbers, so two requests soon share one.
    return None if field(event, "system_fingerprint") == "fp_ollama" else text(field(event, "id"))


def _is_whole(event: object, choices: Sequence[object]) -> bool:
    """Whether it is a response, not a chunk. Some servers give both the same `object`."""
    if not choices:
        return bool(field(event, "object") == _WHOLE)
    has_message = field(choices[0], "message") is not None
    if field(choices[0], "delta") is None:
        return has_message or field(event, "object") == _WHOLE
    return has_message and field(event, "object") == _WHOLE


def _can_follow(completion: _Completion, choices: Sequence[object], counts: Inclusive) -> bool:
    """Whether a chunk fits the end of `completion`, and shows no sign of opening a stream."""
    known_prompt, writes = completion.counts.prompt, any(map(_writes, choices))
    if known_prompt and counts.prompt and known_prompt != counts.prompt:
        return False
    if completion.outcome is not None:
        return completion.changes_ids and not choices
    if completion.has_finished:
        return not choices
    if any(field(field(choice, "delta"), "role") for choice in choices):
        # A stream opens with a role alone, or is one chunk with a role, its text and its counts.
        return completion.changes_ids or (writes and (counts.prompt is None or bool(known_prompt)))
    return True


def _has_failed(choice: object) -> bool:
    return field(choice, "finish_reason") == "error" or bool(field(choice, "error"))


def _calls_tool(choice: object) -> bool:
    said = field(choice, "delta") or field(choice, "message")
    return field(choice, "finish_reason") in _TOOL_REASONS or any(
        field(said, name) for name in _TOOL_REASONS
    )


def _writes(choice: object) -> bool:
    delta = field(choice, "delta")
    return bool(field(delta, "content") or field(delta, "tool_calls") or field(choice, "text"))


def _writes_first(choice: object) -> bool:
    return _writes(choice) and not field(choice, "index")
