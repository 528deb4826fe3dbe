"""The last exercise: a student's own policy is judged by replaying lesson 6's run under it."""

from functools import cache
from typing import Any

from ...monitor import ContextMonitor
from ...policies.prompt import Prompt
from ...policies.standard import Policy
from ...replay.change import Change
from ...replay.recording import Recording
from ...replay.walk import Walk
from . import practice
from .feedback import Feedback

MOST_CONTEXT = 20_000
_FIRST_PROMPT = 2_000
_EXAMPLE = "Give a policy with its settings, such as `policies.SlidingWindow(5)`."


class _Proofreader:
    """Acts after the student's policies, and counts the pages that no request read whole."""

    def __init__(self) -> None:
        self.unread, self.has_cut_task = 0, False
        self._summaries: set[int] = set()

    def __call__(self, prompt: Prompt) -> None:
        task = sum(item.tokens for item in prompt if not item.step)
        self.has_cut_task |= task < _FIRST_PROMPT
        summaries = {item.slot for item in prompt if item.kind == "summary"}
        is_summarised, self._summaries = bool(summaries - self._summaries), summaries
        for page in (item for item in prompt.new if item.kind == "tool_result"):
            held = prompt.current(page)
            self.unread += held.tokens < page.tokens if held else not is_summarised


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
        fault = (
            "That is no saving. Each edit has the cache written again from that place on, "
            "and a summary is dear output. Edit seldom, and remove much when you do."
        )
    else:
        return Feedback(
            "right",
            f"{figures} It pays: what it removes outweighs the cache that it loses. Only a real "
            "run can tell whether the agent still answers well with what it has forgotten.",
        )
    return Feedback("wrong", f"{figures} {fault}")


@cache
def _recording() -> Recording:
    """A run of its own, so that the mark does not depend on what the student did to theirs."""
    monitor = ContextMonitor(capacity=50_000, prices=practice.PRICES)
    practice.run_agent(monitor, "Read 30 pages.", caching=True)
    return Recording(monitor._meter)
