"""OpenTelemetry's spans, in the GenAI conventions or those of `openinference` or `mlflow`.

`containers` takes them out of whatever they came in, and all get the GenAI conventions' names.

One request can have several spans, as when a framework and its SDK are both instrumented, and an
agent's span may repeat the sum of all below it. So spans are first put in their `tree`. The
innermost request span with counts is the request, and a request below a tool's span is a stated
subagent's. Children end before their parents, and a collector writes batches in any order, so a
finished file is read whole before anything is recorded.
"""
