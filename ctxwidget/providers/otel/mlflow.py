"""MLflow's attributes, under the names of the GenAI conventions. Each of its values is JSON."""

from collections.abc import Mapping
from typing import Any

import msgspec

from ..bodies import dig

_KIND, USAGE = "mlflow.spanType", "mlflow.chat.tokenUsage"
INPUTS, OUTPUTS = "mlflow.spanInputs", "mlflow.spanOutputs"
_COST = "mlflow.llm.cost"
_OPERATIONS = {
    "LLM": "chat", "CHAT_MODEL": "chat", "TOOL": "execute_tool", "AGENT": "invoke_agent",
    "EMBEDDING": "embeddings", "EVALUATOR": "evaluate", "CHAIN": "invoke_workflow",
    "WORKFLOW": "invoke_workflow", "TASK": "invoke_workflow",
}  # fmt: skip
_STANDARD_NAMES = {
    "mlflow.llm.model": "gen_ai.response.model",
    "mlflow.llm.provider": "gen_ai.provider.name",
    "session.id": "gen_ai.conversation.id",
}
_COUNTS = (
    "input_tokens", "output_tokens", "total_tokens", "cache_read_input_tokens",
    "cache_creation_input_tokens", "cache_creation_input_tokens_above_1hr",
)  # fmt: skip
ATTRIBUTES = (_KIND, USAGE, INPUTS, OUTPUTS, _COST, *_STANDARD_NAMES)


def implied(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """The standard attributes that a span of MLflow's stands for."""
    if _KIND not in attributes and USAGE not in attributes:
        return {}
    named = _STANDARD_NAMES.items()
    standard = {new: _value(attributes[old]) for old, new in named if old in attributes}
    if operation := _OPERATIONS.get(str(_value(attributes.get(_KIND))).upper()):
        standard["gen_ai.operation.name"] = operation
    if cost := dig(_value(attributes.get(_COST)), "total_cost"):
        standard["gen_ai.usage.cost"] = cost
    return standard | counts_in(attributes.get(USAGE))


def counts_in(attribute: object) -> dict[str, Any]:
    usage = _value(attribute)
    stated = (name for name in _COUNTS if dig(usage, name) is not None)
    return {f"gen_ai.usage.{name}": usage[name] for name in stated}


def _value(attribute: object) -> Any:
    """Some exports have decoded it already."""
    try:
        return msgspec.json.decode(attribute) if isinstance(attribute, str) else attribute
    except ValueError:
        return attribute
