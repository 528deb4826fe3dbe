"""The measured prompt from which a new one is best worked out."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from ...core.history import History
from ...core.ledger import Ledger
from ...core.notices import has_small_count
from ...core.records import UPPER_BOUNDS, Request
from ...prompts.alignment import align
from ...prompts.items import Items
from ...recording.lineage import tables
from ...recording.lineage.heads import NO_REPLY, Head, Reply
from ...recording.lineage.placing import Kin

_MOST_HEADS, _MOST_REQUESTS = 8, 16


@dataclass(slots=True)
class Anchor:
    """A measured request with the items `old`, beside a new prompt.

    Attributes:
        kept: For each run of items that both have: where it is in the new, where in `old`, and
            its length.
        added: The places of the new prompt's other items, and `dropped` those of `old`'s.
        shared: The estimated size of what is kept.
        inserted: What the last item, which counts as kept, has gained, as a scratchpad does.
    """

    request: Request
    old: Items
    reply: Reply
    kept: list[tuple[int, int, int]]
    added: list[int]
    dropped: list[int]
    shared: int
    inserted: str = ""


def is_exact(request: Request, model: str | None) -> bool:
    """Whether it is this model's count of all that was sent."""
    return (
        request.kind == "request"
        and request.reading is not None
        and bool(request.reading.prompt)
        and request.source not in UPPER_BOUNDS
        and model in (request.window_model, request.model)
        and not has_small_count(request)
    )


def find_anchor(
    ledger: Ledger, kin: Kin, last_text: str | None, model: str | None, *, is_whole: bool
) -> Anchor | None:
    """`is_whole` says that the server adds nothing to the prompt that it is sent."""
    best = None
    linked = [kin.linked] if kin.linked and is_exact(kin.linked, model) else []
    for head in kin.heads[:_MOST_HEADS]:
        for request in (*linked, *_latest(ledger, head.history, model)):
            if request.contents and request.contents.is_whole == is_whole:
                anchor = _beside(head, request, kin.items, last_text)
                if anchor.shared > (best.shared if best else 0) or kin.linked:
                    best = anchor
                break
    return best


def _latest(ledger: Ledger, history: History, model: str | None) -> Iterator[Request]:
    requests = map(ledger.request, islice(reversed(history.requests), _MOST_REQUESTS))
    return islice((each for each in requests if each.contents and is_exact(each, model)), 1)


def _beside(head: Head, request: Request, new: Items, last_text: str | None) -> Anchor:
    is_newest = head.seq == request.seq
    old = head.items if is_newest else tables.read(head.history.items, request.contents)
    kept, added, dropped, cursor = [], list[int](), list[int](), 0
    for start, length, source in align(new.digests, old.digests):
        if source is None:
            added += range(start, start + length)
        else:
            kept.append((start, source, length))
            dropped += range(cursor, source)
            cursor = source + length
    dropped += range(cursor, len(old))
    if added and dropped:
        # What only changed its place, or was passed over for an item that occurs twice.
        gone: dict[int, list[int]] = {}
        for at in dropped:
            gone.setdefault(old.digests[at], []).append(at)
        moved = {at: twins.pop() for at in added if (twins := gone.get(new.digests[at]))}
        kept = sorted([*kept, *((at, source, 1) for at, source in moved.items())])
        added = [at for at in added if at not in moved]
        dropped = sorted(at for places in gone.values() for at in places)
    inserted = ""
    has_new_end = added[-1:] == [len(new) - 1] and dropped[-1:] == [len(old) - 1]
    trace = head.last_text if is_newest and has_new_end else None
    if trace and last_text and (insertion := trace.insertion(last_text)):
        kept.append((added.pop(), dropped.pop(), 1))
        inserted = insertion.text
    shared = sum(sum(old.sizes[source : source + length]) for _, source, length in kept)
    return Anchor(
        request, old, head.reply if is_newest else NO_REPLY, kept, added, dropped, shared, inserted
    )
