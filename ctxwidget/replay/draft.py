"""A replayed conversation's prompt, as the replay and its cache see it."""

from collections.abc import Callable, Sequence
from itertools import accumulate

from ..analysis.trace import Item, Mark, Sent
from ..core.contents import Contents
from ..policies.prompt import Prompt
from .packing import Packer


class Draft(Prompt):
    """A *boundary* is a count of items from the prompt's start, at which a cache entry can end.

    Attributes:
        shared: The boundary up to which the prompt repeats the one that was sent before it.
    """

    def __init__(
        self, slots: int, window: Callable[[], int | None], send_summary: Callable[[int], None]
    ) -> None:
        super().__init__(slots, window, send_summary)
        self.shared = self.length = self.total = self.new_from = 0
        self._recorded_preamble: tuple[Item, ...] = ()
        self._sent_preamble: tuple[Item, ...] = ()
        # Hashes and sizes of the preamble's beginnings, and hashes of the history's. They are
        # apart, so that a timestamp in the system prompt does not have the history hashed again.
        self._preamble_hashes, self._preamble_ends, self._hashes = [0], [0], [0]
        self._packer = Packer()

    def follow(self, sent: Sent, *, keeps_all: bool) -> None:
        """Take over what the recorded request changed."""
        if sent.preamble is not self._recorded_preamble:
            self.preamble = self._recorded_preamble = sent.preamble
        edit = (sent.undone or sent.edit) if keeps_all else sent.edit
        if edit is not sent.edit:
            self._note_edit(len(self._history))
        elif edit.dropped and self._summary and any(map(_begins_again, edit.entering)):
            self.remove([self._summary])
        self._splice(*edit.splice(self._history))
        self._enter(edit.entering)
        self.step = max(self.step, self._history[-1].step) if self._history else self.step
        self._recorded_tokens, self._drift = sent.history_tokens, sent.drift
        if keeps_all and sent.drift < -sent.history_tokens / 10:
            self._drift = 0  # The server or the harness shortened the history out of sight.
        self._shortening = None

    def append(self, items: Sequence[Item]) -> None:
        """Add a step that no record holds, as a simulated agent does."""
        self._splice(len(self._history), items)
        self._enter(items)
        self.step = items[-1].step

    @property
    def shortening(self) -> str | None:
        """ "trimmed" or "edited", if a policy did that to earlier steps before this request."""
        return self._shortening

    def seal(self) -> None:
        """The prompt is about to be sent as it is."""
        preamble, history, start = self.preamble, self._history, self._changed_from
        self.shared = len(preamble) + start
        if preamble is not self._sent_preamble:
            preamble = self.preamble = tuple(preamble)
            same = _same_keys(preamble, self._sent_preamble)
            if same != len(preamble) or same != len(self._sent_preamble):
                self.shared = same
                self._preamble_hashes = _chained(preamble, 0)
            self._preamble_ends = list(accumulate([item.tokens for item in preamble], initial=0))
            self._sent_preamble = preamble
        self._hashes[start:] = _chained(history[start:], self._hashes[start])
        self._packer.note_change(start)
        self._changed_from = len(history)
        self.length, self.new_from = len(preamble) + len(history), len(preamble) + start
        self.total = max(self._preamble_ends[-1] + self._tokens_of(len(history)), 0)

    def tokens_at(self, boundary: int) -> int:
        ends = self._preamble_ends
        if boundary == self.length:
            return self.total
        if boundary < len(ends):
            return min(ends[boundary], self.total)
        return min(ends[-1] + max(self._tokens_of(boundary - len(ends) + 1), 0), self.total)

    def hash_at(self, boundary: int) -> int:
        hashes = self._preamble_hashes
        if boundary < len(hashes):
            return hashes[boundary]
        return hash((hashes[-1], self._hashes[boundary - len(hashes) + 1]))

    def boundary_of(self, mark: Mark) -> int:
        start = len(self.preamble)
        if mark.anchor == "preamble":
            return max(start - mark.offset, 0)
        if mark.anchor == "history":
            return min(start + mark.offset, self.length)
        return max(self.length - mark.offset, start)

    def tokens_as_recorded(self) -> int:
        """The size of the prompt's start that no policy has touched."""
        same = _same_keys(self.preamble, self._recorded_preamble)
        if same != len(self.preamble) or same != len(self._recorded_preamble):
            return self.tokens_at(same)
        edited = self._edited_from
        return self.total if edited is None else self.tokens_at(min(same + edited, self.length))

    def contents(self, marks: Sequence[Mark], *, is_whole: bool) -> Contents:
        """The sealed prompt, as a request's record holds it."""
        places = {self.boundary_of(mark): mark.seconds for mark in marks}
        return self._packer.pack(self.preamble, self._history, places, is_whole)


def _begins_again(item: Item) -> bool:
    return item.kind == "summary" or not item.step


def _chained(items: Sequence[Item], first: int) -> list[int]:
    hashes = [first]
    for item in items:
        hashes.append(first := hash((first, item.key)))
    return hashes


def _same_keys(first: Sequence[Item], second: Sequence[Item]) -> int:
    if first is second:
        return len(first)
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (a, b) in pairs if a.key != b.key), min(len(first), len(second)))
