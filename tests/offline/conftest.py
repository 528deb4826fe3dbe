from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from ctxwidget.offline import OfflineServer, Reply, ToolCall


@pytest.fixture
def serve():
    """Start servers that close with the test."""
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(OfflineServer(*args, **options))


@pytest.fixture
def task():
    """One small agent task, which costs the same in every protocol.

    | piece | bytes | tokens |
    |---|---|---|
    | tool: name 9, description 12, schema 77 | 98 | 25 |
    | system | 40 | 10 |
    | question | 13 | 4 |
    | first reply: text; `read_file{"path":"a.py"}` | 12; 24 | 3 + 6 |
    | tool result | 400 | 100 |
    | second reply | 17 | 5 |

    So the first request is 39 in and 9 out, and the second 148 in and 5 out.
    """
    return SimpleNamespace(
        tool="read_file",
        description="Read a file.",
        schema={"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
        system="s" * 40,
        question="What is a.py?",
        result="r" * 400,
        script=[
            Reply("Let me look.", [ToolCall("read_file", {"path": "a.py"})]),
            Reply("It prints a word."),
        ],
    )
