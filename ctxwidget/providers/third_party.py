"""Holding a third party's format to its contract, so that a mistake in it is never silent.

The built-in formats are held to it by tests, and pay for no checks as they run. A registered one is
checked once for its settings, and is then used through a subclass that checks what it returns.
"""

import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any, get_args

import msgspec

from ..core.caching import CacheRules
from ..core.events import Event
from ..core.faults import warn
from ..core.prices import PriceList
from ..core.records import Venue
from ..prompts.parser import ParsedRequest, RequestParser
from ..prompts.writer import ReplyWriter
from .decoder import Decoder
from .model_lists import ModelList
from .overflow import compiled

_FIGURES = {"window", "prompt", "part"}
_LEFTOVER_SLOT = re.compile(r"(?<!\\)\{\s*[a-zA-Z_]\w*\s*\}")


def checked_format(decoder: type[Decoder]) -> type[Decoder]:
    """The class to use in place of `decoder`. Raises if one of its settings cannot work."""
    _check_settings(decoder)

    class Checked(decoder):  # type: ignore[misc, valid-type]
        parser = decoder.parser and _checked_parser(decoder.parser)

        @classmethod
        def recognises(cls, event: object) -> bool:
            return _ask(decoder, "recognises", super().recognises, event)

        @classmethod
        def continues(cls, event: object) -> bool:
            return _ask(decoder, "continues", super().continues, event)

        def skips(self, event: object) -> bool:
            return _ask(decoder, "skips", super().skips, event)

        def skips_bytes(self, data: bytes) -> bool:
            return _ask(decoder, "skips_bytes", super().skips_bytes, data)

        def decode(self, event: object) -> Iterator[Event]:
            return map(checked_event, super().decode(event))

        def finish(self) -> Iterator[Event]:
            return map(checked_event, super().finish())

    Checked.__name__, Checked.__module__ = decoder.__name__, decoder.__module__
    return Checked


def checked_event(event: object) -> Event:
    """A copy with each field of its declared type. Any other would be saved, and never load."""
    if not isinstance(event, Event):
        raise TypeError(f"expected an event such as RequestStarted, not {type(event).__name__}")
    values = msgspec.structs.asdict(event)
    values |= {name: bool(values[name]) for name in _flags(type(event))}
    # Some servers number their responses.
    if type(values.get("id")) is int:
        values["id"] = str(values["id"])
    try:
        return msgspec.convert(values, type(event), strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(f"{type(event).__name__}: {error}") from None


@cache
def _flags(kind: type[Event]) -> list[str]:
    return [field.name for field in msgspec.structs.fields(kind) if field.type is bool]


def _ask(decoder: type[Decoder], method: str, test: Callable[[Any], object], event: object) -> bool:
    """These tests see every format's events. After a "no" the event is still read, or noticed."""
    try:
        return bool(test(event))
    except Exception as error:
        _warn_once(decoder, method, type(error).__name__)
        return False


@cache
def _warn_once(decoder: type[Decoder], method: str, error: str) -> None:
    warn(
        f"{decoder.__name__}.{method} raised {error}, which was taken for False. "
        f"It is given events of every format and type."
    )


def _checked_parser(parser: RequestParser) -> RequestParser:
    """From a built-in parser, an error means an odd body. From this one it may mean a bug."""
    name = type(parser).__name__

    def call(function: Callable[..., Any], *arguments: object) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            raise RuntimeError(f"{name} raised {type(error).__name__}: {error}") from error

    class Checked(RequestParser):
        def parse(self, body: bytes, path: str) -> ParsedRequest | None:
            if (request := call(parser.parse, body, path)) is None:
                return None
            if not isinstance(request, ParsedRequest):
                raise TypeError(f"{name}.parse must return a ParsedRequest or None")
            if not all(isinstance(pieces, list | tuple) for _, pieces in request.sections):
                raise TypeError(f"each of {name}'s sections must be a function and a list")
            sections = [(partial(call, read), pieces) for read, pieces in request.sections]
            return replace(request, sections=sections)

        def read_reply(self, writer: ReplyWriter, event: dict[str, Any]) -> None:
            parser.read_reply(writer, event)

    # The outliner keeps each parser's bodies apart by this name.
    Checked.__name__ = name
    return Checked()


def _check_settings(decoder: type[Decoder]) -> None:
    name = decoder.__name__
    for setting in ("paths", "overflow_wordings"):
        texts = getattr(decoder, setting)
        if not (isinstance(texts, tuple) and all(isinstance(t, str) and t for t in texts)):
            raise TypeError(f"{name}.{setting} must be a tuple of strings, such as ('…',)")
    for setting, kind in (("parser", RequestParser), ("cache_rules", CacheRules)):
        if not isinstance(getattr(decoder, setting), kind | None):
            raise TypeError(f"{name}.{setting} must be an instance of {kind.__name__}")
    if not all(isinstance(each, ModelList) for each in decoder.model_lists):
        raise TypeError(f"{name}.model_lists must be a tuple of ModelList")
    if decoder.venue not in get_args(Venue):
        raise ValueError(f"{name}.venue must be 'api', 'local' or 'harness', not {decoder.venue!r}")
    for path in decoder.paths:
        if "://" in path or "?" in path:
            raise ValueError(f"{name}'s path {path!r} must have no host and no query")
    for wording in decoder.overflow_wordings:
        if fault := _fault_of(wording):
            raise ValueError(f"{name}'s wording {wording!r} {fault}")
    for setting in ("regional_url", "sequel_path"):
        if (pattern := getattr(decoder, setting)) is not None and not _has_group(pattern):
            raise ValueError(f"{name}.{setting} must be a regular expression with a group")
    if not isinstance(decoder.side, str | None):
        raise TypeError(f"{name}.side must be the name of a conversation")
    PriceList(decoder.prices)
    try:
        inspect.signature(decoder).bind()
    except TypeError:
        raise TypeError(f"{name}() must take no arguments") from None


def _has_group(pattern: object) -> bool:
    try:
        return isinstance(pattern, str) and re.compile(pattern).groups > 0
    except re.error:
        return False


def _fault_of(wording: str) -> str | None:
    try:
        pattern = compiled(wording)
    except re.error as error:
        return f"is no pattern: {error}"
    figures = {name.rstrip("0123456789") for name in pattern.groupindex}
    if _LEFTOVER_SLOT.search(pattern.pattern) or figures - _FIGURES:
        return "names a figure other than {window}, {prompt} and {part}"
    return "matches every error" if pattern.search("") else None
