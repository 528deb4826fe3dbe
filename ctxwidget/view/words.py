"""Labels and number formats. The page gets its labels from here too."""

import copy
import json
import re
from collections.abc import Mapping
from decimal import MAX_PREC, ROUND_DOWN, ROUND_HALF_UP, Context, Decimal
from functools import cache
from pathlib import Path

LOCALES = ("en", "zh-CN")
_FOLDER = Path(__file__).parent / "locales"
_AT_REST = ".at_rest"
_SLOT = re.compile(r"\{(\w+)\}")


class Words:
    """The labels of `locales/LOCALE.json`, and of `locales/NAME.LOCALE.json` for each name."""

    def __init__(self, locale: str, *names: str) -> None:
        self.locale = checked_locale(locale)
        self.labels = _labels(locale, names)

    def __call__(self, key: str, /, **values: str | int) -> str:
        """The label for `key`, or for `key.one` when `n` is 1. A code with none reads as itself."""
        label = (values.get("n") == 1 and self.labels.get(f"{key}.one")) or self.labels.get(key)
        if label is None:
            return key.partition(".")[2]
        shown = {name: f"{each:,}" if type(each) is int else each for name, each in values.items()}
        return _SLOT.sub(lambda slot: str(shown.get(slot[1], "")), label)

    def at_rest(self) -> "Words":
        """The words for a view that is not live, where `KEY.at_rest` stands for `KEY`."""
        words = copy.copy(self)
        resting = (key for key in self.labels if key.endswith(_AT_REST))
        words.labels = {**self.labels} | {
            key.removesuffix(_AT_REST): self.labels[key] for key in resting
        }
        return words

    def floor(self, figure: str, is_complete: bool) -> str:
        """A figure of a bill, which reads "at least" while there is a gap."""
        return figure if is_complete else self("bill.at_least", figure=figure)


def checked_locale(locale: str) -> str:
    if locale not in LOCALES:
        raise ValueError(f"locale must be one of {', '.join(map(repr, LOCALES))}, not {locale!r}")
    return locale


@cache
def _labels(locale: str, names: tuple[str, ...]) -> Mapping[str, str]:
    labels: dict[str, str] = {}
    for stem in (locale, *(f"{name}.{locale}" for name in names)):
        labels |= json.loads((_FOLDER / f"{stem}.json").read_bytes())
    return labels


def percent(fraction: float) -> str:
    """A share that is neither none nor all never rounds to either."""
    if 0 < fraction < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= fraction < 1 else f"{int(fraction * 100 + 0.5):,}%"


def money(dollars: float, is_complete: bool = True) -> str:
    """Half rounds up, as in the page. A sum that is not complete is a floor, and rounds down."""
    if 0 < dollars < 0.00005 and is_complete:
        return "<$0.0001"
    digits = 4 if 0 < abs(dollars) < 0.1 else 2
    # Past ten places there is only the error of floating point, which must not tip a half.
    exact = Decimal(f"{abs(dollars):.10f}")
    if exact.is_finite():
        exact = _rounding(MAX_PREC, is_complete).quantize(exact, Decimal(f"1e-{digits}"))
    return f"{'-' if dollars < 0 else ''}${exact:,f}"


def short(count: float, is_complete: bool = True) -> str:
    """Three significant digits, as windows are quoted: 148k, 1.24M. It rounds as `money` does."""
    rounded = float(_rounding(3, is_complete).create_decimal(str(count)))
    units = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))
    size, unit = next((each for each in units if rounded >= each[0]), (1, ""))
    return f"{rounded / size:g}{unit}"


def _rounding(digits: int, is_complete: bool) -> Context:
    return Context(digits, ROUND_HALF_UP if is_complete else ROUND_DOWN)
