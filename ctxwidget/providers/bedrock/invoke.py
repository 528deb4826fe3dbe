"""InvokeModel, whose bodies are in each maker's own format.

Many of those are read elsewhere, and are passed on. What is left has one prompt and bare counts.
"""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from ...core.events import Event, RequestUpdated
from ...core.usage import NO_USAGE, Usage
from ...prompts.parser import ParsedRequest, RequestParser
from ...prompts.writer import ReplyWriter
from ..anthropic.decoder import AnthropicDecoder
from ..anthropic.parser import AnthropicParser
from ..bodies import Json, count, dig, model_in
from ..cohere import CohereDecoder, CohereParser
from ..decoder import ApiDecoder, Decoder
from ..fields import Count, convert, field, first_count, listed, own_fields
from ..openai.chat import OpenAIChatDecoder
from ..openai.completions import OpenAICompletionsDecoder, read_prompt
from ..openai.parsers import OpenAIChatParser
from .converse import BedrockDecoder, BedrockParser

_METRICS = "amazon-bedrock-invocationMetrics"
_PASSED_ON = (
    AnthropicDecoder, BedrockDecoder, OpenAICompletionsDecoder, OpenAIChatDecoder, CohereDecoder,
)  # fmt: skip
# Llama's and Titan's, and the mark of any maker's last chunk.
_MARKS = frozenset(("generation_token_count", "inputTextTokenCount", "outputText", _METRICS))
# Stability's models take a bare "prompt" too, and draw a picture.
_NO_TEXT_MODEL = re.compile(r"stability\.|luma\.")


class InvokeParser(RequestParser):
    def parse(self, body: bytes, path: str) -> ParsedRequest | None:
        if path and ("/model/" not in path or _NO_TEXT_MODEL.search(path)):
            return None
        fields = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
        if "body" in fields and "modelId" in fields:
            # The keywords of boto3's call.
            model = msgspec.json.decode(fields["modelId"], type=str)
            inner = msgspec.json.decode(fields["body"], type=str)
            return self.parse(inner.encode(), f"/model/{model}/invoke")
        if "anthropic_version" in fields and "messages" in fields:
            return AnthropicParser().parse(body, path)
        if "messages" in fields:
            is_novas = "nova" in path or not {"schemaVersion", "inferenceConfig"}.isdisjoint(fields)
            return (BedrockParser() if is_novas else OpenAIChatParser()).parse(body, path)
        if "message" in fields:
            return CohereParser().parse(body, path)
        prompt = fields.get("prompt") or fields.get("inputText")
        if prompt is None:
            return None
        limit = _output_limit(fields)
        return ParsedRequest([(read_prompt, [prompt])], model_in(path), output_limit=limit)

    def read_reply(self, writer: ReplyWriter, event: Json) -> None:
        event = _unwrapped(event)
        kind = _format_of(event)
        if kind is not None and kind.parser is not None:
            kind.parser.read_reply(writer, event)


def _output_limit(fields: dict[str, msgspec.Raw]) -> int | None:
    """Each maker has its own name for it, and Titan's is inside an object."""
    for name in ("max_tokens", "max_gen_len", "max_tokens_to_sample", "textGenerationConfig"):
        if name in fields:
            value = msgspec.json.decode(fields[name])
            return count(dig(value, "maxTokenCount") or value)
    return None


class _Metrics(msgspec.Struct, rename="camel"):
    input_token_count: Count | None = None
    cache_read_input_token_count: Count | None = None
    cache_write_input_token_count: Count | None = None
    output_token_count: Count | None = None


class _TitanResult(msgspec.Struct):
    tokenCount: Count | None = None


class _Counts(msgspec.Struct):
    prompt_token_count: Count | None = None
    generation_token_count: Count | None = None
    inputTextTokenCount: Count | None = None
    totalOutputTextTokenCount: Count | None = None
    results: list[_TitanResult] = []


class BedrockInvokeDecoder(ApiDecoder):
    format = "bedrock-invoke"
    paths = ("/invoke", "/invoke-with-response-stream")
    parser = InvokeParser()

    def __init__(self) -> None:
        super().__init__()
        self._inner: Decoder | None = None
        self._has_counts = self._has_read = self._is_uncounted = False

    @classmethod
    def recognises(cls, event: object) -> bool:
        fields = own_fields(event)
        is_marked = "embedding" not in fields and not _MARKS.isdisjoint(fields)
        return is_marked or isinstance(field(fields.get("chunk"), "bytes"), bytes)

    def finish(self) -> Iterator[Event]:
        if self._inner is not None:
            yield from self._inner.finish()
        elif self._is_uncounted:
            # Its counts, if there are any, were in the headers.
            yield RequestUpdated(outcome="completed")

    def _read(self, event: object) -> Iterator[Event]:
        is_ours, fields = self.recognises(event), own_fields(_unwrapped(event))
        metrics = fields.get(_METRICS)
        own = {name: value for name, value in fields.items() if name != _METRICS}
        kind = _format_of(own)
        self._has_read |= is_ours or kind is not None
        self._is_uncounted = not self._has_read
        if kind is None:
            yield from [self._read_plain(own, metrics)] if is_ours else ()
            return
        if self._inner is None or type(self._inner) is not kind:
            self._inner = kind()
        for news in self._inner.decode(own):
            if isinstance(news, RequestUpdated):
                self._has_counts |= news.usage is not None and news.usage.output is not None
                news.seller = "aws"
            yield news
        if metrics and not self._has_counts:
            yield RequestUpdated(usage=_usage_of(metrics), outcome="completed")
        self._has_counts &= not metrics

    def _read_plain(self, event: dict[str, Any], metrics: object) -> RequestUpdated:
        counts = convert(event, _Counts)
        written = [each.tokenCount for each in counts.results if each.tokenCount is not None]
        output = first_count(counts.generation_token_count, counts.totalOutputTextTokenCount)
        usage = Usage(
            input=first_count(counts.prompt_token_count, counts.inputTextTokenCount),
            output=sum(written) if written else output,
        )
        usage = _usage_of(metrics) if metrics else usage
        self._has_counts = usage != NO_USAGE or (self._is_open and self._has_counts)
        has_stopped = event.get("stop_reason") or event.get("completionReason") or written
        return self._news(
            usage=None if usage == NO_USAGE else usage,
            seller="aws",
            is_sum=len(listed(event.get("generations"))) > 1,
            outcome="completed" if metrics or (has_stopped and self._has_counts) else None,
        )


def _format_of(event: object) -> type[Decoder] | None:
    return next(iter([kind for kind in _PASSED_ON if kind.recognises(event)]), None)


def _usage_of(metrics: object) -> Usage:
    return Usage(*msgspec.structs.astuple(convert(metrics, _Metrics)))


def _unwrapped(event: Any) -> Any:
    """boto3 gives each event of a stream as bytes."""
    data = field(event.get("chunk"), "bytes") if isinstance(event, dict) else None
    return msgspec.json.decode(data) if isinstance(data, bytes) else event
