"""Cache misses where the request or the response says something about the cache."""

import pytest
from traffic import body, fed, usage

import ctxwidget

TASK = [{"role": "user", "content": "Read the report."}]
MORE = [*TASK, {"role": "assistant", "content": "Done."}, {"role": "user", "content": "And now?"}]


def response(number, prompt, read, *, model="gpt-5.6-sol", write=None, **more):
    details = {"cached_tokens": read, "cache_write_tokens": write}
    counts = {"input_tokens": prompt, "output_tokens": 4, "input_tokens_details": details}
    return {"object": "response", "id": f"r{number}", "model": model, "usage": counts, **more}


def causes(monitor):
    return list(monitor.cache_misses().cause)


@pytest.mark.parametrize(
    ("stated", "cause"),
    [
        ("tools_changed", "tools_changed"),
        ("messages_changed", "history_edited"),
        ("unavailable", "unknown"),
    ],
)
def test_anthropic_names_the_cause(stated, cause, tmp_path):
    diagnosed = {"diagnostics": {"cache_miss_reason": {"type": stated}}}
    monitor = fed(body(usage(2, 0, 8000, 1)), body(usage(2, 0, 8200, 1)) | diagnosed)
    monitor.save(tmp_path / "run.jsonl")
    assert causes(monitor) == causes(ctxwidget.load(tmp_path / "run.jsonl")) == [cause]


@pytest.mark.parametrize(
    ("stated", "cause"),
    [("prompt_cache_key_changed", "settings_changed"), ("context_compacted", "compaction")],
)
def test_openai_names_the_cause(stated, cause):
    diagnosis = {"type": "cache_miss", "reason": stated}
    second = response(2, 8200, 0, write=8200, prompt_cache_diagnostics=diagnosis)
    assert causes(fed(response(1, 8000, 0, write=8000), second)) == [cause]


def test_another_tier_has_another_cache():
    second = response(2, 8200, 0, write=8200, service_tier="flex")
    assert causes(fed(response(1, 8000, 0, write=8000), second)) == ["settings_changed"]


@pytest.mark.parametrize(
    ("model", "settings", "cause"),
    [
        ("gpt-5.6-sol", {}, "expired"),
        ("gpt-5.6-sol", {"prompt_cache_options": {"ttl": "12h"}}, "unknown"),
        ("gpt-5.1", {}, "expired"),
        ("gpt-5.1", {"prompt_cache_retention": "24h"}, "unknown"),
        ("a-model-with-no-stated-lifetime", {}, "unknown"),
    ],
)
def test_a_miss_after_two_hours_is_expiry_only_past_a_known_lifetime(
    model, settings, cause, monkeypatch
):
    monitor = ctxwidget.ContextMonitor()
    for number, (history, read) in enumerate([(TASK, 7936), (MORE, 0)]):
        monkeypatch.setattr("time.time", lambda number=number: 1_800_000_000 + 7200 * number)
        request = {"model": model, "input": history, **settings}
        monitor.feed(response(number, 8000 + number, read, model=model), request=request)
    assert causes(monitor) == [cause]


def test_only_the_marked_part_of_an_explicit_cache_can_be_missed():
    explicit = {"prompt_cache_options": {"mode": "explicit"}}
    calls = [(20_000, 9000), (30_000, 9000), (40_000, 0)]
    monitor = fed([response(n, *call, **explicit) for n, call in enumerate(calls)])
    assert list(monitor.cache_misses().tokens) == [9000]


@pytest.mark.parametrize("has_body", [True, False])
def test_what_follows_geminis_named_cache_is_no_miss(has_body):
    monitor, contents = ctxwidget.ContextMonitor(), []
    for number in range(3):
        contents.append({"role": "user", "parts": [{"text": f"Chapter {number}?"}]})
        counts = {"promptTokenCount": 20_000 + 4000 * number, "cachedContentTokenCount": 15_000}
        answer = {
            "responseId": f"g{number}",
            "modelVersion": "gemini-2.5-flash",
            "usageMetadata": counts,
            "candidates": [{"finishReason": "STOP"}],
        }
        request = {"contents": contents, "cachedContent": "cachedContents/novel"}
        monitor.feed(answer, request=request if has_body else None)
    assert (monitor.billed.requests, len(monitor.conversations), causes(monitor)) == (3, 1, [])


def test_a_gateway_that_reports_no_writes_does_not_make_claudes_cache_automatic():
    marked = {"type": "text", "text": "The rules.", "cache_control": {"type": "ephemeral"}}
    monitor, model = ctxwidget.ContextMonitor(), "anthropic/claude-sonnet-4.5"
    for number, history in enumerate([TASK, MORE]):
        counts = {
            "prompt_tokens": 20_000 + number,
            "completion_tokens": 1,
            "prompt_tokens_details": {"cached_tokens": 5000},
        }
        answer = {"object": "chat.completion", "id": f"c{number}", "choices": [], "usage": counts}
        messages = [{"role": "system", "content": [marked]}, *history]
        monitor.feed(answer, request={"model": model, "messages": messages})
    assert (monitor.billed.requests, len(monitor.conversations), causes(monitor)) == (2, 1, [])
