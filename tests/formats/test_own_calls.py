"""A watched call is a format's by its body as well as its path."""

import httpx
import pytest
from formats.inputs import reading

import ctxwidget

VERTEX = "/v1/projects/p/locations/l/publishers/anthropic/models"
HELLO = [{"role": "user", "content": "Hello."}]
FOR_VERTEX = {"anthropic_version": "vertex-2023-10-16", "model": "claude-x", "messages": HELLO}


def watched(*calls):
    """Each call is a path, a body and its answer."""
    monitor = ctxwidget.ContextMonitor()
    with monitor.watch():
        for path, body, answer in calls:
            transport = httpx.MockTransport(lambda _, it=answer: httpx.Response(200, json=it))
            httpx.Client(transport=transport).post(f"http://api.example{path}", json=body)
    return monitor


def parts(monitor):
    return set(monitor.breakdown().query("tokens > 0")["kind"])


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/customers/3/interactions", {"channel": "phone"}),
        ("/customers/3/interactions", {"agent": "Kim", "input": "Asked for a refund."}),
        ("/v1/interactions", {"agent": "Kim", "minutes": 4}),
        ("/cars/interactions", {"model": "Estate"}),
        ("/v1/interactions", [{"model": "m", "input": "A list."}]),
        ("/forms/9/responses", {"input": "Very satisfied."}),
        ("/forms/9/responses", {"model": "Estate", "year": 2019}),
        ("/bot/converse", {"messages": HELLO}),
        ("/chain/invoke", {"model": "m", "messages": HELLO}),
        (f"{VERTEX}/count-tokens:rawPredict", FOR_VERTEX),
    ],
)
def test_what_is_no_model_call(path, body):
    assert watched((path, body, {"input_tokens": 12})).billed.requests == 0


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1beta/interactions", {"agent": "deep-research", "input": "Why?"}),
        ("/v1beta1/projects/p/locations/l/interactions", {"agent": "a", "input": "Why?"}),
        ("/gateway/interactions", {"model": "m", "input": {"type": "text", "text": "Why?"}}),
        ("/v1beta/interactions", {"model": "m", "previous_interaction_id": "i"}),
        ("/v1/responses", {"input": "For a server with one model."}),
        ("/codex/responses", {"model": "m", "input": []}),
        ("/openai/responses", {"prompt": {"id": "stored"}}),
        (f"{VERTEX}/claude-x:rawPredict", FOR_VERTEX),
    ],
)
def test_what_is_one(path, body):
    assert watched((path, body, {})).billed.requests == 1


def interaction(id, prompt, step):
    usage = {"total_input_tokens": prompt, "total_output_tokens": 9}
    return {"id": id, "status": "completed", "steps": [step], "usage": usage}


CALL = {"type": "function_call", "id": "c1", "name": "tide", "arguments": {"port": "Brest"}}
RESULT = {"type": "function_result", "call_id": "c1", "result": "High at noon. " * 40}
ANSWER = {"type": "model_output", "content": [{"type": "text", "text": "At noon."}]}
QUESTION = {"type": "user_input", "content": [{"type": "text", "text": "When is high tide?"}]}


@pytest.mark.parametrize(
    "sequel",
    [{"previous_interaction_id": "a", "input": [RESULT]}, {"input": [QUESTION, CALL, RESULT]}],
    ids=["held by the server", "sent again"],
)
def test_interactions_are_followed_and_broken_down(sequel):
    tools = [{"type": "function", "name": "tide"}]
    base = {"model": "gemini-3-flash", "system_instruction": "You know the sea.", "tools": tools}
    monitor = watched(
        (
            "/v1beta/interactions",
            base | {"input": "When is high tide?"},
            interaction("a", 40, CALL),
        ),
        ("/v1beta/interactions", base | {"input": "Name a fish."}, interaction("x", 38, ANSWER)),
        ("/v1beta/interactions", base | sequel, interaction("b", 220, ANSWER)),
    )
    assert (len(monitor.conversations), reading(monitor)) == (2, (229, "measured"))
    assert monitor.turn.total == 278
    assert parts(monitor) >= {"tools", "system", "user", "tool_call", "tool_result"}


def test_an_anthropic_thread_keeps_its_history_system_prompt_and_tools():
    def turn(number, **body):
        question = {"role": "user", "content": f"And what of chapter {number}? " * 9}
        usage = {"input_tokens": 700 + 100 * number, "output_tokens": 20}
        answer = {"type": "message", "id": f"m{number}", "stop_reason": "end_turn", "usage": usage}
        return "/v1/messages", {"model": "claude-x", "messages": [question], **body}, answer

    monitor = watched(
        turn(0, thread={"type": "create"}, system="You teach. " * 30, tools=[{"name": "read"}]),
        turn(1, thread={"type": "continue", "previous_message_id": "m0"}),
        turn(2, thread={"type": "continue", "previous_message_id": "m1"}),
    )
    assert (len(monitor.conversations), reading(monitor)) == (1, (920, "measured"))
    assert parts(monitor) >= {"tools", "system", "user"}
