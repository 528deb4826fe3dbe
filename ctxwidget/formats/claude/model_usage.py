"""`modelUsage`: a session's running totals, and each model's window."""

from collections.abc import Iterator

import msgspec

from ...core.catalogue import WINDOW_SUFFIX
from ...core.events import CapacityStated
from ...core.records import Share
from ...core.usage import Usage
from ..wire import Count, Dollars, Total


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

    def counts(self) -> Usage:
        return Usage(*msgspec.structs.astuple(self)[:6])


Table = dict[str, Bucket]


def shares(table: Table) -> list[Share]:
    return [Share(model, bucket.counts(), bucket.cost) for model, bucket in table.items()]


def windows(table: Table, model: str | None) -> Iterator[CapacityStated]:
    """Each bucket's window, and that of the conversation's `model` if no key is its name."""
    known = {key: bucket for key, bucket in table.items() if bucket.context_window}
    for key, bucket in known.items():
        yield CapacityStated(model=key, tokens=bucket.context_window or 0)
    if model is None:
        candidates = list(known.values())
    elif model in known:
        return
    else:
        # A suffix states a window of its own, which a bucket without that suffix must not undo.
        bare, has_suffix = WINDOW_SUFFIX.subn("", model)
        candidates = [
            bucket
            for key, bucket in known.items()
            if bucket.canonical_model == model
            or (bucket.canonical_model == bare and has_suffix and WINDOW_SUFFIX.search(key))
        ]
    if candidates:
        largest = max(candidates, key=lambda bucket: bucket.counts().total or 0)
        yield CapacityStated(model=model, tokens=largest.context_window or 0)
