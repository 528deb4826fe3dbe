"""What can be set about a simulated agent, and the models that it can run on."""

import operator
from dataclasses import dataclass
from typing import NamedTuple

SUBAGENT_STEPS = 5
REPORT_TOKENS = 500
SUMMARY_TOKENS = 1_000
_MOST_STEPS = 10_000
_MOST_TOKENS = 10**9


class MadeUpModel(NamedTuple):
    """A made-up model, so that no lesson changes when a real one's price does."""

    window: int
    input_price: float

    @property
    def prices(self) -> dict[str, float]:
        """US dollars a million tokens."""
        ratios = {"input": 1, "cache_read": 0.1, "cache_write": 1.25, "output": 5}
        return {name: round(self.input_price * ratio, 2) for name, ratio in ratios.items()}


MODELS = {
    "sim-small": MadeUpModel(50_000, 1),
    "sim-medium": MadeUpModel(200_000, 3),
    "sim-large": MadeUpModel(1_000_000, 5),
}


@dataclass(frozen=True, kw_only=True)
class Agent:
    """An agent that calls a tool `steps` times and then answers. Sizes are in tokens.

    Attributes:
        steps: How many tool calls the task takes.
        result: The size of each tool result.
        start: The first prompt: system prompt, tool definitions and the question.
        reply: The size of each of the model's replies.
        caching: Whether each prompt of 1,024 tokens or more is cached, for the next to read.
        compacts_at: A prompt this large is first summarised in 1,000 tokens. `None` never is.
        subagents: How many subagents take five of the steps each, and report in 500 tokens.
        model: "sim-small", "sim-medium" or "sim-large".
        subagent_model: The subagents' model, if it is not `model`.
    """

    steps: int = 3
    result: int = 900
    start: int = 2_000
    reply: int = 100
    caching: bool = False
    compacts_at: int | None = None
    subagents: int = 0
    model: str = "sim-medium"
    subagent_model: str | None = None

    def __post_init__(self) -> None:
        for name in ("steps", "subagents"):
            self._check_count(name, 0, _MOST_STEPS)
        self._check_count("result", 0, _MOST_TOKENS)
        for name in ("start", "reply", *(() if self.compacts_at is None else ("compacts_at",))):
            self._check_count(name, 1, _MOST_TOKENS)
        if self.caching not in (True, False):
            raise ValueError(f"caching must be True or False, not {self.caching!r}")
        for model in (self.model, self.subagent_model or self.model):
            if model not in MODELS:
                raise ValueError(f"a model must be one of {', '.join(MODELS)}, not {model!r}")

    def _check_count(self, name: str, least: int, most: int) -> None:
        value = getattr(self, name)
        is_whole = hasattr(value, "__index__") and not isinstance(value, bool)
        if not is_whole or not least <= value <= most:
            raise ValueError(
                f"{name} must be a whole number from {least} to {most:,}, not {value!r}"
            )
        # A NumPy integer from a parameter sweep is no token count until it is an int.
        object.__setattr__(self, name, operator.index(value))
