"""Requests to Gemini's generateContent, whose fields may be in camel case or in snake case."""

from typing import Any

import msgspec

from ...prompts.parser import ParsedRequest, RequestParser
from ...prompts.writer import PromptWriter, ReplyWriter, Role
from ..bodies import (
    ABSENT,
    Json,
    as_list,
    count,
    dig,
    model_in,
    present,
    role_of,
)
from ..schemas import schema_section

SCHEMA_FIELDS = ("responseSchema", "responseJsonSchema", "response_schema", "response_json_schema")


class _Body(msgspec.Struct, gc=False):
    model: str | None = None
    contents: list[msgspec.Raw] | dict[str, Any] | None = None
    tools: list[msgspec.Raw] | dict[str, Any] | None = None
    systemInstruction: msgspec.Raw = ABSENT
    system_instruction: msgspec.Raw = ABSENT
    generationConfig: Any = None
    generation_config: Any = None
    cachedContent: Any = None
    cached_content: Any = None


class GeminiParser(RequestParser):
    def parse(self, body: bytes, path: str) -> ParsedRequest | None:
        request = msgspec.json.decode(body, type=_Body)
        if request.contents is None:
            return None
        system = present(request.systemInstruction) or present(request.system_instruction)
        config = request.generationConfig or request.generation_config
        return ParsedRequest(
            [
                (_read_tools, as_list(request.tools or None)),
                schema_section(*[dig(config, name) for name in SCHEMA_FIELDS]),
                (_read_system, system),
                (_read_content, as_list(request.contents)),
            ],
            model_in(path) or request.model,
            output_limit=count(dig(request.generationConfig, "maxOutputTokens")),
            has_hidden_part=bool(request.cachedContent or request.cached_content),
            has_fixed_cache=bool(request.cachedContent or request.cached_content),
        )

    def read_reply(self, writer: ReplyWriter, event: Json) -> None:
        for candidate in (event.get("candidates") or ())[:1]:
            read_parts(writer, "assistant", candidate.get("content") or {})


def _read_tools(writer: PromptWriter, tools: Json) -> None:
    for name, value in tools.items():
        if name in ("functionDeclarations", "function_declarations"):
            for declaration in value or ():
                writer.tool(declaration.get("name"), declaration)
        elif value is not None:
            writer.tool(name, {name: value})


def _read_system(writer: PromptWriter, content: Json) -> None:
    read_parts(writer, "system", content)


def _read_content(writer: PromptWriter, content: Json) -> None:
    read_parts(writer, role_of(content), content)


def read_parts(writer: PromptWriter, role: Role, content: Json) -> None:
    parts = content.get("parts") or ()
    for part in [parts] if isinstance(parts, dict) else parts:
        if part.get("thought"):
            writer.reasoning(part.get("text"))
        elif part.get("text") is not None:
            writer.text(role, part["text"])
        elif call := part.get("functionCall") or part.get("function_call"):
            writer.call(call.get("name"), call.get("id"), call.get("args") or {})
        elif result := part.get("functionResponse") or part.get("function_response"):
            answer = [result.get("response")]
            writer.result(result.get("name"), result.get("id"), answer, result.get("parts") or ())
        elif any(map(part.get, ("inlineData", "inline_data", "fileData", "file_data"))):
            writer.media(part)
        else:
            writer.other(role, part)
