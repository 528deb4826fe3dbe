"""A run's steps as events."""

from collections.abc import Iterator
from itertools import count, zip_longest
from pathlib import PurePosixPath
from typing import NamedTuple

from ...core import events as ev
from ...core.encoding import printable
from ...core.records import Share
from ...prompts import cues
from ...prompts.labelling import Labeller
from ...providers.bodies import dig
from ...providers.charges import unusual
from ...providers.fields import dollars, seconds, text
from ..model_names import model_and_seller
from ..trajectories import TrajectoryDecoder, TrajectoryRun, settle
from .files import Files, Located
from .history import History
from .schema import Agent, Metrics, Reference, Step

_LONGEST_NAME = 80
_DEEPEST = 50


class Episode(NamedTuple):
    """One stretch of a run: all of it, a step of a task, or the work of a judge.

    Attributes:
        source: `None` if the agent left no trajectory.
        totals: What the trial states, for a trajectory that states none.
        overhead: The name of its conversation, if it is not the agent's.
        goes_on: The agent still has the history of the episode before.
    """

    source: Located | None
    files: Files
    totals: Share | None = None
    overhead: str | None = None
    goes_on: bool = False


class AtifDecoder(TrajectoryDecoder):
    format = "atif"

    def decode(self, event: object) -> Iterator[ev.Event]:
        run: TrajectoryRun = event  # type: ignore[assignment]
        keys, has_begun = (f"atif/{number}" for number in count(1)), False
        for episode in run.events:
            if not isinstance(episode, Episode):
                yield episode  # type: ignore[misc]
                continue
            key = next(keys) if episode.overhead else None
            if key and episode.overhead:
                yield ev.ConversationBegun(key=key, name=episode.overhead, is_overhead=True)
            elif has_begun and not episode.goes_on:
                yield ev.ConversationCleared()
            has_begun |= key is None
            walk = _Walk(episode.files, keys, self.labeller)
            if episode.source is not None:
                walk.conversation(episode.source, key, episode.totals)
            elif episode.totals is not None:
                walk.events += settle([], episode.totals)
            yield from walk.events


class _Walk:
    """Goes through a trajectory and all that it refers to. Totals may revise the `events`."""

    def __init__(self, files: Files, keys: Iterator[str], labeller: Labeller | None) -> None:
        self.events: list[ev.Event] = []
        self._files, self._keys, self._labeller = files, keys, labeller
        self._depth = 0
        # Subagents whose steps are inline, and the name and parent that their calls gave them.
        self._sidechains: dict[str | None, History] = {}
        self._calls: dict[str | None, tuple[str | None, str | None]] = {}
        self._lost_summarisers: list[ev.Noticed] = []

    def conversation(self, first: Located, key: str | None, totals: Share | None = None) -> None:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise ValueError(f"its subagents are nested over {_DEEPEST} deep, which is the limit")
        start, agent = len(self.events), first.trajectory.agent
        history = History(self._labeller, key, agent)
        source: Located | None = first
        while source is not None:
            self._steps(source, history)
            trajectory = source.trajectory
            if final := trajectory.final_metrics:
                totals = final.share(_model_of(agent)[0])
            following = trajectory.continued_trajectory_ref
            source = self._file(source, following) if following else None
        added = settle(self.events[start:], totals, key) if totals else []
        if any(isinstance(each, ev.Noticed) for each in added):
            # Terminus counts its summarisers in its totals.
            lost = set(map(id, self._lost_summarisers))
            self.events[start:] = [each for each in self.events[start:] if id(each) not in lost]
        self.events += added
        self._depth -= 1

    def _steps(self, source: Located, own: History) -> None:
        trajectory = source.trajectory
        embedded = _Embedded(source)
        steps = trajectory.steps
        has_metrics = any(step.metrics for step in steps)
        is_continuation = own.prompt is not None
        for step, following in zip_longest(steps, steps[1:]):
            history = self._history_of(step, own)
            if step.is_copied_context:
                # With no compaction before them, these are in the history already.
                if history.is_compacted or not is_continuation:
                    history.write(step, following)
            elif step.is_compaction:
                self._compaction(step, source, embedded, history)
            else:
                if step.source == "user":
                    self._prompt(step, following, history)
                elif step.source not in ("agent", "system"):
                    self.events.append(ev.Noticed(kind="unknown_event", about="step"))
                if step.source != "agent" and _prompt_of(step):
                    self._request(step, history.key, history.agent).is_aside = True
                elif step.source == "agent" and _is_request(step, has_metrics=has_metrics):
                    self.events += history.news()
                    self._request(step, history.key, history.agent)
                    history.is_compacted = False
                    history.prompt = _prompt_of(step) or history.prompt
                history.write(step, following)
                for reference in step.references:
                    if child := self._referred(source, reference, embedded):
                        self._subagent(child, history.key)
                self._note_calls(step, history)
        for child in embedded.rest():
            self._subagent(child, own.key)
        for history in self._sidechains.values():
            self.events.append(ev.SubagentSeen(agent=history.key, outcome="completed"))
        self._sidechains.clear()

    def _request(self, step: Step, key: str | None, agent: Agent) -> ev.RequestStarted:
        metrics, (model, seller) = step.metrics or Metrics(), _model_of(agent, step)
        usage = metrics.usage()
        request = ev.RequestStarted(
            agent=key,
            at=seconds(step.timestamp),
            model=model,
            seller=seller,
            tier=unusual(dig(metrics.extra, "service_tier")),
            # A harness writes zeros where it was told nothing.
            usage=usage if usage and usage.total else None,
            cost=dollars(metrics.cost_usd) or None,
            is_sum=(step.llm_call_count or 1) > 1 or metrics.ran_server_tools,
            calls_tool=bool(step.tool_calls or step.results),
            outcome="completed",
        )
        self.events.append(request)
        return request

    def _prompt(self, step: Step, following: Step | None, history: History) -> None:
        """Claude Code's converter leaves only the summary of a compaction, and a smaller prompt."""
        has_shrunk = following and 0 < (_prompt_of(following) or 0) < (history.prompt or 0)
        is_summary = cues.is_summary(text(step.message) or "", by_heading=False)
        at = seconds(step.timestamp)
        if has_shrunk and is_summary and not history.is_compacted:
            self._request(
                Step(timestamp=step.timestamp), history.key, history.agent
            ).is_summary = True
            self.events.append(
                ev.CompactionSeen(agent=history.key, status="completed", inferred=True, at=at)
            )
            history.compact()
        elif not history.is_compacted:
            self.events.append(ev.TurnStarted(agent=history.key, at=at))

    def _compaction(
        self, step: Step, source: Located, embedded: "_Embedded", history: History
    ) -> None:
        self.events += history.news()
        if step.metrics:
            self._request(step, history.key, history.agent).is_summary = True
        for reference in step.references:
            start = len(self.events)
            child = self._referred(source, reference, embedded)
            self._lost_summarisers += [
                each for each in self.events[start:] if isinstance(each, ev.Noticed)
            ]
            for each in child.trajectory.steps if child else ():
                if child and each.metrics and not each.is_copied_context:
                    self._request(each, history.key, child.trajectory.agent).is_summary = True
        at = seconds(step.timestamp)
        self.events.append(ev.CompactionSeen(agent=history.key, status="completed", at=at))
        history.compact(step)

    # Subagents

    def _subagent(self, child: Located, parent: str | None) -> None:
        key, name = next(self._keys), _name(child.trajectory.agent.name)
        self.events.append(ev.SubagentSeen(agent=key, name=name, parent=parent))
        sidechains, self._sidechains = self._sidechains, {}
        self.conversation(child, key)
        self._sidechains = sidechains
        self.events.append(ev.SubagentSeen(agent=key, outcome="completed"))

    def _history_of(self, step: Step, own: History) -> History:
        if not dig(step.extra, "is_sidechain"):
            return own
        agent_id = text(dig(step.extra, "agent_id"))
        # Older converters name no subagent, and then a prompt begins another.
        if (
            agent_id is None
            and step.source == "user"
            and (last := self._sidechains.pop(None, None))
        ):
            self.events.append(ev.SubagentSeen(agent=last.key, outcome="completed"))
        if agent_id not in self._sidechains:
            key, (name, parent) = next(self._keys), self._calls.get(agent_id, (None, own.key))
            agent = Agent(model_name=own.agent.model_name)
            self._sidechains[agent_id] = History(self._labeller, key, agent)
            self.events.append(ev.SubagentSeen(agent=key, name=name, parent=parent))
        return self._sidechains[agent_id]

    def _note_calls(self, step: Step, history: History) -> None:
        for result in step.results:
            call = dig(result.extra, "tool_result_metadata", "tool_use_result")
            if agent_id := text(dig(call, "agentId")):
                self._calls[agent_id] = _name(text(dig(call, "agentType"))), history.key

    # Other files

    def _referred(
        self, source: Located, reference: Reference, embedded: "_Embedded"
    ) -> Located | None:
        if embedded.has(reference):
            return embedded.take(reference)
        if reference.trajectory_path:
            return self._file(source, reference.trajectory_path)
        self._notice_missing(reference.trajectory_id or reference.session_id or "subagent")
        return None

    def _file(self, source: Located, reference: str) -> Located | None:
        path = self._files.find(source.folder, reference)
        if path is None:
            self._notice_missing(PurePosixPath(reference).name)
        return self._files.read(path) if path and self._files.claim(path) else None

    def _notice_missing(self, name: str) -> None:
        self.events.append(ev.Noticed(kind="missing_file", about=_name(name) or ""))


class _Embedded:
    """The subagents that a trajectory holds itself. Each is given out once."""

    def __init__(self, source: Located) -> None:
        children = source.trajectory.subagent_trajectories or ()
        self._left = {at: Located(each, source.folder) for at, each in enumerate(children)}
        self._places = {
            each.trajectory_id or each.session_id: at for at, each in enumerate(children)
        }
        self._places.pop(None, None)

    def has(self, reference: Reference) -> bool:
        return self._place_of(reference) >= 0

    def take(self, reference: Reference) -> Located | None:
        return self._left.pop(self._place_of(reference), None)

    def rest(self) -> list[Located]:
        return [*self._left.values()]

    def _place_of(self, reference: Reference) -> int:
        name = reference.trajectory_id or (
            None if reference.trajectory_path else reference.session_id
        )
        return self._places.get(name, -1)


def _is_request(step: Step, *, has_metrics: bool) -> bool:
    """Beside steps with metrics, one with none is mostly a further part of the same reply."""
    if step.llm_call_count is not None:
        return step.llm_call_count > 0 or _prompt_of(step) is not None
    return step.metrics is not None or not has_metrics


def _prompt_of(step: Step) -> int | None:
    return (step.metrics.prompt_tokens or None) if step.metrics else None


def _model_of(agent: Agent, step: Step | None = None) -> tuple[str | None, str | None]:
    """A step names the model as the server did, and the agent as LiteLLM does, with its seller."""
    model, seller = model_and_seller(agent.model_name) if agent.model_name else (None, None)
    named = step.model_name if step else None
    if not named or (agent.model_name or "").endswith(named):
        return model, seller
    other, other_seller = model_and_seller(named)
    return other, other_seller or seller


def _name(name: str | None) -> str | None:
    return name and printable(name[:_LONGEST_NAME])
