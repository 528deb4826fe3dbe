"""The formats that are known, and which one an event, a URL or an error is in."""

import re
from collections.abc import Iterator

from ..core.events import Event
from .anthropic.decoder import AnthropicDecoder
from .batches import BatchDecoder
from .bedrock.converse import BedrockDecoder
from .bedrock.invoke import BedrockInvokeDecoder
from .bodies import has_turns
from .claude_code.statusline import ClaudeStatusLineDecoder
from .claude_code.stream import ClaudeStreamDecoder
from .claude_code.transcript import ClaudeTranscriptDecoder
from .codex.decoder import CodexDecoder
from .cohere import CohereDecoder
from .decoder import Decoder
from .embeddings import EmbeddingsDecoder
from .gemini.cli import GeminiCliDecoder
from .gemini.decoder import GeminiDecoder
from .gemini.interactions import GeminiInteractionsDecoder
from .langchain import LangChainDecoder
from .model_lists import ModelList
from .ollama import OllamaDecoder
from .openai.chat import OpenAIChatDecoder
from .openai.completions import OpenAICompletionsDecoder
from .openai.decisions import OpenAIDecisionsDecoder
from .openai.responses import OpenAIResponsesDecoder
from .opencode.decoder import OpenCodeDecoder
from .otel.decoder import OTelDecoder
from .pi import PiDecoder
from .third_party import checked_event, checked_format

_decoders: list[type[Decoder]] = [
    # Before Anthropic's, since both have a type "message".
    PiDecoder,
    # Before Claude Code's, since both have a type "system".
    LangChainDecoder,
    ClaudeTranscriptDecoder,
    ClaudeStreamDecoder,
    OpenAIResponsesDecoder,
    AnthropicDecoder,
    OpenAIChatDecoder,
    OpenAICompletionsDecoder,
    # Before Bedrock's InvokeModel, whose path it shares.
    EmbeddingsDecoder,
    GeminiDecoder,
    GeminiInteractionsDecoder,
    BedrockDecoder,
    OllamaDecoder,
    CodexDecoder,
    GeminiCliDecoder,
    OpenCodeDecoder,
    ClaudeStatusLineDecoder,
    OTelDecoder,
    CohereDecoder,
    BedrockInvokeDecoder,
    OpenAIDecisionsDecoder,
    BatchDecoder,
]
_BUILT_IN = frozenset(_decoders)
# No framework passes these formats' responses on under another id.
SIDE_FORMATS = frozenset(each.format for each in _decoders if each.side)
# These run whatever model the path names, of any kind: Databricks and Cloudflare.
_ANY_MODEL = re.compile(r"/serving-endpoints/[^/]+/invocations$|/(?:ai/run|workers-ai)/@")
# The shape `{"error": …}`, with nothing else, is OpenAI's.
FOR_BARE_ERRORS = OpenAIChatDecoder


class NeutralDecoder(Decoder):
    """For the core's own events, which a reader may give for a log that is in no wire format."""

    format = "unknown"

    @classmethod
    def recognises(cls, event: object) -> bool:
        return isinstance(event, Event)

    def decode(self, event: object) -> Iterator[Event]:
        if isinstance(event, Event):
            # The recorder adds to an event, and this one is its sender's.
            yield checked_event(event)


def add(decoder: type[Decoder]) -> None:
    """Put a format ahead of the others, in place of one with its name."""
    others = (each for each in _decoders if each.format != decoder.format)
    _decoders[:] = [checked_format(decoder), *others]


def decoders() -> tuple[type[Decoder], ...]:
    return tuple(_decoders)


def added() -> list[type[Decoder]]:
    """The formats of third parties."""
    return [each for each in _decoders if each not in _BUILT_IN]


def recognise(event: object) -> type[Decoder] | None:
    for decoder in _decoders:
        if decoder.recognises(event):
            return decoder
    return NeutralDecoder if isinstance(event, Event) else None


def for_path(path: str) -> list[type[Decoder]]:
    """The formats that a POST to this URL path may be in. Its body decides."""
    return [decoder for decoder in _decoders if path.endswith(decoder.paths)]


def for_call(path: str, body: object) -> list[type[Decoder]]:
    """The same, and Chat Completions for a chat at a path that takes any kind of body."""
    is_chat = _ANY_MODEL.search(path) and isinstance(body, bytes) and has_turns(body, "messages")
    return for_path(path) or ([OpenAIChatDecoder] if is_chat else [])


def sequel_at(path: str) -> tuple[type[Decoder], str] | None:
    """The format and the id of the earlier response that a call to this URL path is about."""
    for decoder in _decoders:
        if decoder.sequel_path and (found := re.search(decoder.sequel_path, path)):
            return decoder, found[1]
    return None


def model_lists_at(path: str) -> list[ModelList]:
    """Where the answer to a GET of this URL path may state windows."""
    every = (each for decoder in _decoders for each in decoder.model_lists)
    return [each for each in every if re.search(f"(?:{each.path})$", path)]


def overflow_wordings(own: type[Decoder]) -> Iterator[str]:
    """A format's own first, and then all others, since a gateway passes its server's words on."""
    for decoder in (own, *(each for each in _decoders if each is not own)):
        yield from decoder.overflow_wordings
