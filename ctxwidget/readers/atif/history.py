"""What a step adds to its conversation's history."""

from typing import Any

from ...prompts.items import SYSTEM
from ...prompts.labelling import Labeller
from ...prompts.writer import Role
from ...providers.bodies import as_list, dig
from ...providers.fields import text
from ..trajectories import Appender
from .schema import Agent, Step

_ROLES: dict[str | None, Role] = {"system": "system", "agent": "assistant"}
_MEDIA = ("image", "audio")


class History(Appender):
    """One conversation.

    Attributes:
        prompt: The size of its latest request's prompt.
        is_compacted: It has made no request since it was compacted.
    """

    def __init__(self, labeller: Labeller | None, key: str | None, agent: Agent) -> None:
        super().__init__(labeller, key)
        self.key, self.agent = key, agent
        self.prompt: int | None = None
        self.is_compacted = self._awaits_summary = False
        self._preamble: int | None = None
        for tool in agent.tool_definitions or ():
            self.writer.tool(text(dig(tool, "function", "name") or tool.get("name")), tool)

    def compact(self, step: Step | None = None) -> None:
        """The tools and the system prompt stay. The summary is in `step`, or else comes next."""
        self._told = len(self.items)
        if self._preamble is None:
            self._preamble = self.items.preamble_length
        self.items.extend(self.items, 0, self._preamble)
        self.is_compacted = True
        summaries = [each.content for each in (step.results if step else ()) if each.content]
        for summary in summaries:
            self._write_content("user", summary, is_summary=True)
        self._awaits_summary = not summaries

    def write(self, step: Step, following: Step | None = None) -> None:
        """`following` is the conversation's next step."""
        writer, role = self.writer, _ROLES.get(step.source, "user")
        if role == "system" and step.is_copied_context and self._has_system_prompt():
            return
        # Copies come first, and the last of them hands the work over.
        is_last = not (following and following.is_copied_context)
        is_summary = self._awaits_summary and role == "user" and is_last
        self._awaits_summary &= not is_summary and (
            bool(step.is_copied_context) or role != "assistant"
        )
        writer.reasoning(step.reasoning_content)
        self._write_content(role, step.message, is_summary=is_summary)
        calls = step.tool_calls or []
        for call in calls:
            writer.call(call.function_name, call.tool_call_id, call.arguments)
        for result in step.results:
            if result.content is not None:
                # Terminus answers all of a step's commands with one screen, and names none.
                call_id = result.source_call_id or (calls[-1].tool_call_id if calls else None)
                blocks = as_list(result.content)
                parts = [_text_or_whole(each) for each in blocks if dig(each, "type") not in _MEDIA]
                media = [each for each in blocks if dig(each, "type") in _MEDIA]
                writer.result(None, call_id, parts, media)

    def _write_content(self, role: Role, content: Any, *, is_summary: bool) -> None:
        for block in as_list(content):
            part = _text_or_whole(block)
            if isinstance(part, str) and is_summary:
                self.writer.summary(part)
            elif isinstance(part, str):
                self.writer.text(role, part)
            elif dig(part, "type") in _MEDIA:
                self.writer.media(part)
            else:
                self.writer.other(role, part)

    def _has_system_prompt(self) -> bool:
        """Whether it was kept at a compaction, so that a copy of it adds nothing."""
        return SYSTEM in self.items.kinds[: self._preamble or 0]


def _text_or_whole(block: Any) -> Any:
    return block.get("text") or "" if dig(block, "type") == "text" else block
