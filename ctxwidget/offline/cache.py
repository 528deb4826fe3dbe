"""Prompt caching that follows from the request and comes out the same on a re-run.

A real cache is shared, so a second run of a cell would find it warm. Here a request reads only
what its own ancestors wrote. An ancestor is a request whose messages are this request's, up to
one of the model's answers; a conversation's opening request has none and is always cold. What is
read must match in model, tools, system prompt and messages, in that order.
"""

from collections import defaultdict
from collections.abc import Iterator
from hashlib import blake2b
from itertools import accumulate
from typing import Literal

from .request import InputBlock, ModelInput

# "explicit" caches up to the request's breakpoints and reports writes. "implicit" caches every
# prefix and reports only reads.
Caching = Literal["explicit", "implicit", "none"]
# How far before a breakpoint Claude looks for what an earlier request wrote.
_LOOKBACK_BLOCKS = 20


class PromptCache:
    """Holds digests, never text. The caller serialises access."""

    def __init__(self) -> None:
        self._writers: defaultdict[bytes, set[bytes]] = defaultdict(set)
        self._first_reads: dict[tuple[bytes, int], int] = {}

    def use(self, prompt: ModelInput, caching: Caching) -> tuple[int, int]:
        """Return the tokens read from the cache and the tokens written to it."""
        blocks = prompt.blocks
        breakpoints = [
            end
            for end, block in enumerate(blocks, start=1)
            if caching == "implicit" or (caching == "explicit" and block.is_breakpoint)
        ]
        if not breakpoints:
            return 0, 0
        cached_end = breakpoints[-1]
        prefixes = list(accumulate(blocks, _extend, initial=_digest(b"", prompt.model)))
        *earlier, this_request = _ancestry(blocks)
        ancestors = set(earlier)

        searched = (
            end
            for mark in reversed(breakpoints)
            for end in range(mark, max(mark - _LOOKBACK_BLOCKS, 0), -1)
        )
        found = (end for end in searched if ancestors & self._writers.get(prefixes[end], set()))
        read_end = next(found, 0)
        # A later cell may write what this request once missed; a repeat must still miss it.
        read_end = self._first_reads.setdefault((prefixes[-1], hash(tuple(breakpoints))), read_end)
        for end in breakpoints:
            if end > read_end or caching == "explicit":
                self._writers[prefixes[end]].add(this_request)

        read = sum(block.tokens for block in blocks[:read_end])
        written = sum(block.tokens for block in blocks[read_end:cached_end])
        return read, written if caching == "explicit" else 0


def _ancestry(blocks: list[InputBlock]) -> Iterator[bytes]:
    """Yield a digest of the messages before each of the model's answers, and then of them all."""
    digest, previous_role = b"", ""
    for block in blocks:
        if block.role in ("definition", "system"):
            continue
        if block.role == "assistant" != previous_role:
            yield digest
        digest, previous_role = _extend(digest, block), block.role
    yield digest


def _extend(digest: bytes, block: InputBlock) -> bytes:
    return _digest(digest, f"{block.role}:{block.text}")


def _digest(before: bytes, text: str) -> bytes:
    return blake2b(before + text.encode(errors="replace"), digest_size=16).digest()
