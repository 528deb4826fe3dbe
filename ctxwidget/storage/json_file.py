"""The JSON objects of one file, one by one or parsed a block at a time."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from ..core.faults import warn
from .errors import FormatError, OnFault, refuse
from .lines import Block, Lines
from .objects import CUT_OFF, ObjectFinder, Value
from .unpacking import OpenLog, Unpacked, open_log, unpacked_copy

_Item = TypeVar("_Item")


class Batch(NamedTuple, Generic[_Item]):
    """Parsed objects that follow one another in a file, and the line of each."""

    lines: Sequence[int]
    items: list[_Item]


class JsonFile:
    """A file that is read once, to its end.

    Attributes:
        log_path: Where the log is written, which for a rotated piece is not `path`.
        taken: How many objects were handed out.
        is_sequel: It goes on from a rotated file, so it may begin in the middle of a stream.
        on_damage: Hears of text that may hold usage and is no object, after the objects before it.
    """

    may_grow = is_sequel = False

    def __init__(self, path: Path, on_fault: OnFault = refuse, file: OpenLog | None = None) -> None:
        self.path, self.on_fault = path, on_fault
        self.log_path, self.on_damage = path, on_fault
        self._has_ended = False
        self._cut_off_at: int | None = None
        self._start(file)

    def _start(self, file: OpenLog | None = None) -> None:
        self.taken = 0
        self._is_drained = False
        self._lines = Lines(self.path, self.on_fault, file)
        self._finder = ObjectFinder(self.path, self.on_fault)
        self._queue: deque[Value] = deque()

    @property
    def is_empty(self) -> bool:
        return self._lines.offset == 0

    def sibling(self, path: Path) -> "JsonFile":
        """Another file, to be read in the same way."""
        return JsonFile(path, self.on_fault, unpacked_copy(path))

    def refresh(self) -> None:
        """Take note of what was written since the last call. A finished file has no news."""

    def end(self) -> None:
        """Nothing more will be written, so half a line at the end is damage."""

    def peek(self) -> Value | None:
        while self._queue or self._fill_queue():
            if not self._queue[0].damage:
                return self._queue[0]
            line, _, damage = self._queue.popleft()
            self._cut_off_at = line if damage == CUT_OFF else None
            self.on_damage(FormatError(self.path, line, damage))
        return None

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
        if self._cut_off_at is not None:
            warn(f"{self.path}: skipped the end, from line {self._cut_off_at}, which is cut off")
            self._cut_off_at = None

    def fault(self, error: Exception, line: int | None) -> None:
        self.on_fault(FormatError._from(error, self.path, line))

    def _fill_queue(self) -> bool:
        while not self._queue and (block := self._next_block()):
            self._find_objects(*self._lines.split(block))
        if not self._queue and self._has_ended and not self._is_drained:
            self._is_drained = True
            last, file = list(self._finder.finish()), self._lines.file
            if not last and isinstance(file, Unpacked) and file.is_cut:
                last = [Value(self._lines.next_number(), b"", CUT_OFF)]
            self._enqueue(last)
        return bool(self._queue)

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
            while self._queue and not self._queue[0].damage:
                line, data, _ = self._queue.popleft()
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
            self._enqueue(self._finder.values(number, line))

    def _enqueue(self, values: Iterable[Value]) -> None:
        self._queue.extend(values)


def ends_midway(path: Path) -> bool:
    """Whether a file of JSON is empty, or ends inside an object or the list that it begins with."""
    faults: list[FormatError] = []
    with suppress(OSError, ValueError):
        if path.is_file():
            with open_log(path) as opened:
                file = JsonFile(path, faults.append, opened)
                while file.pop():
                    faults.clear()
            is_cut = any(each.cause == CUT_OFF for each in faults)
            return is_cut or file.is_empty or file._lines.has_open_list()
    return False


class JoinedFiles(JsonFile):
    """A rotated log's pieces, oldest first, read as one file. `path` is the one being read."""

    def __init__(self, pieces: Sequence[Path], handles: ExitStack) -> None:
        self._later, self._handles = deque(pieces[1:]), handles
        super().__init__(pieces[0], file=self._open(pieces[0]))
        self.log_path = pieces[-1]

    @property
    def is_empty(self) -> bool:
        return super().is_empty and not self.taken

    def _next_block(self) -> Block | None:
        while self._later:
            if block := self._lines.read():
                return block
            ended = self._lines
            if isinstance(ended.file, Unpacked) and ended.file.is_cut:
                self.on_damage(FormatError(self.path, ended.next_number(), CUT_OFF))
            self.path = self._later.popleft()
            self._lines = Lines(self.path, self.on_fault, self._open(self.path))
            if self._finder.open_since is None:
                self._finder.warn_of_strays()
                self._finder = ObjectFinder(self.path, self.on_fault)
            # A rotation by size can fall in the middle of a line.
            self._lines.rest = ended.rest
        return super()._next_block()

    def _open(self, piece: Path) -> OpenLog:
        self._handles.close()
        file = open_log(piece)
        self._handles.callback(file.close)
        return file
