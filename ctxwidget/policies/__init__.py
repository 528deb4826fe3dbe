"""Ways to manage an agent's history, for `monitor.replay()`.

A policy acts before each request, on a `Prompt` of kinds and sizes. Any function that takes the
prompt and edits it is a policy. Those here are classes, so that a replay can print them as code.
"""

from ..analysis.trace import Item
from .prompt import Prompt
from .standard import (
    CacheHistory,
    ClearToolResults,
    Compact,
    DropDuplicates,
    DropTools,
    KeepAll,
    SlidingWindow,
    StablePrefix,
    TruncateToolResults,
)

__all__ = [
    "CacheHistory",
    "ClearToolResults",
    "Compact",
    "DropDuplicates",
    "DropTools",
    "Item",
    "KeepAll",
    "Prompt",
    "SlidingWindow",
    "StablePrefix",
    "TruncateToolResults",
]
