"""Request bodies as outlines: the kind, size, tool and digest of each block, and no text."""

from .anthropic import AnthropicDialect
from .bedrock import BedrockDialect
from .dialect import Dialect
from .gemini import GeminiDialect
from .ollama import OllamaDialect
from .openai_chat import OpenAIChatDialect
from .openai_responses import OpenAIResponsesDialect
from .outliner import Outline, Outliner

__all__ = ["DIALECTS", "Dialect", "Outline", "Outliner"]

DIALECTS: dict[str, Dialect] = {
    "anthropic": AnthropicDialect(),
    "openai-chat": OpenAIChatDialect(),
    "openai-responses": OpenAIResponsesDialect(),
    "gemini": GeminiDialect(),
    "bedrock": BedrockDialect(),
    "ollama": OllamaDialect(),
}
