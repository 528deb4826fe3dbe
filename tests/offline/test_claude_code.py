import asyncio

import pytest
from claude_agent_sdk import ResultMessage, UserMessage, query
from claude_cli import isolated, read_notes

pytestmark = pytest.mark.slow


def test_the_real_cli_runs_a_tool_turn(serve, tmp_path):
    server = serve(read_notes)

    async def ask(options):
        return [message async for message in query(prompt="Read the notes.", options=options)]

    with isolated(tmp_path, server.url) as options:
        messages = asyncio.run(ask(options))

    [tool_result] = (each.content[0] for each in messages if isinstance(each, UserMessage))
    [result] = (each for each in messages if isinstance(each, ResultMessage))
    assert "Water the plants." in tool_result.content
    assert result.result == "They say to water the plants."
    assert (result.usage["cache_creation_input_tokens"], result.usage["output_tokens"]) == (
        12_400,
        100,
    )
    assert [each.total for each in server.served] == [12_065, 12_445]
