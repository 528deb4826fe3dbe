"""Builders of Anthropic and Claude Code events, and a short way to read a monitor."""

import itertools

import ctxwidget

SONNET, OPUS, HAIKU = "claude-sonnet-4-5", "claude-opus-4-6", "claude-haiku-4-5"
_serial = itertools.count()


def fed(*inputs, **options):
    """A monitor that has been fed these events and lists of events."""
    return feed(ctxwidget.ContextMonitor(**options), *inputs)


def feed(monitor, *inputs):
    for each in inputs:
        for event in each if isinstance(each, list) else [each]:
            monitor.feed(event)
    return monitor


def reading(monitor):
    return monitor.context.tokens, monitor.context.state


def figures(monitor):
    context = monitor.context
    return {
        "tokens": context.tokens,
        "prompt": context.prompt,
        "capacity": context.capacity,
        "state": context.state,
        "turn": monitor.turn.total,
        "billed": monitor.billed.total,
        "compactions": sum(each.status == "completed" for each in monitor.compactions),
    } | {
        f"compaction_{name}": getattr(last, name)
        for last in monitor.compactions[-1:]
        for name in ("status", "trigger", "pre_tokens")
    }


def usage(fresh=None, read=None, write=None, out=None, **more):
    counts = {
        "input_tokens": fresh,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": write,
        "output_tokens": out,
    }
    return {name: count for name, count in counts.items() if count is not None} | more


def body(counts, *, id=None, model=SONNET, stop="end_turn", content=()):
    return {
        "type": "message",
        "role": "assistant",
        "id": id or f"msg_{next(_serial)}",
        "model": model,
        "content": list(content),
        "stop_reason": stop,
        "usage": counts,
    }


def start(counts, **options):
    return {"type": "message_start", "message": body(counts, **{"stop": None} | options)}


def delta(counts, stop="end_turn"):
    return {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": counts}


TEXT = {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hi"}}
STOP = {"type": "message_stop"}


def stream(fresh, out, *, read=0, write=0, stop="end_turn", **options):
    """A request whose start has a provisional output of 1, and whose delta has the output alone."""
    return [start(usage(fresh, read, write, 1), **options), TEXT, delta(usage(out=out), stop), STOP]


def line(kind, session="s1", **fields):
    """A line of Claude Code's stream."""
    return {"type": kind, "session_id": session, "uuid": f"u{next(_serial)}", **fields}


def init(model=SONNET, **fields):
    return line("system", subtype="init", model=model, **fields)


def status(value, **fields):
    return line("system", subtype="status", status=value, **fields)


def partial(events, **fields):
    return [line("stream_event", event=event, **fields) for event in events]


def assistant(counts, *, parent=None, session="s1", **options):
    message = body(counts, **{"stop": None} | options)
    return line("assistant", session, message=message, parent_tool_use_id=parent)


def bucket(fresh, out, window=200_000, **more):
    return {"inputTokens": fresh, "outputTokens": out, "contextWindow": window, **more}


def result(counts, table=None, **fields):
    defaults = {"subtype": "success", "is_error": False, "num_turns": 1}
    return line("result", usage=counts, modelUsage=table or {}, **defaults | fields)


def row(kind, second=0, **fields):
    """A row of Claude Code's transcript."""
    time = f"2026-03-01T10:00:{second:02}.000Z"
    return {
        "type": kind,
        "sessionId": "s1",
        "uuid": f"u{next(_serial)}",
        "timestamp": time,
    } | fields


def prompt_row(text="Go on.", **fields):
    return row("user", message={"role": "user", "content": text}, **fields)


def answer_row(counts, *, id=None, model=SONNET, content=(), **fields):
    return row("assistant", message=body(counts, id=id, model=model, content=content), **fields)


def kinds(monitor):
    return [notice.kind for notice in monitor.notices]
