import asyncio

import anthropic
import httpx2
import pytest

from ctxwidget.offline import Reply

MODEL = "claude-sonnet-4-6"
CACHE = {"type": "ephemeral"}
HELLO = {"model": MODEL, "max_tokens": 99, "messages": [{"role": "user", "content": "Hello."}]}


def connect(server):
    return anthropic.Anthropic(base_url=server.url, api_key="dummy", max_retries=0)


def counts(message):
    usage = message.usage
    return (
        usage.input_tokens,
        usage.cache_read_input_tokens,
        usage.cache_creation_input_tokens,
        usage.output_tokens,
    )


def opening(task):
    return {
        "model": MODEL,
        "max_tokens": 99,
        "system": task.system,
        "tools": [
            {"name": task.tool, "description": task.description, "input_schema": task.schema}
        ],
        "messages": [{"role": "user", "content": task.question}],
    }


def run(send, task, first=None, second=None):
    """Send the task's two requests, each with its own changes, and return both messages."""
    request = opening(task) | (first or {})
    call = send(**request)
    result = {"type": "tool_result", "tool_use_id": call.content[1].id, "content": task.result}
    request["messages"] += [
        {"role": "assistant", "content": call.content},
        {"role": "user", "content": [result]},
    ]
    return call, send(**request | (second or {}))


@pytest.fixture(params=["plain", "streamed"])
def send(request, serve, task):
    messages = connect(serve(task.script)).messages

    def through_helper(**options):
        with messages.stream(**options) as stream:
            return stream.get_final_message()

    return messages.create if request.param == "plain" else through_helper


def test_a_tool_loop_without_cache_control_is_all_fresh(send, task):
    call, answer = run(send, task)
    assert (call.stop_reason, call.content[0].text) == ("tool_use", "Let me look.")
    assert (call.content[1].name, call.content[1].input) == ("read_file", {"path": "a.py"})
    assert (answer.stop_reason, answer.content[0].text) == ("end_turn", "It prints a word.")
    assert [counts(call), counts(answer)] == [(39, 0, 0, 9), (148, 0, 0, 5)]


def test_a_rerun_caches_alike_under_new_ids(send, task):
    messages = [*run(send, task, {"cache_control": CACHE})]
    messages += run(send, task, {"cache_control": CACHE})
    assert [counts(each) for each in messages] == [(0, 0, 39, 9), (0, 39, 109, 5)] * 2
    assert len({each.id for each in messages}) == 4


def test_a_block_breakpoint_caches_only_what_precedes_it(send, task):
    system = [{"type": "text", "text": task.system, "cache_control": CACHE}]
    call, answer = run(send, task, {"system": system})
    assert [counts(call), counts(answer)] == [(4, 0, 35, 9), (113, 35, 0, 5)]


@pytest.mark.parametrize(
    ("change", "written"),
    [({"system": "t" * 40}, 148), ({"model": "claude-haiku-4-5"}, 148), ({"tools": []}, 123)],
)
def test_a_changed_prefix_misses(send, task, change, written):
    _, answer = run(send, task, {"cache_control": CACHE}, change)
    assert counts(answer) == (0, 0, written, 5)


def test_tools_stay_cached_when_the_system_prompt_changes(send, task):
    tools = [opening(task)["tools"][0] | {"cache_control": CACHE}]
    _, answer = run(send, task, {"cache_control": CACHE, "tools": tools}, {"system": "t" * 40})
    assert counts(answer) == (0, 25, 123, 5)


@pytest.mark.parametrize(("blocks", "read"), [(18, 39), (19, 0)])
def test_a_mark_looks_back_over_20_blocks(send, task, blocks, read):
    request = opening(task) | {"cache_control": CACHE}
    send(**request)
    request["messages"] += [
        {"role": "assistant", "content": "Go on."},
        {"role": "user", "content": [{"type": "text", "text": "More."}] * blocks},
    ]
    assert send(**request).usage.cache_read_input_tokens == read


def test_a_miss_stays_a_miss_after_another_run_wrote_its_prefix(send, task):
    run(send, task, {"cache_control": CACHE}, {"system": "t" * 40})
    send(**opening(task) | {"cache_control": CACHE, "system": "t" * 40})
    _, answer = run(send, task, {"cache_control": CACHE}, {"system": "t" * 40})
    assert counts(answer) == (0, 0, 148, 5)


def test_an_edited_history_is_read_as_far_as_it_is_unchanged(serve):
    create = connect(serve([Reply("Yes.")])).messages.create

    def ask(*prompts):
        messages = []
        for prompt in prompts:
            messages += [
                {"role": "user", "content": prompt * 40},
                {"role": "assistant", "content": "Yes."},
            ]
        return counts(create(**HELLO | {"messages": messages[:-1], "cache_control": CACHE}))

    assert [ask(*"a"), ask(*"ab"), ask(*"abc")] == [(0, 0, 10, 1), (0, 10, 11, 1), (0, 21, 11, 1)]
    assert ask(*"aXcd") == (0, 10, 33, 1)


def test_the_start_has_the_prompt_and_the_delta_only_the_output(serve, task):
    events = list(connect(serve(task.script)).messages.create(**opening(task), stream=True))
    assert counts(events[0].message) == (39, 0, 0, 1)
    assert events[-2].usage.to_dict() == {"output_tokens": 9}
    assert events[-1].type == "message_stop"


def test_counting_tokens_is_no_request(serve, task):
    server = serve()
    request = opening(task)
    del request["max_tokens"]
    assert connect(server).messages.count_tokens(**request).input_tokens == 39
    assert server.served == []


def test_an_image_costs_the_same_whatever_its_size(serve):
    source = {"type": "base64", "media_type": "image/png", "data": "A" * 40_000}
    messages = [{"role": "user", "content": [{"type": "image", "source": source}]}]
    assert counts(connect(serve()).messages.create(**HELLO | {"messages": messages}))[0] == 1000


@pytest.mark.slow
def test_200_conversations_at_once_get_the_same_figures(serve, task):
    server = serve(task.script)

    async def converse(client):
        request = opening(task) | {"cache_control": CACHE}
        async with client.messages.stream(**request) as stream:
            call = await stream.get_final_message()
        result = {"type": "tool_result", "tool_use_id": call.content[1].id, "content": task.result}
        request["messages"] += [
            {"role": "assistant", "content": call.content},
            {"role": "user", "content": [result]},
        ]
        return counts(call), counts(await client.messages.create(**request))

    async def main():
        async with anthropic.AsyncAnthropic(
            base_url=server.url, api_key="dummy", max_retries=0
        ) as client:
            return await asyncio.gather(*(converse(client) for _ in range(200)))

    assert set(asyncio.run(main())) == {((0, 0, 39, 9), (0, 39, 109, 5))}
    assert sum(each.total for each in server.served) == 40_200


def test_a_prompt_over_the_window_is_refused(serve, task):
    create = connect(serve(task.script, window=39)).messages.create
    with pytest.raises(anthropic.BadRequestError, match="too long: 148 tokens > 39 maximum"):
        run(create, task)


def test_usage_can_be_replaced_or_left_out(serve):
    replaced = serve([Reply("Hi.", usage={"cache_read": 900_000, "output": 70})])
    assert counts(connect(replaced).messages.create(**HELLO)) == (2, 900_000, 0, 70)
    omitted = serve([Reply("Hi.", omit_usage=True)])
    assert connect(omitted).messages.create(**HELLO).usage is None


def test_a_scripted_http_error(serve):
    server = serve([Reply("Slow down.", status=429)])
    with pytest.raises(anthropic.RateLimitError, match="Slow down"):
        connect(server).messages.create(**HELLO)
    assert server.served == []


@pytest.mark.parametrize(
    ("breaks", "error"),
    [
        ("error", anthropic.APIStatusError),
        ("drop", (anthropic.APIConnectionError, httpx2.RemoteProtocolError)),
    ],
)
def test_a_broken_stream_has_content_and_no_final_counts(serve, breaks, error):
    stream = connect(serve([Reply("Hi.", breaks=breaks)])).messages.create(**HELLO, stream=True)
    seen = []
    with pytest.raises(error):
        seen.extend(event.type for event in stream)
    assert (seen[0], seen[-1]) == ("message_start", "content_block_stop")
