"""Requests whose history the server holds, made whole from the requests before them."""

from ...core.ledger import Ledger
from ...core.records import Request
from ...prompts import digests
from ...prompts.items import ASSISTANT, SYSTEM, TOOL_RESULT, TOOLS, Items
from ...prompts.outliner import Outline
from . import tables
from .heads import Head, Reply


def with_history(
    ledger: Ledger, outline: Outline, previous: Request, head: Head | None, reply: Reply
) -> Items:
    """The prompt that the model reads: what was sent, with `previous` and its `reply` put back."""
    if head is not None and head.seq == previous.seq:
        held = head.items
    else:
        held = tables.read(ledger.histories[previous.conversation].items, previous.contents)
    sent, own = outline.items, _own_length(outline.items)
    # A reply's schema, which has no name, is not inherited and does not replace the tools.
    is_inherited = outline.request.inherits_tools and not any(sent.tools[:own])
    inherited = sum(map(bool, held.tools[: _own_length(held)])) if is_inherited else 0
    whole = Items().extend(held, 0, inherited).extend(sent, 0, own).extend(held, _own_length(held))
    answer = Items.of(reply.items)
    if not (reply.has_texts or answer):
        # The digest only has to be the same for each request that goes on from this one.
        stand_in = digests.of_unseen(previous.id or previous.link or str(previous.seq), ASSISTANT)
        answer.add(ASSISTANT, (previous.reading or previous.usage).output or 0, None, stand_in)
    whole = whole.extend(answer).since_server_summary()
    start = len(whole)
    whole.extend(sent, own)
    for at in range(start, len(whole)):
        if whole.kinds[at] == TOOL_RESULT and whole.tools[at] is None:
            whole.tools[at] = whole.called_tool(whole.digests[at], at)
    return whole


def _own_length(items: Items) -> int:
    """How many items at the start hold for one request only: its tools and its instructions."""
    length = len(items) - len(items.kinds.lstrip(bytes((TOOLS,))))
    has_instructions = items.kinds[length : length + 1] == bytes((SYSTEM,))
    return length + (has_instructions and digests.is_flagged(items.digests[length]))
