"""One shape for a span, whatever it came in. Only the attributes in use are kept."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from ...core import catalogue
from ..anthropic import spans as anthropic_spans
from ..charges import unusual
from ..counts import Inclusive
from ..fields import Count, convert, first_count, listed, text
from . import api_calls, mlflow, openinference

_USAGE = "gen_ai.usage."
_COUNT_SPELLINGS = (
    ("input_tokens", "prompt_tokens"),
    ("cache_read.input_tokens", "cache_read_input_tokens", "details.cache_read_tokens"),
    ("cache_creation.input_tokens", "cache_creation_input_tokens", "cache_write.input_tokens",
     "details.cache_write_tokens"),
    ("output_tokens", "completion_tokens"),
    ("reasoning.output_tokens", "reasoning_tokens", "details.reasoning_tokens"),
    ("total_tokens",),
    ("cache_creation_input_tokens_above_1hr",),
)  # fmt: skip
_TIERS = ("openai.response.service_tier", "gen_ai.openai.response.service_tier")
_KEPT = frozenset(
    ("gen_ai.operation.name", "gen_ai.conversation.id", "gen_ai.agent.name", "gen_ai.tool.name",
     "gen_ai.request.model", "gen_ai.response.model", "gen_ai.response.id",
     "gen_ai.response.finish_reasons", "gen_ai.usage.cost", "error.type",
     "server.address", "gen_ai.provider.name", "gen_ai.system", *_TIERS,
     "gen_ai.request.choice.count", *anthropic_spans.ATTRIBUTES, *openinference.ATTRIBUTES,
     *mlflow.ATTRIBUTES,
     *(_USAGE + name for names in _COUNT_SPELLINGS for name in names))
)  # fmt: skip
_TEXTS = frozenset(
    ("gen_ai.tool.definitions", "gen_ai.system_instructions", "gen_ai.input.messages",
     "gen_ai.output.messages")
)  # fmt: skip
_CALLS = (
    "generate_content", "text_completion",
    # LiteLLM names an operation after its own function, with an "a" before it if that is async.
    "completion", "responses", "anthropic_messages", "generate_content_stream",
)  # fmt: skip
_REQUESTS = frozenset(("chat", *_CALLS, *(f"a{name}" for name in _CALLS)))
_TOOL_REASONS = ("tool_call", "tool_use", "function_call")
# A reply holds a tool's response only if the server ran that tool. It may be JSON or a list.
_SERVER_TOOL = re.compile(r"""["']type["']: ?["'](?:server_tool_call|tool_call_response)""")
# Counts under any convention's name, such as the AI SDK's.
_ANY_COUNT = re.compile(r"usage\.\w*tokens|token_?(?:count|usage)", re.IGNORECASE)
# The operation of a made-up span, for what a trace's total has beyond its own spans.
REMAINDER = "remainder"
# The SDK dropped some of its attributes, since it had too many.
IS_CUT = "ctxwidget.is_cut"
# OpenInference and MLflow name these spans after the agent or the tool.
_NAMED = {"invoke_agent": "gen_ai.agent.name", "execute_tool": "gen_ai.tool.name"}
_LONGEST_NAME = 80


class Span(NamedTuple):
    """Times are seconds since the epoch. A span with no `id` is no parent and has no repeat.

    `texts` has its messages and its error, if it has any. Empty it before keeping the span.
    """

    trace: str
    id: str | None
    parent: str | None
    start: float | None
    end: float | None
    has_failed: bool
    attributes: dict[str, Any]
    texts: dict[str, Any]

    def get(self, name: str) -> str | None:
        return text(self.attributes.get(f"gen_ai.{name}"))

    @property
    def is_request(self) -> bool:
        return self.get("operation.name") in _REQUESTS

    @property
    def is_tool(self) -> bool:
        return self.get("operation.name") == "execute_tool"

    @property
    def is_agent(self) -> bool:
        return self.get("operation.name") == "invoke_agent"

    @property
    def is_evaluator(self) -> bool:
        return self.get("operation.name") == "evaluate"

    @property
    def is_embedding(self) -> bool:
        return self.get("operation.name") in ("embeddings", "embedding", "aembedding")

    @property
    def has_counts(self) -> bool:
        return _USAGE in " ".join(self.attributes)

    @property
    def may_hold_usage(self) -> bool:
        return self.has_counts or bool(_ANY_COUNT.search(" ".join(self.attributes)))

    @property
    def calls_tool(self) -> bool:
        # Some instrumentations write the list of reasons as one string.
        reasons = str(self.attributes.get("gen_ai.response.finish_reasons")).lower()
        return any(reason in reasons for reason in _TOOL_REASONS)

    @property
    def seller(self) -> str | None:
        host = text(self.attributes.get("server.address"))
        named = self.get("provider.name") or self.get("system")
        at_host = host and catalogue.seller_at(f"https://{host}/")
        return at_host or (catalogue.seller_named(named) if named else None)

    @property
    def tier(self) -> str | None:
        return next(filter(None, (unusual(self.attributes.get(name)) for name in _TIERS)), None)

    @property
    def is_sum(self) -> bool:
        """Whether its counts may add up several requests, choices, or passes around a tool."""
        is_several = self.get("operation.name") in ("invoke_agent", "invoke_workflow")
        if is_several or api_calls.RAN_SERVER_TOOL in self.attributes:
            return True
        reasons = listed(self.attributes.get("gen_ai.response.finish_reasons"))
        asked = str(self.attributes.get("gen_ai.request.choice.count", 1))
        reply = str(self.texts.get("gen_ai.output.messages"))
        return len(reasons) > 1 or asked not in ("0", "1") or bool(_SERVER_TOOL.search(reply))

    def counts(self) -> Inclusive:
        return Inclusive(*(first_count(*map(self._count, names)) for names in _COUNT_SPELLINGS))

    def _count(self, name: str) -> int | None:
        stated = self.attributes.get(_USAGE + name)
        try:
            return None if stated is None else convert(stated, Count)
        except ValueError as error:
            raise ValueError(f"{error} - at `{_USAGE}{name}` of span {self.id}") from None


class RunningSpan(NamedTuple):
    """A span of the SDK's that has not ended. With `announces`, a request shows as in flight."""

    span: Any
    announces: bool


def span_of(
    ids: tuple[object, object, object],
    name: object,
    times: tuple[float | None, float | None],
    stated: dict[str, Any],
    error: object,
    *,
    has_failed: bool,
    is_cut: bool = False,
) -> Span:
    """`ids` are the trace's, its own and its parent's. `stated` has its wanted attributes."""
    implied = openinference.implied(stated) | mlflow.implied(stated)
    texts = {key: stated.pop(key) for key in [*stated] if _is_text(key)}
    operation = implied.get("gen_ai.operation.name")
    if operation == "chat" or mlflow.USAGE in stated:
        implied |= api_calls.implied(texts)
    elif texts:
        texts = {key: texts[key] for key in _TEXTS.intersection(texts)}
    if operation in _NAMED and (label := text(name)):
        implied.setdefault(_NAMED[operation], label[:_LONGEST_NAME])
    trace, own, parent = map(text, ids)
    has_failed |= "error.type" in stated
    if is_cut:
        implied[IS_CUT] = True
    return Span(
        trace or "", own, parent, *times, has_failed, implied | stated, texts | {"error": error}
    )


@lru_cache(maxsize=4096)
def is_wanted(name: str) -> bool:
    return name in _KEPT or _is_text(name) or bool(_ANY_COUNT.search(name))


def _is_text(name: str) -> bool:
    is_call = name in api_calls.ATTRIBUTES
    return is_call or name in _TEXTS or name.startswith(openinference.TEXT_PREFIXES)
