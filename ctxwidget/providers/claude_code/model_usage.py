"""`modelUsage`: a session's running totals, and each model's window."""

from collections.abc import Iterator

import msgspec

from ...core.catalogue import WINDOW_SUFFIX
from ...core.events import CapacityStated
from ...core.records import Share
from ...core.usage import Usage
from ..fields import Count, Dollars, Total


class Bucket(msgspec.Struct, rename="camel", gc=False):
    input_tokens: Total | None = None
    cache_read_input_tokens: Total | None = None
    cache_creation_input_tokens: Total | None = None
    output_tokens: Total | None = None
    thinking_tokens: Total | None = None
    cache_write_1h: Total | None = msgspec.field(
        default=None, name="cacheCreationEphemeral1hInputTokens"
    )
    cost: Dollars | None = msgspec.field(default=None, name="costUSD")
    context_window: Count | None = None
    canonical_model: str | None = None
    cost_basis: str | None = None

    def counts(self) -> Usage:
        return Usage(*msgspec.structs.astuple(self)[:6])

    def known_cost(self) -> float | None:
        """For a model that it has no price for, Claude Code states another model's."""
        return None if self.cost_basis == "unknown" else self.cost


Table = dict[str, Bucket]


def shares(table: Table) -> list[Share]:
    return [Share(model, bucket.counts(), bucket.known_cost()) for model, bucket in table.items()]


def windows(table: Table) -> Iterator[CapacityStated]:
    for key, bucket in table.items():
        if bucket.context_window:
            yield CapacityStated(model=key, tokens=bucket.context_window)


def window_under_another_key(table: Table, model: str | None) -> Iterator[CapacityStated]:
    """The window of the `model` that has just had a turn, where no key is its name."""
    if model in table:
        return
    bare = model and WINDOW_SUFFIX.sub("", model)
    candidates = [
        (bucket.counts().total or 0, bucket.context_window)
        for bucket in table.values()
        if bucket.context_window and (model is None or bucket.canonical_model in (model, bare))
    ]
    if candidates:
        yield CapacityStated(model=model, tokens=max(candidates)[1])
