"""Small inputs in each wire format, and ways to put them through a monitor."""

import json

import ctxwidget


def fed(*events):
    monitor = ctxwidget.ContextMonitor()
    for event in events:
        monitor.feed(event)
    return monitor


def tracked(*events):
    monitor = ctxwidget.ContextMonitor()
    assert list(monitor.track(iter(events))) == list(events)
    return monitor


def loaded(folder, *events):
    path = folder / "input.jsonl"
    path.write_text("".join(json.dumps(event) + "\n" for event in events), encoding="utf-8")
    return ctxwidget.load(path)


def reading(monitor):
    return monitor.context.tokens, monitor.context.state


def split(usage):
    return usage.input, usage.cache_read, usage.cache_write, usage.output


def advice(monitor):
    return " ".join(notice.message for notice in monitor.notices)


def chat_usage(prompt, output, **more):
    return {"prompt_tokens": prompt, "completion_tokens": output, **more}


def chat(id, usage, **more):
    choice = {"message": {"role": "assistant", "content": "Hi."}, "finish_reason": "stop"}
    return {"id": id, "object": "chat.completion", "choices": [choice], "usage": usage, **more}


def chat_chunk(id, delta=None, finish=None, **more):
    choices = [] if delta is None and finish is None else [{"delta": delta or {}}]
    for choice in choices:
        choice["finish_reason"] = finish
    return {"id": id, "object": "chat.completion.chunk", "model": "m", "choices": choices, **more}


def response(id, prompt=None, output=None, items=("message",), status="completed", **more):
    usage = None if prompt is None else {"input_tokens": prompt, "output_tokens": output}
    output_items = [{"type": kind} for kind in items]
    body = {"id": id, "object": "response", "status": status, "output": output_items}
    return body | {"usage": usage} | more


def response_event(stage, body):
    return {"type": f"response.{stage}", "response": body}


def response_created(id):
    return response_event("created", response(id, items=(), status="in_progress"))


def response_item(stage, kind):
    return {"type": f"response.output_item.{stage}", "item": {"type": kind}}


def gemini(id, finish=None, part=None, **counts):
    candidate = {"content": {"parts": [part or {"text": "Hi."}]}}
    body = {"candidates": [candidate | ({"finishReason": finish} if finish else {})]}
    usage = {f"{name}TokenCount": count for name, count in counts.items()}
    return body | ({"responseId": id} if id else {}) | ({"usageMetadata": usage} if usage else {})


def bedrock_stream(prompt, output, start=None, stop="end_turn"):
    return [
        {"messageStart": {"role": "assistant"}},
        {"contentBlockStart": {"start": start or {}}},
        {"contentBlockDelta": {"delta": {"text": "Hi."}}},
        {"messageStop": {"stopReason": stop}},
        {"metadata": {"usage": {"inputTokens": prompt, "outputTokens": output}}},
    ]


def ollama(done, message=None, **more):
    return {"model": "qwen3", "message": message or {"content": "Hi."}, "done": done, **more}


def status_line(session, prompt, output, model="claude-sonnet-5", size=200_000):
    usage = None if prompt is None else {"input_tokens": prompt, "output_tokens": output}
    context = {"context_window_size": size, "current_usage": usage, "total_input_tokens": 999}
    return {"session_id": session, "model": {"id": model}, "context_window": context}


def codex_row(kind, **payload):
    return {"timestamp": "2026-03-01T10:00:00Z", "type": kind, "payload": payload}


def codex_count(last, total, window=100_000):
    def counts(pair):
        return {"input_tokens": pair[0], "output_tokens": pair[1]}

    info = {"last_token_usage": counts(last), "total_token_usage": counts(total)}
    return codex_row("event_msg", type="token_count", info=info | {"model_context_window": window})


def span(id, operation, times, parent=None, usage=None, trace="t", error=False, **named):
    """`named` are `gen_ai.` attributes, with two underscores for a dot."""
    values = {name.replace("__", "."): value for name, value in named.items()}
    values |= {"operation.name": operation} if operation else {}
    values |= dict(zip(("usage.input_tokens", "usage.output_tokens"), usage or (), strict=False))
    attributes = [
        {
            "key": f"gen_ai.{name}",
            "value": {"intValue" if type(v) is int else "stringValue": str(v)},
        }
        for name, v in values.items()
    ]
    start, end = (str((1_800_000_000 + second) * 10**9) for second in times)
    return {
        "traceId": trace,
        "spanId": id,
        "parentSpanId": parent or "",
        "startTimeUnixNano": start,
        "endTimeUnixNano": end,
        "attributes": attributes,
        "status": {"code": 2} if error else {},
    }


def export(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}
