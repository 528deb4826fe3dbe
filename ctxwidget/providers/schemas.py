"""The schema for a structured reply. Providers put it in the prompt, much as they do a tool."""

from typing import Any

from ..prompts.parser import ReadPiece
from ..prompts.writer import PromptWriter


def schema_section(*places: Any) -> tuple[ReadPiece, list[Any]]:
    """The section that follows a request's tools. `places` is what stands where a schema may."""
    return _read_schema, [each for each in places if each][:1]


def _read_schema(writer: PromptWriter, schema: Any) -> None:
    # With no name it is no tool to call. The key tells it from a tool that a server defines.
    writer.tool(None, {"schema": schema})
