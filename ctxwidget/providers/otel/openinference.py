"""OpenInference's attributes (Arize Phoenix), under the names of the GenAI conventions."""

from collections.abc import Mapping
from typing import Any

_KIND = "openinference.span.kind"
_OPERATIONS = {
    "LLM": "chat", "TOOL": "execute_tool", "AGENT": "invoke_agent", "EMBEDDING": "embeddings",
}  # fmt: skip
_STANDARD_NAMES = {
    "llm.model_name": "gen_ai.response.model",
    "embedding.model_name": "gen_ai.response.model",
    "llm.provider": "gen_ai.provider.name",
    "llm.finish_reason": "gen_ai.response.finish_reasons",
    "llm.cost.total": "gen_ai.usage.cost",
    "llm.token_count.prompt": "gen_ai.usage.input_tokens",
    "llm.token_count.prompt_details.cache_read": "gen_ai.usage.cache_read.input_tokens",
    "llm.token_count.prompt_details.cache_write": "gen_ai.usage.cache_write.input_tokens",
    "llm.token_count.completion": "gen_ai.usage.output_tokens",
    "llm.token_count.completion_details.reasoning": "gen_ai.usage.reasoning.output_tokens",
    "llm.token_count.total": "gen_ai.usage.total_tokens",
    "session.id": "gen_ai.conversation.id",
    "agent.name": "gen_ai.agent.name",
    "tool.name": "gen_ai.tool.name",
}
_FIRST_CALL = "llm.output_messages.0.message.tool_calls.0.tool_call.function.name"
ATTRIBUTES = (_KIND, _FIRST_CALL, *_STANDARD_NAMES)


def standardised(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """A span's attributes, with the standard ones that it lacks and OpenInference's imply."""
    if _KIND not in attributes:
        return dict(attributes)
    implied = {new: attributes[old] for old, new in _STANDARD_NAMES.items() if old in attributes}
    if operation := _OPERATIONS.get(str(attributes[_KIND]).upper()):
        implied["gen_ai.operation.name"] = operation
    if _FIRST_CALL in attributes:
        implied["gen_ai.response.finish_reasons"] = "tool_call"
    return implied | dict(attributes)
