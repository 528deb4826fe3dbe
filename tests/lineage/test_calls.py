"""A call's record: what its request states, its contents, and how it ends."""

import gc
import json
import weakref

import pytest

from ctxwidget import ContextMonitor

HI = [{"role": "user", "content": "Hi."}]


def latest(kernel):
    return list(kernel.monitor._meter.ledger.requests())[-1]


@pytest.mark.parametrize(
    ("host", "venue"),
    [
        ("api.example", "api"),
        ("localhost.example", "api"),
        ("localhost", "loopback"),
        ("127.0.0.2", "loopback"),
        ("::1", "loopback"),
    ],
)
def test_venue(plain, host, venue):
    plain.begin({"model": "m", "messages": HI}, host=host)
    assert latest(plain).venue == venue


@pytest.mark.parametrize(
    ("path", "fields", "threshold"),
    [
        ("/v1/messages", {"edits": [{"type": "compact_20260112"}]}, 150_000),
        ("/v1/messages", {"edits": [{"type": "compact_1", "trigger": {"value": 60_000}}]}, 60_000),
        ("/v1/messages", {"edits": [{"type": "clear_tool_uses", "trigger": {"value": 9}}]}, None),
        ("/v1/responses", [{"type": "compaction", "compact_threshold": 80_000}], 80_000),
    ],
)
def test_a_stated_threshold(plain, path, fields, threshold):
    body = {"model": "m", "messages": HI, "input": "Hi.", "context_management": fields}
    plain.begin(body, path=path)
    assert plain.monitor.context.threshold == threshold


def test_a_stated_window(plain):
    plain.begin({"model": "m", "messages": HI, "options": {"num_ctx": 4096}}, path="/api/chat")
    assert plain.monitor.context.capacity == 4096


@pytest.mark.parametrize("body", [b"", b"\x1f\x8b\x08"])
def test_a_body_that_cannot_be_seen_is_still_billed(plain, body):
    plain.answer(plain.begin(body), tokens=70)
    assert plain.monitor.context.tokens == plain.monitor.billed.total == 70


def test_a_form_is_no_request(plain):
    assert plain.begin(b"name=x&answer=y", path="/survey/responses") is None


def test_half_a_surrogate_pair_in_a_message(plain):
    history = [{"role": "user", "content": "cut \ud83d here"}]
    history.append(plain.ask(history))
    plain.chat(history)
    assert plain.pattern == "aa"


def test_abort_ends_only_a_request_in_flight(plain):
    call = plain.send(HI)
    call.end("cancelled")
    assert latest(plain).status == "cancelled"
    reply = plain.answer(call)
    call.end("cancelled")
    assert latest(plain).status == "completed"
    plain.chat([*HI, reply], thread="new")
    assert plain.pattern == "aa"


def test_a_bad_event_is_counted_and_not_raised(plain):
    monitor, plain.monitor = plain.monitor, ContextMonitor()
    call = plain.send(HI)
    call.feed_json(b"{")
    plain.answer(call, tokens=70)
    assert (plain.monitor.faults, plain.monitor.billed.total) == (1, 70)
    plain.monitor = monitor


def test_nothing_outlives_the_monitor(plain):
    plain.chat([], 2)
    ledger = weakref.ref(plain.monitor._meter.ledger)
    plain.monitor = ContextMonitor()
    gc.collect()
    assert ledger() is None


def test_no_text_is_kept(plain):
    word = "".join(["xylo", "phone"])
    plain.ask([{"role": "user", "content": word * 500}], calls=["read"], task=word * 3, system=word)
    plain.ask(word, says=word * 2)
    seen, queue = set(), [plain.monitor._meter]
    while queue:
        each = queue.pop()
        if id(each) not in seen and not callable(each):
            seen.add(id(each))
            assert not isinstance(each, str | bytes | bytearray) or word not in str(each)
            queue += gc.get_referents(each)
    assert len(seen) > 100


def test_contents_stay_exact_and_small_under_constant_change(plain):
    history = [{"role": "user", "content": "Fix it."}]
    for step in range(120):
        if step > 3:
            history[-7]["content"] = "[cleared]"
        plain.work(history, system=f"You fix bugs, and are careful about it. Step {step}.")
    kinds = ["tools", "system", "user", *["tool_call", "tool_result"] * 119]
    assert [item.kind for item in plain.items()] == kinds
    assert [item.size < 10 for item in plain.items()[4::2]] == [True] * 116 + [False] * 3
    ledger = plain.monitor._meter.ledger
    assert max(len(request.contents.ranges) for request in ledger.requests()) <= 48
    assert len(ledger.main.items) < 6 * len(kinds)


class Chain:
    """Responses calls that leave the history to the server."""

    def __init__(self, kernel):
        self.kernel = kernel
        self.count = 0

    def send(self, given, **fields):
        return self.kernel.begin({"model": "m", "input": given, **fields}, path="/v1/responses")

    def ask(self, given, output=None, **fields):
        self.count += 1
        text = {"type": "output_text", "text": self.kernel.prose()}
        response = {
            "id": f"resp_{self.count}",
            "object": "response",
            "status": "completed",
            "output": output or [{"type": "message", "role": "assistant", "content": [text]}],
            "usage": {"input_tokens": 100, "output_tokens": 40},
        }
        self.send(given, **fields).feed_json(json.dumps(response).encode())
        return response["id"]

    def kinds(self, number=-1):
        return [item.kind for item in self.kernel.items(number)]


@pytest.fixture
def chain(plain):
    return Chain(plain)


def test_a_chain_has_whole_contents(chain):
    call = {"type": "function_call", "call_id": "c", "name": "read", "arguments": "{}"}
    tools = [{"type": "function", "name": "read"}]
    given = [{"role": "developer", "content": "Stay."}, *HI]
    first = chain.ask(given, [call], instructions="Once.", tools=tools)
    result = {"type": "function_call_output", "call_id": "c", "output": "x"}
    second = chain.ask([result], previous_response_id=first, instructions="Again.", tools=tools)
    chain.ask("More.", previous_response_id=second)
    assert chain.kinds(1) == ["tools", "system", "system", "user", "tool_call", "tool_result"]
    assert chain.kinds() == ["system", "user", "tool_call", "tool_result", "assistant", "user"]
    assert chain.kernel.items()[3].tool == "read"
    assert (chain.kernel.pattern, chain.kernel.drops) == ("aaa", [])


def test_branches_of_a_chain_are_separate_and_a_retry_is_not(chain):
    root = chain.ask("Hi.")
    chain.send("Left.", previous_response_id=root).refuse(b"")
    left = chain.ask("Left.", previous_response_id=root)
    chain.send("Right.", previous_response_id=root).refuse(b"")
    right = chain.ask("Right.", previous_response_id=root)
    chain.ask("On.", previous_response_id=left)
    chain.ask("On.", previous_response_id=right)
    assert (chain.kernel.pattern, chain.kernel.drops) == ("aaabbab", [])
    assert chain.kernel.items(-1)[:2] == chain.kernel.items(-2)[:2]


def test_a_chain_begun_unseen_is_not_whole(chain):
    first = chain.ask("Hi.", previous_response_id="resp_unseen")
    chain.send("On.", previous_response_id=first)
    assert not latest(chain.kernel).contents.is_whole
    assert chain.kernel.pattern == "aa"


def test_a_chain_goes_on_from_a_response_that_was_fed(chain):
    usage = {"input_tokens": 5, "output_tokens": 40}
    chain.kernel.monitor.feed({"id": "fed", "object": "response", "output": [], "usage": usage})
    chain.ask("On.", previous_response_id="fed")
    assert chain.kernel.pattern == "aa"
    assert chain.kernel.items()[0][:2] == ("assistant", 40)


def test_a_servers_conversation_id_links_requests(chain):
    for name in ("conv_1", "conv_2", {"id": "conv_1"}):
        chain.ask("Hi.", conversation=name)
    assert (chain.kernel.pattern, chain.kinds()) == ("aba", ["user", "assistant", "user"])


def test_a_servers_compaction_cuts_the_chain_and_is_not_inferred(chain):
    answer = {"type": "message", "role": "assistant", "content": "Done."}
    first = chain.ask("Hi.")
    output = [{"type": "compaction", "encrypted_content": "abc"}, answer]
    second = chain.ask("More.", output, previous_response_id=first)
    chain.ask("On.", previous_response_id=second)
    assert chain.kinds() == ["summary", "assistant", "user"]
    assert [each.inferred for each in chain.kernel.monitor.compactions] == [False]


def test_ollamas_context_tokens_link_requests(plain):
    done = {"model": "m", "response": "Hello.", "done": True, "prompt_eval_count": 5}
    plain.begin({"model": "m", "prompt": "Hi."}, path="/api/generate").feed(
        {**done, "context": [4]}
    )
    plain.begin({"model": "m", "prompt": "On.", "context": [4]}, path="/api/generate")
    assert [item.kind for item in plain.items()] == ["user", "assistant", "user"]
    assert (plain.pattern, plain.drops) == ("aa", [])
