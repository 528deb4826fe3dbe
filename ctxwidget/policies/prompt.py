"""The prompt that a policy edits."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, chain
from numbers import Integral

from msgspec.structs import replace

from ..analysis.trace import Item

PLACEHOLDER_TOKENS = 5


class Prompt:
    """A conversation's prompt just before a request. What a policy removes stays removed.

    Iterating gives every item, in the order in which the model reads them.

    Attributes:
        preamble: The tool definitions and the system prompt, which a policy may set.
        new: The items that are entering the history, as they were recorded.
        step: The number of the latest step.
    """

    def __init__(
        self, slots: int, window: Callable[[], int | None], send_summary: Callable[[int], None]
    ) -> None:
        self.preamble: tuple[Item, ...] = ()
        self.new: Sequence[Item] = ()
        self.step = 0
        self._slots, self._window, self._send_summary = slots, window, send_summary
        self._history: list[Item] = []
        self._held: dict[int, Item] = {}
        # By a tool result's slot, the images and files that came in it.
        self._attached: dict[int, list[Item]] = {}
        # The tokens of the history's first 0, 1, 2… items.
        self._ends = [0]
        self._recorded_tokens = self._drift = 0
        self._summary: Item | None = None
        # Where the history first differs from the last one sent, and from the recorded one.
        self._changed_from = 0
        self._edited_from: int | None = None
        self._shortening: str | None = None

    def __iter__(self) -> Iterator[Item]:
        return chain(self.preamble, tuple(self._history))

    @property
    def history(self) -> Sequence[Item]:
        """All that follows the preamble. Change it through the methods below."""
        return self._history

    @property
    def tokens(self) -> int:
        """The size that the prompt has now."""
        preamble = sum([item.tokens for item in self.preamble])
        return max(preamble + self._tokens_of(len(self._history)), 0)

    @property
    def capacity(self) -> int | None:
        """The window that the request runs in, if that is known."""
        return self._window()

    def current(self, item: Item) -> Item | None:
        """An item of the history as it is now, or `None` if it is gone."""
        return self._held.get(item.slot)

    def attached(self, result: Item) -> list[Item]:
        """The images and files that a tool result still has. Each is an item of its own."""
        return list(filter(None, map(self.current, self._attached.get(result.slot, ()))))

    def remove(self, items: Iterable[Item]) -> None:
        """Take items out. What is unattributed at the start of a prompt stays."""
        slots = {item.slot for item in _checked(items)}
        if any(item.slot in slots for item in self.preamble):
            self.preamble = tuple(
                item
                for item in self.preamble
                if item.slot not in slots or item.kind == "unattributed"
            )
        self._change(dict.fromkeys(slots & self._held.keys()), "trimmed")

    def resize(self, items: Iterable[Item], tokens: int) -> None:
        """Give each item this size, as by cutting it or by putting a shorter text in its place."""
        tokens = whole_number("tokens", tokens)
        self._rewrite(items, lambda item: _resized(item, tokens, hash((item.content, tokens))))

    def clear(self, items: Iterable[Item]) -> None:
        """Put a placeholder in each item's place. A tool result loses its images and files."""
        items = _checked(items)
        self._change({each.slot: None for item in items for each in self.attached(item)}, "edited")
        self._rewrite(items, lambda item: _resized(item, PLACEHOLDER_TOKENS, 0))

    def summarise(self, items: Iterable[Item], tokens: int) -> None:
        """One more request reads the whole prompt, and writes a summary that replaces the items."""
        tokens = whole_number("tokens", tokens)
        held = [each for each in map(self.current, _checked(items)) if each]
        if not held:
            return
        self._send_summary(tokens)
        self._slots += 1
        step, key = max(item.step for item in held), hash((held[-1].key, self._slots))
        summary = Item("summary", tokens, step=step, key=key, slot=self._slots, estimate=tokens)
        changes: dict[int, Item | None] = dict.fromkeys(item.slot for item in held)
        self._change(changes | {held[0].slot: summary}, None)
        self._summary = summary

    def _enter(self, items: Sequence[Item]) -> None:
        self.new, result = items, None
        for item in items:
            if item.kind == "media" and result and item.tool and item.tool == result.tool:
                self._attached.setdefault(result.slot, []).append(item)
            else:
                result = item if item.kind == "tool_result" else None

    def _rewrite(self, items: Iterable[Item], change: Callable[[Item], Item]) -> None:
        slots = {item.slot for item in _checked(items)}
        held = {slot: self._held[slot] for slot in slots if slot in self._held}
        if len(held) < len(slots):
            self.preamble = tuple(
                change(item) if item.slot in slots and item.kind != "unattributed" else item
                for item in self.preamble
            )
        changes = {slot: change(item) for slot, item in held.items()}
        self._change(
            {slot: new for slot, new in changes.items() if new is not held[slot]}, "edited"
        )

    def _change(self, changes: dict[int, Item | None], how: str | None) -> None:
        """By slot, what replaces some of the history's items."""
        if not changes:
            return
        history = self._history
        start, unfound = len(history), len(changes)
        while unfound:
            start -= 1
            unfound -= history[start].slot in changes
        if start < len(history) - len(self.new):
            self._shortening = self._shortening or how
        tail = [changes.get(item.slot, item) for item in history[start:]]
        self._splice(start, [item for item in tail if item])
        self._note_edit(start)

    def _splice(self, start: int, tail: Sequence[Item]) -> None:
        history, held = self._history, self._held
        for item in history[start:]:
            del held[item.slot]
        history[start:] = tail
        held.update({item.slot: item for item in tail})
        self._ends[start:] = accumulate([item.tokens for item in tail], initial=self._ends[start])
        self._changed_from = min(self._changed_from, start)

    def _note_edit(self, start: int) -> None:
        self._edited_from = start if self._edited_from is None else min(self._edited_from, start)

    def _tokens_of(self, count: int) -> int:
        """The history's first so many items, with their share of what no item explains."""
        tokens = self._ends[count]
        if not self._recorded_tokens:
            return tokens + (self._drift if count == len(self._history) else 0)
        return tokens + self._drift * min(tokens, self._recorded_tokens) // self._recorded_tokens


def _resized(item: Item, tokens: int, content: int) -> Item:
    content = content if item.content else 0
    if item.tokens == tokens and (content or not item.content):
        return item
    estimate = item.estimate * tokens // max(item.tokens, 1)
    key = hash((item.key, tokens))
    return replace(item, tokens=tokens, content=content, key=key, estimate=estimate)


def _checked(items: Item | Iterable[Item]) -> list[Item]:
    listed = [items] if isinstance(items, Item) else list(items)
    for item in listed:
        if not isinstance(item, Item):
            raise TypeError(f"a policy edits the prompt's own items, and {item!r} is none")
    return listed


def whole_number(name: str, value: object, least: int = 0) -> int:
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if not is_whole or isinstance(value, bool) or not least <= int(value) <= 10**12:  # type: ignore[call-overload]
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return int(value)  # type: ignore[call-overload,no-any-return]
