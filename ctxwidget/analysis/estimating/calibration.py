"""Learning a tokenizer from the texts that it has counted: a Bayesian linear regression.

A text's count is a weighted sum of its `Texture`, and an error of its own. Measurements narrow the
weights only for the kinds of text that they cover. So after pages of English, a table of digits is
as doubtful as it was at the start.
"""

from collections.abc import Sequence

import numpy as np

from ...prompts.texture import Texture

# The weights of a typical tokenizer, and their standard deviations from one to another. A digit is
# a third of a token or a whole one, and a Chinese character from 0.6 to more than 2.
_TYPICAL = np.array(
    Texture(
        item=4, tool_use=3, size=0.97, json_size=0.1, digits=0.1, capitals=0.05, jumbles=4,
        long_runs=4, indents=0.15, foreign_length=0.02, alphabetic=0.1, syllabic=0.15,
        ideographs=0.3, emoji=0.3, tabs=0.3, controls=0.8, strange_letters=0.13,
    )
)  # fmt: skip
_SPREAD = np.array(
    Texture(
        item=3, tool_use=12, size=0.13, json_size=0.12, length=0.02, digits=0.3, symbols=0.12,
        capitals=0.12, jumbles=1.2, long_runs=2, indents=0.8, foreign_length=0.06,
        alphabetic=0.4, syllabic=0.9, ideographs=0.7, emoji=0.8, unseen_size=0.1, tabs=0.35,
        controls=0.7, strange_letters=0.095,
    )
)  # fmt: skip
_PRECISION = np.diag(_SPREAD**-2)
_PULL = _PRECISION @ _TYPICAL
# The standard deviation of one text's own error: a share of its size, and a few tokens.
_OWN_SHARE, _OWN_TOKENS = 0.08, 3
# Outside these multiples of the typical count, a measurement is of something else.
_LEAST_RATIO, _GREATEST_RATIO = 0.25, 4.0

Sum = Sequence[float]


def total(textures: Sequence[Sum]) -> Sum:
    return textures[0] if len(textures) == 1 else [*map(sum, zip(*textures, strict=True))]


class Calibration:
    """`textures` has the sum for each group of items that was measured as `counts` says."""

    def __init__(self, textures: Sequence[Sum] = (), counts: Sequence[float] = ()) -> None:
        precision, pull = _PRECISION, _PULL
        if counts:
            rows, measured = np.array(textures), np.array(counts, float)
            typical = rows @ _TYPICAL
            is_sound = (measured > typical * _LEAST_RATIO) & (measured < typical * _GREATEST_RATIO)
            weighted = rows.T * (is_sound / (measured * _OWN_SHARE + _OWN_TOKENS) ** 2)
            precision, pull = precision + weighted @ rows, pull + weighted @ measured
        self._covariance = np.linalg.inv(precision)
        self._weights = self._covariance @ pull

    def size(self, textures: Sequence[Sum]) -> tuple[float, float]:
        """The likeliest count for these items together, and its variance."""
        if not textures:
            return 0.0, 0.0
        summed = np.array(total(textures))
        tokens = max(float(summed @ self._weights), float(summed @ _TYPICAL) * _LEAST_RATIO)
        shared = float(summed @ self._covariance @ summed)
        return tokens, shared + (tokens * _OWN_SHARE + _OWN_TOKENS) ** 2
