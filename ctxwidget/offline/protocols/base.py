"""What every protocol supplies, and the one path from a call to its response."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from ..cache import Caching
from ..model import CountedReply, PromptTooLong, Refusal, SimulatedModel
from ..request import ModelInput
from ..script import Reply

Json = dict[str, Any]

BROKEN = "A simulated failure in the middle of the response."


@dataclass(frozen=True)
class HttpCall:
    path: str
    query: str
    body: Json


@dataclass(frozen=True)
class WholeResponse:
    body: Json
    status: int = 200
    headers: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class StreamedResponse:
    events: Iterable[Json]
    is_dropped: bool


@dataclass(frozen=True)
class NoResponse:
    """The connection closes with no response."""


Response = WholeResponse | StreamedResponse | NoResponse


class WireProtocol(ABC):
    """One provider's wire format. Each server has an instance of its own."""

    name: ClassVar[str]
    paths: ClassVar[re.Pattern[str]]
    caching: ClassVar[Caching]
    id_prefix: ClassVar[str] = ""
    call_prefix: ClassVar[str] = "call_"
    stream_type: ClassVar[str] = "text/event-stream"
    stream_trailer: ClassVar[bytes] = b""
    has_websocket_mode: ClassVar[bool] = False

    def __init__(self, model: SimulatedModel) -> None:
        self._model = model

    def respond(self, path: str, query: str, payload: bytes, **implied: object) -> Response:
        """Answer one request; `implied` has the fields of its body that the transport settles."""
        try:
            try:
                call = HttpCall(path, query, json.loads(payload) | implied)
                prompt = self.read(call)
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                raise Refusal(400, f"Not a valid {self.name} request: {error!r}") from error
            return self.respond_to(call, prompt)
        except PromptTooLong as error:
            return self.too_long(error.tokens, error.window)
        except Refusal as error:
            return self.error(error.status, error.message)

    def respond_to(self, call: HttpCall, prompt: ModelInput) -> Response:
        return self.deliver(call, self.answer(prompt))

    def deliver(self, call: HttpCall, answer: CountedReply) -> Response:
        breaks = answer.reply.breaks
        if self.is_streamed(call):
            return StreamedResponse(self.events(call, answer), is_dropped=breaks == "drop")
        if breaks == "drop":
            return NoResponse()
        return self.error(500, BROKEN) if breaks else WholeResponse(self.body(call, answer))

    def answer(self, prompt: ModelInput, instead: Reply | None = None) -> CountedReply:
        return self._model.answer(
            prompt,
            protocol=self.name,
            caching=self.caching,
            id_prefix=self.id_prefix,
            call_prefix=self.call_prefix,
            instead=instead,
        )

    def events(self, call: HttpCall, answer: CountedReply) -> Iterator[Json]:
        yield from self.content_events(call, answer)
        if answer.reply.breaks is None:
            yield from self.closing_events(call, answer)
        elif answer.reply.breaks == "error":
            yield self.error_event(call, answer)

    def is_streamed(self, call: HttpCall) -> bool:
        return bool(call.body.get("stream"))

    def encode(self, event: Json) -> bytes:
        """Encode one event of a stream; by default as a server-sent event."""
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {json.dumps(event, separators=(',', ':'))}\n\n".encode()

    def error_event(self, call: HttpCall, answer: CountedReply) -> Json:
        return self.error_body(500, BROKEN)

    def error(self, status: int, message: str) -> WholeResponse:
        return WholeResponse(self.error_body(status, message), status)

    @abstractmethod
    def read(self, call: HttpCall) -> ModelInput: ...

    @abstractmethod
    def body(self, call: HttpCall, answer: CountedReply) -> Json: ...

    @abstractmethod
    def content_events(self, call: HttpCall, answer: CountedReply) -> Iterator[Json]:
        """The stream as far as the end of its content."""

    @abstractmethod
    def closing_events(self, call: HttpCall, answer: CountedReply) -> Iterator[Json]:
        """The rest of a stream that does not break."""

    @abstractmethod
    def error_body(self, status: int, message: str) -> Json: ...

    @abstractmethod
    def too_long(self, tokens: int, window: int) -> WholeResponse:
        """The provider's own refusal of a prompt that exceeds the window."""


def protocol_for(protocols: Iterable[WireProtocol], path: str) -> WireProtocol | None:
    return next((each for each in protocols if each.paths.search(path)), None)
