"""The folder of one of Harbor's trials: its settings, its rewards and its trajectories."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ...core import events as ev
from ...core.records import Share
from ...core.settings import Parameter, finite_number
from ...providers.bodies import dig
from ...providers.fields import Total, seconds, text
from ...storage.documents import documents_in, opening_text
from ...storage.findings import remembered
from ..model_names import model_and_seller
from ..parameters import settings_in
from .decoder import Episode
from .files import Files, Located, is_trajectory, parts_among
from .schema import FinalMetrics

_RECORDS = ("result.json", "config.json")
_OF_A_TRIAL = re.compile(r'"trial_name"\s*:')
_OF_A_JOB = re.compile(r'"(?:n_total_trials|job_name)"\s*:')
# These agents call no model.
_SCRIPTED = ("oracle", "nop")
_OVERHEAD = {"user-agent": "simulated user", "verifier": "verifier"}
_Schema = TypeVar("_Schema")


class _Totals(msgspec.Struct):
    n_input_tokens: Total | None = None
    n_output_tokens: Total | None = None
    n_cache_tokens: Total | None = None
    cost_usd: Any = None


class _Outcome(msgspec.Struct):
    agent_result: _Totals | None = None
    verifier_result: Any = None
    exception_info: Any = None
    step_name: str = ""


class _Result(_Outcome):
    task_name: str | None = None
    trial_name: str | None = None
    source: str | None = None
    config: Any = None
    agent_info: Any = None
    reward_valid: bool | None = None
    step_results: list[_Outcome] | None = None


def is_trial(folder: Path) -> bool:
    return any(_is_trials(folder / name) for name in _RECORDS) and not is_job(folder)


def is_job(folder: Path) -> bool:
    return any(_is_jobs(folder / name) for name in _RECORDS)


@remembered
def _is_trials(record: Path) -> bool:
    return _OF_A_TRIAL.search(opening_text(record)) is not None


@remembered
def _is_jobs(record: Path) -> bool:
    return _OF_A_JOB.search(opening_text(record)) is not None


class Trial:
    """Until it ends, it has only its `config.json`. With `only_step` it stands for that one."""

    def __init__(self, folder: Path, only_step: str | None = None) -> None:
        self._folder, self._files = folder, Files(folder)
        self._result = self._record("result.json", _Result) or _Result()
        self._config = self._result.config or self._record("config.json", dict)
        self._agent = text(
            dig(self._result.agent_info, "name") or dig(self._config, "agent", "name")
        )
        self._model = text(dig(self._config, "agent", "model_name"))
        self.name = self._result.trial_name or text(dig(self._config, "trial_name"))
        self._only_step = only_step
        if only_step is not None:
            steps = (
                each for each in self._result.step_results or () if each.step_name == only_step
            )
            step = next(steps, _Outcome(step_name=only_step))
            self._result.step_results, self._result.verifier_result = [step], step.verifier_result
            self.name = f"{self.name}/{only_step}"

    def params(self) -> dict[str, Parameter]:
        """A comparison groups by the first that differs, so the order matters."""
        result, task = self._result, dig(self._config, "task")
        path = text(dig(task, "name") or dig(task, "path")) or ""
        stated = {"agent": self._agent, "model": self._model, "dataset": result.source}
        params: dict[str, Parameter] = {name: each for name, each in stated.items() if each}
        own = {"task": result.task_name or path.rpartition("/")[2] or None, "score": self._score()}
        settings = dig(self._config, "agent", "kwargs")
        for name, value in settings_in(settings):
            params[f"kwargs.{name}" if name in stated or name in own else name] = value
        params |= own | ({"step": self._only_step} if self._only_step else {})
        for name, reward in _rewards(result).items():
            params[f"rewards.{name}" if name in params else name] = reward
        steps = result.step_results or ()
        for step in steps:
            params |= {f"{step.step_name}.{name}": each for name, each in _rewards(step).items()}
        errors = (text(dig(each.exception_info, "exception_type")) for each in (result, *steps))
        if error := next(filter(None, errors), None):
            params["error"] = error
        return params

    def episodes(self) -> Iterator[Episode | ev.Event]:
        own: list[Episode] = []
        others: list[Episode] = []
        goes_on = bool(dig(self._config, "agent", "resume_trajectory"))
        for folder, outcome in self._stages():
            overhead = [*self._overhead(folder)]
            # With a simulated user, the trial's totals are that user's.
            has_user = (folder / "user-agent").is_dir()
            totals = None if has_user else self._share(outcome.agent_result)
            episode = Episode(self._trajectory(folder), self._files, totals, goes_on=goes_on)
            if own and _repeats(episode.source, own[-1].source):
                episode = episode._replace(totals=None, goes_on=own.pop().goes_on)
            own.append(episode)
            others += overhead
        for episode in own:
            if episode.source or episode.totals:
                yield episode
            elif self._agent not in _SCRIPTED:
                yield ev.Noticed(kind="missing_file", about="agent/trajectory.json")
        yield from others

    def _stages(self) -> list[tuple[Path, _Outcome]]:
        """A step that is running has its logs at the top, and they are moved when it ends."""
        top, result = self._folder, self._result
        if result.step_results:
            steps = [each for each in result.step_results if Path(each.step_name).name]
            return [(top / "steps" / Path(each.step_name).name, each) for each in steps]
        ended = sorted((top / "steps").glob("*/agent"), key=lambda each: each.stat().st_mtime)
        stages = [(each.parent, _Outcome()) for each in ended]
        is_running = self._files.find(top, "agent/trajectory.json") is not None
        return [*stages, (top, result)] if is_running or not stages else stages

    def _trajectory(self, folder: Path) -> Located | None:
        path = self._files.find(folder, "agent/trajectory.json")
        return self._files.read(path) if path and self._files.claim(path) else None

    def _overhead(self, folder: Path) -> Iterator[Episode]:
        for place, name in _OVERHEAD.items():
            found = (
                self._files.find(each.parent, each.name) for each in (folder / place).glob("*")
            )
            paths = sorted(path for path in found if path and is_trajectory(path))
            parts = set(parts_among(paths))
            for path in paths:
                if path not in parts and self._files.claim(path):
                    yield Episode(self._files.read(path), self._files, overhead=name)

    def _share(self, totals: _Totals | None) -> Share | None:
        if totals is None or not (totals.n_input_tokens or totals.n_output_tokens):
            return None
        model = model_and_seller(self._model)[0] if self._model else None
        return FinalMetrics(*msgspec.structs.astuple(totals)).share(model)

    def _score(self) -> float | None:
        """Harbor leaves out a reward that follows a fault of the API or the sandbox."""
        rewards = _rewards(self._result)
        if self._result.reward_valid is False:
            return None
        return rewards.get("reward", next(iter(rewards.values()), None))

    def _record(self, name: str, schema: type[_Schema]) -> _Schema | None:
        path = self._files.find(self._folder, name)
        return next(documents_in(path, schema)) if path else None


def _rewards(outcome: _Outcome) -> dict[str, float | None]:
    rewards = dig(outcome.verifier_result, "rewards")
    return {
        name: finite_number(each)
        for name, each in (rewards.items() if isinstance(rewards, dict) else ())
    }


def _repeats(later: Located | None, earlier: Located | None) -> bool:
    """An agent that resumes its session writes the whole of it again at each step."""
    if later is None or earlier is None:
        return False
    first, second = (
        next(
            ((step.timestamp, step.metrics) for step in each.trajectory.steps if step.metrics), None
        )
        for each in (earlier, later)
    )
    return first is not None and seconds(first[0]) is not None and first == second
