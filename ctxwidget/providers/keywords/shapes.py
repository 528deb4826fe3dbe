"""The keywords that give a reply's schema, laid out as SDKs send them."""

from typing import Any

import msgspec

from ..gemini.parser import SCHEMA_FIELDS
from .values import as_json

KEYWORDS = frozenset((
    "response_format", "text", "text_format", "output_format", "output_config", "outputConfig",
    *SCHEMA_FIELDS,
))  # fmt: skip


def as_sent(name: str, value: object, format: str) -> dict[str, Any]:
    """The fields of the body. An SDK's `parse` takes a class where the API takes a wrapper.

    Raises:
        TypeError: It is not known what the SDK makes of `value`.
    """
    written = msgspec.Raw(as_json(value))
    if name in SCHEMA_FIELDS:
        return {"generationConfig": {name: written}}
    if not (isinstance(value, type) or hasattr(value, "__origin__")):
        return {name: written}
    if name == "text_format":
        return {"text": {"format": {"schema": written}}}
    wrapped = {"schema": written}
    return {name: {"json_schema": wrapped} if format == "openai-chat" else wrapped}
