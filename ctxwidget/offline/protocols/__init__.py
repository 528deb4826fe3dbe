"""The wire formats that the server speaks, one to a module.

`base.py` has the one path from a call to its response. A format supplies only what is its own:
which paths it serves, how to read a body, and how to write an answer, a stream and an error.
"""

from .anthropic import Anthropic
from .base import WireProtocol
from .bedrock import BedrockConverse, BedrockInvoke
from .gemini import Gemini
from .ollama import Ollama
from .openai_chat import OpenAIChat
from .openai_responses import OpenAIResponses

PROTOCOLS: tuple[type[WireProtocol], ...] = (
    Anthropic,
    OpenAIChat,
    OpenAIResponses,
    Gemini,
    BedrockConverse,
    BedrockInvoke,
    Ollama,
)
