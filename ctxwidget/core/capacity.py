"""A window's size, and where that figure came from."""

from bisect import bisect_right
from typing import Literal, NamedTuple

from . import catalogue
from .ledger import Ledger, untagged
from .records import Request, Window

CapacitySource = Literal["user", "reported", "suffix", "catalogue"]

# Ollama quietly cuts `num_ctx` to the length that a model was trained for, which for many open
# models is this or little more.
_COMMON_TRAINED_LENGTH = 32_768


class Capacity(NamedTuple):
    tokens: int | None = None
    source: CapacitySource | None = None
    is_guess: bool = False


def find_capacity(
    ledger: Ledger, model: str | None, request: Request | None, upto: int | None = None
) -> Capacity:
    """The window of `model`, as of the seq `upto`. `request` is its conversation's latest."""
    if model is None:
        fallback = ledger.windows.get(None, {}).get(None)
        return Capacity(_as_of(fallback, upto), "reported", True) if fallback else Capacity()
    names = [model]
    if request and request.model and request.window_model == model and request.venue != "harness":
        # What was asked for may be an alias, such as a deployment's name.
        names.append(request.model)
    asked = request.asked_window if request else None
    for name in names:
        if reported := ledger.windows.get(untagged(name), {}).get(asked):
            return Capacity(_as_of(reported, upto), "reported")
    if asked:
        return _granted(ledger, model, asked)
    if suffix := catalogue.WINDOW_SUFFIX.search(model):
        tokens = int(suffix[1]) * (1_000_000 if suffix[2].lower() == "m" else 1_000)
        return Capacity(tokens, "suffix") if tokens else Capacity()
    seller = request.terms.seller if request else None
    listed = next(filter(None, [catalogue.window_of(name, seller) for name in names[::-1]]), None)
    if listed is None:
        return Capacity()
    is_guess = request is None or request.venue != "api" or listed.is_guess
    if is_guess and ledger.largest_prompts.get(model, 0) > listed.tokens:
        return Capacity()
    return Capacity(listed.tokens, "catalogue", is_guess)


def _granted(ledger: Ledger, model: str, asked: int) -> Capacity:
    """What a server runs when it is asked for a window, going by what it ran for other asks."""
    shown = [_COMMON_TRAINED_LENGTH, ledger.largest_prompts.get(model, 0)]
    for other, reports in ledger.windows.get(untagged(model), {}).items():
        if other and reports[-1].tokens < other:
            return Capacity(min(asked, reports[-1].tokens), "reported")
        shown.append(reports[-1].tokens)
    return Capacity(asked, "reported", is_guess=asked > max(shown))


def _as_of(reports: list[Window], upto: int | None) -> int:
    if upto is None:
        return reports[-1].tokens
    # A harness states the window when the turn is over, so the first report reaches back.
    return reports[max(0, bisect_right(reports, upto, key=lambda each: each.seq) - 1)].tokens
