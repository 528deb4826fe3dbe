"""The fields of a transcript's row that bear on the figures. The rest is never decoded."""

from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Raw

from ..wire import Count
from .messages import Message
from .model_usage import Table

# Not Claude Code's: a reader passes a subagent's meta.json on as a row of this type.
SUBAGENT_META = "subagent-meta"
_WITH_MESSAGE = ("user", "assistant")
_TELLING = (*_WITH_MESSAGE, "attachment", "api-request", "system", "cost-state", SUBAGENT_META)
# The types of row on which these fields mean what `Row` takes them for.
_OWNERS = {
    "message": _WITH_MESSAGE,
    "subtype": ("system",),
    "compactMetadata": ("system",),
    "modelUsage": ("cost-state",),
    "agentType": (SUBAGENT_META,),
}

Moment = Annotated[datetime, msgspec.Meta(tz=True)]


class Boundary(msgspec.Struct, rename="camel", gc=False):
    trigger: str | None = None
    pre_tokens: Count | None = None
    post_tokens: Count | None = None


class _Attachment(msgspec.Struct, gc=False):
    identity: Any = None


class Row(msgspec.Struct, rename="camel", gc=False):
    type: str | None = None
    message: Message | None = None
    uuid: str | None = None
    timestamp: Moment | None = None
    session_id: str = ""
    parent_uuid: str | None = None
    is_sidechain: bool | None = None
    agent_id: str | None = None
    requested_model: str | None = None
    attachment: _Attachment | None = None
    rendered: Raw = Raw(b"")
    id: Any = None
    query_source: str | None = None
    is_aborted_mid_stream: bool | None = None
    is_api_error_message: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    interrupted_by_cancel: Any = None
    subtype: str | None = None
    compact_metadata: Boundary | None = None
    command_run: Any = None
    command_outcome: Any = None
    start_time: Any = None
    total_duration: Any = None
    model_usage: Table | None = None
    agent_type: str | None = None
    tool_use_id: Any = None
    finished: Any = None


_rows = msgspec.json.Decoder(Row, strict=False)
parse_rows = _rows.decode_lines
_decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode


def parse_row(data: bytes) -> Row:
    try:
        return _rows.decode(data)
    except msgspec.ValidationError:
        # Other types of row use the same names for shapes of their own.
        return _rows.decode(msgspec.json.encode(_needed(_decode_fields(data))))


def _needed(fields: dict[str, Raw]) -> dict[str, Raw]:
    kind = msgspec.json.decode(fields.get("type", b"null"))
    try:
        msgspec.json.decode(fields.get("timestamp", b""), type=Moment, strict=False)
    except ValueError:
        fields.pop("timestamp", None)
    return {
        name: raw
        for name, raw in fields.items()
        if name == "timestamp" or kind in _OWNERS.get(name, _TELLING)
    }
