"""Splitting each prompt into parts that add up to its reported size.

An item is sized once, when it enters. What stayed in the prompt was measured before, so the new
items share the growth, each according to how well its size is known. Growth that they cannot
explain is not attributed. An estimate's error therefore stays within one request's new items.
"""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import cast

from ..core.contents import Contents, ItemTable
from ..core.records import UPPER_BOUNDS, Request, StatedParts
from ..core.usage import Usage
from ..formats.sizing import is_other_script
from .apportion import Claim, apportion, divide
from .claims import FRAMING_TOKENS, Group, Ratios, claims_for, has_answer, learn
from .difference import Ranges, compare
from .parts import KINDS, PREAMBLE, REASONING, UNATTRIBUTED, Kind, PartKey, part_key, part_of

Totals = dict[PartKey, int]

# The scale of what is in a prompt and not in the items seen: a harness's reminders, a chat
# template's opening, and the instructions that Anthropic's API adds to a request with tools.
_HARNESS_EXTRAS, _TEMPLATE_EXTRAS, _TOOL_USE_EXTRAS = 40, 3, 450


@dataclass(slots=True)
class Window:
    """A conversation's prompt as of one request.

    Attributes:
        totals: Tokens by part.
        entered: By part, the sum of its items' sizes, which `totals` may since have departed from.
        reasoning_from: The provider left out the reasoning before this position.
        fresh: Tokens of this request's new items, apart from a rewritten preamble.
        is_anchored: `totals` goes back to an exact reading of this history.
    """

    ranges: Ranges = ()
    totals: Totals = field(default_factory=dict)
    entered: Totals = field(default_factory=dict)
    ratios: Ratios = field(default_factory=dict)
    request: Request | None = None
    stated: StatedParts | None = None
    reasoning_from: int = 0
    fresh: int = 0
    is_anchored: bool = False

    def copy(self) -> "Window":
        return Window(
            self.ranges, self.totals.copy(), self.entered.copy(), self.ratios.copy(), self.request,
            self.stated, self.reasoning_from, self.fresh, self.is_anchored,
        )  # fmt: skip


class Anchor:
    """Sizes one conversation's items, request by request.

    Attributes:
        sizes: The tokens of each item in the conversation's table.
        since: The seq of the request in which each was first measured.
    """

    __slots__ = ("items", "since", "sizes", "window")

    def __init__(self, items: ItemTable) -> None:
        self.items = items
        self.sizes, self.since = array("q"), array("I")
        self.window = Window()

    def note(self, request: Request, prompt: int) -> None:
        """Take a reading with no items. If none came before, growth is measured from it."""
        window = self.window
        if not window.ranges and request.source not in UPPER_BOUNDS:
            window.totals, window.request, window.is_anchored = (
                {UNATTRIBUTED: prompt},
                request,
                True,
            )

    def advance(self, request: Request, contents: Contents, prompt: int, is_reset: bool) -> Totals:
        """Move the window on to `request`, and give its prompt by part.

        `is_reset` says that the history was compacted or cleared since the window last moved.
        """
        window = self.window
        first_new = len(self.sizes)
        arrivals, departures = self._exchange(request.seq, contents)
        if not window.ranges if contents.is_whole else is_reset:
            # What was not attributed says nothing of this prompt.
            window.totals, window.stated, window.is_anchored = window.entered.copy(), None, False
        last = window.request if window.is_anchored else None
        claims = claims_for(arrivals, departures, window.ratios, last.reading if last else None)
        is_exact = request.source not in UPPER_BOUNDS

        measured = None
        if is_exact and (contents.is_whole or window.is_anchored):
            if ("user", None) in arrivals:
                self._forget_unsent_reasoning(prompt, claims.values(), first_new)
            carried = self._carried_claims(request, contents, arrivals, departures)
            measured = self._settle(prompt, claims, carried)
        for index, (key, group) in enumerate(arrivals.items()):
            tokens = round(claims[key].expected) if measured is None else measured[index]
            self._admit(key, group, tokens)
            if measured is not None and claims[key].shared_doubt:
                learn(window.ratios, key, group)

        window.fresh = sum(
            group.tokens for key, group in arrivals.items() if key[0] not in PREAMBLE
        )
        window.ranges, window.request = contents.ranges, request
        window.is_anchored |= is_exact
        # A sum of several passes says nothing of the next prompt, so it is not carried forward.
        totals = window.totals if is_exact else window.totals.copy()
        fit(totals, prompt, keeps_unseen=not contents.is_whole)
        return totals

    def restate(self, stated: StatedParts, totals: Totals, *, is_current: bool) -> None:
        """Take a harness's figures: all if they are about this prompt, else its preamble's."""
        prompt = sum(totals.values())
        figures: Totals = {}
        for name, tool, tokens in stated.parts:
            if tokens > 0 and name in (KINDS[:-1] if is_current else PREAMBLE):
                key = part_key(cast("Kind", name), tool)
                figures[key] = figures.get(key, 0) + tokens
        replaced = {kind for kind, _ in figures} | {"unattributed"}
        for key in [key for key in totals if key[0] in replaced]:
            del totals[key]
        room = prompt - sum(figures.values())
        if 0 <= room < sum(totals.values()):
            _rescale(totals, list(totals), room)
        totals.update(figures)
        fit(totals, prompt, keeps_unseen=False)
        self.window.stated = stated

    def size_of(self, position: int, kind: Kind, reasoning_from: int) -> int:
        return 0 if kind == "reasoning" and position < reasoning_from else self.sizes[position]

    def _exchange(
        self, seq: int, contents: Contents
    ) -> tuple[dict[PartKey, Group], dict[PartKey, Group]]:
        """Take out what was dropped, and put back what returns. Give what is new and what went."""
        window, items, sizes, ranges = self.window, self.items, self.sizes, contents.ranges
        added, dropped, moved = compare(window.ranges, ranges, items)
        first_new = len(sizes)
        unsized = [items[position] for position in range(first_new, max(ranges, default=0))]
        sizes.extend([item.size + FRAMING_TOKENS for item in unsized])
        self.since.extend([seq] * len(unsized))
        for old, new in moved:
            if new >= first_new:
                self.since[new] = self.since[old]
                sizes[new] = self.size_of(old, items[old].kind, window.reasoning_from)

        departures: dict[PartKey, Group] = {}
        for position in dropped:
            item = items[position]
            group = departures.get(key := part_of(item)) or departures.setdefault(key, Group())
            group.estimates.append(item.size + FRAMING_TOKENS)
            group.tokens += self.size_of(position, item.kind, window.reasoning_from)
        for key, group in departures.items():
            self._dismiss(key, group)

        arrivals: dict[PartKey, Group] = {}
        for position in added:
            if position < first_new:
                item = items[position]
                self._count(part_of(item), self.size_of(position, item.kind, window.reasoning_from))
                continue
            item = unsized[position - first_new]
            group = arrivals.get(key := part_of(item)) or arrivals.setdefault(key, Group())
            group.positions.append(position)
            group.estimates.append(sizes[position])
            if contents.is_whole and is_other_script(item.size):
                group.other_script += sizes[position]
        return arrivals, departures

    def _dismiss(self, key: PartKey, group: Group) -> None:
        totals, entered = self.window.totals, self.window.entered
        total, whole = totals.pop(key, 0), entered.pop(key, 0)
        if group.tokens < whole:
            entered[key] = whole - group.tokens
            totals[key] = total * entered[key] // whole
        group.tokens = total - totals.get(key, 0)

    def _admit(self, key: PartKey, group: Group, tokens: int) -> None:
        for position, size in zip(group.positions, divide(tokens, group.estimates), strict=True):
            self.sizes[position] = size
        group.tokens = tokens
        self._count(key, tokens)

    def _count(self, key: PartKey, tokens: int) -> None:
        totals, entered = self.window.totals, self.window.entered
        totals[key] = totals.get(key, 0) + tokens
        entered[key] = entered.get(key, 0) + tokens

    def _forget_unsent_reasoning(self, prompt: int, new: Iterable[Claim], first_new: int) -> None:
        """Some providers ignore earlier turns' reasoning, though the request still carries it."""
        window = self.window
        if reasoning := window.totals.get(REASONING):
            least_new = sum(max(0, claim.expected - claim.doubt) for claim in new)
            if sum(window.totals.values()) + least_new - prompt > reasoning / 2:
                del window.totals[REASONING]
                window.entered.pop(REASONING, None)
                window.reasoning_from = first_new

    def _carried_claims(
        self,
        request: Request,
        contents: Contents,
        arrivals: dict[PartKey, Group],
        departures: dict[PartKey, Group],
    ) -> tuple[Claim, Claim]:
        """What is believed of the items that stayed, and of what is not attributed."""
        totals, last = self.window.totals, self.window.request if self.window.is_anchored else None
        unseen = totals.get(UNATTRIBUTED, 0)
        kept = sum(totals.values()) - unseen
        # An error in the size of what left is the opposite error in what stayed.
        dropped = sum(group.tokens for key, group in departures.items() if key[0] not in PREAMBLE)
        kept_doubt = min(kept, dropped) * 0.05
        unseen_doubt = unseen * dropped / (kept + dropped) if dropped else 0.0
        if last is None:
            kept_doubt = kept * 0.3
            is_claude = request.venue == "api" and "claude" in (request.model or "")
            if is_claude and ("tools", None) in arrivals:
                unseen, unseen_doubt = _TOOL_USE_EXTRAS, _TOOL_USE_EXTRAS / 3
            unseen_doubt += _TEMPLATE_EXTRAS
        elif last.model != request.model or last.source in UPPER_BOUNDS:
            kept_doubt, unseen_doubt = kept * 0.3, unseen_doubt + unseen * 0.3
        elif not contents.is_whole:
            unseen_doubt += _HARNESS_EXTRAS
        elif not departures and not has_answer(arrivals):
            # The server may hold the last answer, as it does for a chained response.
            unseen_doubt += cast("Usage", last.reading).output or 0
        return _around(kept, kept_doubt), _around(unseen, unseen_doubt)

    def _settle(
        self, prompt: int, claims: dict[PartKey, Claim], carried: tuple[Claim, Claim]
    ) -> Sequence[int] | None:
        """Resize what was carried over, and give the new groups' sizes, if all that adds up."""
        sizes = apportion(prompt, [*carried, *claims.values()])
        if sizes is None:
            return None
        kept, unseen, *new = sizes
        totals = self.window.totals
        totals.pop(UNATTRIBUTED, None)
        if kept != carried[0].expected and totals:
            _rescale(totals, list(totals), kept)
        totals[UNATTRIBUTED] = unseen
        return new


def fit(totals: Totals, prompt: int, *, keeps_unseen: bool) -> None:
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
            _rescale(totals, history, held - excess)
        else:
            _rescale(totals, list(totals), prompt)


def _around(tokens: int, doubt: float) -> Claim:
    return Claim(tokens, doubt, max(0, tokens - 3 * doubt), tokens + 3 * doubt)


def _rescale(totals: Totals, keys: list[PartKey], tokens: int) -> None:
    totals.update(zip(keys, divide(tokens, [totals[key] for key in keys]), strict=True))
