"""OpenInference's and MLflow's spans. The recorded figures are the offline server's."""

import json

import pandas as pd
import pytest
from formats.inputs import fed, loaded, reading
from opentelemetry.sdk.trace import TracerProvider

import ctxwidget


@pytest.fixture
def trace(recorded):
    return json.loads((recorded / "otel/mlflow.json").read_text())


@pytest.fixture
def rows(recorded):
    """OpenInference's spans, as the console exporter printed them."""
    text = (recorded / "otel/openinference.console.json").read_text()
    return json.loads("[" + text.replace("}\n{", "},{") + "]")


def figures(monitor):
    peaks = [each.peak for each in monitor.conversations.values()]
    return monitor.context.tokens, monitor.billed.total, monitor.overhead.total, peaks


def live(*attributes):
    """Each span is inside the one before."""
    monitor, provider = ctxwidget.ContextMonitor(), TracerProvider()
    provider.add_span_processor(monitor.span_processor())

    def start(own, *inner):
        with provider.get_tracer("test").start_as_current_span("span", attributes=own):
            if inner:
                start(*inner)

    start(*attributes)
    return monitor


def of_mlflow(kind, prompt=None):
    usage = {"mlflow.chat.tokenUsage": json.dumps({"input_tokens": prompt, "output_tokens": 5})}
    return {"mlflow.spanType": json.dumps(kind)} | (usage if prompt else {})


@pytest.mark.parametrize(
    ("name", "expected"),
    [("mlflow.json", (53, 41 + 144 + 53 + 10, 10, [53, 144, 10])),
     ("openinference.otlp.json", (48, 36 + 144 + 48 + 10, 10, [48, 144, 10])),
     ("openinference.console.json", (48, 238, 10, [48, 144, 10]))],
)  # fmt: skip
def test_an_agent_with_a_subagent_and_a_judge(recorded, name, expected):
    monitor = ctxwidget.load(recorded / "otel" / name)
    assert (figures(monitor), monitor.notices) == (expected, ())
    assert list(monitor.conversations)[1:] == ["clerk", "evaluator"]
    assert {"tools", "user", "tool_call", "tool_result"} <= set(monitor.breakdown().kind)


@pytest.mark.parametrize("form", ["object", "columns", "lines"])
def test_a_table_of_spans_with_the_newest_first(rows, tmp_path, form):
    table = pd.json_normalize(rows[::-1])
    table["start_time"], table["end_time"] = map(pd.to_datetime, (table.start_time, table.end_time))
    if form == "object":
        monitor = fed(table)
    else:
        options = {"orient": "records", "lines": True} if form == "lines" else {}
        table.to_json(tmp_path / "spans.json", date_format="iso", date_unit="us", **options)
        monitor = ctxwidget.load(tmp_path / "spans.json")
    assert (figures(monitor), monitor.notices) == ((48, 238, 10, [48, 144, 10]), ())


def test_messages_give_the_breakdown_unless_some_are_lost_or_hidden():
    asked = {
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.contents.0.message_content.text": "When?",
        "llm.input_messages.1.message.role": "assistant",
        "llm.input_messages.1.message.tool_calls.0.tool_call.id": "c",
        "llm.input_messages.1.message.tool_calls.0.tool_call.function.name": "look",
        "llm.input_messages.2.message.role": "tool",
        "llm.input_messages.2.message.tool_call_id": "c",
        "llm.input_messages.2.message.content": "At noon. " * 30,
        "llm.token_count.prompt": 100,
        "llm.token_count.completion": 5,
    }
    parts = live(asked).breakdown()
    assert (parts.kind[0], parts.tool[0]) == ("tool_result", "look")
    hidden = asked | {"llm.input_messages.2.message.content": "__REDACTED__"}
    for attributes in (hidden, dict(list(asked.items())[2:])):
        monitor = live(attributes)
        assert monitor.context.tokens == 105
        assert set(monitor.breakdown().kind) <= {"unattributed"}


@pytest.mark.parametrize(
    ("spans", "expected"),
    [([("CHAIN", 100), ("AGENT", 100), ("CHAT_MODEL", 100), ("LLM", 100)], (105, "measured")),
     ([("UNKNOWN", 100)], (105, "measured")),
     ([("CHAIN", 100), ("AGENT", 100)], (105, "upper_bound")),
     ([("EMBEDDING", 100)], (None, "unknown"))],
)  # fmt: skip
def test_counts_that_mlflow_repeats_are_billed_once(spans, expected):
    monitor = live(*(of_mlflow(*each) for each in spans))
    assert (reading(monitor), monitor.billed.total, monitor.notices) == (expected, 105, ())


def test_a_row_of_search_traces_has_the_session(trace):
    monitor = fed({**trace["info"], "spans": trace["data"]["spans"]})
    assert (monitor.main, monitor.billed.total) == ("harbour", 248)


def test_a_traces_total_is_a_bill_and_no_context(trace, tmp_path):
    trace["data"]["spans"] = []
    monitor = loaded(tmp_path, trace)
    assert (reading(monitor), monitor.billed.total) == ((None, "unknown"), 248)
    assert [each.kind for each in monitor.notices] == ["unlisted_requests"]


def test_a_file_of_spans_with_no_request_says_so(rows, tmp_path):
    others = [each for each in rows if each["attributes"]["openinference.span.kind"] != "LLM"]
    assert [each.kind for each in loaded(tmp_path, *others).notices] == ["empty_log"]


def test_a_span_that_lost_its_counts_to_the_sdks_limit_names_the_setting():
    messages = {f"llm.input_messages.{at}.message.role": "user" for at in range(200)}
    monitor = live({"llm.token_count.prompt": 900} | messages | {"openinference.span.kind": "LLM"})
    [notice] = monitor.notices
    assert (notice.is_gap, "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in notice.message) == (True, True)
