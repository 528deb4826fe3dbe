"""Every cell of the table in docs/sdks.md, with the real package."""

import asyncio
import inspect

import pytest
from sdk_runs import RUNS


@pytest.mark.parametrize("cell", RUNS, ids=" | ".join)
def test_a_conversation_is_measured(cell, server, monitor):
    run, stream = RUNS[cell]
    with monitor.watch():
        if inspect.iscoroutinefunction(run):
            asyncio.run(run(server.url, stream))
        else:
            run(server.url, stream)

    context, billed = monitor.context, monitor.billed
    assert (context.tokens, context.prompt, context.state) == (160, 150, "measured")
    assert (billed.input, billed.cache_read, billed.output) == (130, 120, 30)
    assert (billed.requests, len(monitor.conversations)) == (2, 1)
