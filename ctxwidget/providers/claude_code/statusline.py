"""The JSON that Claude Code gives a status line command. It states neither turn nor bill."""

from collections.abc import Iterator

from ...core import events as ev
from ...core.usage import Usage
from ..anthropic.usage import AnthropicUsage
from ..decoder import Decoder
from ..fields import convert, field, own_fields, text, window


class ClaudeStatusLineDecoder(Decoder):
    format = "claude-statusline"
    venue = "harness"

    def __init__(self) -> None:
        self._session: str | None = None
        self._reading: Usage | None = None

    @classmethod
    def recognises(cls, event: object) -> bool:
        fields = own_fields(event)
        if "type" in fields:
            return False
        has_model = isinstance(fields.get("model"), dict)
        return isinstance(fields.get("context_window"), dict) or (
            has_model and "session_id" in fields and "transcript_path" in fields
        )

    def decode(self, event: object) -> Iterator[ev.Event]:
        if not self.recognises(event):
            return
        context = field(event, "context_window")
        model = text(field(field(event, "model"), "id"))
        if model:
            yield ev.ModelStated(model=model)
        if tokens := window(field(context, "context_window_size")):
            yield ev.CapacityStated(model=model, tokens=tokens)

        session, earlier = text(field(event, "session_id")), self._reading
        is_same_session, self._session = session == self._session, session
        try:
            stated = convert(field(context, "current_usage") or {}, AnthropicUsage)
        except ValueError:
            self._reading = None
            yield ev.RequestStarted(is_unbilled=True, outcome="incomplete")
            raise
        if not stated.is_made_up():
            yield from self._read(stated.counts(), model)
        elif earlier is not None and not is_same_session:
            self._reading = None
            yield ev.ConversationCleared()
        elif earlier is not None and context and field(context, "current_usage") is None:
            # Within a session, only a compaction takes the reading away.
            self._reading = None
            yield ev.CompactionSeen(status="completed", inferred=True)

    def _read(self, reading: Usage, model: str | None) -> Iterator[ev.Event]:
        """The command runs at every change on the screen, so one request is shown many times."""
        earlier, self._reading = self._reading, reading
        is_same_request = (
            earlier is not None
            and (earlier.prompt, earlier.input) == (reading.prompt, reading.input)
            and (earlier.output or 0) <= (reading.output or 0)
        )
        news = ev.RequestUpdated if is_same_request else ev.RequestStarted
        yield news(model=model, usage=reading, is_unbilled=True, outcome="completed")
