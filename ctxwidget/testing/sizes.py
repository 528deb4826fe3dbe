"""How much a run sent, in bytes, from its request bodies alone.

A cassette replays old counts however the prompts have grown, and an estimate in tokens changes
whenever it is retuned. The bytes of each text, call and definition depend on neither. Media are
kept apart, since one picture's base64 would hide any growth of the text.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Annotated, Self

import msgspec

from ..analysis.difference import spans
from ..core.contents import ItemTable
from ..core.encoding import spelled_out
from ..core.ledger import Ledger
from ..core.records import Request
from .explaining import name_of_part

Count = Annotated[int, msgspec.Meta(ge=0, le=10**18)]
# Bytes by kind of block, and for a tool's calls and results by "kind:tool".
Parts = dict[str, Count]
_MOST_PARTS = 4


class Sizes(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """
    Attributes:
        sent: All prompts together. Like a bill, it has the history again for each request.
        peak_sent: The largest prompt.
        sent_media: The pictures, recordings and files of all prompts, as they were encoded.
        unseen: How many requests are left out because their bodies were not seen.
    """

    sent: Parts
    peak_sent: Parts
    sent_media: Parts
    unseen: Count = 0

    @classmethod
    def of(
        cls, ledger: Ledger, requests: Iterable[Request], in_scope: Iterable[Request]
    ) -> Self | None:
        """`None` if no body was seen. The peak is that of the requests `in_scope`."""
        by_conversation: dict[str, list[Request]] = defaultdict(list)
        for request in requests:
            # A request that was refused and sent again is no growth.
            is_prompt = request.kind == "request" or (request.contents and request.kind != "void")
            if is_prompt and request.status != "failed":
                by_conversation[request.conversation].append(request)
        scope, total, peak = {each.seq for each in in_scope}, Counter[str](), Counter[str]()
        seen = unseen = 0
        for key, every in by_conversation.items():
            blocks = _Blocks(ledger.histories[key].items)
            sized = [each for each in every if blocks.has_body_of(each)]
            seen, unseen = seen + len(sized), unseen + len(every) - len(sized)
            total += blocks.parts(sized)
            candidates = (each for each in sized if each.seq in scope)
            largest = max(candidates, key=blocks.text_bytes, default=None)
            if largest and blocks.text_bytes(largest) > peak.total():
                peak = Counter(_only(blocks.parts([largest]), media=False))
        if not seen:
            return None
        return cls(
            _only(total, media=False), _only(peak, media=False), _only(total, media=True), unseen
        )

    def total(self, figure: str) -> int:
        return sum(getattr(self, figure).values())


class _Blocks:
    """A conversation's table with running sums, so that a prompt costs only its few ranges."""

    def __init__(self, table: ItemTable) -> None:
        self._table = table
        self._lengths = [table.length(at) for at in range(len(table))]
        self._unknown = list(accumulate((each is None for each in self._lengths), initial=0))
        texts = (
            each if each and table[at].kind != "media" else 0
            for at, each in enumerate(self._lengths)
        )
        self._text = list(accumulate(texts, initial=0))

    def has_body_of(self, request: Request) -> bool:
        held = _spans(request)
        return bool(held) and all(self._unknown[a] == self._unknown[b] for a, b in held)

    def text_bytes(self, request: Request) -> int:
        return sum(self._text[stop] - self._text[start] for start, stop in _spans(request))

    def parts(self, requests: Sequence[Request]) -> Counter[str]:
        steps = [0] * (len(self._lengths) + 1)
        for request in requests:
            for start, stop in _spans(request):
                steps[start] += 1
                steps[stop] -= 1
        parts = Counter[str]()
        for at, times in enumerate(accumulate(steps)):
            if times and (length := self._lengths[at]):
                kind, _, tool, *_ = self._table[at]
                is_named = tool and kind in ("tool_call", "tool_result")
                parts[spelled_out(f"{kind}:{tool}") if is_named else kind] += times * length
        return parts


def _spans(request: Request) -> list[tuple[int, int]]:
    ranges = request.contents.ranges if request.contents else ()
    return [(a, b) for a, b in spans(ranges) if a < b]


def _only(parts: Mapping[str, int], *, media: bool) -> Parts:
    return {part: size for part, size in sorted(parts.items()) if (part == "media") == media}


def what_grew(old: Parts, new: Parts) -> Iterator[str]:
    """The parts that grew most, in words."""
    growth = Counter(new) - Counter(old)
    for part, more in growth.most_common(_MOST_PARTS):
        kind, _, tool = part.partition(":")
        yield f"{name_of_part(kind, tool)} +{more:,} ({change(old.get(part, 0), new[part])})"


def change(old: float, new: float) -> str:
    """Such as "+20.0%"."""
    if new == old:
        return "0%"
    return f"{new / old - 1:+,.1%}" if old else "new"
