"""Which format a call's keywords are in, and the request that they make."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from ...prompts.parser import ParsedRequest, RequestParser
from .. import registry
from ..decoder import Decoder
from ..fields import own_fields
from . import gemini, shapes
from .values import as_json, as_listed, as_pieces, is_given

# By format, the keywords that its parser takes the prompt from. The first is the history.
_PROMPT_KEYWORDS = {
    "anthropic": ("messages", "system", "tools", "thread"),
    "openai-chat": ("messages", "tools", "functions"),
    "openai-responses": (
        "input", "instructions", "tools", "previous_response_id", "conversation", "prompt",
    ),
    "openai-completions": ("prompt", "suffix"),
    "gemini": (
        "contents", "tools", "system_instruction", "systemInstruction", "cached_content",
        "cachedContent",
    ),
    "gemini-interactions": (
        "input", "system_instruction", "tools", "previous_interaction_id", "cached_content",
        "agent",
    ),
    "bedrock": ("messages", "system", "toolConfig", "promptVariables"),
    "bedrock-invoke": ("body",),
    "ollama": ("messages", "tools", "system", "prompt", "images", "context"),
    "cohere": (
        "messages", "tools", "documents", "preamble", "chat_history", "message", "tool_results",
        "conversation_id",
    ),
}  # fmt: skip
_OUTPUT_LIMITS = (
    "max_completion_tokens", "max_new_tokens", "max_output_tokens", "maxOutputTokens", "max_tokens",
)  # fmt: skip
_SETTINGS = frozenset(
    ("model", "modelId", "options", "inferenceConfig", "max_length", *_OUTPUT_LIMITS)
)
# These add nothing to a prompt, though they may be long or look like a keyword that does.
_UNSENT = frozenset((
    "additionalModelRequestFields", "api_key", "automatic_function_calling", "betas", "container",
    "contentType", "context_management", "extra_headers", "extra_query", "fallbacks", "format",
    "function_call", "generation_config", "guardrailConfig", "headers", "http_options", "include",
    "labels", "logit_bias", "max_input_tokens", "max_tool_calls", "metadata", "min_length",
    "min_new_tokens", "min_tokens", "prediction", "requestMetadata", "request_options",
    "safety_settings", "safetySettings", "stop", "stop_sequences", "timeout", "tool_choice",
    "tool_config",
))  # fmt: skip
# These are spelt like another, and are real.
_LOOKALIKES = ("image",)
_MEANINGFUL = _SETTINGS.union(["config"], *_PROMPT_KEYWORDS.values())
# Any other keyword is a setting such as `temperature`, unless it is longer than this as JSON.
_LONGEST_SETTING = 200
_ADDS_TO_PROMPT = re.compile("system|instruction|history|mcp_servers|connectors")
_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking", "redacted_thinking", "compaction")
_CHAT_FORMATS = ("openai-chat", "ollama", "cohere")
# Older messages than these were sent before, in the usual format.
_LATEST_MESSAGES = 16
_STAND_IN = msgspec.Raw(b'"history"')
_UNNAMED = "unnamed"
_LISTS = ("messages", "input", "tools", "functions", "documents")
# A `GenerationConfig` may have this `max_length` by default, and then it counts only new tokens.
_DEFAULT_LENGTH = 20


class Call(NamedTuple):
    """A request that has not been sent.

    Attributes:
        total_limit: The most tokens that the prompt and the reply may have together.
        unread: The keywords that may add to the prompt, and were not read.
    """

    kind: type[Decoder]
    parser: RequestParser
    request: ParsedRequest
    total_limit: int | None = None
    unread: tuple[str, ...] = ()


def read_call(given: Mapping[str, Any], usual_format: str | None, usual_model: str | None) -> Call:
    """The conversation's usual format decides between those that these keywords would do for.

    Raises:
        TypeError: They are misspelt, or are no request.
    """
    keywords = {name: value for name, value in given.items() if is_given(value)}
    try:
        keywords |= keywords.pop("extra_body", {})
        keywords |= {name: as_listed(keywords[name]) for name in _LISTS if name in keywords}
        if call := _in_added_format(keywords, usual_format):
            return call
        if "contents" in keywords:
            keywords = gemini.body_of(keywords)
        for name in keywords:
            if meant := _misspelt(name):
                raise TypeError(f"{name!r} is no keyword of a request; did you mean {meant!r}?")
        is_usual = usual_format is not None and keywords.get("model", usual_model) == usual_model
        return _read(keywords, _format_of(keywords, usual_format, is_usual_model=is_usual))
    except (TypeError, ValueError, RecursionError) as error:
        raise TypeError(f"estimate() cannot read this request: {error}") from None


def _in_added_format(keywords: dict[str, Any], usual_format: str | None) -> Call | None:
    """A third party's parser is given the keywords as they are, as `feed` gives them."""
    for kind in registry.added():
        is_likely = kind.format == usual_format or _MEANINGFUL.isdisjoint(
            keywords.keys() - _SETTINGS
        )
        if kind.parser and is_likely and (request := kind.parser.parse(as_json(keywords), "")):
            return Call(kind, kind.parser, request)
    return None


@lru_cache(maxsize=256)
def _misspelt(name: str) -> str | None:
    if name in _MEANINGFUL or name in _UNSENT or name in shapes.KEYWORDS or name in _LOOKALIKES:
        return None
    return next(iter(get_close_matches(name, sorted(_MEANINGFUL), 1, 0.84)), None)


def _format_of(keywords: dict[str, Any], usual: str | None, *, is_usual_model: bool) -> str:
    def has(*names: str) -> bool:
        return not keywords.keys().isdisjoint(names)

    if has("contents"):
        return "gemini"
    if has("modelId"):
        return "bedrock-invoke" if has("body") else "bedrock"
    if has("options", "keep_alive", "think") and has("messages", "prompt"):
        return "ollama"
    if has("message") and (has("config") or (usual == "gemini" and is_usual_model)):
        raise TypeError(
            "a Gemini chat holds its own history; give contents=[*chat.get_history(), message]"
        )
    if has("message", "chat_history") or (has("documents") and has("messages")):
        return "cohere"
    if has("messages"):
        most = _LATEST_MESSAGES if is_usual_model else None
        shown = _format_shown(keywords["messages"], most) or _format_of_tools(keywords.get("tools"))
        if shown == "openai-chat" and usual in _CHAT_FORMATS:
            return usual
        if shown or has("system"):
            return shown or "anthropic"
        return usual if usual in ("anthropic", *_CHAT_FORMATS) else "openai-chat"
    if has("previous_interaction_id", "system_instruction", "generation_config", "agent"):
        return "gemini-interactions"
    if has("input", "previous_response_id", "conversation"):
        is_googles = usual == "gemini-interactions" and not has("instructions", "conversation")
        is_googles &= "gemini" in str(keywords.get("model", "gemini"))
        return "gemini-interactions" if is_googles else "openai-responses"
    if isinstance(keywords.get("prompt"), dict):
        return "openai-responses"
    if has("prompt"):
        is_ollamas = usual == "ollama" or has("system", "images", "context")
        return "ollama" if is_ollamas else "openai-completions"
    raise TypeError(
        "it has no `messages`, `input`, `contents` or `prompt`. Give the keywords of the SDK's "
        f"call, as in estimate(**request); these were {sorted(keywords)}"
    )


def _format_shown(messages: object, most: int | None) -> str | None:
    """The format that the latest telling message is in. Plain text is the same in all."""
    if isinstance(messages, str | bytes) or not isinstance(messages, Sequence):
        raise TypeError(f"`messages` must be a list, not a {type(messages).__name__}")
    for given in islice(reversed(messages), most):
        message = given if isinstance(given, Mapping) else own_fields(given)
        if "role" not in message:
            raise TypeError(f"one of `messages`, a {type(given).__name__}, has no `role`")
        content = message.get("content")
        if len(message) == 2 and type(content) is str and message["role"] != "tool":
            continue
        if message.get("images"):
            return "ollama"
        if message["role"] in ("tool", "function") or message.get("tool_calls"):
            return "openai-chat"
        for block in map(own_fields, content if isinstance(content, list | tuple) else ()):
            if block.get("type") in _ANTHROPIC_BLOCKS or "source" in block:
                return "anthropic"
            if block.get("type") in ("image_url", "input_audio", "file"):
                return "openai-chat"
    return None


def _format_of_tools(tools: object) -> str | None:
    first = own_fields(tools[0]) if isinstance(tools, list | tuple) and tools else {}
    return (
        "anthropic" if "input_schema" in first else "openai-chat" if "function" in first else None
    )


def _read(keywords: dict[str, Any], format: str) -> Call:
    kind = next(each for each in registry.decoders() if each.format == format)
    names = _PROMPT_KEYWORDS[format]
    body = {"model": _UNNAMED}
    shape: dict[str, Any] = {}
    unread = []
    for name, value in keywords.items():
        if name in names or name in _SETTINGS:
            body[name] = value
        elif name in shapes.KEYWORDS and not isinstance(value, str):
            try:
                sent = shapes.as_sent(name, value, format)
                # `text` may stand beside `text_format`, with other settings.
                shape = sent | shape if name == "text" else shape | sent
            except TypeError:
                # SDKs make schemas of other types too, such as an enum.
                unread.append(name)
        elif name not in _UNSENT and (name in _MEANINGFUL or _may_be_prompt(name, value)):
            unread.append(name)
    parsed = kind.parser and _parse(kind.parser, body | shape, names[0])
    if not (kind.parser and parsed):
        raise TypeError(f"it is no request in the format {format!r}")
    parsed.model = None if parsed.model == _UNNAMED else parsed.model
    parsed.output_limit = _limit(keywords, *_OUTPUT_LIMITS) or parsed.output_limit
    total_limit = None if parsed.output_limit else _limit(keywords, "max_length")
    if total_limit == _DEFAULT_LENGTH and "max_length" not in keywords:
        parsed.output_limit, total_limit = total_limit, None
    return Call(kind, kind.parser, parsed, total_limit, tuple(unread))


def _may_be_prompt(name: str, value: object) -> bool:
    if isinstance(value, int | float):
        return False
    try:
        return (
            bool(_ADDS_TO_PROMPT.search(name) and value) or len(as_json(value)) > _LONGEST_SETTING
        )
    except TypeError:
        # Such as a streamer or a callback.
        return False


def _parse(parser: RequestParser, body: dict[str, Any], history: str) -> ParsedRequest | None:
    """A long history is written piece by piece, and so is never parsed."""
    turns = body.get(history)
    if isinstance(turns, bytes):
        body[history] = turns.decode()
    if history in ("prompt", "body") or not isinstance(turns, list | tuple) or not turns:
        return parser.parse(as_json(body), "")
    request = parser.parse(as_json(body | {history: [_STAND_IN]}), "")
    if request is not None:
        pieces = as_pieces(turns)
        request.sections = [
            (read, pieces if own == [_STAND_IN] else own) for read, own in request.sections
        ]
    return request


def _limit(keywords: dict[str, Any], *names: str) -> int | None:
    config = keywords.get("generation_config")
    for name in names:
        own = config.get(name) if isinstance(config, Mapping) else getattr(config, name, None)
        limit = keywords.get(name, own)
        if limit is not None:
            if not hasattr(limit, "__index__") or isinstance(limit, bool):
                raise TypeError(f"`{name}` must be a whole number, not {limit!r}")
            # Local engines take -1 for no limit.
            return int(limit) if limit > 0 else None
    return None
