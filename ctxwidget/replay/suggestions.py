"""The changes that a run's own evidence points to, each tried by a replay."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import median, median_low
from typing import NamedTuple

from ..analysis.trace import Item, Trace
from ..core.records import Compaction, Request
from ..policies import standard as policies
from ..prompts import digests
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
# For a run that did not fit, these shares of the most that would have.
_SHARES_TRIED = (0.5, 0.7, 0.9)
_ROOM_AFTER_REFUSAL = 0.8
RESULTS_KEPT = 3
# The most tokens by which one timestamp or id is longer than another, and that it has alone.
_STAMP_CHANGE, _STAMP_ALONE = 8, 40
_MOST_HAND_OFFS = 2
# A result that is no longer than this may be what a cleared one left.
_PLACEHOLDER = 20
# A result is oversized at twice the usual size, but within these bounds.
_LEAST_CUT, _MOST_CUT = 2_000, 5_000


class Outcome(NamedTuple):
    """One change over all the runs. `margin` is that of the middle run of those it affects.

    `cache_share` is given for one run only.
    """

    change: Change
    cost: float | None
    saving: float | None
    billed: int
    peak_context: int | None
    margin: int | None
    fits: bool
    cache_share: float | None


class Suggestion(NamedTuple):
    """`kind` picks its sentence, and `facts` fill that in.

    `needs_harness` says that a harness built the prompts, so the user may be unable to follow it.
    `fits` says that with it every run stays within its window.
    """

    kind: str
    facts: dict[str, int | str]
    is_lossless: bool
    outcome: Outcome
    needs_harness: bool = False
    fits: bool = True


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
    sent = (each.sent for run in recordings for each in run.requests.values())
    is_harness = any(each.request.venue == "harness" for each in sent)
    limit = _limit(recordings, now)
    found = []
    for idea in _ideas(recordings, now, limit):
        tried = [(outcome_of(recordings, change), facts) for change, facts in idea.variants]
        helpful = [each for each in tried if _helps(each[0], now, idea, limit)]
        if helpful:
            outcome, facts = min(
                helpful, key=lambda each: (not _fits(each[0], limit), _price(each[0]))
            )
            fits = _fits(outcome, limit)
            found.append(Suggestion(idea.kind, facts, idea.is_lossless, outcome, is_harness, fits))
    return sorted(found, key=lambda each: (not each.is_lossless, _price(each.outcome)))


def has_overflowed(recording: Recording) -> bool:
    now = outcome_of([recording], Change())
    return not _fits(now, _limit([recording], now))


def outcome_of(recordings: Sequence[Recording], change: Change) -> Outcome:
    bills, savings, margins, peaks, fits = [], [], [], [], True
    for recording in recordings:
        walk = Walk(recording, change, keeps_contents=False)
        savings.append(walk.saving)
        if walk.saving or len(recordings) == 1:
            margins.append(walk.margin(walk.saving))
        bills.append(walk.billed)
        peaks.append(walk.peak)
        fits = fits and walk.outgrown_at is None
    known = [each for each in margins if each is not None]
    return Outcome(
        change,
        _sum([each.cost for each in bills]),
        _sum(savings),
        sum(each.total or 0 for each in bills),
        max(filter(None, peaks), default=None),
        median_low(known) if known else None,
        fits,
        bills[0].cache_share if len(bills) == 1 else None,
    )


def _sum(amounts: Sequence[float | None]) -> float | None:
    known = [each for each in amounts if each is not None]
    return round(sum(known), 12) if known else None


def _price(outcome: Outcome) -> float:
    """Tokens stand in for money where nothing has a price."""
    return outcome.billed if outcome.saving is None else -outcome.saving


def _limit(recordings: Sequence[Recording], now: Outcome) -> int | None:
    """If a run did not fit, the context that a change must keep it within."""
    limits = []
    for run in recordings:
        for each in run.records:
            if type(each) is not Request or (now.fits and each.hint != "overflow"):
                continue
            size, window = (each.reading or each.usage).prompt, run.meter.capacity_at(each).tokens
            if size and window and size > window:
                limits.append(window)
            elif each.hint == "overflow" and now.peak_context:
                # The refusal did not say by how much, so a change must leave room to spare.
                limits.append(int(now.peak_context * _ROOM_AFTER_REFUSAL))
    return min(limits, default=None)


def _fits(outcome: Outcome, limit: int | None) -> bool:
    return outcome.fits and (limit is None or (outcome.peak_context or 0) <= limit)


def _helps(outcome: Outcome, now: Outcome, idea: _Idea, limit: int | None) -> bool:
    if not _fits(now, limit) and _fits(outcome, limit):
        return True
    if now.fits and not outcome.fits:
        return False
    if outcome.saving is not None and now.cost:
        return outcome.saving >= now.cost * idea.least_saving
    # Fewer tokens can cost more, so they decide only for a run that has no price.
    return now.saving is None and outcome.billed <= now.billed * (1 - _WORTH_LOSING)


def _ideas(recordings: Sequence[Recording], now: Outcome, limit: int | None) -> Iterator[_Idea]:
    items = [item for each in recordings for item in each.items()]
    traces = [trace for each in recordings for trace in each.traces.values()]
    unstable = [versions for versions in map(_preambles, traces) if len(versions) > 1]
    is_stamped = bool(unstable) and all(map(_differ_by_stamps, unstable))
    yield from _cache_ideas(recordings, is_stamped)
    stable = Change((policies.StablePrefix(),))
    if is_stamped:
        yield _Idea("stable_prefix", [(stable, {})], True)
    elif unstable and all(map(_begins_with_its_tools, traces)):
        yield _Idea("first_prefix", [(stable, {})], False, _WORTH_LOSING)
    results = [item for item in items if item.kind == "tool_result"]
    contents = Counter(item.content for item in results if item.content)
    if contents.total() > len(contents):
        is_lossless = not any(map(_has_orphaned_copy, traces))
        kind = "duplicates" if is_lossless else "duplicates_of_dropped"
        yield _Idea(kind, [(Change((policies.DropDuplicates(),)), {})], is_lossless)
    yield from _unused_tools(traces)
    if results:
        yield from _oversized_results(results)
    yield from _shortening(recordings, items, now, limit)


def _preambles(trace: Trace) -> list[list[Item]]:
    """Each version of the tools and system prompt in turn. A harness's log has no whole one."""
    whole = (
        each for each in trace.sent if each.request.contents and each.request.contents.is_whole
    )
    distinct = (next(same).preamble for _, same in groupby(whole, lambda each: id(each.preamble)))
    stated = ([item for item in each if item.kind != "unattributed"] for each in distinct)
    return [next(same) for _, same in groupby(stated, lambda each: [item.key for item in each])]


def _differ_by_stamps(versions: Sequence[Sequence[Item]]) -> bool:
    """Whether only the tools' order changes, or something like a timestamp.

    No text is kept, so a stamp is told by its ways: it leaves the size and one end of its text
    alone, changes again and again, and never comes back. Instructions for a hand-off do not.
    """
    ordered = [sorted(each, key=lambda item: (item.kind, item.tool or "")) for each in versions]
    if len({tuple([(item.kind, item.tool) for item in each]) for each in ordered}) > 1:
        return False
    for column in zip(*ordered, strict=True):
        keys = [key for key, _ in groupby(item.key for item in column)]
        sizes = [item.estimate for item in column]
        is_one_text = max(sizes) <= _STAMP_ALONE or column[0].kind == "tools"
        is_one_text |= all(digests.are_alike(keys[0], key) for key in keys)
        is_stamp = len(set(keys)) == len(keys) > _MOST_HAND_OFFS + 1
        if len(keys) > 1 and not (
            is_stamp and is_one_text and max(sizes) - min(sizes) <= _STAMP_CHANGE
        ):
            return False
    return True


def _tools_called(trace: Trace) -> set[str | None]:
    items = (item for sent in trace.sent for item in sent.edit.entering)
    return {item.tool for item in items if item.kind in ("tool_call", "tool_result")}


def _tools_defined(versions: Sequence[Sequence[Item]]) -> set[str | None]:
    return {item.tool for each in versions for item in each if item.kind == "tools"} - {None}


def _begins_with_its_tools(trace: Trace) -> bool:
    """Whether the agent could have taken the same steps with the tools that it had first."""
    versions = _preambles(trace)
    return _tools_called(trace) & _tools_defined(versions) <= _tools_defined(versions[:1])


def _has_orphaned_copy(trace: Trace) -> bool:
    """Whether a repeated result stayed after the first went. Its placeholder would say nothing."""
    held: dict[int, list[int]] = {}
    for sent in trace.sent:
        gone = {item.slot for item in sent.edit.dropped}
        for content in {item.content for item in sent.edit.dropped} & held.keys():
            slots = held[content]
            held[content] = [slot for slot in slots if slot not in gone]
            if held[content] and slots[0] in gone:
                return True
        for item in sent.edit.entering:
            if item.kind == "tool_result" and item.content and item.tokens > _PLACEHOLDER:
                held.setdefault(item.content, []).append(item.slot)
    return False


def has_marked_cache(recording: Recording, key: str) -> bool:
    """Whether a conversation's cache has marks and lifetimes to choose from."""
    if not (sent := recording.traces[key].sent):
        return False
    rules = rules_of(sent[-1].request, recording.habits[key], is_same_model=True)
    return bool(rules and rules.is_marked and LIFETIMES["1h"] in rules.lifetimes)


def _cache_ideas(recordings: Sequence[Recording], is_stamped: bool) -> Iterator[_Idea]:
    """Only a marked cache is the user's to set."""
    uncached = unmarked = False
    lifetimes: set[str] = set()
    for recording in recordings:
        for key, trace in recording.traces.items():
            if not has_marked_cache(recording, key):
                continue
            habits, last = recording.habits[key], trace.sent[-1]
            if habits.has_reads or habits.has_writes:
                lifetimes.add("1h" if habits.is_long_lived else "5m")
                unmarked |= habits.has_marks and all(mark.anchor != "end" for mark in last.marks)
            else:
                uncached |= key == recording.main or len(trace.sent) > 1
    if uncached:
        yield _Idea("cache", [(Change(cache="5m"), {})], True)
        if is_stamped:
            both = Change((policies.StablePrefix(),), cache="5m")
            yield _Idea("stable_cache", [(both, {})], True)
    if unmarked:
        yield _Idea("cache_history", [(Change((policies.CacheHistory(),)), {})], True)
    if "1h" in lifetimes:
        yield _Idea("cache_5m", [(Change(cache="5m"), {})], True)
    pause = max(map(_longest_pause, recordings))
    if ("5m" in lifetimes or uncached) and pause > LIFETIMES["5m"]:
        yield _Idea("cache_1h", [(Change(cache="1h"), {})], True)
    if lifetimes and pause > LIFETIMES["1h"]:
        yield _Idea("cache_off", [(Change(cache="off"), {})], True)


def _longest_pause(recording: Recording) -> float:
    latest: dict[str, float] = {}
    longest = 0.0
    for sent, _, now, _ in recording.requests.values():
        longest = max(longest, now - latest.get(sent.request.conversation, now))
        latest[sent.request.conversation] = now
    return longest


def _unused_tools(traces: Sequence[Trace]) -> Iterator[_Idea]:
    defined: set[str | None] = set()
    called: set[str | None] = {None}
    may_have_ended: set[str | None] = set()
    for trace in traces:
        own, used = _tools_defined(_preambles(trace)), _tools_called(trace)
        defined, called = defined | own, called | used
        # A call is seen when the next prompt brings it back, so the last answer's never is.
        if trace.sent and trace.sent[-1].request.calls_tool:
            if len(own - used) == 1 or not used:
                called |= own
            may_have_ended |= own
        elif len(trace.sent) == 1 == len(traces):
            return  # One answer says little of what the agent needs.
    if names := sorted(map(str, defined - called)):
        kind = "unseen_tools" if may_have_ended - called else "unused_tools"
        listed = ", ".join(names[:5]) + (", …" if len(names) > 5 else "")
        change = Change((policies.DropTools(names),))
        yield _Idea(kind, [(change, {"n": len(names), "names": listed})])


def _oversized_results(results: Sequence[Item]) -> Iterator[_Idea]:
    usual = median(item.tokens for item in results)
    cut = int(min(max(round(2 * usual, -3), _LEAST_CUT), _MOST_CUT))
    if count := sum(item.tokens > cut for item in results):
        change = Change((policies.TruncateToolResults(cut),))
        yield _Idea("oversized", [(change, {"n": count, "tokens": cut})], False, _WORTH_LOSING)


def _shortening(
    recordings: Sequence[Recording], items: Sequence[Item], now: Outcome, limit: int | None
) -> Iterator[_Idea]:
    mains = [each.traces[each.main] for each in recordings if each.main and each.is_seen]
    readings = [[sent.request.reading for sent in trace.sent] for trace in mains if trace.sent]
    sizes = [[each.prompt or 0 for each in run if each] for run in readings]
    if not sizes:
        return
    # Far below the first prompt's size there is nothing to remove.
    lowest, peak = median(run[0] for run in sizes if run) * 1.5, now.peak_context or 0
    kept = _results_to_keep(recordings, limit)
    if sum(item.kind == "tool_result" for item in items) > kept:
        variants = [
            (Change((policies.ClearToolResults(kept, at=at),)), _facts(at, kept))
            for at in _thresholds(lowest, peak, limit)
        ]
        yield _Idea("clear", variants, False, _WORTH_LOSING)
    first: tuple[policies.Policy, ...] = ()
    if any(type(each) is Compaction for run in recordings for each in run.records):
        # The agent may be compacting too early, so later thresholds are tried too.
        first = (policies.KeepAll(),)
        peak = outcome_of(recordings, Change(first)).peak_context or peak
        if all(run.is_seen and run.meter.context().capacity for run in recordings):
            yield _Idea("keep_all", [(Change(first), {})], True)
    # A saving must not come from summaries shorter than those that the agent writes.
    summary = max(
        [policies.Compact.summary, *(item.tokens for item in items if item.kind == "summary")]
    )
    variants = [
        (Change((*first, policies.Compact(at, summary=summary))), _facts(at))
        for at in _thresholds(max(lowest, lowest / 1.5 + summary), peak, limit)
    ]
    yield _Idea("compact", variants, False, _WORTH_LOSING)


def _results_to_keep(recordings: Sequence[Recording], limit: int | None) -> int:
    """The usual number, or fewer if only that makes the runs fit."""
    for count in range(RESULTS_KEPT, 0, -1) if limit else ():
        if _fits(outcome_of(recordings, Change((policies.ClearToolResults(count),))), limit):
            return count
    return RESULTS_KEPT


def _thresholds(lowest: float, peak: int, limit: int | None) -> list[int]:
    usual = [each for each in _THRESHOLDS if lowest < each < min(peak, limit or peak)]
    usual = usual[:: -max(-(-len(usual) // _THRESHOLDS_TRIED), 1)]
    shares = [int(float(f"{limit * share:.2g}")) for share in _SHARES_TRIED] if limit else []
    return sorted({*usual, *(each for each in shares if each > lowest / 1.5)}, reverse=True)


def _facts(at: int, kept: int = 0) -> dict[str, int | str]:
    return {"tokens": at, "n": kept}
