"""The window that a request would run in, and whether its output must fit there too."""

import re

from ...core import catalogue
from ...core.capacity import Capacity, find_capacity
from ...core.history import History
from ...core.meter import Meter
from ...core.records import NO_TERMS, Request
from ...providers.keywords.calls import Call

# These have one limit for input and another for output.
_LIMITS_INPUT = re.compile(r"gemini|gpt-[5-9](?!.*-chat)", re.IGNORECASE)


def window_for(
    meter: Meter, call: Call, model: str | None, history: History | None, *, is_summary: bool
) -> Capacity:
    """`history` is the conversation that the call goes on from, if there is one."""
    ledger, main = meter.ledger, meter.ledger.main
    latest = main.latest() if main else None
    if latest is None:
        is_like_main = history is None or history is main
    else:
        is_main = history is main and not is_summary
        is_like_main = is_main or model in (latest.window_model, latest.model)
    stated, asked = meter.settings.capacity, call.request.window
    # A server runs no more than it is asked for, whatever the user's setting.
    if stated and is_like_main and not (asked and asked < stated):
        return Capacity(stated, "user")
    own = history.latest() if history else latest
    alike = own if own and model in (own.window_model, own.model) else None
    request = Request(
        seq=0,
        conversation="",
        turn=0,
        format=call.kind.format,
        model=alike.model if alike else model,
        window_model=model,
        venue=alike.venue if alike else call.kind.venue,
        terms=alike.terms if alike else NO_TERMS,
        asked_window=asked or (alike.asked_window if alike and alike.format != "ollama" else None),
    )
    return find_capacity(ledger, model, request)


def holds_output(capacity: Capacity, model: str | None) -> bool:
    """A gateway may state the sum of the two limits, and a user's window may be either."""
    if not (model and _LIMITS_INPUT.search(model)):
        return True
    listed = catalogue.window_of(model, None)
    is_stated = capacity.source == "reported" and "gemini" in model
    return not (is_stated or (listed is not None and listed.tokens == capacity.tokens))
