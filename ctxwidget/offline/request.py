"""A request in terms that no provider owns: a flat run of blocks, and a script's view of it.

The rule that stands in for a tokenizer is simple enough to apply by hand.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, Literal, Self

BYTES_PER_TOKEN = 4
ATTACHMENT_TOKENS = 1000


def count_tokens(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // BYTES_PER_TOKEN)


def compact_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


@dataclass(frozen=True, kw_only=True)
class SimulatedCounts:
    """Four counts that do not overlap."""

    input: int
    cache_read: int
    cache_write: int
    output: int

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write

    @property
    def total(self) -> int:
        return self.prompt + self.output


Role = Literal["definition", "system", "user", "assistant", "tool"]
Schema = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class InputBlock:
    """The unit of counting and caching. It holds no ids, since those differ on a re-run."""

    role: Role
    text: str
    is_attachment: bool = False
    is_breakpoint: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise TypeError(f"expected text, got {self.text!r}")

    @classmethod
    def tool_call(cls, name: str, arguments: Mapping[str, Any]) -> Self:
        return cls("assistant", name + compact_json(dict(arguments)))

    @classmethod
    def attachment(cls, role: Role, source: object) -> Self:
        return cls(role, compact_json(source), is_attachment=True)

    @property
    def tokens(self) -> int:
        return ATTACHMENT_TOKENS if self.is_attachment else count_tokens(self.text)


def mark_breakpoint(blocks: list[InputBlock]) -> None:
    """Ask for everything up to the end of `blocks` to be cached."""
    if blocks:
        blocks[-1] = replace(blocks[-1], is_breakpoint=True)


@dataclass
class ModelInput:
    """Everything that the model reads, in the order in which providers cache it."""

    model: str
    blocks: list[InputBlock] = field(default_factory=list)
    tools: dict[str, Schema] = field(default_factory=dict)

    def define_tool(self, name: str, description: str | None, schema: Schema | None) -> None:
        self.tools[name] = schema or {}
        text = name + (description or "") + (compact_json(schema) if schema else "")
        self.blocks.append(InputBlock("definition", text))

    @property
    def tokens(self) -> int:
        return sum(block.tokens for block in self.blocks)


@dataclass(frozen=True)
class ScriptMessage:
    """Consecutive content of one role. A tool call reads as its name and then its JSON."""

    role: Role
    text: str


@dataclass(frozen=True)
class Request:
    """What a callable script is asked to answer, the same whichever SDK sent it.

    Attributes:
        protocol: The wire format, such as `"anthropic"` or `"openai-chat"`.
        model: The model that was asked for.
        system: The system prompt.
        messages: The conversation; each has `role` (`"user"`, `"assistant"`, `"tool"`) and `text`.
        tools: The JSON schema of each offered tool, by name.
        prompt: The user's latest prompt.
        step: How many times the model has answered since that prompt.
    """

    protocol: str
    model: str
    system: str
    messages: Sequence[ScriptMessage]
    tools: Mapping[str, Schema]
    prompt: str
    step: int


def describe(protocol: str, prompt: ModelInput) -> Request:
    spoken = (block for block in prompt.blocks if block.role not in ("definition", "system"))
    messages = tuple(
        ScriptMessage(role, _text_of(blocks)) for role, blocks in groupby(spoken, lambda b: b.role)
    )
    latest_prompt, step = "", 0
    for message in messages:
        if message.role == "user":
            latest_prompt, step = message.text, 0
        elif message.role == "assistant":
            step += 1
    system = _text_of(block for block in prompt.blocks if block.role == "system")
    return Request(protocol, prompt.model, system, messages, prompt.tools, latest_prompt, step)


def _text_of(blocks: Iterable[InputBlock]) -> str:
    return "\n".join(block.text for block in blocks if not block.is_attachment)
