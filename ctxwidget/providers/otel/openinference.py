"""OpenInference's attributes (Arize Phoenix), under the names of the GenAI conventions."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..bodies import dig

_KIND = "openinference.span.kind"
_OPERATIONS = {
    "LLM": "chat", "TOOL": "execute_tool", "AGENT": "invoke_agent", "EMBEDDING": "embeddings",
    "EVALUATOR": "evaluate",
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
INPUT, OUTPUT = "llm.input_messages", "llm.output_messages"
TEXT_PREFIXES = (f"{INPUT}.", f"{OUTPUT}.", "llm.tools.")
HIDDEN = "__REDACTED__"
_DEEPEST = 10
ATTRIBUTES = (_KIND, *_STANDARD_NAMES)


def implied(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """The standard attributes that a span of OpenInference's stands for."""
    has_counts = (
        "llm.token_count.prompt" in attributes or "llm.token_count.completion" in attributes
    )
    if _KIND not in attributes and not has_counts:
        return {}
    standard = {new: attributes[old] for old, new in _STANDARD_NAMES.items() if old in attributes}
    # The SDK drops a span's first attributes when it has over 128, as a long prompt makes it.
    kind = str(attributes.get(_KIND, "UNKNOWN")).upper()
    if operation := _OPERATIONS.get("LLM" if has_counts and kind == "UNKNOWN" else kind):
        standard["gen_ai.operation.name"] = operation
    if _FIRST_CALL in attributes:
        standard["gen_ai.response.finish_reasons"] = "tool_call"
    return standard


def messages_in(texts: Mapping[str, Any], name: str) -> list[dict[str, Any]]:
    """A list of messages in the GenAI conventions' form. Empty if any was dropped or is hidden."""
    numbered = _nested(texts, name)
    messages = [dig(each, "message") for each in _listed(numbered)]
    is_whole = str(len(messages) - 1) in numbered and dig(numbered, "0", "message", "role")
    if not is_whole or HIDDEN in texts.values():
        return []
    return [{"role": dig(each, "role"), "parts": [*_parts(each)]} for each in messages]


def tools_in(texts: Mapping[str, Any]) -> list[Any]:
    schemas = (dig(each, "tool", "json_schema") for each in _listed(_nested(texts, "llm.tools")))
    return [each for each in schemas if each]


def _parts(message: Any) -> Iterator[dict[str, Any]]:
    contents = [dig(each, "message_content") for each in _listed(dig(message, "contents"))]
    written = [dig(message, "content"), *(dig(each, "text") for each in contents)]
    if dig(message, "role") == "tool" or dig(message, "tool_call_id"):
        answer = "".join(str(each) for each in written if each)
        yield {"type": "tool_call_response", "id": dig(message, "tool_call_id"), "response": answer}
    else:
        for kind, each in zip(
            ("text", *(dig(each, "type") for each in contents)), written, strict=True
        ):
            if each:
                yield {"type": "reasoning" if kind == "reasoning" else "text", "content": str(each)}
    for each in contents:
        if media := dig(each, "image") or dig(each, "audio"):
            yield {"type": "uri", "source": media}
    for call in (dig(each, "tool_call") for each in _listed(dig(message, "tool_calls"))):
        name, arguments = (dig(call, "function", each) for each in ("name", "arguments"))
        yield {"type": "tool_call", "id": dig(call, "id"), "name": name, "arguments": arguments}


def _nested(texts: Mapping[str, Any], name: str) -> dict[str, Any]:
    """What is below `name`, which OpenInference spreads over one attribute for each value."""
    top: dict[str, Any] = {}
    for key, value in texts.items():
        if key.startswith(f"{name}."):
            *path, last = key[len(name) + 1 :].split(".", _DEEPEST)
            place = top
            for step in path:
                if not isinstance(place.get(step), dict):
                    place[step] = {}
                place = place[step]
            place[last] = value
    return top


def _listed(numbered: object) -> list[Any]:
    if not isinstance(numbered, dict):
        return []
    return [numbered[key] for key in sorted(numbered, key=lambda key: (len(key), key))]
