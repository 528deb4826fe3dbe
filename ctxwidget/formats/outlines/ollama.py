"""Requests to Ollama's /api/chat and /api/generate."""

from typing import Any

import msgspec

from . import digests, openai_chat
from .dialect import ABSENT, Dialect, Envelope, Json, count, dig, present
from .items import ASSISTANT, SYSTEM, USER
from .openai_content import read_tool
from .writer import Writer


class _Body(msgspec.Struct, gc=False):
    model: str | None = None
    messages: list[msgspec.Raw] | None = None
    tools: list[msgspec.Raw] | None = None
    system: msgspec.Raw = ABSENT
    prompt: msgspec.Raw = ABSENT
    images: list[msgspec.Raw] | None = None
    context: list[int] | None = None
    options: Any = None


class OllamaDialect(Dialect):
    def open(self, body: bytes, path: str) -> Envelope | None:
        request = msgspec.json.decode(body, type=_Body)
        prompt = [each for each in present(request.prompt) if len(each) > len(b'""')]
        # With nothing to answer, a request only loads or unloads the model.
        if not request.model or not (request.messages or prompt or request.images):
            return None
        return Envelope(
            [
                (read_tool, request.tools or ()),
                (lambda writer, text: writer.text(SYSTEM, text), present(request.system)),
                (Writer.media, request.images or ()),
                (lambda writer, text: writer.text(USER, text), prompt),
                (_read_message, request.messages or ()),
            ],
            request.model,
            previous=_link(request.context),
            window=count(dig(request.options, "num_ctx")),
            output_limit=count(dig(request.options, "num_predict")),
        )

    def read_reply(self, writer: Writer, event: Json) -> None:
        writer.text(ASSISTANT, event.get("response"))
        _read_message(writer, {**(event.get("message") or {}), "role": "assistant"})

    def link_of(self, event: Json) -> str | None:
        return _link(event.get("context"))


def _link(context: list[int] | None) -> str | None:
    """/api/generate hands back the history as tokens, for the next request to send again."""
    return f"context-{digests.hash_of(msgspec.json.encode(context)):x}" if context else None


def _read_message(writer: Writer, message: Json) -> None:
    for image in message.get("images") or ():
        writer.media(image)
    openai_chat.read_message(writer, message)
