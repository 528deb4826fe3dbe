"""The parts of a message, and the tools, which OpenAI's two APIs write almost alike."""

from typing import Any

from .dialect import Json, dig, without_cache_control
from .writer import Writer

_MEDIA = (
    "image_url", "input_audio", "file", "video_url", "audio_url", "input_image", "input_file",
    "computer_screenshot",
)  # fmt: skip


def read_tool(writer: Writer, tool: Json) -> None:
    if not tool.get("defer_loading"):
        name = dig(tool, tool.get("type", "function"), "name") or tool.get("name")
        writer.tool(
            name or tool.get("server_label") or tool.get("type"), without_cache_control(tool)
        )


def read_content(writer: Writer, role: int, content: Any) -> None:
    for part in _parts(content):
        if isinstance(part, str):
            writer.text(role, part)
        elif part.get("type") in _MEDIA:
            writer.media(part)
        else:
            writer.other(role, part)


def read_result(writer: Writer, name: str | None, call_id: str | None, content: Any) -> None:
    parts: list[Any] = []
    media: list[Any] = []
    for part in _parts(content):
        (media if dig(part, "type") in _MEDIA else parts).append(part)
    writer.result(name, call_id, parts, media)


def _parts(content: Any) -> list[Any]:
    """Each text as a string, and each other part as it is."""
    if not isinstance(content, list):
        return [] if content is None else [content]
    return [
        part if isinstance(part, str) else _text_or_whole(without_cache_control(part))
        for part in content
    ]


def _text_or_whole(part: Json) -> Any:
    return part.get("text", part.get("refusal", part))
