"""The windows that servers state in their lists of models and of settings."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from ..core.events import CapacityStated
from .bodies import dig

_NAMES = ("id", "model_alias", "model", "name")


class ModelList(NamedTuple):
    """A response that describes one model, or has a list of them.

    Attributes:
        path: A pattern for the end of the URL's path.
        window: The keys that lead from a model's entry to its window.
    """

    path: str
    window: tuple[str, ...]


def stated_windows(body: bytes, lists: Iterable[ModelList]) -> Iterator[CapacityStated]:
    """The windows in a response. Any server can have such a path, so other bodies say nothing."""
    try:
        listing = msgspec.json.decode(body)
    except msgspec.DecodeError:
        return
    places = [each.window for each in lists]
    listed = _listed_in(listing)
    # LM Studio lists a model's loaded instances inside its entry.
    for entry in (listing, *listed, *(inner for each in listed for inner in _listed_in(each))):
        model = next((name for key in _NAMES if isinstance(name := dig(entry, key), str)), None)
        tokens = next((size for keys in places if type(size := dig(entry, *keys)) is int), None)
        if model and tokens:
            yield CapacityStated(model=model.removeprefix("models/"), tokens=tokens)


def _listed_in(value: object) -> list[object]:
    values = value.values() if isinstance(value, dict) else [value]
    return [entry for each in values if isinstance(each, list) for entry in each]
