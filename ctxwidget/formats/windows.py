"""The windows that servers state in their lists of models and of settings."""

import re
from collections.abc import Iterator

import msgspec

from ..core.events import CapacityStated

_PATH = re.compile(r"/(props|api/ps|v\d\w*(/openai)?/models(/.+)?)$")
_LISTS = ("data", "models")
_NAMES = ("id", "model_alias", "model", "name")
_WINDOWS = (
    ("max_input_tokens",),  # Anthropic
    ("inputTokenLimit",),  # Gemini
    ("max_model_len",),  # vLLM
    ("context_length",),  # Ollama's loaded models, OpenRouter
    ("meta", "n_ctx"),  # llama.cpp's /v1/models
    ("default_generation_settings", "n_ctx"),  # llama.cpp's /props
)


def is_listing(path: str) -> bool:
    """Whether a GET of this URL path may state a window."""
    return _PATH.search(path) is not None


def stated_windows(body: bytes) -> Iterator[CapacityStated]:
    """The windows in a response. Any server can have such a path, so other bodies say nothing."""
    try:
        listing = msgspec.json.decode(body)
    except msgspec.DecodeError:
        return
    listed = (found for name in _LISTS if isinstance(found := _at(listing, name), list))
    for entry in (listing, *(entry for entries in listed for entry in entries)):
        model = next((name for key in _NAMES if isinstance(name := _at(entry, key), str)), None)
        tokens = next((size for keys in _WINDOWS if type(size := _at(entry, *keys)) is int), None)
        if model and tokens:
            yield CapacityStated(model=model.removeprefix("models/"), tokens=tokens)


def _at(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
