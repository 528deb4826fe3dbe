"""The playground's presets, and what each one compares an agent with."""

from dataclasses import replace

from ._agent import Agent

PRESETS = {
    "growth": Agent(steps=20, result=4_000),
    "caching": Agent(steps=20, result=4_000, caching=True),
    "compaction": Agent(steps=40, result=4_000, caching=True, compacts_at=60_000),
    "subagents": Agent(steps=20, result=4_000, caching=True, subagents=3),
}


def baseline_of(preset: str, agent: Agent) -> Agent:
    """The same agent without what the preset is about."""
    return {
        "growth": replace(agent, steps=agent.steps // 2),
        "caching": replace(agent, caching=False),
        "compaction": replace(agent, compacts_at=None),
        "subagents": replace(agent, subagents=0),
    }[preset]
