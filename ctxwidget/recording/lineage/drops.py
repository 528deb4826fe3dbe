"""Whether a conversation's next prompt has lost history that nobody reported."""

from collections import Counter
from typing import Literal, NamedTuple

from ...prompts.dialogue import Dialogue
from ...prompts.items import REASONING, SUMMARY, TOOL_RESULT
from .matching import Comparison, Evidence

Trigger = Literal["trimmed", "summarised", "edited"]

# A sliding window loses about what it gains, and must not be marked at every step.
_SHRUNK = 0.9
# A reminder and a retrieved passage, which a framework adds for one request only.
_PASSING_ITEMS = 2


class Loss(NamedTuple):
    """`has_shrunk` says that the history is clearly smaller, even with what was added to it."""

    trigger: Trigger
    has_shrunk: bool


def find_loss(comparison: Comparison) -> Loss | None:
    old, new, shared = comparison.old, comparison.new, comparison.shared
    if shared == len(old) or comparison.has_grown_in_place:
        return None
    lost = _unmatched(old, new, shared)
    # Dropping the reasoning of earlier turns is routine.
    routine = sum(old.sizes[at] for at in lost if old.kinds[at] == REASONING)
    lost = [at for at in lost if old.kinds[at] != REASONING]
    has_shrunk = new.size < (old.size - routine) * _SHRUNK
    # So is rewording the very end, such as a reminder, once it has been answered.
    is_passing = all(
        at >= len(old) - _PASSING_ITEMS and old.kinds[at] != TOOL_RESULT for at in lost
    )
    if not lost or (is_passing and not has_shrunk and len(new) >= len(old)):
        return None
    return Loss(_trigger(comparison, len(lost)), has_shrunk)


def _trigger(comparison: Comparison, lost_count: int) -> Trigger:
    new = comparison.new
    added = _unmatched(new, comparison.old, comparison.shared)
    if comparison.evidence is Evidence.SUMMARY or any(new.kinds[at] == SUMMARY for at in added):
        return "summarised"
    # What comes after the last item that was kept is the next step, and replaces nothing.
    step = len(new)
    while added and added[-1] == step - 1:
        step = added.pop()
    if not added:
        is_end_changed = step == comparison.shared and step < len(new) and not new.replies[step]
        return "edited" if is_end_changed and step else "trimmed"
    has_new_text = any(new.kinds[at] != TOOL_RESULT for at in added)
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
