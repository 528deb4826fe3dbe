"""mini-swe-agent's trajectories: the messages as they were sent, each reply with its response."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from ..core import events as ev
from ..core.records import Share
from ..core.settings import Parameter
from ..providers import registry
from ..providers.bodies import Json, dig
from ..providers.fields import Count, dollars, listed, seconds, text
from ..providers.openai.parsers import read_item, read_message
from ..storage.documents import documents_in, opening_text
from ..storage.findings import remembered
from ..storage.unpacking import without_packing
from .model_names import model_and_seller
from .parameters import settings_in
from .reader import LoggedRun, Reader
from .trajectories import Appender, TrajectoryDecoder, TrajectoryRun, settle, shown_by

# The format is named at the end of a file, and in version 1 a long patch can precede all else.
_OPENING = re.compile(
    r'"trajectory_format"\s*:\s*"mini-swe-agent|"mini_version"\s*:'
    r'|\A[\s\[]*\{\s*"info"\s*:\s*\{\s*"exit_status"\s*:[^,]*,\s*"submission"\s*:'
)
_PREDICTIONS = re.compile(r'\s*\{\s*(?:\}|"[^"]*"\s*:\s*\{\s*"model_name_or_path"\s*:)')
# LiteLLM's names for an HTTP error, for which nothing is billed.
_REFUSAL = re.compile(
    r"BadRequest|ContextWindowExceeded|ContentPolicy|RateLimit|Authentication|PermissionDenied"
    r"|NotFound|UnprocessableEntity|UnsupportedParams|InternalServer|ServiceUnavailable|BadGateway"
)
_OUTPUT = re.compile(r"\s*(?:<exception>|<returncode>)")
_TOOL = "bash"


class _Stats(msgspec.Struct):
    api_calls: Count = 0
    instance_cost: Any = None


class _Info(msgspec.Struct):
    model_stats: _Stats = msgspec.field(default_factory=_Stats)
    config: Any = None
    exit_status: str | None = None
    traceback: Any = None
    # In version 1 this is the error, if there was one.
    submission: Any = None


class _Trajectory(msgspec.Struct):
    messages: list[dict[str, Any]]
    info: _Info = msgspec.field(default_factory=_Info)
    trajectory_format: str = "mini-swe-agent-1"
    instance_id: str | int | None = None

    def __post_init__(self) -> None:
        if self.trajectory_format.partition(".")[0] != "mini-swe-agent-1":
            raise ValueError(
                f"it is {self.trajectory_format[:30]}, and only mini-swe-agent-1 is read"
            )

    @property
    def model(self) -> str | None:
        return text(dig(self.info.config, "model", "model_name"))


class MiniSweAgentReader(Reader):
    format = "mini-swe-agent"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return without_packing(path).suffix.lower() == ".json" and _is_trajectory(path)

    @classmethod
    def companions(cls, found: Sequence[Path]) -> Iterator[Path]:
        named = (path for path in found if without_packing(path).name == "preds.json")
        return (path for path in named if _PREDICTIONS.match(opening_text(path)))

    @classmethod
    def sources(cls, path: Path) -> list[Path]:
        return []

    def read(self, path: Path) -> Iterator[LoggedRun]:
        for trajectory in documents_in(path, _Trajectory):
            yield TrajectoryRun([trajectory], params=_params(trajectory), decoder=_Decoder)


@remembered
def _is_trajectory(path: Path) -> bool:
    return _OPENING.search(opening_text(path)) is not None


class _Decoder(TrajectoryDecoder):
    format = "mini-swe-agent"
    _model: str | None = None
    _seller: str | None = None

    def decode(self, event: Any) -> list[ev.Event]:
        trajectory: _Trajectory = event.events[0]
        name, stats = trajectory.model, trajectory.info.model_stats
        self._model, self._seller = model_and_seller(name) if name else (None, None)
        history, calls = Appender(self.labeller), 0
        messages = [each for each in trajectory.messages if each.get("role") != "exit"]
        # Only a response of the Responses API repeats the tools.
        for tool in listed(next((each["tools"] for each in messages if "tools" in each), ())):
            history.writer.tool(text(dig(tool, "name")), tool)
        events: list[ev.Event] = []
        for number, message in enumerate(messages, 1):
            try:
                if _is_reply(message) or dig(message, "extra", "response"):
                    events += [*history.news(), *self._request(message)]
                    calls += 1
                elif dig(message, "extra", "interrupt_type") == "UserNewTask":
                    events.append(ev.TurnStarted())
                _write(history, message)
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                raise ValueError(f"message {number}: {error}") from None
        cost = dollars(stats.instance_cost) or None
        events += settle(events, Share(self._model, shown_by(events).usage, cost))
        if failure := self._failure(trajectory, messages):
            events += [*history.news(), failure]
            calls += 1
        if stats.api_calls > calls:
            # Before 2.4, a reply that could not be parsed was dropped.
            lost = stats.api_calls - calls
            events.append(ev.Noticed(kind="no_usage", about=self.format, count=lost))
        return events

    def _request(self, message: Json) -> list[ev.Event]:
        """The response is read as if it had just come from its API."""
        response = dig(message, "extra", "response") or message
        kind = registry.recognise(response)
        decoder = kind() if kind and kind.venue == "api" else None
        events = [*decoder.decode(response), *decoder.finish()] if decoder else []
        requests = [each for each in events if isinstance(each, ev.RequestUpdated)]
        if not requests:
            events = [*(requests := [ev.RequestStarted(outcome="completed")])]
        at = seconds(dig(message, "extra", "timestamp") or message.get("timestamp"))
        for request in requests:
            # A mock or a local server gives the same ids in every run.
            request.id = request.link = None
            request.at = at or seconds(dig(response, "created"))
            request.model = request.model or self._model
            request.seller = self._seller or request.seller
            request.calls_tool = True
            if request.usage is not None:
                # It is 0 for a model whose price is not known.
                request.cost = dollars(dig(message, "extra", "cost")) or request.cost or None
        return events

    def _failure(self, trajectory: _Trajectory, messages: list[dict[str, Any]]) -> ev.Event | None:
        """After a reply, an exception is the environment's. Anywhere else it is the request's."""
        ending = trajectory.messages[-1] if trajectory.messages else {}
        status = trajectory.info.exit_status or ""
        has_crashed = (
            trajectory.info.traceback
            or dig(ending, "extra", "traceback")
            or status.endswith(("Error", "Exception", "Timeout"))
        )
        if not has_crashed or status == "RepeatedFormatError":
            return None
        if not messages or _is_reply(messages[-1]):
            return None
        return ev.RequestStarted(
            model=self._model,
            outcome="failed",
            has_final_usage=_REFUSAL.match(status) is not None,
            error=text(dig(ending, "extra", "exception_str") or trajectory.info.submission) or "",
        )


def _is_reply(message: Json) -> bool:
    return message.get("role") == "assistant" or message.get("object") == "response"


def _write(history: Appender, message: Json) -> None:
    writer, content = history.writer, message.get("content")
    if message.get("object") == "response":
        for item in message.get("output") or ():
            read_item(writer, item)
    elif "role" not in message:
        read_item(writer, {name: each for name, each in message.items() if name != "extra"})
    elif message["role"] == "user" and (output := _command_output(message, content)) is not None:
        writer.result(_TOOL, None, [output])
    else:
        read_message(writer, message)


def _command_output(message: Json, content: Any) -> str | None:
    """A model that writes its commands in prose is given their output as the user's message."""
    whole = text(content) or "".join(text(dig(each, "text")) or "" for each in listed(content))
    is_output = dig(message, "extra", "returncode") is not None or _OUTPUT.match(whole)
    return whole if is_output else None


def _params(trajectory: _Trajectory) -> dict[str, Parameter]:
    config = trajectory.info.config
    params: dict[str, Parameter] = {}
    for settings in (
        dig(config, "model", "model_kwargs"),
        dig(config, "agent"),
        dig(config, "model"),
    ):
        params |= dict(settings_in(settings))
    unwanted = ("output_path", "model_name", "model", "task", "score")
    params = {
        name: value
        for name, value in params.items()
        if name not in unwanted and value != "" and not name.startswith("model_kwargs.")
    }
    first = {"model": trajectory.model}
    last = {"task": trajectory.instance_id, "exit_status": trajectory.info.exit_status or None}
    return {name: value for name, value in (first | params | last).items() if value is not None}
