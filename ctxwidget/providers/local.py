"""Models that run in this process.

They have no wire format, and so are not in the registry: whoever counts their tokens gives the
core's own events, and a chat in the shape that chat templates share with Chat Completions.
"""

import re
from collections.abc import Callable, Iterable, Sequence

import msgspec

from ..core.events import Event
from ..prompts.parser import ParsedRequest, RequestParser
from ..prompts.writer import PromptWriter
from .bodies import Json, dig
from .decoder import Decoder
from .fields import as_json
from .openai.parsers import read_message, read_tool

_MEDIA = ("image", "video", "audio")


class _Chat(msgspec.Struct, gc=False):
    messages: list[msgspec.Raw]
    tools: list[msgspec.Raw] | None = None
    documents: list[msgspec.Raw] | None = None


class Body(msgspec.Struct, gc=False):
    """A request. `chat` is what `chat_json` gives."""

    chat: msgspec.Raw
    model: str | None = None
    window: int | None = None


def chat_json(
    messages: Sequence[object],
    tools: Sequence[object] | None = None,
    documents: Sequence[object] | None = None,
) -> bytes:
    """The chat as it is now, since its list goes on to grow."""
    return as_json({"messages": messages, "tools": tools, "documents": documents})


def as_templated(chat: bytes, prompt: Callable[[], str]) -> bytes:
    """Without the tools and documents that are not in the prompt, as many templates ignore them."""
    given = msgspec.json.decode(chat, type=_Chat)
    if not (given.tools or given.documents):
        return chat
    text = prompt()
    tools, documents = (
        [each for each in listed or () if _longest_word(msgspec.json.decode(each)) in text]
        for listed in (given.tools, given.documents)
    )
    return chat_json(given.messages, tools, documents)


def _longest_word(definition: object) -> str:
    """Of what it says in its own words, which no template's escaping changes."""
    said = dig(definition, "function") or definition
    texts = (dig(said, name) for name in ("name", "description", "title", "text"))
    return max(
        re.findall(r"[A-Za-z]+", " ".join(map(str, filter(None, texts)))), key=len, default=""
    )


class _Parser(RequestParser):
    def parse(self, body: bytes, path: str) -> ParsedRequest | None:
        request = msgspec.json.decode(body, type=Body)
        chat = msgspec.json.decode(request.chat, type=_Chat)
        return ParsedRequest(
            [
                (read_tool, chat.tools or ()),
                (lambda writer, document: writer.other("system", document), chat.documents or ()),
                (_read_message, chat.messages),
            ],
            request.model,
            window=request.window,
        )


def _read_message(writer: PromptWriter, message: Json) -> None:
    if isinstance(parts := message.get("content"), list):
        for part in parts:
            if dig(part, "type") in _MEDIA:
                writer.media(part)
        message = {**message, "content": [p for p in parts if dig(p, "type") not in _MEDIA]}
    read_message(writer, message)


class LocalDecoder(Decoder):
    format = "recorded"
    parser = _Parser()
    venue = "local"

    @classmethod
    def recognises(cls, event: object) -> bool:
        return isinstance(event, Event)

    def decode(self, event: object) -> Iterable[Event]:
        return [event] if isinstance(event, Event) else []


class TransformersDecoder(LocalDecoder):
    format = "transformers"
    # A bare prompt may be an agent's tool at work, and must not take the gauge from that agent.
    side = "local"


class LlamaCppDecoder(TransformersDecoder):
    format = "llama-cpp"
