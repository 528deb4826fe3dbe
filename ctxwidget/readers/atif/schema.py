"""The fields of a trajectory that are read. Token ids and log probabilities are passed over."""

from typing import Any

import msgspec

from ...core.records import Share
from ...core.usage import Usage
from ...providers.bodies import dig
from ...providers.counts import Inclusive
from ...providers.fields import Count, Total, convert, dollars, first_count, own_fields

# ATIF has no field for these, so each of Harbor's converters has its own name in `extra`.
_WRITTEN = ("cache_creation_input_tokens", "cache_write_input_tokens", "cache_write_tokens")
_REASONING = ("reasoning_tokens", "reasoning_output_tokens", "thoughts_tokens")


class Metrics(msgspec.Struct, gc=False):
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    cached_tokens: Count | None = None
    cost_usd: Any = None
    extra: dict[str, Any] | None = None

    def usage(self) -> Usage | None:
        extra = self.extra or {}
        prompt, output, read = self.prompt_tokens, self.completion_tokens, self.cached_tokens
        written = _count(*map(extra.get, _WRITTEN), _detail(extra, "prompt", "cache_creation"))
        reasoning = _count(
            *map(extra.get, _REASONING),
            _detail(extra, "completion", "reasoning"),
            _detail(extra, "output", "thinking"),
        )
        # Some converters leave these out of the counts that should include them.
        if prompt is not None and written and (read or 0) <= prompt < (read or 0) + written:
            prompt += written
        if reasoning and reasoning > (output or 0):
            output = (output or 0) + reasoning
        for_an_hour = _count(dig(extra, "cache_creation", "ephemeral_1h_input_tokens"))
        return Inclusive(prompt, read, written, output, reasoning, None, for_an_hour).usage()

    @property
    def ran_server_tools(self) -> bool:
        return any(own_fields(dig(self.extra, "server_tool_use")).values())


class FinalMetrics(msgspec.Struct, gc=False):
    total_prompt_tokens: Total | None = None
    total_completion_tokens: Total | None = None
    total_cached_tokens: Total | None = None
    total_cost_usd: Any = None

    def share(self, model: str | None) -> Share:
        usage = Usage.from_inclusive(
            prompt=self.total_prompt_tokens,
            cache_read=self.total_cached_tokens,
            output=self.total_completion_tokens,
        )
        return Share(model, usage, dollars(self.total_cost_usd) or None)


class Reference(msgspec.Struct, gc=False):
    trajectory_id: str | None = None
    trajectory_path: str | None = None
    session_id: str | None = None


class Result(msgspec.Struct, gc=False):
    source_call_id: str | None = None
    content: Any = None
    subagent_trajectory_ref: list[Reference] | None = None
    extra: Any = None


class Observation(msgspec.Struct, gc=False):
    results: list[Result] | None = None


class ToolCall(msgspec.Struct, gc=False):
    tool_call_id: str | None = None
    function_name: str | None = None
    arguments: Any = None


class Step(msgspec.Struct, gc=False):
    source: str | None = None
    timestamp: Any = None
    model_name: str | None = None
    message: Any = None
    reasoning_content: str | None = None
    tool_calls: list[ToolCall] | None = None
    observation: Observation | None = None
    metrics: Metrics | None = None
    is_copied_context: bool | None = None
    llm_call_count: Count | None = None
    extra: Any = None

    @property
    def results(self) -> list[Result]:
        return (self.observation.results if self.observation else None) or []

    @property
    def references(self) -> list[Reference]:
        return [each for result in self.results for each in result.subagent_trajectory_ref or ()]

    @property
    def is_compaction(self) -> bool:
        if isinstance(mark := dig(self.extra, "context_management"), dict):
            return mark.get("type") != "injection" and mark.get("boundary") != "append"
        paths = (each.trajectory_path or "" for each in self.references)
        return self.source == "system" and any(".summarization-" in path for path in paths)


class Agent(msgspec.Struct, gc=False):
    name: str | None = None
    model_name: str | None = None
    tool_definitions: list[dict[str, Any]] | None = None


class Trajectory(msgspec.Struct, gc=False):
    steps: list[Step]
    schema_version: str = "ATIF-v1"
    session_id: str | None = None
    trajectory_id: str | None = None
    agent: Agent = msgspec.field(default_factory=Agent)
    final_metrics: FinalMetrics | None = None
    continued_trajectory_ref: str | None = None
    subagent_trajectories: "list[Trajectory] | None" = None

    def __post_init__(self) -> None:
        if self.schema_version.partition(".")[0] != "ATIF-v1":
            raise ValueError(f"it is {self.schema_version[:20]}, and only ATIF-v1 is read")


def _detail(extra: dict[str, Any], whole: str, part: str) -> object:
    return dig(extra, f"{whole}_tokens_details", f"{part}_tokens")


def _count(*spellings: object) -> int | None:
    return first_count(*(None if each is None else convert(each, Count) for each in spellings))
