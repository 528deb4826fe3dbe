"""The last exercise: a student's own policy is judged by replaying lesson 6's run under it."""

from functools import cache
from itertools import pairwise
from typing import Any

from ...core.caching import cache_rules
from ...monitor import ContextMonitor
from ...policies.prompt import Prompt
from ...policies.standard import Policy
from ...replay.change import Change
from ...replay.recording import Recording
from ...replay.walk import Walk
from . import practice
from .feedback import Feedback

MOST_CONTEXT = 20_000
_PAGES = 30
_FIRST_PROMPT = 2_000
_EXAMPLE = "Give a policy with its settings, such as `policies.SlidingWindow(5)`."


class _Proofreader:
    """Acts after the student's policies, and counts the pages that no request read whole.

    Attributes:
        held: For each request, the number of whole pages in its prompt.
        tasks: The first prompts that were sent, by their items' keys.
        summaries: The slots of those in the latest prompt.
    """

    def __init__(self) -> None:
        self.unread, self.has_cut_task = 0, False
        self.held: list[int] = []
        self.tasks: set[tuple[int, ...]] = set()
        self.summaries: set[int] = set()
        self._pages: dict[int, int] = {}

    def __call__(self, prompt: Prompt) -> None:
        task = sum(item.tokens for item in prompt if not item.step)
        self.has_cut_task |= task < _FIRST_PROMPT
        summaries = {item.slot for item in prompt if item.kind == "summary"}
        is_summarised, self.summaries = bool(summaries - self.summaries), summaries
        for page in (item for item in prompt.new if item.kind == "tool_result"):
            held = prompt.current(page)
            self.unread += held.tokens < page.tokens if held else not is_summarised
            self._pages[page.slot] = page.tokens
        self.held.append(sum(self._pages.get(item.slot) == item.tokens for item in prompt))
        self.tasks.add(tuple(item.key for item in prompt if not item.step))


def try_policy(answer: Any) -> Feedback:
    """`answer` is a policy, a function of the prompt, or a list of those."""
    policies = tuple(answer) if isinstance(answer, list | tuple) else (answer,)
    if not policies or not all(isinstance(each, Policy) or callable(each) for each in policies):
        cause = getattr(answer, "error", None)
        return Feedback("open", f"Python says: {cause}. {_EXAMPLE}" if cause else _EXAMPLE)
    recording, proofreader = _recording(), _Proofreader()
    try:
        change = Change((*policies, proofreader))
        change.check(recording)
        walk = Walk(recording, change, keeps_contents=False)
    except Exception as error:  # The policy may be the student's own code.
        return Feedback("open", f"That cannot be replayed: {error}. {_EXAMPLE}")
    peak, saving = walk.peak or 0, walk.saving or 0
    figures = (
        f"Context peaks at {peak:,}, and the run costs ${walk.billed.cost:.4f} "
        f"against ${recording.billed.cost:.4f}."
    )
    if proofreader.has_cut_task:
        fault = "But the model has lost some of its instructions. Leave the first prompt alone."
    elif proofreader.unread:
        fault = (
            f"But the model never sees {proofreader.unread} of the pages whole, so it could not "
            "do the same work. Leave the newest page alone."
        )
    elif peak > MOST_CONTEXT:
        fault = f"That is above {MOST_CONTEXT:,}. Remove more, or sooner."
    elif saving <= 0:
        fault = f"That is no saving. {_why_it_loses(walk, proofreader)}"
    else:
        return Feedback("right", f"{figures} {_why_it_pays(walk)} {_what_is_lost(proofreader)}")
    return Feedback("wrong", f"{figures} {fault}")


def _reads_after_edits(walk: Walk) -> list[int]:
    """What the cache gave each request that could not read all of the prompt before it."""
    pairs = pairwise(request.usage for request in walk.requests)
    reads = ((after.cache_read or 0, before.prompt or 0) for before, after in pairs)
    return [read for read, cached in reads if read < cached]


def _cache_figures(walk: Walk) -> str:
    ours, theirs = walk.billed, walk.recording.billed
    return (
        f"The run writes {ours.cache_write:,} tokens to the cache against {theirs.cache_write:,}, "
        f"and reads {ours.cache_read:,} against {theirs.cache_read:,}."
    )


def _why_it_loses(walk: Walk, proofreader: _Proofreader) -> str:
    reads = _reads_after_edits(walk)
    said = [
        f"Edits break the cache at {len(reads)} of the {len(walk.requests)} requests.",
        "A cache resumes only where an earlier prompt ended, if nothing up to there has changed, "
        "and all the rest is written again.",
    ]
    rules = cache_rules(practice.MODEL, "anthropic")
    if 0 in reads and len(proofreader.tasks) == 1 and rules:
        said.append(
            f"In {reads.count(0)} of them not even the first prompt is read, unlike in 6.4: the "
            f"cache looks back only {rules.lookback_blocks} blocks for such a place. A step is "
            "three blocks (reply, tool call and page), even if its page is blanked."
        )
    said.append(_cache_figures(walk))
    ours, theirs, prices = walk.billed, walk.recording.billed, practice.PRICES[practice.MODEL]
    summaries = (ours.output or 0) - (theirs.output or 0)
    rewritten = (ours.cache_write or 0) - (theirs.cache_write or 0)
    if summaries:
        said.append(f"Summaries add {summaries:,} tokens of output, the dearest kind.")
    if summaries * prices["output"] > rewritten * prices["cache_write"]:
        return " ".join([*said, "Try shorter summaries, or fewer."])
    return " ".join([*said, "Edit less often, or keep less when you do."])


def _why_it_pays(walk: Walk) -> str:
    edits, requests = len(_reads_after_edits(walk)), len(walk.requests)
    breaks = f"breaks the cache at {edits} of the {requests} requests"
    if edits * 3 > requests:
        why = f"It {breaks}, and pays only because each edit leaves so little to write again."
    else:
        why = f"It pays: it {breaks}, and those that follow have less to read."
    return f"{why} {_cache_figures(walk)}"


def _what_is_lost(proofreader: _Proofreader) -> str:
    held, summary = proofreader.held, " and a summary" if proofreader.summaries else ""
    return (
        f"The price is memory: the model answers with {held[-1]} of the {_PAGES} pages{summary} "
        f"in view, and never has more than {max(held)} at once. Only a real run can tell whether "
        "that is enough for the task."
    )


@cache
def _recording() -> Recording:
    """A run of its own, so that the mark does not depend on what the student did to theirs."""
    monitor = ContextMonitor(capacity=50_000, prices=practice.PRICES)
    practice.run_agent(monitor, f"Read {_PAGES} pages.", caching=True)
    return Recording(monitor._meter)
