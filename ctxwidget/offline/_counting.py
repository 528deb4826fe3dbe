"""The rule that stands in for a tokenizer, simple enough to apply by hand."""

import json
from dataclasses import dataclass

BYTES_PER_TOKEN = 4
ATTACHMENT_TOKENS = 1000


def count_tokens(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // BYTES_PER_TOKEN)


def compact_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


@dataclass(frozen=True, kw_only=True)
class Counts:
    """Four counts that do not overlap."""

    input: int
    cache_read: int
    cache_write: int
    output: int

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write

    @property
    def total(self) -> int:
        return self.prompt + self.output
