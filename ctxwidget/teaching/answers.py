"""Reading a value however a student wrote it: 5100, "5,100", "5.1k", "$0.05", "21 x 100", "B"."""

import ast
import math
import numbers
import operator
import re
import unicodedata
from typing import Literal, NamedTuple

Unit = Literal["tokens", "requests", "dollars", "percent"]
UNKNOWN = "unknown"

_UNITS: dict[Unit, str] = {
    "tokens": r"tokens?$",
    "requests": r"(requests?|times)$",
    "dollars": r"^(us)?\$|(\$|usd|dollars?)$",
    "percent": r"(%|per ?cent)$",
}
_FILLER = re.compile(
    r"^(\.\.\.|about|around|roughly|[~≈=\s\"'“”\u2018\u2019])+|[.;\s\"'“”\u2018\u2019]+$"
)
# Groups of three are thousands. Any other comma between digits is a decimal comma, as in 1,35.
_THOUSANDS = re.compile(r"(?<![\d.])[1-9]\d{0,2}([, ']\d{3})+(?!\d)")
# Where the answer is a count, so are groups of three after a dot, as in 122.000 but not 1.250k.
_DOTTED_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(\.\d{3})+(?![\d.e]| ?[km]\b)")
_SCALES = {"k": "e3", "m": "e6"}
_SIGNS = str.maketrans("x\u00d7·÷\u2212,", "***/-.")
_OPERATIONS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_LONGEST = 300


class Amount(NamedTuple):
    value: float
    unit: Unit | None = None


def read(prediction: object, *, is_count: bool = False) -> Amount | str | None:
    """A number, a word in lower case, or `None` for what is neither."""
    if prediction is None:
        return UNKNOWN
    if isinstance(prediction, str):
        return _read_text(prediction, is_count=is_count)
    if isinstance(prediction, tuple) and _are_thousands(prediction):
        return _read_text("".join(f"{group:03}" for group in prediction))
    if isinstance(prediction, numbers.Number) and not isinstance(prediction, bool):
        return _read_text(str(prediction))
    return None


def _are_thousands(groups: tuple[object, ...]) -> bool:
    """Python takes 14,400 for a pair of numbers."""
    is_whole = len(groups) > 1 and all(type(group) is int for group in groups)
    return is_whole and all(group == 0 or group in range(100, 1_000) for group in groups[1:])


def _read_text(written: str, *, is_count: bool = False) -> Amount | str:
    text = _FILLER.sub("", unicodedata.normalize("NFKC", written[:_LONGEST]).lower())
    unit = next((unit for unit, mark in _UNITS.items() if re.search(mark, text)), None)
    formula = re.sub(_UNITS[unit], "", text) if unit else text
    if is_count:
        formula = _DOTTED_THOUSANDS.sub(lambda number: number[0].replace(".", ""), formula)
    value = _worked_out(formula)
    if value is not None:
        return Amount(value, unit)
    word = text.strip("()* ")
    return UNKNOWN if word in ("none", "null") else word


def _worked_out(formula: str) -> float | None:
    formula = _THOUSANDS.sub(lambda number: re.sub(r"\D", "", number[0]), formula)
    formula = re.sub(r"(?<=\d) ?([km])\b", lambda scale: _SCALES[scale[1]], formula)
    formula = re.sub(r"(?<![\d._])0+(?=\d)", "", formula.translate(_SIGNS))
    try:
        value = _value_of(ast.parse(formula.strip(), mode="eval").body)
    except (SyntaxError, ValueError, ArithmeticError, MemoryError):
        return None
    return value if math.isfinite(value) else None


def _value_of(node: ast.expr) -> float:
    match node:
        case ast.Constant(int() | float() as number):
            return float(number)
        case ast.UnaryOp(ast.USub(), operand):
            return -_value_of(operand)
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATIONS:
            return float(_OPERATIONS[type(sign)](_value_of(left), _value_of(right)))
    raise ValueError("it is not arithmetic")
