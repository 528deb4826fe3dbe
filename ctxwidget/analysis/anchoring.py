"""Splitting each prompt into parts that add up to its reported size.

An item is sized once, when it enters. What stayed in the prompt was measured before, so the new
items share the growth, each according to how well its size is known. Growth that they cannot
explain is not attributed. An estimate's error therefore stays within one request's new items.
"""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..core.contents import Contents, ItemTable
from ..core.records import UPPER_BOUNDS, Request, StatedParts
from ..prompts.sizing import is_other_script
from .apportion import Prior, apportion, divide, fit, rescale
from .difference import Ranges, compare
from .parts import PREAMBLE, REASONING, UNATTRIBUTED, Kind, PartKey, PartSizes, part_of
from .priors import FRAMING_TOKENS, ItemGroup, Ratios, carried_priors, learn, priors_for


@dataclass(slots=True)
class PromptState:
    """A conversation's prompt as of one request.

    Attributes:
        totals: Tokens by part.
        entered: By part, the sum of its items' sizes, which `totals` may since have departed from.
        reasoning_from: The provider left out the reasoning before this position.
        fresh: Tokens of this request's new items, apart from a rewritten preamble.
        is_anchored: `totals` goes back to an exact reading of this history.
    """

    ranges: Ranges = ()
    totals: PartSizes = field(default_factory=dict)
    entered: PartSizes = field(default_factory=dict)
    ratios: Ratios = field(default_factory=dict)
    request: Request | None = None
    stated: StatedParts | None = None
    reasoning_from: int = 0
    fresh: int = 0
    is_anchored: bool = False

    def copy(self) -> "PromptState":
        return PromptState(
            self.ranges, self.totals.copy(), self.entered.copy(), self.ratios.copy(), self.request,
            self.stated, self.reasoning_from, self.fresh, self.is_anchored,
        )  # fmt: skip


class ItemSizer:
    """Sizes one conversation's items, request by request.

    Attributes:
        sizes: The tokens of each item in the conversation's table.
        since: The seq of the request in which each was first measured.
    """

    __slots__ = ("items", "since", "sizes", "state")

    def __init__(self, items: ItemTable) -> None:
        self.items = items
        self.sizes, self.since = array("q"), array("I")
        self.state = PromptState()

    def note(self, request: Request, prompt: int) -> None:
        """Take a reading with no items. If none came before, growth is measured from it."""
        state = self.state
        if not state.ranges and request.source not in UPPER_BOUNDS:
            state.totals = {UNATTRIBUTED: prompt}
            state.request, state.is_anchored = request, True

    def advance(
        self, request: Request, contents: Contents, prompt: int, is_reset: bool
    ) -> PartSizes:
        """Move on to `request`, and give its prompt by part.

        `is_reset` says that the history was compacted or cleared since the request before.
        """
        state = self.state
        arrivals, departures = self._exchange(request.seq, contents)
        is_new_start = not state.ranges if contents.is_whole else is_reset
        if is_new_start:
            # What was not attributed says nothing of this prompt.
            state.totals, state.stated, state.is_anchored = state.entered.copy(), None, False
        last = state.request if state.is_anchored else None
        answer = last.reading if last else None
        priors = priors_for(arrivals, departures, state.ratios, answer, contents.is_whole)
        is_exact = request.source not in UPPER_BOUNDS

        measured = None
        if is_exact and (contents.is_whole or state.is_anchored):
            if (asked := arrivals.get(("user", None))) and self._omits_reasoning(prompt, priors):
                del state.totals[REASONING]
                state.entered.pop(REASONING, None)
                state.reasoning_from = max(asked.positions)
                # The reasoning of the answer that ended the turn goes with the rest.
                if (
                    REASONING in arrivals
                    and max(arrivals[REASONING].positions) < state.reasoning_from
                ):
                    del arrivals[REASONING], priors[REASONING]
            carried = carried_priors(state.totals, last, request, arrivals, departures)
            measured = self._settle(prompt, priors, carried)
        for index, (key, group) in enumerate(arrivals.items()):
            tokens = round(priors[key].expected) if measured is None else measured[index]
            self._admit(key, group, tokens)
            if measured is not None and priors[key].shared_doubt:
                learn(state.ratios, key, group)

        state.fresh = sum(group.tokens for key, group in arrivals.items() if key[0] not in PREAMBLE)
        state.ranges, state.request = contents.ranges, request
        state.is_anchored |= is_exact
        # A sum of several passes says nothing of the next prompt, so it is not carried forward.
        totals = state.totals if is_exact else state.totals.copy()
        fit(totals, prompt, keeps_unseen=not contents.is_whole)
        return totals

    def size_of(self, position: int, kind: Kind, reasoning_from: int) -> int:
        return 0 if kind == "reasoning" and position < reasoning_from else self.sizes[position]

    def _exchange(
        self, seq: int, contents: Contents
    ) -> tuple[dict[PartKey, ItemGroup], dict[PartKey, ItemGroup]]:
        """Take out what was dropped, and put back what returns. Give what is new and what went."""
        state, items, sizes, ranges = self.state, self.items, self.sizes, contents.ranges
        added, dropped, moved = compare(state.ranges, ranges, items)
        first_new = len(sizes)
        unsized = [items[position] for position in range(first_new, max(ranges, default=0))]
        sizes.extend([item.size + FRAMING_TOKENS for item in unsized])
        self.since.extend([seq] * len(unsized))
        for old, new in moved:
            if new >= first_new:
                self.since[new] = self.since[old]
                sizes[new] = self.size_of(old, items[old].kind, state.reasoning_from)

        departures: dict[PartKey, ItemGroup] = {}
        for position in dropped:
            item = items[position]
            group = departures.get(key := part_of(item)) or departures.setdefault(key, ItemGroup())
            group.estimates.append(item.size + FRAMING_TOKENS)
            group.tokens += self.size_of(position, item.kind, state.reasoning_from)
        for key, group in departures.items():
            self._dismiss(key, group)

        arrivals: dict[PartKey, ItemGroup] = {}
        for position in added:
            if position < first_new:
                item = items[position]
                self._count(part_of(item), self.size_of(position, item.kind, state.reasoning_from))
                continue
            item = unsized[position - first_new]
            group = arrivals.get(key := part_of(item)) or arrivals.setdefault(key, ItemGroup())
            group.positions.append(position)
            group.estimates.append(sizes[position])
            if contents.is_whole and is_other_script(item.size):
                group.other_script += sizes[position]
        return arrivals, departures

    def _dismiss(self, key: PartKey, group: ItemGroup) -> None:
        totals, entered = self.state.totals, self.state.entered
        total, whole = totals.pop(key, 0), entered.pop(key, 0)
        if group.tokens < whole:
            entered[key] = whole - group.tokens
            totals[key] = total * entered[key] // whole
        group.tokens = total - totals.get(key, 0)

    def _admit(self, key: PartKey, group: ItemGroup, tokens: int) -> None:
        for position, size in zip(group.positions, divide(tokens, group.estimates), strict=True):
            self.sizes[position] = size
        group.tokens = tokens
        self._count(key, tokens)

    def _count(self, key: PartKey, tokens: int) -> None:
        totals, entered = self.state.totals, self.state.entered
        totals[key] = totals.get(key, 0) + tokens
        entered[key] = entered.get(key, 0) + tokens

    def _omits_reasoning(self, prompt: int, new: dict[PartKey, Prior]) -> bool:
        """Some providers ignore earlier turns' reasoning, though the request still carries it."""
        totals = self.state.totals
        if not (reasoning := totals.get(REASONING)):
            return False
        least_new = sum(max(0, prior.expected - prior.doubt) for prior in new.values())
        # The prompt is nearer to its size without that reasoning than to its size with it.
        return sum(totals.values()) + least_new - prompt > reasoning / 2

    def _settle(
        self, prompt: int, priors: dict[PartKey, Prior], carried: tuple[Prior, Prior]
    ) -> Sequence[int] | None:
        """Resize what was carried over, and give the new groups' sizes, if all that adds up."""
        sizes = apportion(prompt, [*carried, *priors.values()])
        if sizes is None:
            return None
        kept, unseen, *new = sizes
        totals = self.state.totals
        totals.pop(UNATTRIBUTED, None)
        if kept != carried[0].expected and totals:
            rescale(totals, list(totals), kept)
        totals[UNATTRIBUTED] = unseen
        return new
