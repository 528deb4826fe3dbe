"""A practice model for the real Anthropic SDK, with round numbers. It is simulated, in memory.

Asked to "Read 3 pages.", it calls `read_page` three times and then answers. With `SYSTEM` and
`TOOLS` the first prompt is 2,000 tokens; each reply is 100, and each page 900. Asked to
"Break off early.", it fails in the middle of its reply.
"""

import re
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ...monitor import ContextMonitor
from ...offline import Reply, Request, ToolCall
from ..agent import MODELS
from .connection import client_for

if TYPE_CHECKING:
    from anthropic import Anthropic

__all__ = ["MODEL", "PRICES", "SYSTEM", "TOOLS", "client", "read_page", "run_agent"]


def _text(opening: str, tokens: int) -> str:
    """`opening`, padded to the size that the offline server counts as this many tokens."""
    return (opening + " Lorem ipsum dolor sit amet." * tokens)[: 4 * tokens]


MODEL = "sim-medium"
PRICES = {MODEL: MODELS[MODEL].prices}
# The tool's definition is 28 tokens, and a question such as "Read 3 pages." is 4.
SYSTEM = _text("You are a careful reader.", 2_000 - 28 - 4)
TOOLS: list[Any] = [
    {
        "name": "read_page",
        "description": "Read one page of a book.",
        "input_schema": {
            "type": "object",
            "properties": {"page": {"type": "integer"}},
            "required": ["page"],
        },
    }
]


def read_page(page: int) -> str:
    """The tool: one page of a book."""
    return _text(f"Page {page}.", 900)


def client() -> "Anthropic":
    """An Anthropic client that talks to the practice model. It needs no key and no network."""
    return client_for(_answer)


def run_agent(
    monitor: ContextMonitor,
    question: str,
    *,
    caching: bool = False,
    system: Callable[[], str] = lambda: SYSTEM,
    pause: float = 0,
) -> list[Any]:
    """The agent loop of lesson 1, in a new conversation. It returns the messages.

    `system` gives the system prompt for each request. Each page takes `pause` seconds to read,
    so that a gauge can be seen to move.
    """
    messages: list[Any] = [{"role": "user", "content": question}]
    options = {"cache_control": {"type": "ephemeral"}} if caching else {}
    with client() as model:
        while True:
            request: dict[str, Any] = {
                "model": MODEL,
                "max_tokens": 1_000,
                "system": system(),
                "tools": TOOLS,
                "messages": messages,
            }
            reply = model.messages.create(**request, extra_body=options)
            monitor.feed(reply, request=request | options)
            messages.append({"role": "assistant", "content": reply.content})
            call = reply.content[-1]
            if call.type != "tool_use":
                return messages
            time.sleep(pause)
            page = read_page(len(messages) // 2)
            result = {"type": "tool_result", "tool_use_id": call.id, "content": page}
            messages.append({"role": "user", "content": [result]})


def _answer(request: Request) -> Reply:
    pages = re.search(r"(\d{1,3}) page", request.prompt)
    if pages and "read_page" in request.tools and request.step < int(pages[1]):
        call = ToolCall("read_page", {"page": request.step + 1})
        # The call is 5 tokens up to page 99.
        return Reply(_text("I will read the next page.", 100 - 5), [call])
    is_broken = request.prompt.startswith("Break")
    return Reply(_text("Here is my answer.", 100), breaks="error" if is_broken else None)
