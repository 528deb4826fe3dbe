"""An agent that asks a clerk and is then judged, traced by MLflow or by OpenInference."""

import json
import os
import sys
from pathlib import Path

import anthropic
import openai

QUESTION = {"role": "user", "content": "When is high tide?"}
SCHEMA = {"type": "object", "properties": {"question": {"type": "string"}}}


def ask(text):
    messages = [{"role": "user", "content": text}]
    reply = openai.OpenAI().chat.completions.create(model="gpt-4o-mini", messages=messages)
    return reply.choices[0].message.content


def use_tool(span):
    with span("ask_clerk", "TOOL"), span("clerk", "AGENT"):
        return ask("Find the tide in this table. " + "High at noon, low at six. " * 20)


def with_anthropic(span):
    messages, tools = [QUESTION], [{"name": "ask_clerk", "input_schema": SCHEMA}]
    options = {"model": "claude-haiku-4-5", "max_tokens": 99, "system": "You know the sea."}
    reply = anthropic.Anthropic().messages.create(messages=messages, tools=tools, **options)
    result = {"type": "tool_result", "tool_use_id": reply.content[-1].id, "content": use_tool(span)}
    messages += [
        {"role": "assistant", "content": reply.content},
        {"role": "user", "content": [result]},
    ]
    anthropic.Anthropic().messages.create(messages=messages, tools=tools, **options)


def with_responses(span):
    create = openai.OpenAI().responses.create
    tools = [{"type": "function", "name": "ask_clerk", "parameters": SCHEMA}]
    reply = create(model="gpt-5", input=[QUESTION], tools=tools)
    call = reply.output[-1].call_id
    result = {"type": "function_call_output", "call_id": call, "output": use_tool(span)}
    create(model="gpt-5", input=[result], tools=tools, previous_response_id=reply.id)


def work(span, agent):
    with span("pilot", "AGENT"):
        agent(span)
        with span("judge", "EVALUATOR"):
            ask("Is noon right?")


def trace_with_mlflow():
    os.environ |= {"MLFLOW_ALLOW_FILE_STORE": "true", "MLFLOW_ENABLE_ASYNC_TRACE_LOGGING": "false"}
    import mlflow

    mlflow.set_tracking_uri(Path("mlruns").absolute().as_uri())
    mlflow.openai.autolog()
    mlflow.anthropic.autolog()
    with mlflow.start_span("run"):
        # These would be this machine's user and program.
        unnamed = {"mlflow.user": "user", "mlflow.source.name": "traced_run.py"}
        mlflow.update_current_trace(metadata={"mlflow.trace.session": "harbour", **unnamed})
        work(mlflow.start_span, with_anthropic)
    trace = mlflow.get_trace(mlflow.get_last_active_trace_id())
    Path("output/mlflow.json").write_text(json.dumps(trace.to_dict(), indent=1))


def trace_with_openinference():
    from google.protobuf.json_format import MessageToJson
    from openinference.instrumentation.openai import OpenAIInstrumentor
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    OpenAIInstrumentor().instrument(tracer_provider=provider)
    start = provider.get_tracer("pilot").start_as_current_span
    work(
        lambda name, kind: start(name, attributes={"openinference.span.kind": kind}), with_responses
    )
    spans = exporter.get_finished_spans()
    Path("output/openinference.otlp.json").write_text(MessageToJson(encode_spans(spans), indent=1))
    Path("output/openinference.console.json").write_text(
        "\n".join(each.to_json(1) for each in spans)
    )


{"mlflow": trace_with_mlflow, "openinference": trace_with_openinference}[sys.argv[1]]()
