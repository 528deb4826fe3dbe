"""Runs whose every size is known: a word is a token, and the caller states what the cache did."""

import itertools

import ctxwidget

MODEL = "claude-sonnet-4-5"
# US dollars a million tokens, chosen so that a cost can be worked out by eye.
PRICES = {
    MODEL: {"input": 10, "cache_read": 1, "cache_write": 20, "cache_write_1h": 30, "output": 100}
}
MARK = {"cache_control": {"type": "ephemeral"}}
OPENING, REPLY = 3000, 20
_ids = itertools.count()


def words(count, word="mill"):
    return " ".join([word] * count)


def answer(fresh, read=0, written=0):
    usage = {
        "input_tokens": fresh,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "output_tokens": REPLY,
    }
    message = {"type": "message", "role": "assistant", "model": MODEL, "content": []}
    return message | {"id": f"msg_{next(_ids)}", "stop_reason": "tool_use", "usage": usage}


def step(number, size, word):
    call = {"type": "tool_use", "id": f"c{number}", "name": "read", "input": {"page": number}}
    result = {"type": "tool_result", "tool_use_id": f"c{number}", "content": words(size, word)}
    return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]


def agent(*results, cached=False, texts=None, missed=(), **options):
    """One request more than there are results. The prompt grows by each result's size, in all.

    `missed` has the numbers of the requests that find nothing in the cache.
    """
    monitor = ctxwidget.ContextMonitor(**{"prices": PRICES} | options)
    tools = [{"name": name, "input_schema": {"type": "object"}} for name in ("read", "idle")]
    mark = MARK if cached else {}
    system = [{"type": "text", "text": words(OPENING - 500), **mark}]
    messages, prompt, before = [{"role": "user", "content": "Find the deed."}], OPENING, 0
    for number, size in enumerate((*results, 0), 1):
        read = 0 if number in missed else before
        counts = answer(0, read, prompt - read) if cached else answer(prompt)
        request = {"model": MODEL, "system": system, "tools": tools, "messages": messages, **mark}
        monitor.feed(counts, request=request)
        word = texts[number - 1] if texts and size else "abcdefgh"[number % 8] + "ill"
        messages = messages + step(number, size, word) if size else messages
        before, prompt = prompt, prompt + size
    return monitor


def prompts(monitor):
    frame = monitor.to_frame()
    return list(frame["billed"] - frame["output"])
