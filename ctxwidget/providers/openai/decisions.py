"""Decisions: a model's answers to set questions about a text. They are billed, and no context."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ...core.events import Event
from ...prompts.parser import ParsedRequest, RequestParser
from ..decoder import ApiDecoder
from ..fields import field, own_fields, text
from .responses import response_usage


class _Body(msgspec.Struct, gc=False):
    model: Any = None
    questions: list[msgspec.Raw] | dict[str, msgspec.Raw] | None = None


class DecisionsParser(RequestParser):
    def parse(self, body: bytes, path: str) -> ParsedRequest | None:
        try:
            request = msgspec.json.decode(body, type=_Body)
        except msgspec.DecodeError:
            return None
        model = text(request.model)
        return ParsedRequest([], model) if model and request.questions is not None else None


class OpenAIDecisionsDecoder(ApiDecoder):
    format = "openai-decisions"
    paths = ("/decisions",)
    parser = DecisionsParser()
    side = "decisions"
    is_aside = True

    @classmethod
    def recognises(cls, event: object) -> bool:
        fields = own_fields(event)
        return "answers" in fields and field(fields.get("usage"), "input_tokens") is not None

    def _read(self, event: object) -> Iterator[Event]:
        if not self.recognises(event):
            return
        yield self._news(
            model=text(field(event, "model")),
            usage=response_usage(field(event, "usage")),
            is_aside=True,
            outcome="completed",
        )
