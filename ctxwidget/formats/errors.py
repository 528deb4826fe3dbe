"""What a refusal says about the window and about the prompt that did not fit it."""

import re
from typing import NamedTuple

# Some servers quote the whole request after their message.
_SEARCHED_BYTES = 8192


def _wordings(*patterns: str) -> tuple[re.Pattern[str], ...]:
    """In a pattern, # is a count to capture."""
    count = r"\b(\d{1,3}(?:,\d{3}){1,2}|\d{1,9})\b"
    return tuple(re.compile(each.replace("#", count), re.IGNORECASE) for each in patterns)


_WINDOWS = _wordings(
    r"tokens > # maximum",  # Anthropic, also on Bedrock and Vertex
    r"exceed context limit: \d+ \+ \d+ > #",  # Anthropic, counting max_tokens
    r"maximum (?:context|prompt) length (?:is|of) #",  # OpenAI, vLLM, OpenRouter, xAI
    r"tokens exceed the configured limit of #",  # OpenAI
    r"input token count .{0,20}exceeds the maximum number of tokens allowed \(?#",  # Gemini
    r'n_ctx\\?": ?#',  # llama.cpp
    r"available context size \(#",  # llama.cpp behind a gateway
    r"maximum model length of #",  # vLLM
    r"model(?:'s)? \(?context length \(?#",  # vLLM, Together
    r"prompt token count of \d+ exceeds the limit of #",  # Copilot
)
# "At least N" and "you requested N", which counts the output too, are not the prompt's size.
_PROMPTS = _wordings(
    r"prompt is too long: # tokens",
    r"exceed context limit: # \+",
    r"messages resulted in # tokens",
    r"input token count \(#\) exceeds",
    r'n_prompt_tokens\\?": ?#',
    r"request \(# tokens\) exceeds",
    r"(?:request has|request contains|prompt contains) # (?:input )?tokens",
    r"prompt \((?:total )?length #\) is",
    r"input \(# tokens\) is longer",
    r"prompt token count of # exceeds",
)
(_PARTS,) = _wordings(r"# (?:in the messages|in the functions|in your prompt|of \w+ input)")


class Overflow(NamedTuple):
    """Tokens, or `None` for a figure that the error does not state."""

    window: int | None = None
    prompt: int | None = None


def read_overflow(body: bytes) -> Overflow:
    """The figures in an error body. Rate limits and limits on the output give none."""
    text = body[:_SEARCHED_BYTES].decode(errors="replace")
    # Go and Google write these characters of a JSON string as escapes.
    text = text.replace("\\u003e", ">").replace("\\u0027", "'")
    window = _first(_WINDOWS, text)
    # A gateway may repeat the message that it passes on.
    parts = {found[0]: _number(found[1]) for found in _PARTS.finditer(text)} if window else {}
    return Overflow(window, _first(_PROMPTS, text) or sum(parts.values()) or None)


def _first(wordings: tuple[re.Pattern[str], ...], text: str) -> int | None:
    found = next(filter(None, (wording.search(text) for wording in wordings)), None)
    return (_number(found[1]) or None) if found else None


def _number(digits: str) -> int:
    return int(digits.replace(",", ""))
