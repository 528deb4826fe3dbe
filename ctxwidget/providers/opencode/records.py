"""The fields of OpenCode's sessions, messages and parts that bear on context or the bill."""

from typing import Any

import msgspec

from ...core.usage import Usage
from ..fields import Count, Total, convert, field, listed, text

_Milliseconds = float | None


class Time(msgspec.Struct):
    created: _Milliseconds = None
    completed: _Milliseconds = None
    compacted: _Milliseconds = None


class _Cache(msgspec.Struct, frozen=True):
    read: Total | None = None
    write: Total | None = None


class Sums(msgspec.Struct, frozen=True):
    input: Total | None = None
    output: Total | None = None
    reasoning: Total | None = None
    cache: _Cache = _Cache()

    @property
    def size(self) -> int:
        counts = (self.input, self.output, self.reasoning, self.cache.read, self.cache.write)
        return sum(filter(None, counts))


class Tokens(Sums, frozen=True):
    total: Count | None = None

    def __post_init__(self) -> None:
        convert(self.size, Count)

    def usage(self, *, is_old: bool) -> Usage | None:
        """Old versions left reasoning inside `output`. A `total` tells which this is."""
        output, reasoning = self.output or 0, self.reasoning or 0
        is_inside = self.total == self.size - reasoning if self.total else is_old
        if not is_inside or reasoning > output:
            output += reasoning
        counts = (self.input, self.cache.read, self.cache.write, output, self.reasoning)
        return Usage(*counts) if self.size else None


class ToolState(msgspec.Struct):
    status: str | None = None
    input: Any = None
    output: Any = None
    error: Any = None
    attachments: Any = None
    metadata: Any = None
    time: Time = msgspec.field(default_factory=Time)


class Part(msgspec.Struct):
    type: str = ""
    text: Any = None
    synthetic: bool | None = None
    ignored: bool | None = None
    mime: Any = None
    url: Any = None
    tool: str | None = None
    call_id: str | None = msgspec.field(default=None, name="callID")
    state: ToolState | None = None
    tokens: Tokens | None = None
    usage: Any = None
    cost: Any = None
    auto: bool | None = None
    tail_start_id: str | None = None


class MessageInfo(msgspec.Struct):
    role: str = ""
    id: str = ""
    parent: str | None = msgspec.field(default=None, name="parentID")
    model_id: str | None = msgspec.field(default=None, name="modelID")
    provider: str | None = msgspec.field(default=None, name="providerID")
    agent: str | None = None
    mode: str | None = None
    time: Time = msgspec.field(default_factory=Time)
    tokens: Tokens | None = None
    usage: Any = None
    cost: Any = None
    finish: str | None = None
    error: Any = None
    # A user's message has other things under this name.
    summary: Any = None


class Message(msgspec.Struct):
    info: MessageInfo
    parts: list[Part] = []


class SessionInfo(msgspec.Struct):
    id: str
    parent: str | None = msgspec.field(default=None, name="parentID")
    version: str | None = None
    time: Time = msgspec.field(default_factory=Time)
    tokens: Sums | None = None


class Session(msgspec.Struct):
    info: SessionInfo
    messages: list[Message]

    def is_copy(self, message: Message) -> bool:
        """A fork begins with its origin's messages, under new ids and with their old times."""
        return 0 < (message.info.time.created or 0) < (self.info.time.created or 0)


class Family(msgspec.Struct):
    """A session and then its descendants. `unread` names the records that were damaged."""

    sessions: list[Session]
    unread: list[str] = []


def from_session_message(key: str, kind: str, data: dict[str, Any]) -> list[Message]:
    """A row of the table `session_message`, which holds its parts, in the shape of the others."""
    info = {"id": key, "role": "user", "time": data.get("time") or {}}
    words = data.get("text", data.get("output"))
    parts: list[Any] = [{"type": "text", "text": words, "synthetic": kind != "user"}]
    if kind == "compaction":
        asked = {"info": info, "parts": [{"type": kind, "auto": data.get("reason") == "auto"}]}
        summary = {"id": f"{key}/summary", "role": "assistant", "parentID": key, "summary": True}
        parts = [{"type": "text", "text": data.get(name)} for name in ("summary", "recent")]
        answer = {"info": info | summary | {"finish": "stop"}, "parts": parts}
        return convert([asked, answer], list[Message])
    if kind == "assistant":
        model = data.get("model")
        names = {"modelID": field(model, "id"), "providerID": field(model, "providerID")}
        info = data | info | names | {"role": kind}
        parts = [{"type": "step-start"}, *map(_as_part, listed(data.get("content")))]
    elif kind == "user":
        parts += ({"type": "file", "url": field(each, "uri")} for each in listed(data.get("files")))
    elif kind not in ("synthetic", "system", "shell"):
        info, parts = data | info | {"role": kind}, []
    return [convert({"info": info, "parts": parts}, Message)]


def _as_part(content: object) -> object:
    if field(content, "type") != "tool":
        return content
    state = field(content, "state")
    return {
        "type": "tool",
        "tool": field(content, "name"),
        "callID": field(content, "id"),
        "state": {
            "status": field(state, "status"),
            "input": field(state, "input"),
            "output": "".join(
                text(field(each, "text")) or "" for each in listed(field(state, "content"))
            ),
            "error": field(field(state, "error"), "message"),
            "time": {"compacted": field(field(content, "time"), "pruned")},
        },
    }
