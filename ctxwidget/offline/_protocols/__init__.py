"""The wire formats that the server speaks."""

from .anthropic import Anthropic
from .base import Protocol
from .bedrock import BedrockConverse, BedrockInvoke
from .gemini import Gemini
from .ollama import Ollama
from .openai_chat import OpenAIChat
from .openai_responses import OpenAIResponses

PROTOCOLS: tuple[type[Protocol], ...] = (
    Anthropic,
    OpenAIChat,
    OpenAIResponses,
    Gemini,
    BedrockConverse,
    BedrockInvoke,
    Ollama,
)
