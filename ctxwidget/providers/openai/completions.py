"""Text completions, which vLLM and others serve for base models. They stream as chats do."""

from collections.abc import Sequence
from typing import Any

import msgspec

from ...prompts.parser import ParsedRequest, RequestParser
from ...prompts.writer import PromptWriter, ReplyWriter
from ..bodies import ABSENT, Json, count, model_in, present
from ..counts import Inclusive
from ..fields import own_fields
from .chat import OpenAIChatDecoder


class _Body(msgspec.Struct, gc=False):
    model: str | None = None
    prompt: msgspec.Raw = ABSENT
    suffix: msgspec.Raw = ABSENT
    max_tokens: Any = None


class CompletionsParser(RequestParser):
    def parse(self, body: bytes, path: str) -> ParsedRequest | None:
        request = msgspec.json.decode(body, type=_Body)
        model = request.model or model_in(path)
        # A server that runs one model needs no name for it.
        if request.prompt == ABSENT or not (model or not path or "/v1/" in path):
            return None
        sections = [(read_prompt, [request.prompt, *present(request.suffix)])]
        return ParsedRequest(sections, model, output_limit=count(request.max_tokens))

    def read_reply(self, writer: ReplyWriter, event: Json) -> None:
        for choice in (event.get("choices") or ())[:1]:
            writer.text("assistant", choice.get("text"))


def read_prompt(writer: PromptWriter, prompt: Any) -> None:
    """A text, the ids of its tokens, or a list of either."""
    is_several = isinstance(prompt, list) and prompt and not isinstance(prompt[0], int)
    for each in prompt if is_several else [prompt]:
        if isinstance(each, str):
            writer.text("user", each)
        else:
            writer.other("user", each)


class OpenAICompletionsDecoder(OpenAIChatDecoder):
    format = "openai-completions"
    paths = ("/completions", ":rawPredict", ":streamRawPredict")
    parser = CompletionsParser()
    model_lists = ()

    @classmethod
    def recognises(cls, event: object) -> bool:
        return own_fields(event).get("object") == "text_completion"

    @classmethod
    def continues(cls, event: object) -> bool:
        return False

    def _under_new_id(
        self, chunk_id: str, event: object, choices: Sequence[object], counts: Inclusive
    ) -> None:
        """No role marks the start of these streams, so a new id has to."""
