import pytest
from formats.inputs import export, fed, loaded, reading, span, split
from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import ctxwidget
from ctxwidget.offline import Reply, ToolCall


@pytest.fixture(params=["one export", "a line each", "fed as they end"])
def read(request, tmp_path):
    """The same spans, in each of the ways in which they arrive."""

    def read(*spans):
        if request.param == "one export":
            return fed(export(*spans))
        if request.param == "a line each":
            return loaded(tmp_path, *map(export, reversed(spans)))
        return fed(*map(export, sorted(spans, key=lambda each: each["endTimeUnixNano"])))

    return read


def names(monitor):
    return list(monitor.conversations)


@pytest.mark.parametrize(
    "counts",
    [
        {"input_tokens": 100, "output_tokens": 5, "cache_read__input_tokens": 60}
        | {"cache_creation__input_tokens": 30},
        {"prompt_tokens": 100, "completion_tokens": 5, "cache_read_input_tokens": 60}
        | {"cache_creation_input_tokens": 30},
        {"input_tokens": 100, "output_tokens": 5, "cache_read_input_tokens": 60}
        | {"cache_write__input_tokens": 30},
    ],
)
def test_each_spelling(counts):
    attributes = {f"usage__{name}": count for name, count in counts.items()}
    assert split(fed(export(span("a", "chat", (0, 1), **attributes))).billed) == (10, 60, 30, 5)


def test_time_orders_the_requests_and_an_agents_sum_is_ignored(read):
    monitor = read(
        span("b", "generate_content", (5, 6), "step", (20, 2)),
        span("agent", "invoke_agent", (0, 9), None, (30, 3)),
        span("step", None, (4, 7), "agent", (20, 2)),
        span("a", "text_completion", (1, 2), "agent", (10, 1)),
        span("tool", "execute_tool", (2, 3), "agent"),
        span("vectors", "embeddings", (7, 8), "agent", (999, 0)),
    )
    assert (reading(monitor), monitor.turn.total, monitor.billed.total) == (
        (22, "measured"),
        33,
        33 + 999,
    )


def test_nested_request_spans_are_one_request(read):
    monitor = read(
        span("outer", "chat", (0, 9), None, (10, 1)),
        span("between", None, (1, 8), "outer"),
        span("inner", "chat", (2, 7), "between", (10, 1)),
    )
    assert (reading(monitor), monitor.billed.requests) == ((11, "measured"), 1)


def test_an_inner_span_without_counts_leaves_the_request_to_the_outer(read):
    monitor = read(
        span("outer", "chat", (0, 9), None, (10, 1)), span("in", "chat", (1, 8), "outer")
    )
    assert (reading(monitor), monitor.billed.total) == ((11, "measured"), 11)


def test_a_span_below_lends_its_id_model_and_cache(read):
    named = {"response__id": "r", "response__model": "m", "usage__cache_read_input_tokens": 8}
    monitor = read(
        span("outer", "chat", (0, 9), None, (10, 1)),
        span("inner", None, (1, 8), "outer", (10, 1), **named),
        span("copy", "chat", (10, 11), None, (10, 1), **named),
    )
    assert (split(monitor.billed), monitor.context.model) == ((2, 8, None, 1), "m")


def test_a_span_that_comes_late_is_billed_and_is_not_the_latest():
    monitor = fed(
        export(span("b", "chat", (5, 6), None, (20, 2))),
        export(span("a", "chat", (1, 2), None, (10, 1))),
    )
    assert (reading(monitor), monitor.billed.total) == ((22, "measured"), 33)


def test_an_export_sent_twice_is_billed_once():
    spans = export(
        span("a", "chat", (1, 2), None, (10, 1)), span("b", "chat", (3, 4), None, (20, 2))
    )
    monitor = fed(spans, spans)
    assert (reading(monitor), monitor.billed.total) == ((22, "measured"), 33)


def test_a_failed_span_is_stale(read):
    monitor = read(span("a", "chat", (1, 2), None, (10, 1)), span("b", "chat", (3, 4), error=True))
    assert reading(monitor) == (11, "stale")


@pytest.mark.parametrize("parent", ["tool", "lead"])
def test_a_subagent_never_moves_the_main_gauge(parent):
    spans = export(
        span("lead", "invoke_agent", (0, 9)),
        span("a", "chat", (1, 2), "lead", (10, 1)),
        span("tool", "execute_tool", (2, 8), "lead", tool__name="ask"),
        span("helper", "invoke_agent", (3, 7), parent, agent__name="reader"),
        span("b", "chat", (4, 5), "helper", (500, 5)),
    )
    monitor = fed(spans)
    assert (reading(monitor), monitor.billed.total) == ((11, "measured"), 516)
    assert names(monitor) == ["main", "reader"]


def test_an_agent_inside_one_that_makes_no_request_is_no_subagent():
    spans = export(
        span("server", "invoke_agent", (0, 9)),
        span("agent", "invoke_agent", (1, 8), "server"),
        span("a", "chat", (2, 3), "agent", (10, 1)),
    )
    assert reading(fed(spans)) == (11, "measured")


def test_the_main_conversation_is_the_first_of_the_latest_trace(read):
    monitor = read(
        span("a", "chat", (1, 2), None, (10, 1), "t1", conversation__id="old"),
        span("b", "chat", (3, 4), None, (20, 2), "t2", conversation__id="new"),
        span("c", "chat", (5, 6), None, (5, 1), "t2", conversation__id="title"),
    )
    assert (reading(monitor), names(monitor)) == ((22, "measured"), ["old", "new", "title"])


def test_spans_that_are_each_others_parents():
    monitor = fed(export(span("a", "chat", (1, 2), "b", (10, 1)), span("b", None, (0, 3), "a")))
    assert monitor.billed.total == 11


def test_a_bad_count_in_a_file_names_its_line_and_attribute(tmp_path):
    good, bad = span("a", "chat", (1, 2), None, (10, 1)), span("b", "chat", (3, 4), None, (-1, 1))
    with pytest.raises(ctxwidget.FormatError, match=r"2.*gen_ai\.usage\.input_tokens"):
        loaded(tmp_path, export(good), export(bad))


@pytest.fixture
def live():
    monitor, provider, exporter = (
        ctxwidget.ContextMonitor(),
        TracerProvider(),
        InMemorySpanExporter(),
    )
    provider.add_span_processor(monitor.span_processor())
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    yield monitor, provider, exporter
    assert provider.force_flush()
    provider.shutdown()
    assert monitor.faults == 0


def test_the_processor_shows_a_request_in_flight_and_its_failure(live):
    monitor, provider, _ = live
    tracer, chat = provider.get_tracer("test"), {"gen_ai.operation.name": "chat"}
    with tracer.start_as_current_span("outer", attributes=chat) as outer:
        assert reading(monitor) == (None, "updating")
        with tracer.start_as_current_span("inner", attributes=chat) as inner:
            for each in (inner, outer):
                each.set_attribute("gen_ai.usage.input_tokens", 10)
    assert (reading(monitor), monitor.billed.requests) == ((10, "measured"), 1)
    with pytest.raises(TimeoutError), tracer.start_as_current_span("chat", attributes=chat):
        raise TimeoutError
    assert reading(monitor) == (10, "stale")


def test_the_processor_sees_attributes_that_are_set_after_the_start(live):
    monitor, provider, _ = live
    tracer = provider.get_tracer("test")
    with tracer.start_as_current_span("tool") as tool:
        tool.set_attributes({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "ask"})
        with tracer.start_as_current_span("chat") as chat:
            chat.set_attributes({"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 9})
    assert (names(monitor), monitor.billed.total) == (["main", "ask"], 9)


@pytest.mark.slow
def test_a_real_instrumentation_live_exported_and_as_objects(live, serve):
    from pydantic_ai import Agent, InstrumentationSettings
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    def answer(request):
        prompt = 500 if not request.tools else 20 if request.step else 10
        calls = [ToolCall("ask")] if prompt == 10 else []
        usage = {"input": prompt - 4, "cache_read": 4, "cache_write": 0, "output": 1}
        return Reply("Hi.", calls, usage=usage)

    async def ask() -> str:
        return (await reader.run("Read.")).output

    monitor, provider, exporter = live
    api = OpenAIProvider(base_url=f"{serve(answer).url}/v1", api_key="dummy")
    model = OpenAIChatModel("gpt-4.1", provider=api)
    lead, reader = Agent(model, tools=[ask], name="lead"), Agent(model, name="reader")
    lead.instrument = reader.instrument = InstrumentationSettings(tracer_provider=provider)
    lead.run_sync("Go.")

    spans = exporter.get_finished_spans()
    for each in (monitor, fed(MessageToDict(encode_spans(spans)))):
        assert (reading(each), each.turn.total) == ((21, "measured"), 32)
        assert (each.billed.total, each.billed.cache_read, names(each)[1:]) == (533, 12, ["reader"])
    assert (reading(fed(*spans)), fed(*spans).billed.total) == ((21, "measured"), 533)


def plain_span(id, times, parent=None, **values):
    """A span with attributes of any convention, and two underscores for a dot."""
    attributes = [
        {
            "key": name.replace("__", "."),
            "value": {"intValue" if type(v) is int else "stringValue": v},
        }
        for name, v in values.items()
    ]
    return span(id, None, times, parent) | {"attributes": attributes}


def inference(id, kind, times, parent=None, prompt=None, output=None, **more):
    if prompt:
        more |= {"llm__token_count__prompt": prompt, "llm__token_count__completion": output}
    return plain_span(id, times, parent, openinference__span__kind=kind, **more)


def test_openinference_spans_give_the_context_the_cache_and_subagents(read):
    cached = {"llm__token_count__prompt_details__cache_read": 3000}
    monitor = read(
        inference("agent", "AGENT", (0, 9)),
        inference("a", "LLM", (1, 2), "agent", 3000, 40, llm__model_name="gpt-4o"),
        inference("tool", "TOOL", (3, 6), "agent", tool__name="look"),
        inference("b", "LLM", (4, 5), "tool", 90_000, 10, llm__model_name="gpt-4o"),
        inference("c", "LLM", (7, 8), "agent", 3500, 25, llm__model_name="gpt-4o", **cached),
    )
    assert (reading(monitor), monitor.notices) == ((3525, "measured"), ())
    assert split(monitor.billed) == (93_500, 3000, None, 75)


def test_counts_on_a_span_of_an_unknown_convention_are_a_gap(read):
    monitor = read(
        span("a", "chat", (0, 1), None, (10, 1)),
        plain_span("b", (2, 3), ai__usage__promptTokens=7000),
    )
    assert [(each.kind, each.count) for each in monitor.notices] == [("unread_event", 1)]
    assert (monitor.billed.total, monitor.billed.is_complete) == (11, False)


def test_a_span_that_only_repeats_the_counts_below_it_is_no_gap(read):
    monitor = read(
        plain_span("outer", (0, 3), ai__usage__promptTokens=10),
        span("a", "chat", (1, 2), "outer", (10, 1)),
    )
    assert (monitor.billed.total, monitor.notices) == (11, ())
