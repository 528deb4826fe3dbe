"""The panel "What if": each suggestion and policy, replayed at every stop of its slider.

One answer holds them all, so dragging asks nothing of the kernel and a report needs none. Every
stop is a whole replay, so a longer run gets fewer of them.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from math import isclose
from typing import NamedTuple

import msgspec

from ..core.bills import bill_of
from ..core.meter import Meter
from ..core.records import Request
from ..policies.standard import (
    ClearToolResults,
    Compact,
    KeepAll,
    Policy,
    SlidingWindow,
    TruncateToolResults,
)
from ..recording.recorder import meter_of
from ..replay.change import Change
from ..replay.recording import Recording
from ..replay.suggestions import RESULTS_KEPT, Suggestion, has_marked_cache, suggest
from ..replay.walk import Walk
from .suggestions import MOST_REPLAYED, share_of_change, worded
from .words import Words

# The requests that one slider may replay, over all its stops.
_LIVE_EFFORT, _REPORT_EFFORT = 16_000, 6_000
_FEWEST_STOPS, _MOST_STOPS = 3, 16
_MOST_POINTS = 160
_ROUND = sorted(
    {
        tenths * 10**power // 10
        for power in range(8)
        for tenths in (10, 12, 15, 20, 25, 30, 40, 50, 60, 80)
    }
)
_LEAST_CUT = 200
# Context that changes by less than this share would be drawn on top of the recorded one.
_LEAST_SEEN = 0.01


class Figures(msgspec.Struct):
    peak: float | None
    billed: float | None
    cost: float | None


class Stop(msgspec.Struct):
    """One replay.

    Attributes:
        setting: Where the slider stands: tokens, steps or a cache's lifetime.
        changes: Each figure's change, as a share of the recorded one.
        outgrown_at: As the replay numbers its requests. `outgrown_near` is as the run does.
        costs: The cost so far at each point, if that is what changes, and context does not.
    """

    setting: int | str | None
    sentence: str
    code: str
    figures: Figures
    changes: Figures
    saving: float | None
    margin: int | None
    outgrown_at: int | None
    outgrown_near: int | None
    curve: list[int | None]
    costs: list[float] | None


class Option(msgspec.Struct):
    """A suggestion or a policy. `start` is the suggested stop, or else the middle one."""

    kind: str
    group: str
    stops: list[Stop]
    start: int


class WhatIf(msgspec.Struct):
    """All that the panel shows.

    Attributes:
        as_of: The number of the latest request that was replayed.
        numbers: The request at each point of a curve. In a long run a point is a group's peak.
        doubts: What could not be tried or priced, and the remedy.
        is_of_replay: The run is itself a replay.
    """

    as_of: int
    numbers: list[int]
    is_grouped: bool
    curve: list[int | None]
    costs: list[float] | None
    window: int | None
    figures: Figures
    is_complete: bool
    is_of_replay: bool
    options: list[Option]
    doubts: list[str]


class _Slider(NamedTuple):
    """`field` is the setting of `usual` that it moves, and `facts` fill in its sentence."""

    usual: Policy
    field: str
    lowest: float
    highest: float
    facts: Callable[[int], dict[str, int | str]]


def what_if(
    meter: Meter,
    words: Words,
    upto: int | None = None,
    *,
    effort: int = _LIVE_EFFORT,
    owner: str = "monitor",
) -> WhatIf:
    """`upto` is the number of the last request to replay. `owner` begins the code to paste."""
    with meter.lock:
        seqs = meter.ledger.request_seqs
        if upto is not None and upto < len(seqs):
            meter = meter_of(meter.ledger.records[: seqs[upto]], meter.settings)
    return _Replays(Recording(meter), words, effort, owner).answer()


def what_if_for_report(meter: Meter, words: Words) -> WhatIf | None:
    is_too_long = len(meter.ledger.request_seqs) > MOST_REPLAYED
    return None if is_too_long else what_if(meter, words, effort=_REPORT_EFFORT)


class _Replays:
    def __init__(self, recording: Recording, words: Words, effort: int, owner: str) -> None:
        self._owner = owner
        self._recording, self._words = recording, words
        requests = [each for each in recording.records if type(each) is Request]
        self._seqs = [each.seq for each in requests]
        self._main = list(self._drawn(requests))
        self._stop_count = min(max(effort // max(len(requests), 1), _FEWEST_STOPS), _MOST_STOPS)
        self._group_size = max(-(-len(self._main) // _MOST_POINTS), 1)
        self._points = {each.seq: at // self._group_size for at, each in enumerate(self._main)}
        self._is_harness = any(each.venue == "harness" for each in requests)
        self._unchanged = Walk(recording, Change(), keeps_contents=False)
        billed = recording.billed
        cost = None if billed.unpriced else billed.cost
        self._before = Figures(self._unchanged.peak, billed.total, cost)
        self._window = recording.meter.capacity_at(self._main[-1]).tokens if self._main else None

    def answer(self) -> WhatIf:
        recording = self._recording
        return WhatIf(
            as_of=len(self._seqs),
            numbers=[self._number(each.seq) for each in self._main[:: self._group_size]],
            is_grouped=self._group_size > 1,
            curve=self._curve(self._unchanged),
            costs=self._costs(self._unchanged),
            window=self._window,
            figures=self._before,
            is_complete=recording.billed.is_complete,
            is_of_replay=recording.simulation is not None,
            options=list(self._options()) if self._main else [],
            doubts=list(self._doubts()),
        )

    def _doubts(self) -> Iterator[str]:
        billed, words = self._recording.billed, self._words
        if not self._main:
            yield words("whatif.empty")
            return
        if not self._recording.is_seen:
            yield words("whatif.unseen")
        if self._before.cost is None:
            yield words("whatif.unpriced")
        if not billed.is_complete:
            yield words("whatif.gap")

    def _options(self) -> Iterator[Option]:
        sliders = dict(self._sliders()) if self._recording.is_seen else {}
        for each in suggest([self._recording]):
            yield self._suggested(each, sliders.pop(each.kind, None))
        for kind, slider in sliders.items():
            if stops := self._stops(kind, slider, Change((slider.usual,))):
                yield Option(kind, "policy", stops, len(stops) // 2)
        # A cache changes no count, so with no price its lifetimes would all read the same.
        main = self._before.cost is not None and self._recording.main
        if main and has_marked_cache(self._recording, main):
            stops = [
                self._stop(Change(cache=cache), f"whatif.cache_{cache}", {}, cache)
                for cache in ("off", "5m", "1h")
            ]
            yield Option("lifetime", "policy", stops, len(stops) - 1)

    def _suggested(self, suggestion: Suggestion, slider: _Slider | None) -> Option:
        kind, change = suggestion.kind, suggestion.outcome.change
        group = "lossless" if suggestion.is_lossless else "lossy"
        if slider is None:
            return Option(kind, group, [self._stop(change, f"suggest.{kind}", suggestion.facts)], 0)
        if kind == "clear":
            slider = slider._replace(facts=lambda at: suggestion.facts | {"tokens": at})
        best = getattr(change.policies[-1], slider.field)
        stops = self._stops(kind, slider, change, best)
        return Option(kind, group, stops, [each.setting for each in stops].index(best))

    def _sliders(self) -> Iterator[tuple[str, _Slider]]:
        items = self._recording.items()
        results = [item.tokens for item in items if item.kind == "tool_result"]
        prompts = [each.reading.prompt or 0 for each in self._main if each.reading]
        lowest, peak = prompts[0] * 1.2, max(prompts)
        if len(results) > RESULTS_KEPT:
            clear = ClearToolResults(RESULTS_KEPT)
            yield (
                "clear",
                _Slider(clear, "at", lowest, peak, lambda at: {"tokens": at, "n": RESULTS_KEPT}),
            )
        yield (
            "compact",
            _Slider(Compact(1), "at", lowest + Compact.summary, peak, lambda at: {"tokens": at}),
        )
        if results:
            yield (
                "oversized",
                _Slider(
                    TruncateToolResults(1),
                    "max_tokens",
                    _LEAST_CUT,
                    max(results),
                    lambda cut: {"tokens": cut, "n": sum(each > cut for each in results)},
                ),
            )
        steps = max((item.step for item in items), default=0)
        yield "window", _Slider(SlidingWindow(1), "steps", 1, steps, lambda kept: {"n": kept})

    def _stops(self, kind: str, slider: _Slider, change: Change, *wanted: int) -> list[Stop]:
        """`change` with its last policy at each round setting, and at those that are wanted."""
        *first, last = change.policies
        assert isinstance(last, Policy)
        # With the recorded compactions undone, a later threshold than the run's own can be tried.
        highest = max(slider.highest, self._window or 0) if change.has(KeepAll) else slider.highest
        settings = _spread(
            [each for each in _ROUND if slider.lowest <= each < highest], self._stop_count
        )
        return [
            self._stop(
                Change((*first, replace(last, **{slider.field: setting}))),
                f"suggest.{kind}",
                slider.facts(setting),
                setting,
            )
            for setting in sorted({*settings, *wanted})
        ]

    def _stop(
        self,
        change: Change,
        key: str,
        facts: dict[str, int | str],
        setting: int | str | None = None,
    ) -> Stop:
        walk, before = Walk(self._recording, change, keeps_contents=False), self._before
        cost = None if walk.saving is None else walk.billed.cost
        outgrown = walk.requests[walk.outgrown_at - 1] if walk.outgrown_at else None
        changes = Figures(
            share_of_change(before.peak, walk.peak),
            share_of_change(before.billed, walk.billed.total),
            share_of_change(before.cost, cost),
        )
        is_as_full = max(abs(changes.peak or 0), abs(changes.billed or 0)) < _LEAST_SEEN
        return Stop(
            setting=setting,
            sentence=worded(key, facts, self._words, needs_harness=self._is_harness),
            code=f"{self._owner}.{change}",
            figures=Figures(walk.peak, walk.billed.total, cost),
            changes=changes,
            saving=walk.saving,
            margin=walk.margin(walk.saving),
            outgrown_at=walk.outgrown_at,
            outgrown_near=self._number(walk.recorded_seq(outgrown)) if outgrown else None,
            curve=self._curve(walk),
            costs=self._costs(walk) if is_as_full else None,
        )

    def _curve(self, walk: Walk) -> list[int | None]:
        curve: list[int | None] = [None] * -(-len(self._main) // self._group_size)
        for each in self._drawn(walk.requests):
            point = self._points.get(walk.recorded_seq(each))
            if point is not None and each.reading:
                curve[point] = max(curve[point] or 0, each.reading.total or 0)
        return curve

    def _costs(self, walk: Walk) -> list[float] | None:
        """`None` unless the requests make up the whole bill, as a harness's totals may not."""
        if walk.saving is None or not self._main:
            return None
        starts = [each.seq for each in self._main[:: self._group_size]]
        costs = [0.0] * len(starts)
        for each in walk.requests:
            point = max(bisect_right(starts, walk.recorded_seq(each)) - 1, 0)
            costs[point] += bill_of(each, self._recording.prices).cost or 0
        is_whole = isclose(sum(costs), walk.billed.cost or 0, rel_tol=1e-6)
        return [round(each, 6) for each in accumulate(costs)] if is_whole else None

    def _drawn(self, requests: Iterable[Request]) -> Iterator[Request]:
        main = self._recording.main
        return (each for each in requests if each.conversation == main and each.reading)

    def _number(self, seq: int) -> int:
        return bisect_right(self._seqs, seq)


def _spread(values: Sequence[int], count: int) -> Sequence[int]:
    """At most `count` of them, evenly, with both ends."""
    if len(values) <= count:
        return values
    return [values[at * (len(values) - 1) // (count - 1)] for at in range(count)]
