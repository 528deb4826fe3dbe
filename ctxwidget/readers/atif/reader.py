"""Which paths are trajectories or trials, and a run for each."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from ...core.settings import Parameter
from ...storage.documents import documents_in
from ...storage.files import real_path
from ...storage.unpacking import without_packing
from ..reader import LoggedRun, Reader
from ..trajectories import TrajectoryRun
from .decoder import AtifDecoder, Episode
from .files import Files, Located, is_trajectory, parts_among, parts_of
from .schema import Agent, Trajectory
from .trial import Trial, is_job, is_trial

_OF_HARBOR = ("config.json", "result.json", "lock.json")


class AtifReader(Reader):
    format = "atif"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return is_trial(path) if path.is_dir() else is_trajectory(path)

    @classmethod
    def companions(cls, found: Sequence[Path]) -> Iterator[Path]:
        """A glob can match the files inside a trial, which a search of a folder does not enter."""
        trajectories = [path for path in found if is_trajectory(path)]
        yield from parts_among(trajectories)
        is_harbors = cache(lambda folder: is_job(folder) or is_trial(folder))
        yield from (path for path in found if path.name in _OF_HARBOR and is_harbors(path.parent))
        whole = {_absolute(path) for path in found if path.is_dir() and is_trial(path)}
        mains = {path: trial for path in trajectories if (trial := _trial_of(path))}
        trials = {*whole, *mains.values()}
        for path in found if trials else ():
            if not (whole if path in mains else trials).isdisjoint(_absolute(path).parents):
                yield path

    @classmethod
    def sources(cls, path: Path) -> list[Path]:
        if path.is_dir():
            return []
        trial = _trial_of(path)
        return [*parts_of(path), *([trial / name for name in _OF_HARBOR] if trial else ())]

    def read(self, path: Path) -> Iterator[LoggedRun]:
        if folder := path if path.is_dir() else _trial_of(path):
            stage = folder if path.is_dir() else _absolute(path).parents[1]
            trial = Trial(folder, only_step=None if stage == folder else stage.name)
            yield TrajectoryRun(
                trial.episodes(), name=trial.name, params=trial.params(), decoder=AtifDecoder
            )
            return
        for trajectory in documents_in(path, Trajectory):
            files = Files(path.parent)
            files.claim(real_path(path))
            episode = Episode(Located(trajectory, path.parent), files)
            yield TrajectoryRun([episode], params=_params(trajectory.agent), decoder=AtifDecoder)


def _trial_of(path: Path) -> Path | None:
    """The trial whose agent's trajectory this is, unless that is a link to somewhere else."""
    folder = _absolute(path).parent
    if (folder.name, without_packing(path).name) != ("agent", "trajectory.json"):
        return None
    trial = folder.parent
    if trial.parent.name == "steps" and not is_trial(trial):
        trial = trial.parents[1]
    return trial if real_path(path).is_relative_to(real_path(trial)) and is_trial(trial) else None


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _params(agent: Agent) -> dict[str, Parameter]:
    stated = {"agent": agent.name, "model": agent.model_name}
    return {name: value for name, value in stated.items() if value}
