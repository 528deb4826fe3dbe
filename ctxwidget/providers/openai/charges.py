"""Who sold a response in OpenAI's formats, and what in it has a rate of its own."""

import re
from collections.abc import Sequence

from ...core.events import Pass
from ...core.usage import Usage
from ..charges import amount, itemised
from ..fields import field, listed, own_fields, text

# Data residency, which costs more for newer models.
REGIONAL_URL = r"//(\w+)\.api\.openai\.com/"
# These search the web for each request, at a fee that the response does not count.
_SEARCH_MODEL = re.compile(r"gpt-.*-search-(?:preview|api)")
# Fields that only one server adds. Nobody lists prices for llama.cpp.
_MARKS = {
    "x_groq": "groq",
    "time_info": "cerebras",
    "prompt_filter_results": "azure",
    "content_filters": "azure",
    "timings": "llama.cpp",
}


def seller_of(response: object) -> str | None:
    fields = _all_fields(response)
    if (text(fields.get("id")) or "").startswith("gen-"):
        return "openrouter"
    if fields.get("system_fingerprint") == "fp_ollama":
        return "ollama"
    if any("content_filter_results" in _all_fields(each) for each in listed(fields.get("choices"))):
        return "azure"
    return next((seller for mark, seller in _MARKS.items() if fields.get(mark) is not None), None)


def chat_items(stated: object, response: object) -> dict[str, int]:
    usage = _all_fields(stated)
    given = _all_fields(usage.get("prompt_tokens_details"))
    written = _all_fields(usage.get("completion_tokens_details"))
    # Gateways pass on Anthropic's searches and lifetimes. `num_search_queries` is Perplexity's.
    searches = field(usage.get("server_tool_use"), "web_search_requests")
    searches = searches or given.get("web_search_requests") or usage.get("num_search_queries")
    lifetimes = given.get("cache_creation_token_details")
    return itemised(
        input_audio_tokens=given.get("audio_tokens"),
        input_image_tokens=given.get("image_tokens"),
        input_video_tokens=given.get("video_tokens"),
        output_audio_tokens=written.get("audio_tokens"),
        output_image_tokens=written.get("image_tokens"),
        cache_write_1h_tokens=field(lifetimes, "ephemeral_1h_input_tokens"),
        web_searches=searches,
        side_charges=int(not searches and _has_searched(response)),
    )


def response_items(response: object, kinds: Sequence[str]) -> dict[str, int]:
    """`kinds` has the type of each item of its output."""
    searches = field(field(field(response, "tool_usage"), "web_search"), "num_requests")
    if searches is None and "web_search_call" in kinds:
        free = sum(map(_is_free_search, listed(field(response, "output"))))
        searches = kinds.count("web_search_call") - free
    given = field(field(response, "usage"), "input_tokens_details")
    return itemised(
        cache_write_12h_tokens=field(field(given, "cache_write_tokens_details"), "ttl_12h_tokens"),
        web_searches=searches,
        storage_searches=kinds.count("file_search_call"),
        image_generations=0 if drawing_in(response) else kinds.count("image_generation_call"),
        # Both ran in a container, which is paid for by time.
        side_charges=kinds.count("code_interpreter_call") + kinds.count("shell_call_output"),
    )


def drawing_in(response: object) -> Pass | None:
    """Another model draws images. Its tokens are not in `usage`, and nothing names it."""
    stated = field(field(response, "tool_usage"), "image_gen")
    if not amount(field(stated, "total_tokens")):
        return None
    given, drawn = amount(field(stated, "input_tokens")), amount(field(stated, "output_tokens"))
    read = amount(field(stated, "cached_tokens")) or None
    usage = Usage.from_inclusive(prompt=given, cache_read=read, output=drawn)
    return Pass("aside", usage, "image_generation")


def _has_searched(response: object) -> bool:
    if _SEARCH_MODEL.search(text(field(response, "model")) or ""):
        return True
    messages = (field(choice, "message") for choice in listed(field(response, "choices")))
    notes = (note for each in messages for note in listed(own_fields(each).get("annotations")))
    return any(field(note, "type") == "url_citation" for note in notes)


def _is_free_search(item: object) -> bool:
    """Opening a page, or looking in one, has no fee."""
    return field(item, "type") == "web_search_call" and (
        field(field(item, "action"), "type") not in (None, "search")
        or field(item, "status") == "failed"
    )


def _all_fields(value: object) -> dict[str, object]:
    """With those that an SDK's class does not declare."""
    extra = getattr(value, "__pydantic_extra__", None)
    return {**own_fields(value), **extra} if extra else own_fields(value)
