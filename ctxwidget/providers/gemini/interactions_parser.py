"""Requests to Gemini's Interactions API, whose input is a text, pieces of content, or steps."""

import re
from typing import Any

import msgspec

from ...prompts.parser import ParsedRequest, RequestParser
from ...prompts.writer import PromptWriter, ReplyWriter, Role
from ..bodies import ABSENT, Json, as_list, count, dig, present, role_of
from ..schemas import schema_section

_GOOGLES_PATH = re.compile(r"/v\d\w*(/projects/[^/]+/locations/[^/]+)?/interactions$")
_ROLES: dict[str, Role] = {
    "user_input": "user",
    "model_output": "assistant",
    "system_input": "system",
}
_MEDIA = ("image", "audio", "video", "document", "file")
# A response may list the steps that it was given before its own.
_CALLERS_STEPS = ("user_input", "system_input", "function_result")


class _Body(msgspec.Struct, gc=False):
    model: str | None = None
    agent: str | None = None
    input: list[msgspec.Raw] | dict[str, Any] | str | None = None
    system_instruction: msgspec.Raw = ABSENT
    tools: list[msgspec.Raw] | None = None
    previous_interaction_id: str | None = None
    generation_config: Any = None
    cached_content: Any = None
    response_format: Any = None


class InteractionsParser(RequestParser):
    def parse(self, body: bytes, path: str) -> ParsedRequest | None:
        request = msgspec.json.decode(body, type=_Body)
        # A help desk's records of interactions name an "agent" too.
        is_agent = request.agent and (not path or _GOOGLES_PATH.search(path))
        has_prompt = request.input is not None or request.previous_interaction_id
        if not ((request.model or is_agent) and has_prompt):
            return None
        return ParsedRequest(
            [
                (_read_tool, request.tools or ()),
                schema_section(*map(_schema_in, as_list(request.response_format))),
                (PromptWriter.instructions, present(request.system_instruction)),
                (_read_step, as_list(request.input)),
            ],
            request.model and request.model.removeprefix("models/"),
            previous=request.previous_interaction_id,
            output_limit=count(dig(request.generation_config, "max_output_tokens")),
            has_hidden_part=bool(request.agent or request.cached_content),
            has_fixed_cache=bool(request.cached_content),
        )

    def read_reply(self, writer: ReplyWriter, event: Json) -> None:
        steps = [event["step"]] if event.get("step") else event.get("steps") or []
        given = (at for at, step in enumerate(steps, 1) if step.get("type") in _CALLERS_STEPS)
        for step in steps[max(given, default=0) :]:
            _read_step(writer, step, "assistant")


def _schema_in(shape: Any) -> Any:
    """A response's format is a schema, or a kind of output that may have one."""
    return shape if dig(shape, "type") in ("object", "array") else dig(shape, "schema")


def _read_tool(writer: PromptWriter, tool: Json) -> None:
    if not tool.get("defer_loading"):
        writer.tool(tool.get("name") or tool.get("type"), tool)


def _read_step(writer: PromptWriter, step: Any, role: Role = "user") -> None:
    if isinstance(step, str):
        writer.text(role, step)
        return
    match kind := step.get("type") or "":
        case "text":
            writer.text(role, step["text"])
        case "thought":
            # The summary is written for people; the model is given what the signature stands for.
            writer.reasoning(None, step.get("signature"))
        case _ if kind in _ROLES or "role" in step:
            for piece in as_list(step.get("content")):
                _read_step(writer, piece, _ROLES.get(kind) or role_of(step))
        case _ if kind in _MEDIA:
            writer.media(step)
        case _ if kind.endswith("_call"):
            name = step.get("name") or kind.removesuffix("_call")
            writer.call(name, step.get("id"), step.get("arguments") or {})
        case _ if kind.endswith("_result"):
            _read_result(writer, step)
        case _:
            writer.other(role, step)


def _read_result(writer: PromptWriter, step: Json) -> None:
    parts: list[Any] = []
    media: list[Any] = []
    for piece in as_list(step.get("result")):
        kind = dig(piece, "type")
        (media if kind in _MEDIA else parts).append(piece["text"] if kind == "text" else piece)
    writer.result(step.get("name"), step.get("call_id"), parts, media)
