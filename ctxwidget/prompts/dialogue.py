"""A prompt in the terms in which it is compared with others."""

from typing import NamedTuple, Self

from ..core.forks import cached_property
from . import digests
from .items import ASSISTANT, MEDIA, REASONING, SYSTEM, TOOL_CALL, TOOL_RESULT, TOOLS, Items

_IS_REPLY = bytes(kind in (ASSISTANT, REASONING, TOOL_CALL) for kind in range(256))
_REPLY_BEGINS, _REPLY_ENDS = b"\0\1", b"\1\0"
_MOST_SYSTEM_TEXTS = 4


class Preamble(NamedTuple):
    """Who is speaking: a hash of the tools' names (0 for none), the system texts, the model."""

    tools: int
    system: tuple[int, ...]
    model: str | None

    @classmethod
    def of(cls, items: Items, model: str | None) -> Self:
        kinds = items.kinds[: items.preamble_length]
        # A reply's schema has no name, and one agent may ask for many.
        names = frozenset(items.tools[at] for at, kind in enumerate(kinds) if kind == TOOLS) - {
            None
        }
        system = [items.digests[at] for at, kind in enumerate(kinds) if kind == SYSTEM]
        return cls(hash(names) if names else 0, tuple(system[:_MOST_SYSTEM_TEXTS]), model)

    def has_like_system(self, other: "Preamble") -> bool:
        return self.system == other.system or True in [
            digests.are_alike(mine, theirs) for mine in self.system for theirs in other.system
        ]

    def is_same_agent(self, other: "Preamble") -> bool:
        return self.tools == other.tools and self.has_like_system(other)

    def is_akin(self, other: "Preamble") -> bool:
        """Whether the tools or the system prompt have stayed."""
        return (self.tools == other.tools != 0) or self.has_like_system(other)


class Dialogue:
    """A history without tools and system texts. `replies` has a 1 for each of the model's items."""

    def __init__(self, items: Items) -> None:
        dialogue = items.dialogue()
        self.kinds, self.sizes, self.digests = dialogue.kinds, dialogue.sizes, dialogue.digests
        self.tools = dialogue.tools
        self.replies = self.kinds.translate(_IS_REPLY)

    def __len__(self) -> int:
        return len(self.kinds)

    @cached_property
    def known(self) -> set[int]:
        return set(self.digests)

    @cached_property
    def size(self) -> int:
        return sum(self.sizes)

    @property
    def has_replies(self) -> bool:
        return 1 in self.replies

    @property
    def ends_with_result(self) -> bool:
        return self.kinds.rstrip(bytes((MEDIA,))).endswith(bytes((TOOL_RESULT,)))

    def answered(self, start: int = 0) -> int:
        """How many replies from `start` on have something after them."""
        return self.replies.count(_REPLY_ENDS, start)

    def reply_starts(self, most: int) -> list[int]:
        """Where the latest replies begin, the latest first."""
        starts: list[int] = []
        stop = len(self)
        while len(starts) < most and (stop := self.replies.rfind(_REPLY_BEGINS, 0, stop)) >= 0:
            starts.append(stop + 1)
        return starts or ([0] if self.has_replies else [])

    def key(self, length: int | None = None) -> int:
        """One hash of the first `length` items."""
        return digests.hash_of(memoryview(self.digests)[:length])


def mark_of(kind: int, digest: int) -> int:
    """What a reply's item is known by. A streamed call shows its id and not its arguments."""
    return digests.tag(digest) if kind == TOOL_CALL else digest
