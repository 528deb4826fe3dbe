"""The change that a replay finds best for a limit that was broken."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ..core.faults import Faults
from ..recording.recorder import meter_of
from ..replay.recording import Recording
from ..replay.suggestions import Suggestion, suggest
from ..runs.members import Member, NamedRun
from ..view.suggestions import sentence
from ..view.words import Words, money, percent
from .inspection import Finding
from .limits import Limits, Rules

# Suggestions replay a run dozens of times, and a failure must not wait long for them.
_MOST_REQUESTS, _MOST_SEARCHES = 600, 10
_TOO_MUCH_WORK = "To see what would lower it, call suggestions() or run `ctxwidget suggest`."
_FIGURE_OF = {
    "max_cost": "cost",
    "max_billed": "billed",
    "max_context": "peak_context",
    "max_fraction": "peak_context",
}
_NAMES = {"cost": "the cost", "billed": "the tokens billed", "peak_context": "the peak context"}


class _Search(NamedTuple):
    """`window` is the context that the changes should keep the run within."""

    run: Member
    window: int | None


class Remedies:
    """For one check, whose runs share a fixed amount of work."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._found: dict[_Search, list[Suggestion]] = {}
        self._requests_left = _MOST_REQUESTS

    def added_to(
        self, findings: Sequence[Finding], entry: NamedRun, limits: Limits
    ) -> list[Finding]:
        """The same findings. An error in here is logged, and only loses a suggestion."""
        lines: dict[str | None, list[str]] = {}
        for name in filter(None, (each.limit for each in findings)):
            with Faults():
                remedy = self._remedy(entry, name, limits.given()[name])
                lines[name] = [] if remedy in lines.values() else remedy
        return [each._replace(lines=each.lines + lines.get(each.limit, [])) for each in findings]

    def _remedy(self, entry: NamedRun, name: str, limit: float) -> list[str]:
        if name == "min_cache_share":
            return self._for_the_cache(entry.run, limit)
        if name not in _FIGURE_OF:
            return []
        figure, run = _FIGURE_OF[name], entry.run
        if name == "max_fraction":
            limit *= self._rules.capacity or entry.summary.capacity or 0
        bill, overhead = run.own.agent_billed(), run.own.overhead()
        now = {"cost": bill.cost, "billed": bill.total}.get(figure, entry.summary.peak_context)
        if now is None or not 0 < limit < now:
            return []
        found = self._suggestions(_Search(run, int(limit) if figure == "peak_context" else None))
        if found is None:
            return [_TOO_MUCH_WORK]
        after = ((getattr(each.outcome, figure), each) for each in found)
        # A replay's bill has the overhead in it, unchanged.
        apart = {"cost": overhead.cost, "billed": overhead.total}.get(figure) or 0
        known = ((round(value - apart, 12), each) for value, each in after if value is not None)
        lower = [(value, each) for value, each in known if value < now]
        if not lower:
            return []
        # They come lossless first and then by cost, so the first that is enough is the best.
        enough = (each for each in lower if each[0] <= limit)
        value, best = next(enough, min(lower, key=lambda each: each[0]))
        words = Words("en")
        old, new = (
            words.floor(
                money(each, bill.is_complete) if figure == "cost" else f"{each:,}",
                bill.is_complete or figure == "peak_context",
            )
            for each in (now, value)
        )
        rest = "" if value <= limit else ", which is still over the limit"
        return [
            f"Suggestion: {sentence(best, words)}",
            f"Simulated with the same steps and answers, {_NAMES[figure]} would go "
            f"from {old} to {new}{rest}: monitor.{best.outcome.change}",
        ]

    def _for_the_cache(self, run: Member, least: float) -> list[str]:
        found = self._suggestions(_Search(run, None)) or ()
        best = next((each for each in found if (each.outcome.cache_share or 0) >= least), None)
        if best is None:
            return []
        return [
            f"Suggestion: {sentence(best, Words('en'))}",
            f"Simulated with the same steps and answers, {percent(best.outcome.cache_share or 0)} "
            f"would be read from the cache: monitor.{best.outcome.change}",
        ]

    def _suggestions(self, search: _Search) -> list[Suggestion] | None:
        """`None` if that is more work than is left."""
        if search not in self._found:
            meter = search.run.own
            count = len(meter.ledger.request_seqs)
            if count > self._requests_left or len(self._found) >= _MOST_SEARCHES:
                return None
            self._requests_left -= count
            if search.window:
                # A window holds a prompt, and a limit on context holds the answer too.
                with meter.lock:
                    answer = max(each.usage.output or 0 for each in meter.ledger.requests())
                settings = replace(meter.settings, capacity=max(search.window - answer, 1))
                meter = meter_of(search.run.own_records(), settings)
            self._found[search] = suggest([Recording(meter)])
        return self._found[search]
