"""Every cell of the table in docs/sdks.md, with the real package."""

import asyncio
import inspect
from pathlib import Path

import pytest
from sdk_runs import MODES, RUNS

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("cell", RUNS, ids=" | ".join)
def test_a_conversation_is_measured(cell, server, monitor):
    run, stream = RUNS[cell]
    with monitor.watch():
        if inspect.iscoroutinefunction(run):
            asyncio.run(run(server.url, stream))
        else:
            run(server.url, stream)

    context, billed = monitor.context, monitor.billed
    # Without partial messages, the CLI shows only a request's provisional output count, 1.
    tokens = 151 if cell == ("claude-agent-sdk", "Claude Code CLI", "async") else 160
    assert (context.tokens, context.prompt, context.state) == (tokens, 150, "measured")
    assert (billed.input, billed.cache_read, billed.output) == (130, 120, 30)
    assert (billed.requests, len(monitor.conversations)) == (2, 1)


def test_the_table_in_the_docs_is_the_list_of_these_tests():
    page = (Path(__file__).parents[2] / "docs" / "sdks.md").read_text(encoding="utf-8")
    table = page[page.index("| package |") :].partition("\n\n")[0]
    header, _, *rows = (
        [cell.strip(" `") for cell in line.strip("|").split("|")] for line in table.splitlines()
    )
    assert tuple(header[-4:]) == MODES
    claimed = {
        (row[0], row[1], mode)
        for row in rows
        for mode, cell in zip(MODES, row[-4:], strict=True)
        if cell
    }
    assert claimed == set(RUNS)
