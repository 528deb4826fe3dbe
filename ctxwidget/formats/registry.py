"""The formats that are known, and which one an event or a URL is in."""

from .anthropic import AnthropicDecoder
from .bedrock import BedrockDecoder
from .claude.statusline import ClaudeStatusLineDecoder
from .claude.stream import ClaudeStreamDecoder
from .claude.transcript import ClaudeTranscriptDecoder
from .codex import CodexDecoder
from .decoder import Decoder
from .gemini import GeminiDecoder
from .gemini_interactions import GeminiInteractionsDecoder
from .langchain import LangChainDecoder
from .ollama import OllamaDecoder
from .openai_chat import OpenAIChatDecoder
from .openai_responses import OpenAIResponsesDecoder
from .otel import OTelDecoder
from .wire import text

_decoders: list[type[Decoder]] = [
    # Before Claude Code's, since both have a type "system".
    LangChainDecoder,
    ClaudeTranscriptDecoder,
    ClaudeStreamDecoder,
    OpenAIResponsesDecoder,
    AnthropicDecoder,
    OpenAIChatDecoder,
    GeminiDecoder,
    GeminiInteractionsDecoder,
    BedrockDecoder,
    OllamaDecoder,
    CodexDecoder,
    ClaudeStatusLineDecoder,
    OTelDecoder,
]


def register(decoder: type[Decoder]) -> type[Decoder]:
    """Add a format, ahead of the others and in place of one with its name. Works as a decorator."""
    if not (isinstance(decoder, type) and issubclass(decoder, Decoder)):
        raise TypeError(f"expected a subclass of Decoder, got {decoder!r}")
    if not isinstance(getattr(decoder, "format", None), str):
        raise TypeError(f"{decoder.__name__} needs a `format` name")
    if missing := sorted(decoder.__abstractmethods__):
        raise TypeError(f"{decoder.__name__} needs to define {', '.join(missing)}")
    if not (isinstance(decoder.paths, tuple) and all(map(text, decoder.paths))):
        raise TypeError(f"{decoder.__name__}.paths must be a tuple of strings, such as ('/chat',)")
    _decoders[:] = [decoder, *(each for each in _decoders if each.format != decoder.format)]
    return decoder


def decoders() -> tuple[type[Decoder], ...]:
    return tuple(_decoders)


def recognise(event: object) -> type[Decoder] | None:
    return next((decoder for decoder in _decoders if decoder.recognises(event)), None)


def for_path(path: str) -> type[Decoder] | None:
    """The format of a POST to this URL path."""
    return next((decoder for decoder in _decoders if path.endswith(decoder.paths)), None)
