"""The JSON objects of one file, one by one or parsed a block at a time."""

from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO, Generic, NamedTuple, TypeVar

from ..core.faults import warn
from .errors import FormatError, OnFault, refuse
from .lines import Block, Lines
from .objects import ObjectFinder, Value

_Item = TypeVar("_Item")


class Batch(NamedTuple, Generic[_Item]):
    """Parsed objects that follow one another in a file, and the line of each."""

    lines: Sequence[int]
    items: list[_Item]


class JsonFile:
    """A file that is read once, to its end.

    Attributes:
        taken: How many objects were handed out.
    """

    def __init__(
        self, path: Path, on_fault: OnFault = refuse, file: BinaryIO | None = None
    ) -> None:
        self.path, self.on_fault = path, on_fault
        self._has_ended = False
        self._start(file)

    def _start(self, file: BinaryIO | None = None) -> None:
        self.taken = 0
        self._lines = Lines(self.path, self.on_fault, file)
        self._finder = ObjectFinder(self.path, self.on_fault)
        self._queue: deque[Value] = deque()

    @property
    def is_empty(self) -> bool:
        return self._lines.offset == 0

    @property
    def cut_off_at(self) -> int | None:
        """The line on which an object begins that has no end."""
        return self._finder.open_since

    def sibling(self, path: Path) -> "JsonFile":
        """Another file, to be read in the same way."""
        return type(self)(path, self.on_fault)

    def refresh(self) -> None:
        """Take note of what was written since the last call. A finished file has no news."""

    def peek(self) -> Value | None:
        while not self._queue and (block := self._next_block()):
            self._find_objects(*self._lines.split(block))
        return self._queue[0] if self._queue else None

    def pop(self) -> Value | None:
        if self.peek() is None:
            return None
        self.taken += 1
        return self._queue.popleft()

    def read(self, parse: Callable[[bytes], _Item]) -> Batch[_Item] | None:
        """The next objects. `parse` must refuse what is not one JSON object, and change nothing."""
        return self._read_lines(self._fresh_block(), parse)

    def read_unnumbered(
        self,
        parse: Callable[[bytes], _Item],
        parse_lines: Callable[[bytes | memoryview], list[_Item]],
    ) -> list[_Item]:
        """Like `read`, and quicker. What `parse_lines` refuses goes to `parse`, line by line."""
        if block := self._fresh_block():
            items: list[_Item] = []
            try:
                for piece in block.pieces:
                    items += parse_lines(piece)
            except (ValueError, RecursionError):
                items.clear()
            if items:
                self._lines.pass_over(block)
                self.taken += len(items)
                return items
        batch = self._read_lines(block, parse)
        return batch.items if batch else []

    def warn_of_skips(self) -> None:
        self._finder.warn_of_strays()
        if self.cut_off_at is not None:
            warn(f"{self.path}: skipped the end, from line {self.cut_off_at}, which is cut off")

    def fault(self, error: Exception, line: int | None) -> None:
        self.on_fault(FormatError._from(error, self.path, line))

    def _fresh_block(self) -> Block | None:
        """The next block, unless objects or parts of one from before it are waiting."""
        return None if self._queue or self._finder.open_since is not None else self._next_block()

    def _read_lines(
        self, block: Block | None, parse: Callable[[bytes], _Item]
    ) -> Batch[_Item] | None:
        if block:
            numbers, lines = self._lines.split(block)
            try:
                items = list(map(parse, lines))
            except (ValueError, RecursionError):
                self._find_objects(numbers, lines)
            else:
                self.taken += len(items)
                return Batch(numbers, items)
        return self._read_queued(parse)

    def _read_queued(self, parse: Callable[[bytes], _Item]) -> Batch[_Item] | None:
        numbers: list[int] = []
        items: list[_Item] = []
        while not items and self.peek():
            while self._queue:
                line, data = self._queue.popleft()
                self.taken += 1
                try:
                    items.append(parse(data))
                except (ValueError, RecursionError) as error:
                    self.fault(error, line)
                else:
                    numbers.append(line)
        return Batch(numbers, items) if items else None

    def _next_block(self) -> Block | None:
        if not self._has_ended and (block := self._lines.read()):
            return block
        self._has_ended = True
        return self._lines.take_rest()

    def _find_objects(self, numbers: range, lines: list[bytes]) -> None:
        for number, line in zip(numbers, lines, strict=True):
            self._queue.extend(self._finder.values(number, line))
