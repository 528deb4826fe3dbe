"""One conversation gives the same records, however it reaches the monitor."""

import json
from contextlib import nullcontext
from dataclasses import dataclass

import httpx
import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.trace import StatusCode
from traffic import HAIKU, STOP, body, delta, start, usage

import ctxwidget
from ctxwidget import ContextMonitor

URL = "https://models.example/v1/messages"
OVERFLOW = "prompt is too long: 9000 tokens > 8000 maximum"
REFUSAL = {"type": "error", "error": {"type": "invalid_request_error", "message": OVERFLOW}}
STEPS = ("answer", "call a tool", "trim", "ask aside", "judge", "overflow")


@dataclass
class Call:
    """`reply` is a block of content, or `None` if the request was refused."""

    id: str
    system: str
    messages: list
    reply: dict | None
    fresh: int
    cached: int
    is_streamed: bool
    label: str | None = None

    @property
    def request(self):
        return {"model": HAIKU, "max_tokens": 99, "system": self.system, "messages": self.messages}

    @property
    def stop(self):
        return "tool_use" if self.reply["type"] == "tool_use" else "end_turn"

    @property
    def events(self):
        if self.reply is None:
            return [REFUSAL]
        counts, named = usage(self.fresh, self.cached, 0, 7), {"id": self.id, "model": HAIKU}
        if not self.is_streamed:
            return [body(counts, stop=self.stop, content=[self.reply], **named)]
        block = {"type": "content_block_start", "index": 0, "content_block": self.reply}
        ending = delta({"output_tokens": 7}, self.stop)
        return [start(counts | {"output_tokens": 1}, **named), block, ending, STOP]

    def labelled(self, monitor):
        return monitor.conversation(self.label) if self.label else nullcontext()


def said(role, block):
    return {"role": role, "content": [block]}


def words(seed):
    return {"type": "text", "text": " ".join(f"w{seed}x{at}" for at in range(40))}


@st.composite
def conversations(draw):
    calls, history = [], [said("user", words("task"))]
    steps = ["answer", *draw(st.lists(st.sampled_from(STEPS), max_size=9))]
    for at, step in enumerate(steps):
        if step == "trim" and len(history) > 5:
            del history[1:3]
        system, sent, reply = "You keep the books.", list(history), words(f"reply{at}")
        if step in ("ask aside", "judge"):
            system, sent = f"You do job {at}.", [said("user", words(f"aside{at}"))]
        elif step == "overflow":
            reply = None
        elif step == "call a tool":
            reply = {"type": "tool_use", "id": f"call_{at}", "name": "read", "input": {"n": at}}
            result = {"type": "tool_result", "tool_use_id": f"call_{at}", "content": f"page {at}"}
            history += [said("assistant", reply), said("user", result)]
        else:
            history += [said("assistant", reply), said("user", words(f"next{at}"))]
        cached, label = draw(st.integers(0, 50)), "judge" if step == "judge" else None
        fresh, is_streamed = 100 * len(sent) - cached, draw(st.booleans())
        calls.append(Call(f"msg_{at}", system, sent, reply, fresh, cached, is_streamed, label))
    return calls


def watched(calls):
    monitor = ContextMonitor()
    with monitor.watch():
        for call in calls:
            if len(call.events) == 1:
                response = httpx.Response(200 if call.reply else 400, json=call.events[0])
            else:
                lines = [f"data: {json.dumps(event)}\n\n".encode() for event in call.events]
                response = httpx.Response(200, content=iter(lines))
            transport = httpx.MockTransport(lambda _, response=response: response)
            with call.labelled(monitor):
                httpx.Client(transport=transport, trust_env=False).post(URL, json=call.request)
    return monitor


def tracked(calls):
    monitor = ContextMonitor()
    for call in calls:
        with call.labelled(monitor):
            assert list(monitor.track(call.events, request=call.request)) == call.events
    return monitor


def fed(calls):
    monitor = ContextMonitor()
    for call in calls:
        first, *rest = call.events
        with call.labelled(monitor):
            monitor.feed(first, request=call.request)
            for event in rest:
                monitor.feed(event)
    return monitor


def loaded(calls, path):
    rows = (
        {"request": call.request, "response": call.events, "conversation": call.label}
        for call in calls
    )
    path.write_text("\n".join(map(json.dumps, rows)))
    return ctxwidget.load(path)


def as_span_message(message):
    match message["content"][0]:
        case {"type": "tool_use", "id": id, "name": name, "input": arguments}:
            part = {"type": "tool_call", "id": id, "name": name, "arguments": arguments}
        case {"type": "tool_result", "tool_use_id": id, "content": content}:
            part = {"type": "tool_call_response", "id": id, "response": content}
        case block:
            part = {"type": "text", "content": block["text"]}
    return {"role": message["role"], "parts": [part]}


def traced(calls):
    monitor, provider = ContextMonitor(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(monitor.span_processor())
    for call in calls:
        attributes = {
            "operation.name": "chat",
            "request.model": HAIKU,
            "system_instructions": json.dumps([{"type": "text", "content": call.system}]),
            "input.messages": json.dumps([*map(as_span_message, call.messages)]),
        }
        if call.reply:
            attributes |= {
                "output.messages": json.dumps([as_span_message(said("assistant", call.reply))]),
                "response.id": call.id,
                "response.finish_reasons": [call.stop],
                "usage.input_tokens": call.fresh + call.cached,
                "usage.cache_read.input_tokens": call.cached,
                "usage.cache_creation.input_tokens": 0,
                "usage.output_tokens": 7,
            }
        named = {f"gen_ai.{name}": value for name, value in attributes.items()}
        tracer = provider.get_tracer("agent")
        with call.labelled(monitor), tracer.start_as_current_span("chat", attributes=named) as span:
            if call.reply is None:
                span.set_status(StatusCode.ERROR, OVERFLOW)
    return monitor


def records(monitor):
    """All that is saved of each request, but for the times."""
    ledger = monitor._meter.ledger
    return [
        msgspec.structs.asdict(request)
        | {
            "seq": None,
            "started_at": None,
            "updated_at": None,
            "conversation": ledger.histories[request.conversation].declaration.name,
        }
        for request in ledger.requests()
    ]


def figures(monitor):
    """A span is shown in "main" before its prompt is known, so conversations go by number."""
    frame, conversations = monitor.to_frame(), monitor.conversations.values()
    columns = ["turn", "status", "model", "context", "billed", "cost"]
    return {
        "conversation": frame["conversation"].factorize()[0].tolist(),
        **json.loads(frame[columns].to_json()),
        "breakdown": monitor.breakdown().to_json(),
        "gauge": (monitor.context.tokens, monitor.context.capacity, monitor.context.state),
        "roles": [(each.parent is None, len(each.compactions)) for each in conversations],
        "notices": monitor.notices,
    }


@settings(max_examples=25)
@given(conversations())
def test_every_route_gives_the_same_records(tmp_path_factory, calls):
    reference = watched(calls)
    answered = [call for call in calls if call.reply]
    assert reference.billed.total == sum(100 * len(call.messages) + 7 for call in answered)
    assert reference.billed.is_complete

    path = tmp_path_factory.getbasetemp() / "calls.jsonl"
    for monitor in (tracked(calls), fed(calls), loaded(calls, path)):
        assert records(monitor) == records(reference)
        assert (monitor.context.capacity, monitor.notices) == (reference.context.capacity, ())
    # A span has a format and ids of its own, so its records differ in those.
    assert figures(traced(calls)) == figures(reference)


def answered(at, messages):
    return Call(f"msg_{at}", "You keep the books.", messages, words(at), 100, 0, is_streamed=True)


def test_a_call_that_is_handed_over_twice_with_its_request_is_one_request():
    call = answered(0, [said("user", words("task"))])
    monitor = tracked([call])
    call.is_streamed = False
    monitor.feed(call.events[0], request=call.request)
    assert (len(monitor.to_frame()), monitor.billed.total) == (1, 107)
    assert list(monitor.conversations) == ["conversation"]


class Refused(Exception):
    status_code = 400


def refusing():
    raise Refused(OVERFLOW)
    yield


@pytest.mark.parametrize("way", ["track", "feed"])
def test_an_sdks_error_is_placed_by_its_request_and_states_the_window(way):
    monitor, call = ContextMonitor(thresholds=()), answered(0, [said("user", words("task"))])
    if way == "feed":
        monitor.feed(Refused(OVERFLOW), request=call.request)
    else:
        with pytest.raises(Refused):
            list(monitor.track(refusing(), request=call.request))
    assert (monitor.context.tokens, monitor.context.capacity) == (9000, 8000)
    list(monitor.track(call.events, request=call.request))
    assert (monitor.context.tokens, monitor.context.state) == (107, "measured")
    assert list(monitor.conversations) == ["conversation"]
