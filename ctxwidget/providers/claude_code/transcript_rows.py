"""The fields of a transcript's row that bear on the figures. The rest is never decoded."""

from datetime import datetime
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Raw

from ..fields import Count, may_hold_usage, text
from .messages import Message
from .model_usage import Table

# A row of any other type fails the quick parse, and is then searched for counts. A "progress" row
# repeats a message of a subagent's own file, and "unread" marks a row in which counts were found.
RowType = Literal[
    "user", "assistant", "attachment", "api-request", "system", "cost-state", "api-request-route",
    "api-request-shape", "api-request-blob", "queue-operation", "last-prompt", "mode", "tools-used",
    "atis-latch", "summary", "progress", "file-history-snapshot", "attribution-snapshot",
    "permission-mode", "custom-title", "ai-title", "tag", "agent-name", "agent-color",
    "agent-setting", "pr-link", "worktree-state", "content-replacement", "unread",
]  # fmt: skip
_WITH_MESSAGE = ("user", "assistant")
_TELLING = (*_WITH_MESSAGE, "attachment", "api-request", "system", "cost-state")
# The types of row on which these fields mean what `Row` takes them for.
_OWNERS = {
    "message": _WITH_MESSAGE,
    "subtype": ("system",),
    "compactMetadata": ("system",),
    "modelUsage": ("cost-state",),
}

_Time = Annotated[datetime, msgspec.Meta(tz=True)]


class Boundary(msgspec.Struct, rename="camel", gc=False):
    trigger: str | None = None
    pre_tokens: Count | None = None
    post_tokens: Count | None = None


class _Attachment(msgspec.Struct, gc=False):
    identity: Any = None


class Row(msgspec.Struct, rename="camel", gc=False):
    type: RowType | None
    message: Message | None = None
    uuid: str | None = None
    timestamp: _Time | None = None
    session_id: str = ""
    request_session_id: str | None = None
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
    usage: Raw = Raw(b"")


class Rows(msgspec.Struct):
    """Rows that follow one another in a file, to be decoded together. That empties the list.

    Attributes:
        is_opened_file: They are not from a subagent's file that was found beside that one.
        is_last: No more are ready, so the latest request is not held back for further rows.
    """

    rows: list[Row]
    is_opened_file: bool = False
    is_last: bool = False


class SubagentMeta(msgspec.Struct, rename="camel", frozen=True):
    """What the meta.json beside a subagent's file says."""

    agent_type: str | None = None
    tool_use_id: str | None = None
    finished: bool | None = None


class SubagentFile(msgspec.Struct):
    """News of a subagent from outside the rows, at the `time` of the row that follows it."""

    agent: str
    meta: SubagentMeta
    time: datetime | None = None


_rows = msgspec.json.Decoder(Row, strict=False)
parse_rows = _rows.decode_lines
_decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode


def parse_row(data: bytes) -> Row:
    try:
        return _rows.decode(data)
    except msgspec.ValidationError:
        # Other types of row use the same names for shapes of their own.
        fields = _decode_fields(data)
    kind = msgspec.json.decode(fields.get("type", b"null"))
    row = _rows.decode(msgspec.json.encode({**_needed(fields, kind), "type": None}))
    if kind in get_args(RowType):
        row.type = kind
    elif may_hold_usage(whole := msgspec.json.decode(data)):
        row.type, row.subtype = "unread", text(kind)
        row.session_id, row.uuid = text(whole.get("sessionId")) or "", text(whole.get("uuid"))
    return row


def _needed(fields: dict[str, Raw], kind: object) -> dict[str, Raw]:
    try:
        msgspec.json.decode(fields.get("timestamp", b""), type=_Time, strict=False)
    except ValueError:
        fields.pop("timestamp", None)
    return {
        name: raw
        for name, raw in fields.items()
        if name == "timestamp" or kind in _OWNERS.get(name, _TELLING)
    }
