"""Fit the byte weights of `ctxwidget.prompts.sizing` to the tuning half of the corpus.

Prints the weights to put in `FITTED_WEIGHTS`. See `token_corpus.py` for what must be installed.
"""

import math
import random

import numpy as np
from token_corpus import GENRES, TOKENIZERS, Corpus, tokenizer

from ctxwidget.prompts.sizing import FITTED_WEIGHTS, UNITS, weigh

PASSAGES = 1000


def main() -> None:
    corpus, rng = Corpus("tuning"), random.Random(0)
    counters = [tokenizer(name) for name in TOKENIZERS[:2]]
    rows, targets = [], []
    for genre in GENRES * PASSAGES:
        text = corpus.passage(genre, rng.randint(200, 700), rng)
        data = text.encode()
        true = UNITS * math.sqrt(math.prod(count(text) for count in counters))
        members = [len(data) - len(data.translate(None, each)) for each in FITTED_WEIGHTS]
        fixed = weigh(data) - np.dot(members, list(FITTED_WEIGHTS.values()))
        rows.append(np.array(members) / true)
        targets.append((true - fixed) / true)
    matrix, left = np.array(rows), np.array(targets)
    # The commonest bytes are rounded first, so that the rarer ones make up for it.
    free = list(np.argsort(-matrix.sum(axis=0)))
    weights = {}
    while free:
        weight = max(1, round(np.linalg.lstsq(matrix[:, free], left)[0][0]))
        column = free.pop(0)
        weights[column], left = weight, left - weight * matrix[:, column]
    for column, each in enumerate(FITTED_WEIGHTS):
        print(f"{weights[column]:3}  {each!r}")
    print(f"relative error: mean {-left.mean():+.1%}, standard deviation {left.std():.1%}")


if __name__ == "__main__":
    main()
