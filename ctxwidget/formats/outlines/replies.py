"""What a response will add to its conversation's history, as far as it is cheap to see."""

from contextlib import suppress
from typing import Any

import msgspec

from . import digests
from .items import USER
from .writer import Writer

_SHORTEST_TASK = 12


class ReplyWriter(Writer):
    """Writes a response's items.

    Attributes:
        has_whole_texts: The event being read is no fragment of a stream. Else only calls count.
        tasks: For each text that a tool is called with, its digest as a prompt, and the tool.
    """

    def __init__(self) -> None:
        super().__init__()
        self.has_whole_texts = False
        self.tasks: dict[int, str | None] = {}

    def text(self, role: int, text: str | None) -> None:
        if self.has_whole_texts:
            super().text(role, text)

    def call(self, name: str | None, call_id: str | None, arguments: Any) -> None:
        super().call(name, call_id, arguments)
        if isinstance(arguments, str):
            with suppress(ValueError):
                arguments = msgspec.json.decode(arguments)
        for value in arguments.values() if isinstance(arguments, dict) else (arguments,):
            if isinstance(value, str) and len(value) >= _SHORTEST_TASK:
                self.tasks[digests.of_text(value, USER)] = self.items.tools[-1]
