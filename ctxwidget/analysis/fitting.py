"""Changing a prompt's tokens by part so that they agree with what was reported."""

from typing import cast

from ..core.records import StatedParts
from .apportion import divide
from .parts import KINDS, PREAMBLE, UNATTRIBUTED, Kind, PartKey, PartSizes, part_key


def fit(totals: PartSizes, prompt: int, *, keeps_unseen: bool) -> None:
    """Make `totals` add up to `prompt`.

    A prompt that shrank out of sight lost history, as when a server clears old tool results.
    `keeps_unseen` says that what is not attributed is a harness's preamble, which stays.
    """
    excess = sum(totals.values()) - prompt
    unseen = totals.get(UNATTRIBUTED, 0)
    if excess < 0 or (excess and not keeps_unseen):
        totals[UNATTRIBUTED] = max(0, unseen - excess)
        excess -= unseen - totals[UNATTRIBUTED]
    if excess:
        history = [key for key in totals if key[0] not in PREAMBLE and key != UNATTRIBUTED]
        held = sum(totals[key] for key in history)
        if excess < held:
            rescale(totals, history, held - excess)
        else:
            rescale(totals, list(totals), prompt)


def restate(totals: PartSizes, stated: StatedParts, *, is_current: bool) -> None:
    """Take a harness's figures: all if they are about this prompt, else its preamble's."""
    prompt = sum(totals.values())
    figures: PartSizes = {}
    for name, tool, tokens in stated.parts:
        if tokens > 0 and name in (KINDS[:-1] if is_current else PREAMBLE):
            key = part_key(cast("Kind", name), tool)
            figures[key] = figures.get(key, 0) + tokens
    replaced = {kind for kind, _ in figures} | {"unattributed"}
    for key in [key for key in totals if key[0] in replaced]:
        del totals[key]
    room = prompt - sum(figures.values())
    if 0 <= room < sum(totals.values()):
        rescale(totals, list(totals), room)
    totals.update(figures)
    fit(totals, prompt, keeps_unseen=False)


def rescale(totals: PartSizes, keys: list[PartKey], tokens: int) -> None:
    totals.update(zip(keys, divide(tokens, [totals[key] for key in keys]), strict=True))
