"""claude-agent-sdk with its real CLI. A turn ends at 12,445 tokens and processes 24,510."""

import asyncio
from dataclasses import replace

import pytest
from claude_agent_sdk import ClaudeSDKClient, ResultMessage, query
from claude_cli import isolated, read_notes

from ctxwidget import ContextMonitor, Runs, load
from ctxwidget.offline import OfflineServer

pytestmark = pytest.mark.slow

PROMPT = "Read the notes."


@pytest.fixture
def options(tmp_path):
    with OfflineServer(read_notes) as server, isolated(tmp_path, server.url) as options:
        yield options


async def turn(client):
    await client.query(PROMPT)
    return [message async for message in client.receive_response()]


async def once(options):
    return [message async for message in query(prompt=PROMPT, options=options)]


def figures(monitor):
    return monitor.context.tokens, monitor.context.state, monitor.billed.total


def test_a_query_that_is_also_tracked_counts_once(options, monitor):
    async def main():
        return [each async for each in monitor.track(query(prompt=PROMPT, options=options))]

    with monitor.watch():
        messages = asyncio.run(main())
    for message in messages:
        monitor.feed(message)
    assert isinstance(messages[-1], ResultMessage)
    assert figures(monitor) == (12_445, "measured", 24_510)
    assert (monitor.billed.requests, list(monitor.conversations)) == (2, ["main"])


def test_a_client_that_was_connected_before_the_watch(options, monitor):
    async def main():
        async with ClaudeSDKClient(options) as client:
            with monitor.watch():
                await turn(client)

    asyncio.run(main())
    assert figures(monitor) == (12_445, "measured", 24_510)


def test_a_turn_belongs_to_the_block_that_asked(options, monitor):
    connecting = ContextMonitor()

    async def main():
        client = ClaudeSDKClient(options)
        with connecting.watch():
            await client.connect()
        with monitor.watch():
            await client.query(PROMPT)
        async for _ in client.receive_response():
            pass
        await turn(client)
        await client.disconnect()

    asyncio.run(main())
    assert figures(monitor) == (12_445, "measured", 24_510)
    assert connecting.conversations == {}


def test_concurrent_processes_stay_apart(options, monitor):
    async def main():
        await asyncio.gather(once(options), once(options))

    with monitor.watch():
        asyncio.run(main())
    conversations = monitor.conversations.values()
    assert [(each.context.tokens, each.billed.total) for each in conversations] == [
        (12_445, 24_510)
    ] * 2
    assert monitor.billed.total == 49_020


def test_a_resumed_session_goes_on_and_a_new_one_becomes_the_main_one(options, monitor):
    with monitor.watch():
        session = asyncio.run(once(options))[-1].session_id
        asyncio.run(once(replace(options, resume=session, fork_session=True)))
        assert (list(monitor.conversations), monitor.billed.total) == (["main"], 49_020)
        asyncio.run(once(options))
    assert (monitor.main, monitor.billed.total) == ("claude", 73_530)
    assert monitor.compactions == ()


def test_a_label_names_the_conversation(options, monitor):
    with monitor.watch(), monitor.conversation("reader"):
        asyncio.run(once(options))
    assert list(monitor.conversations) == ["reader"]
    assert monitor.context.tokens == 12_445


def test_a_process_that_is_closed_in_mid_request_leaves_a_stale_reading(tmp_path, monitor):
    async def main(options):
        async with ClaudeSDKClient(options) as client:
            await client.query(PROMPT)
            async for _ in client.receive_response():
                if monitor.context.tokens:
                    break

    with (
        OfflineServer(read_notes, delay=0.2) as server,
        isolated(tmp_path, server.url) as options,
        monitor.watch(),
    ):
        asyncio.run(main(options))
    assert (monitor.context.prompt, monitor.context.state) == (12_005, "stale")


def test_a_session_that_is_watched_and_loaded_is_billed_once(options, monitor, tmp_path):
    with monitor.watch():
        session = asyncio.run(once(options))[-1].session_id
    (transcript,) = tmp_path.rglob(f"{session}.jsonl")
    loaded, late = load(transcript), ContextMonitor()
    for text in transcript.read_text(encoding="utf-8").splitlines():
        monitor.feed(text)
    assert figures(monitor) == (12_445, "measured", 24_510)

    with loaded.watch(), late.watch():
        asyncio.run(once(replace(options, resume=session)))

    assert (loaded.billed.total, loaded.notices) == (49_020, ())
    assert [notice.kind for notice in late.notices] == ["joined_late"]
    assert Runs([monitor, late, loaded, load(transcript)]).billed.total == 49_020
