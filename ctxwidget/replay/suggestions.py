"""The changes that a run's own evidence points to, each tried by a replay."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median, median_low
from typing import NamedTuple

from ..analysis.trace import Item
from ..core.records import Compaction, Request
from ..policies import standard as policies
from .change import Change
from .recording import Recording
from .serving import LIFETIMES, rules_of
from .walk import Walk

# The share of the bill that a change must save. One that takes from the model must save more.
_WORTH_CHANGING, _WORTH_LOSING = 0.01, 0.05
_THRESHOLDS = (
    10_000, 15_000, 20_000, 25_000, 30_000, 40_000, 50_000, 60_000, 80_000, 100_000, 120_000,
    150_000, 200_000, 300_000, 400_000, 600_000, 800_000,
)  # fmt: skip
_THRESHOLDS_TRIED = 7
_RESULTS_KEPT = 3
# A result is oversized at twice the usual size, but within these bounds.
_LEAST_CUT, _MOST_CUT = 2_000, 5_000


class Outcome(NamedTuple):
    """One change over all the runs. `margin` is that of the middle run."""

    change: Change
    cost: float | None
    saving: float | None
    billed: int
    peak_context: int | None
    margin: int | None
    fits: bool


class Suggestion(NamedTuple):
    """`kind` picks its sentence, and `facts` fill that in."""

    kind: str
    facts: dict[str, int | str]
    is_lossless: bool
    outcome: Outcome


class _Idea(NamedTuple):
    """One kind of change. Of its variants, each with its facts, the best is suggested."""

    kind: str
    variants: list[tuple[Change, dict[str, int | str]]]
    is_lossless: bool = False
    least_saving: float = _WORTH_CHANGING


def suggest(recordings: Sequence[Recording]) -> list[Suggestion]:
    """Lossless changes first, and then by saving."""
    recordings = [each for each in recordings if each.requests]
    if not recordings:
        return []
    now = outcome_of(recordings, Change())
    found = []
    for idea in _ideas(recordings):
        tried = [(outcome_of(recordings, change), facts) for change, facts in idea.variants]
        helpful = [each for each in tried if _helps(each[0], now, idea, recordings)]
        if helpful:
            outcome, facts = min(helpful, key=lambda each: (not each[0].fits, _price(each[0])))
            found.append(Suggestion(idea.kind, facts, idea.is_lossless, outcome))
    return sorted(found, key=lambda each: (not each.is_lossless, _price(each.outcome)))


def outcome_of(recordings: Sequence[Recording], change: Change) -> Outcome:
    costs, savings, margins, peaks, billed, fits = [], [], [], [], 0, True
    for recording in recordings:
        walk = Walk(recording, change, keeps_contents=False)
        costs.append(walk.billed.cost)
        savings.append(walk.saving)
        margins.append(walk.margin())
        peaks.append(walk.peak)
        billed, fits = billed + (walk.billed.total or 0), fits and walk.outgrown_at is None
    known = [each for each in margins if each is not None]
    return Outcome(
        change,
        _sum(costs),
        _sum(savings),
        billed,
        max(filter(None, peaks), default=None),
        median_low(known) if known else None,
        fits,
    )


def _sum(amounts: Sequence[float | None]) -> float | None:
    known = [each for each in amounts if each is not None]
    return round(sum(known), 12) if known else None


def _price(outcome: Outcome) -> float:
    """Tokens stand in for money where nothing has a price."""
    return outcome.billed if outcome.saving is None else -outcome.saving


def _helps(outcome: Outcome, now: Outcome, idea: _Idea, recordings: Sequence[Recording]) -> bool:
    was_refused = any(
        type(record) is Request and record.hint == "overflow"
        for each in recordings
        for record in each.records
    )
    if not now.fits and outcome.fits:
        return True
    if was_refused and outcome.fits and (outcome.peak_context or 0) < (now.peak_context or 0) * 0.8:
        return True
    if now.fits and not outcome.fits:
        return False
    if outcome.saving is not None and now.cost:
        return outcome.saving >= now.cost * idea.least_saving
    # Fewer tokens can cost more, so they decide only for a run that has no price.
    return now.saving is None and outcome.billed <= now.billed * (1 - _WORTH_LOSING)


def _ideas(recordings: Sequence[Recording]) -> Iterator[_Idea]:
    items = [item for each in recordings for item in each.items()]
    is_unstable = any(map(_has_unstable_prefix, recordings))
    yield from _cache_ideas(recordings, is_unstable)
    if is_unstable:
        names = {
            frozenset(item.tool for item in sent.preamble if item.kind == "tools")
            for each in recordings
            for sent in (each.traces[each.main].sent if each.main else ())
        }
        if len(names) <= len(recordings):
            yield _Idea("stable_prefix", [(Change((policies.StablePrefix(),)), {})], True)
    results = [item for item in items if item.kind == "tool_result"]
    contents = Counter(item.content for item in results if item.content)
    if contents.total() > len(contents):
        yield _Idea("duplicates", [(Change((policies.DropDuplicates(),)), {})], True)
    yield from _unused_tools(items)
    if results:
        yield from _oversized_results(results)
    yield from _shortening(recordings, has_results=len(results) > _RESULTS_KEPT)


def _has_unstable_prefix(recording: Recording) -> bool:
    for trace in recording.traces.values():
        preambles = {id(sent.preamble): sent.preamble for sent in trace.sent}.values()
        stated = {
            tuple([item.key for item in each if item.kind != "unattributed"]) for each in preambles
        }
        # A harness's rows have no hashes, so their keys differ though their text may not.
        if len(stated) > 1 and any(item.content for each in preambles for item in each):
            return True
    return False


def _cache_ideas(recordings: Sequence[Recording], is_unstable: bool) -> Iterator[_Idea]:
    """Only a marked cache is the user's to set."""
    uncached = unmarked = False
    lifetimes: set[str] = set()
    for recording in recordings:
        for key, trace in recording.traces.items():
            habits, last = recording.habits[key], trace.sent[-1] if trace.sent else None
            rules = last and rules_of(last.request, habits, is_same_model=True)
            if not (last and rules and rules.is_marked and LIFETIMES["1h"] in rules.lifetimes):
                continue
            if habits.has_reads or habits.has_writes:
                lifetimes.add("1h" if habits.is_long_lived else "5m")
                unmarked |= habits.has_marks and all(mark.anchor != "end" for mark in last.marks)
            else:
                uncached |= key == recording.main or len(trace.sent) > 1
    if uncached:
        yield _Idea("cache", [(Change(cache="5m"), {})], True)
        if is_unstable:
            both = Change((policies.StablePrefix(),), cache="5m")
            yield _Idea("stable_cache", [(both, {})], True)
    if unmarked:
        yield _Idea("cache_history", [(Change((policies.CacheHistory(),)), {})], True)
    if "1h" in lifetimes:
        yield _Idea("cache_5m", [(Change(cache="5m"), {})], True)
    if ("5m" in lifetimes or uncached) and any(map(_has_pauses, recordings)):
        yield _Idea("cache_1h", [(Change(cache="1h"), {})], True)


def _has_pauses(recording: Recording) -> bool:
    latest: dict[str, float] = {}
    for sent, _, now in recording.requests.values():
        if now - latest.get(sent.request.conversation, now) > LIFETIMES["5m"]:
            return True
        latest[sent.request.conversation] = now
    return False


def _unused_tools(items: Sequence[Item]) -> Iterator[_Idea]:
    called = {item.tool for item in items if item.kind in ("tool_call", "tool_result")}
    names = sorted({item.tool or "" for item in items if item.kind == "tools"} - called - {""})
    # Where no call came back in a prompt, the last answer may well have made the only one.
    if names and any(item.step for item in items):
        facts: dict[str, int | str] = {"n": len(names), "names": ", ".join(names[:5])}
        yield _Idea("unused_tools", [(Change((policies.DropTools(names),)), facts)])


def _oversized_results(results: Sequence[Item]) -> Iterator[_Idea]:
    usual = median(item.tokens for item in results)
    cut = int(min(max(round(2 * usual, -3), _LEAST_CUT), _MOST_CUT))
    if count := sum(item.tokens > cut for item in results):
        change = Change((policies.TruncateToolResults(cut),))
        yield _Idea("oversized", [(change, {"n": count, "tokens": cut})], False, _WORTH_LOSING)


def _shortening(recordings: Sequence[Recording], *, has_results: bool) -> Iterator[_Idea]:
    mains = [each.traces[each.main] for each in recordings if each.main and each.is_seen]
    readings = [[sent.request.reading for sent in trace.sent] for trace in mains if trace.sent]
    sizes = [[each.prompt or 0 for each in run if each] for run in readings]
    if not sizes:
        return
    # Far below the first prompt's size there is nothing to remove.
    lowest, peak = median(run[0] for run in sizes) * 1.5, max(map(max, sizes))
    thresholds = [each for each in _THRESHOLDS if lowest < each < peak]
    thresholds = thresholds[:: -max(-(-len(thresholds) // _THRESHOLDS_TRIED), 1)]
    is_shortened = any(type(each) is Compaction for run in recordings for each in run.records)
    first = (policies.KeepAll(),) if is_shortened else ()
    if has_results:
        variants = [
            (Change((policies.ClearToolResults(_RESULTS_KEPT, at=at),)), _facts(at))
            for at in thresholds
        ]
        yield _Idea("clear", variants, False, _WORTH_LOSING)
    variants = [(Change((*first, policies.Compact(at))), _facts(at)) for at in thresholds]
    yield _Idea("compact", variants, False, _WORTH_LOSING)


def _facts(at: int) -> dict[str, int | str]:
    return {"tokens": at, "n": _RESULTS_KEPT}
