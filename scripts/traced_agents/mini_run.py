"""One run of mini-swe-agent, with short prompts."""

import sys
from contextlib import suppress
from pathlib import Path

import litellm.cost_calculator
from minisweagent.agents.default import DefaultAgent
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models import get_model

MODELS = {
    "stumble": ("openai/gpt-4o", "litellm"),
    "responses": ("openai/gpt-5", "litellm_response"),
    "prose": ("anthropic/claude-haiku-4-5", "litellm_textbased"),
    "crash": ("anthropic/claude-haiku-4-5", "litellm"),
}

name = sys.argv[1]
model, kind = MODELS[name]
agent = DefaultAgent(
    get_model(model, {"model_class": kind, "model_kwargs": {"api_key": "offline"}}),
    LocalEnvironment(),
    system_template="You count things.",
    instance_template="Count, and {{task}}.",
)
with suppress(litellm.BadRequestError):
    agent.run(name)
agent.save(Path("output", name, f"{name}.traj.json"), {"instance_id": name})
