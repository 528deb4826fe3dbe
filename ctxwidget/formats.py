"""What a third party needs to add a wire format or a kind of log."""

import inspect
from typing import TypeVar

from .core.caching import CacheRules
from .core.events import CapacityStated, CompactionSeen, Event, RequestStarted, RequestUpdated
from .core.usage import Usage
from .prompts.parser import ParsedRequest, RequestParser
from .prompts.writer import PromptWriter
from .providers import registry as _providers
from .providers.decoder import Decoder
from .providers.model_lists import ModelList
from .readers import registry as _readers
from .readers.reader import LoggedRun, Reader

__all__ = [
    "CacheRules",
    "CapacityStated",
    "CompactionSeen",
    "Decoder",
    "Event",
    "LoggedRun",
    "ModelList",
    "ParsedRequest",
    "PromptWriter",
    "Reader",
    "RequestParser",
    "RequestStarted",
    "RequestUpdated",
    "Usage",
    "register",
]

_Class = TypeVar("_Class", bound=type[Decoder] | type[Reader])


def register(decoder: _Class) -> _Class:
    """Add a `Decoder` or a `Reader`, ahead of the others and in place of one with its name.

    Works as a decorator.
    """
    if not (isinstance(decoder, type) and issubclass(decoder, Decoder | Reader)):
        raise TypeError(f"expected a subclass of Decoder or Reader, got {decoder!r}")
    if not isinstance(getattr(decoder, "format", None), str):
        raise TypeError(f"{decoder.__name__} needs a `format` name")
    if missing := sorted(decoder.__abstractmethods__):
        raise TypeError(f"{decoder.__name__} needs to define {', '.join(missing)}")
    if inspect.isfunction(inspect.getattr_static(decoder, "recognises")):
        raise TypeError(f"{decoder.__name__}.recognises needs @classmethod")
    if issubclass(decoder, Decoder):
        _providers.add(decoder)
    else:
        _readers.add(decoder)
    return decoder
