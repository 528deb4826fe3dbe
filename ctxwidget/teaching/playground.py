"""Controls for a simulated agent, over a view of what the monitor made of its run."""

from dataclasses import replace
from itertools import count
from types import MappingProxyType
from typing import Any

import ipywidgets as widgets

from ..monitor import ContextMonitor
from ..view.base_widget import FrameWidget
from ..view.words import Words, short
from .agent import MODELS, SUBAGENT_STEPS, Agent
from .dial import NEVER, Dial
from .experiment import PRESETS, Experiment, experiment_of
from .simulation import Simulation, simulate
from .still import experiment_html
from .stops import Phrase, phrase
from .text import experiment_text

_THRESHOLDS = (5_000, 10_000, 20_000, 30_000, 40_000, 60_000, 80_000, 120_000, 160_000)
_ORDER = ("steps", "result", "model", "compacts_at", "subagents", "caching")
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
            Subagents need steps to take, so either of those two controls may move the other.
    """

    def __init__(self, preset: str = "growth", *, locale: str = "en") -> None:
        if preset not in PRESETS:
            raise ValueError(f"preset must be one of {', '.join(PRESETS)}, not {preset!r}")
        self._words = words = Words(locale, "teaching")
        self._dials = {
            "steps": Dial(words("control.steps"), range(1, 61)),
            "result": Dial(words("control.result"), _RESULTS),
            "compacts_at": Dial(words("control.compacts_at"), _THRESHOLDS, words("control.never")),
            "subagents": Dial(words("control.subagents"), range(9)),
        }
        self._settings = self._dials | {
            "model": widgets.Dropdown(options=_model_names(), description=words("control.model")),
            "caching": widgets.Checkbox(description=words("control.caching"), indent=False),
        }
        self._presets = widgets.ToggleButtons(
            options=[(words(f"preset.{name}"), name) for name in PRESETS],
            value=preset,
            description=words("preset.label"),
        )
        self._is_loading, self._runs = False, count()
        sliders = {name: dial.slider for name, dial in self._dials.items()}
        self.controls = MappingProxyType({"preset": self._presets, **self._settings, **sliders})
        super().__init__()
        self._load(PRESETS[preset])
        self._view = _ExperimentView(self._experiment(), words, self.model_id)
        panel = widgets.Box([self._presets, *(self._settings[name] for name in _ORDER)])
        self.children = (panel.add_class("ctxwidget-controls"), self._view)
        self.add_class("ctxwidget-playground")
        self._presets.observe(self._load_preset, "value")
        # A click on the preset that is chosen changes no value, and is a reset.
        self._presets.on_msg(self._load_preset)
        for control in self._settings.values():
            control.observe(self._rerun, "value")

    @property
    def agent(self) -> Agent:
        """The agent that the controls describe."""
        values: dict[str, Any] = {name: control.value for name, control in self._settings.items()}
        values["compacts_at"] = values["compacts_at"] or None
        return Agent(**values)

    @property
    def monitor(self) -> ContextMonitor:
        """A new monitor that has watched that agent, for `to_frame()` or another view."""
        return simulate(self.agent, locale=self._words.locale)

    def close(self) -> None:
        """Remove the playground from the page and release its widgets."""
        if self.comm is not None:
            inputs = [*self.controls.values(), *(dial.box for dial in self._dials.values())]
            for each in (*inputs, *self._dials.values(), self.children[0]):
                each.layout.close()
                each.close()
            for each in inputs:
                each.style.close()
            self._view.close()
            self.layout.close()
        super().close()

    def __repr__(self) -> str:
        return repr(self._view)

    def _ipython_display_(self) -> None:
        self._view._show()

    def _experiment(self, note: Phrase | None = None) -> Experiment:
        return experiment_of(self._presets.value, Simulation(self.agent), next(self._runs), note)

    def _load(self, agent: Agent) -> None:
        self._is_loading = True
        try:
            for name, dial in self._dials.items():
                dial.set(getattr(agent, name) or NEVER)
            self._settings["model"].value = agent.model
            self._settings["caching"].value = agent.caching
        finally:
            self._is_loading = False

    def _load_preset(self, *_event: object) -> None:
        self._load(PRESETS[self._presets.value])
        self._view.update(self._experiment())

    def _rerun(self, change: Any) -> None:
        if self._is_loading:
            return
        agent, note = self.agent, None
        needed = (agent.subagents - 1) * SUBAGENT_STEPS + 1
        if agent.steps < needed:
            if change["owner"] is self._dials["subagents"]:
                agent = replace(agent, steps=agent.subagents * SUBAGENT_STEPS)
                note = phrase("note.steps", each=SUBAGENT_STEPS, steps=agent.steps)
            else:
                agent = replace(agent, subagents=-(-agent.steps // SUBAGENT_STEPS))
                note = phrase("note.subagents", each=SUBAGENT_STEPS, subagents=agent.subagents)
            self._load(agent)
        self._view.update(self._experiment(note))


def _model_names() -> list[tuple[str, str]]:
    return [
        (f"{name.removeprefix('sim-')} · {short(model.window)} · ${model.input_price:g}/M", name)
        for name, model in MODELS.items()
    ]
