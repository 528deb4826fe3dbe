"""A program written against a release keeps working, so `public_surface.txt` may only grow."""

import argparse
import importlib
import inspect
import re
from pathlib import Path

import ipywidgets
import traitlets
from traffic import body, fed, usage

import ctxwidget
from ctxwidget.analysis.forecast import Forecast
from ctxwidget.cli import command_line
from ctxwidget.core.alarms import Crossing
from ctxwidget.following import FollowingMonitor
from ctxwidget.runs.comparing.widget import CompareWidget
from ctxwidget.runs.following.collection import FollowingRuns
from ctxwidget.runs.reporting.reporter import Reporter
from ctxwidget.view.widget import MonitorWidget

PINNED = Path(__file__).with_name("public_surface.txt")
MANUAL = Path(__file__).parents[1] / "docs"
MODULES = [
    "",
    ".formats",
    ".offline",
    ".teaching",
    ".teaching.course",
    ".teaching.course.practice",
    ".testing",
]
BASES = (
    ctxwidget.ContextMonitor,
    ctxwidget.Runs,
    ipywidgets.VBox,
    ipywidgets.DOMWidget,
    traitlets.HasTraits,
    Exception,
    BaseException,
)


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return re.sub(r"<.*?>+(?: at 0x\w+>)?", "...", str(inspect.Signature(bare)))


def members(name, kind):
    base = next((each for each in BASES if issubclass(kind, each) and kind is not each), object)
    for member in sorted(set(dir(kind)) - set(dir(base))):
        if not member.startswith("_"):
            value = getattr(kind, member)
            yield f"{name}.{member}{signature(value) if inspect.isroutine(value) else ''}"


def documented_fields(name, event):
    page = (MANUAL / "add-a-provider.md").read_text(encoding="utf-8")
    section = page.partition("### The events")[2].partition("\n#")[0]
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", section))))
    return (f"{name}.{field}" for field in event.__struct_fields__ if field in words)


def exported():
    for suffix in MODULES:
        module = importlib.import_module(f"ctxwidget{suffix}")
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isclass(value) and issubclass(value, ctxwidget.formats.Event):
                yield path
                yield from documented_fields(path, value)
                continue
            has_signature = callable(value) and value is not ctxwidget.testing.BudgetError
            yield path + (signature(value) if has_signature else "")
            if inspect.isclass(value):
                yield from members(path, value)


def policies():
    """Users make the policies, and are handed the prompt and its items."""
    listed = set(re.findall(r"`(\w+)", (MANUAL / "replay.md").read_text(encoding="utf-8")))
    for name in ctxwidget.policies.__all__:
        value, path = getattr(ctxwidget.policies, name), f"ctxwidget.policies.{name}"
        if name in ("Item", "Prompt"):
            own = members(path, value)
            yield from (each for each in own if re.split(r"[.(]", each)[3] in listed)
        else:
            yield path + signature(value)


def handed_out():
    monitor = fed(body(usage(1, out=1)))
    estimate = monitor.estimate(messages=[{"role": "user", "content": "Hello."}])
    values = (monitor.context, monitor.billed, monitor.conversations["main"], estimate)
    kinds = (
        Crossing,
        Forecast,
        FollowingMonitor,
        MonitorWidget,
        CompareWidget,
        Reporter,
        FollowingRuns,
    )
    for kind in (*map(type, values), *kinds):
        yield from members(kind.__name__, kind)
    names = ("to_frame", "breakdown", "changes", "largest", "cache_misses", "subagents")
    names += ("profile", "suggestions")
    tables = {name: getattr(monitor, name)() for name in names}
    for name, table in (tables | {"summary": ctxwidget.Runs([monitor]).summary()}).items():
        yield from (f"{name}()[{column}]" for column in table.columns)


def options(parser):
    for action in parser._actions:
        yield from (f"{parser.prog} {flag}" for flag in action.option_strings)
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from options(command)


def surface():
    return [*exported(), *policies(), *handed_out(), *options(command_line._parser())]


def test_the_surface_is_as_pinned():
    assert surface() == PINNED.read_text(encoding="utf-8").splitlines()


def test_the_manual_lists_the_monitors_members():
    listed = set(re.findall(r"`(\w+)", (MANUAL / "api.md").read_text(encoding="utf-8")))
    monitor = fed(body(usage(1, out=1)))
    own = {name for name in vars(type(monitor)) if not name.startswith("_")}

    assert {*own, *ctxwidget.__all__, *monitor.to_frame().columns} - listed == set()
