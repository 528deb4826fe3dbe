import json
import random
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from ctxwidget import ContextMonitor
from ctxwidget.recording.labels import current_label
from ctxwidget.recording.recorder import Sent, recorder_of

WORDS = ["amber", "basil", "cedar", "delta", "ember", "fjord", "grove", "heron", "kelp", "lotus"]


class Kernel:
    """Plays both ends of Chat Completions calls, with no network and no SDK."""

    def __init__(self, monitor, *, streams):
        self.monitor = monitor
        self.streams = streams
        self._numbers = count(1)
        self._random = random.Random(0)
        self._threads = {}

    def cell(self):
        recorder_of(self.monitor._meter).begin_execution()

    def prose(self, words=30):
        return " ".join(self._random.choices(WORDS, k=words))

    def begin(self, body, *, path="/v1/chat/completions", thread=None, host="api.example"):
        """Send from the thread with this name, or from a new one each time if it is "new"."""
        meter = self.monitor._meter
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        label = current_label(meter)

        def send():
            call = recorder_of(meter).open("watched", label)
            return call if call.begin(Sent(data, host, path)) else None

        if thread is None:
            return send()
        if thread == "new":
            with ThreadPoolExecutor(1) as pool:
                return pool.submit(send).result()
        if thread not in self._threads:
            self._threads[thread] = ThreadPoolExecutor(1)
        return self._threads[thread].submit(send).result()

    def send(self, messages, *, system=None, tools=(), thread=None, **settings):
        body = {"model": "gpt-4o", **settings}
        body["messages"] = [{"role": "system", "content": system}] * bool(system) + list(messages)
        if tools:
            body["tools"] = [{"type": "function", "function": {"name": name}} for name in tools]
        return self.begin(body, thread=thread)

    def answer(self, call, *, says=None, calls=(), task=None, tokens=100, output=0):
        """Answer with a prompt of `tokens`, and give the message to append."""
        message = {"role": "assistant", "content": says or (None if calls else self.prose())}
        if calls:
            arguments = json.dumps({"task": task} if task else {})
            message["tool_calls"] = [
                {
                    "id": f"call_{next(self._numbers)}",
                    "type": "function",
                    "function": {"name": name, "arguments": arguments},
                }
                for name in calls
            ]
        ending = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
        usage = {"prompt_tokens": tokens, "completion_tokens": output}
        head = {"id": f"chatcmpl-{next(self._numbers)}", "model": "gpt-4o"}
        if self.streams:
            head["object"] = "chat.completion.chunk"
            started = [
                {**each, "index": at, "function": {**each["function"], "arguments": ""}}
                for at, each in enumerate(message.get("tool_calls", ()))
            ]
            events = [
                {**head, "choices": [{"index": 0, "delta": {"tool_calls": started or None}}]},
                {**head, "choices": [{**ending, "delta": {}}]},
                {**head, "choices": [], "usage": usage},
            ]
        else:
            choices = [{**ending, "message": message}]
            events = [{**head, "object": "chat.completion", "choices": choices, "usage": usage}]
        for event in events:
            call.feed_json(json.dumps(event).encode())
        call.end()
        return message

    def ask(self, messages, *, says=None, calls=(), task=None, tokens=100, **request):
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        call = self.send(messages, **request)
        return self.answer(call, says=says, calls=calls, task=task, tokens=tokens)

    def chat(self, history, turns=1, **request):
        """Add so many questions and their answers to `history`."""
        for _ in range(turns):
            history.append({"role": "user", "content": self.prose()})
            history.append(self.ask(history, **request))
        return history

    def work(self, history, steps=1, **request):
        """Add so many tool calls and their results to `history`."""
        request = {"system": "You fix bugs.", "tools": ["read"], "calls": ["read"], **request}
        for _ in range(steps):
            history += self.with_results(self.ask(history, **request))
        return history

    def with_results(self, reply):
        results = [
            {"role": "tool", "tool_call_id": call["id"], "content": self.prose(200)}
            for call in reply["tool_calls"]
        ]
        return [reply, *results]

    @property
    def pattern(self):
        """A letter for each request, the same for those of one conversation: "aaba"."""
        keys = [request.conversation for request in self.monitor._meter.ledger.requests()]
        letters = {key: chr(ord("a") + at) for at, key in enumerate(dict.fromkeys(keys))}
        return "".join(letters[key] for key in keys)

    @property
    def drops(self):
        every = [
            each for found in self.monitor.conversations.values() for each in found.compactions
        ]
        return [each.trigger for each in every if each.inferred]

    @property
    def tree(self):
        return {each.name: each.parent for each in self.monitor.conversations.values()}

    def items(self, number=-1):
        ledger = self.monitor._meter.ledger
        request = list(ledger.requests())[number]
        table = ledger.histories[request.conversation].items
        return [table[position] for position in request.contents.positions()]

    def close(self):
        for pool in self._threads.values():
            pool.shutdown()


def _kernel(*, streams):
    kernel = Kernel(ContextMonitor(), streams=streams)
    kernel.cell()
    yield kernel
    kernel.close()
    assert kernel.monitor.faults == 0


@pytest.fixture(params=["whole", "streamed"])
def kernel(request):
    """A stream shows the monitor less of each reply, so most scenarios are played both ways."""
    yield from _kernel(streams=request.param == "streamed")


@pytest.fixture
def plain():
    yield from _kernel(streams=False)
