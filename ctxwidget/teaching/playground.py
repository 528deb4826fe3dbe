"""Controls for a simulated agent, over a view of what the monitor made of its run."""

from dataclasses import asdict
from types import MappingProxyType
from typing import Any

import ipywidgets as widgets

from ..monitor import ContextMonitor
from ..view.base_widget import FrameWidget
from ..view.words import Words, short
from .agent import MODELS, Agent
from .experiment import PRESETS, Experiment, experiment_of
from .simulation import Simulation, simulate
from .still import experiment_html
from .text import experiment_text

_THRESHOLDS = (10_000, 20_000, 30_000, 40_000, 60_000, 80_000, 120_000, 160_000)
# A slider cannot hold None.
_NEVER = 0
_RESULTS = (100, 200, 500, 900, 2_000, 3_000, 4_000, 6_000, 8_000, 12_000, 20_000)


class _ExperimentView(FrameWidget):
    """The lower part of a playground, which is displayed as the whole box that it is in."""

    def __init__(self, experiment: Experiment, words: Words, box_id: str) -> None:
        self._experiment, self._words, self._box_id = experiment, words, box_id
        super().__init__("teaching", words)

    def update(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._refresh()

    def __repr__(self) -> str:
        return experiment_text(self._experiment, self._words)

    def _compose(self) -> Experiment:
        return self._experiment

    def _still(self) -> str:
        return experiment_html(self._experiment, self._words)

    def _view_reference(self) -> dict[str, Any]:
        own = super()._view_reference()
        return {kind: view | {"model_id": self._box_id} for kind, view in own.items()}


class Playground(widgets.VBox):  # type: ignore[misc]
    """Set up a simulated agent, and see its context, bill and cost at once.

    Args:
        preset: What to start from and compare with: "growth", "caching", "compaction" or
            "subagents".
        locale: "en" or "zh-CN".

    Attributes:
        controls: The ipywidgets, by name: `preset`, `steps`, `result`, `compacts_at`, `subagents`,
            `model` and `caching`. Set or observe their `value`. A `compacts_at` of 0 is never.
    """

    def __init__(self, preset: str = "growth", *, locale: str = "en") -> None:
        if preset not in PRESETS:
            raise ValueError(f"preset must be one of {', '.join(PRESETS)}, not {preset!r}")
        self._words = words = Words(locale, "teaching")
        self._settings = _settings(PRESETS[preset], words)
        self._presets = widgets.ToggleButtons(
            options=[(words(f"preset.{name}"), name) for name in PRESETS],
            value=preset,
            description=words("preset.label"),
        )
        self._is_loading = False
        self.controls = MappingProxyType({"preset": self._presets, **self._settings})
        super().__init__()
        self._view = _ExperimentView(self._experiment(), words, self.model_id)
        panel = widgets.Box(list(self.controls.values()))
        self.children = (panel.add_class("ctxwidget-controls"), self._view)
        self.add_class("ctxwidget-playground")
        self._presets.observe(self._load_preset, "value")
        for control in self._settings.values():
            control.observe(self._rerun, "value")

    @property
    def agent(self) -> Agent:
        """The agent that the controls describe."""
        values = {name: control.value for name, control in self._settings.items()}
        values["compacts_at"] = values["compacts_at"] or None
        return Agent(**values)

    @property
    def monitor(self) -> ContextMonitor:
        """A new monitor that has watched that agent, for `to_frame()` or another view."""
        return simulate(self.agent, locale=self._words.locale)

    def close(self) -> None:
        """Remove the playground from the page and release its widgets."""
        if self.comm is not None:
            for each in (*self.controls.values(), self.children[0]):
                each.layout.close()
                each.close()
            for control in self.controls.values():
                control.style.close()
            self._view.close()
            self.layout.close()
        super().close()

    def __repr__(self) -> str:
        return repr(self._view)

    def _ipython_display_(self) -> None:
        self._view._show()

    def _experiment(self) -> Experiment:
        return experiment_of(self._presets.value, Simulation(self.agent))

    def _load_preset(self, change: Any) -> None:
        self._is_loading = True
        try:
            values = _values_of(PRESETS[change["new"]])
            for name, control in self._settings.items():
                control.value = values[name]
        finally:
            self._is_loading = False
        self._rerun(change)

    def _rerun(self, _change: object) -> None:
        if not self._is_loading:
            self._view.update(self._experiment())


def _values_of(agent: Agent) -> dict[str, Any]:
    return asdict(agent) | {"compacts_at": agent.compacts_at or _NEVER}


def _settings(agent: Agent, words: Words) -> dict[str, Any]:
    """A control for each of the agent's settings that students vary."""
    thresholds = [(short(each), each) for each in _THRESHOLDS] + [(words("control.never"), _NEVER)]
    models = [
        (f"{name.removeprefix('sim-')} · {short(model.window)} · ${model.input_price:g}/M", name)
        for name, model in MODELS.items()
    ]
    kinds: dict[str, tuple[Any, dict[str, Any]]] = {
        "steps": (widgets.IntSlider, {"min": 1, "max": 60}),
        "result": (widgets.SelectionSlider, {"options": [(f"{n:,}", n) for n in _RESULTS]}),
        "model": (widgets.Dropdown, {"options": models}),
        "compacts_at": (widgets.SelectionSlider, {"options": thresholds}),
        "subagents": (widgets.IntSlider, {"max": 8}),
        "caching": (widgets.Checkbox, {"indent": False}),
    }
    return {
        name: kind(value=_values_of(agent)[name], description=words(f"control.{name}"), **options)
        for name, (kind, options) in kinds.items()
    }
