"""Whether a conversation's next prompt has lost history that nobody reported."""

from collections import Counter
from typing import Literal

from ...prompts.dialogue import Dialogue
from ...prompts.items import REASONING, SUMMARY, TOOL_RESULT
from .matching import Comparison, Evidence

Trigger = Literal["trimmed", "summarised", "edited"]

_SHRUNK = 0.9
# A reminder and a retrieved passage, which a framework adds for one request only.
_PASSING_ITEMS = 2


def find_drop(comparison: Comparison) -> Trigger | None:
    """How the history shrank, if that is to be recorded as a compaction.

    A window that slides, or results that are cleared at each step, count once, where that begins.
    Items decide this and not their sizes, so that runs which trim alike have equal counts.
    """
    head, old, new = comparison.head, comparison.old, comparison.new
    if comparison.is_repeat:
        return None
    was_losing = head.is_losing
    # Under a label, a prompt may have nothing to do with the one before it.
    is_afresh = not (comparison.evidence or new.has_replies)
    if comparison.shared == len(old) or head.is_reset or is_afresh:
        head.is_losing = False
        return None
    lost = _lost(comparison)
    head.is_losing = bool(lost) or (was_losing and comparison.evidence is Evidence.NONE)
    is_cut = comparison.evidence is Evidence.SUMMARY or len(new) * 2 <= len(old)
    return _trigger(comparison, len(lost)) if lost and (is_cut or not was_losing) else None


def _lost(comparison: Comparison) -> list[int]:
    """The places of the head's items that are gone, unless their going is routine."""
    old, new = comparison.old, comparison.new
    if comparison.has_grown_in_place or comparison.is_carried_over:
        return []
    lost = _unmatched(old, new, comparison.shared)
    # Dropping the reasoning of earlier turns is routine.
    routine = sum(old.sizes[at] for at in lost if old.kinds[at] == REASONING)
    lost = [at for at in lost if old.kinds[at] != REASONING]
    if new.size < (old.size - routine) * _SHRUNK:
        return lost
    # So is rewording the very end, such as a reminder, once it has been answered.
    lasting = [at for at in lost if at < len(old) - _PASSING_ITEMS or old.kinds[at] == TOOL_RESULT]
    is_passing = not lasting and len(new) >= len(old)
    return [] if is_passing or not comparison.evidence else lost


def _trigger(comparison: Comparison, lost_count: int) -> Trigger:
    new = comparison.new
    added = _unmatched(new, comparison.old, comparison.shared)
    if comparison.evidence is Evidence.SUMMARY or SUMMARY in [new.kinds[at] for at in added]:
        return "summarised"
    # What comes after the last item that was kept is the next step, and replaces nothing.
    step = len(new)
    while added and added[-1] == step - 1:
        step = added.pop()
    if not added:
        is_end_changed = step == comparison.shared and step < len(new) and not new.replies[step]
        return "edited" if is_end_changed and step else "trimmed"
    has_new_text = bool({new.kinds[at] for at in added} - {TOOL_RESULT})
    return "summarised" if has_new_text and lost_count >= len(added) + 2 else "edited"


def _unmatched(these: Dialogue, others: Dialogue, start: int) -> list[int]:
    """The places from `start` on of items that the others do not have, or not as often."""
    spare = Counter(others.digests[start:])
    places = []
    for at, digest in enumerate(these.digests[start:], start):
        if spare.get(digest):
            spare[digest] -= 1
        else:
            places.append(at)
    return places
