"""Gemini's Interactions API."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ...core.events import Event, RequestUpdated
from ...core.records import Outcome
from ..charges import amount, itemised
from ..decoder import ApiDecoder
from ..fields import Count, convert, field, listed, own_fields, text
from . import charges
from .decoder import TokenCounts
from .interactions_parser import InteractionsParser

_EVENT_SUBJECTS = ("interaction.", "step.")
_PENDING = ("queued", "in_progress")
_OUTCOMES: dict[str | None, Outcome] = {
    "completed": "completed",
    "requires_action": "completed",
    "requires_continuation": "completed",
    "incomplete": "completed",
    "budget_exceeded": "completed",
    "failed": "failed",
    "cancelled": "cancelled",
}


class _Usage(msgspec.Struct):
    total_input_tokens: Count | None = None
    total_cached_tokens: Count | None = None
    total_tool_use_tokens: Count | None = None
    total_output_tokens: Count | None = None
    total_thought_tokens: Count | None = None
    total_tokens: Count | None = None
    initial_input_tokens: Count | None = None


class GeminiInteractionsDecoder(ApiDecoder):
    format = "gemini-interactions"
    paths = ("/interactions",)
    parser = InteractionsParser()
    sequel_path = r"/interactions/([^/:]+)(?:[/:]cancel)?$"

    @classmethod
    def recognises(cls, event: object) -> bool:
        fields = own_fields(event)
        if kind := text(fields.get("event_type")):
            return kind == "error" or kind.startswith(_EVENT_SUBJECTS)
        return (
            fields.get("object") == "interaction"
            or ("status" in fields and "previous_interaction_id" in fields)
            or field(fields.get("usage"), "total_input_tokens") is not None
        )

    @classmethod
    def continues(cls, event: object) -> bool:
        return field(event, "event_type") not in (None, "interaction.created")

    def skips(self, event: Any) -> bool:
        return bool(own_fields(event).get("event_type") == "step.delta")

    def skips_bytes(self, data: bytes) -> bool:
        return 0 < data.count(b'"event_type"') == data.count(b'"step.delta"')

    def _read(self, event: object) -> Iterator[Event]:
        kind = field(event, "event_type")
        if kind == "error":
            yield self._failure()
        elif kind == "step.start" and field(field(event, "step"), "type") == "function_call":
            yield self._news(calls_tool=True)
        elif kind == "interaction.status_update" and self._is_open:
            outcome = _OUTCOMES.get(text(field(event, "status")))
            if outcome in ("failed", "cancelled"):
                yield self._news(outcome=outcome)
        elif kind == "interaction.completed":
            yield self._describe(field(event, "interaction"), "completed")
        elif kind == "interaction.created" or (kind is None and self._is_whole(event)):
            self._is_open = False
            yield self._describe(field(event, "interaction") if kind else event, None)
            if kind is None and self._is_open and field(event, "status") in _PENDING:
                yield self._news(outcome="incomplete", hint="background")

    def _is_whole(self, event: object) -> bool:
        """One that has yet to run has nothing but its id and status to be known by."""
        is_pending = field(event, "status") in (*_PENDING, "cancelled", "failed")
        return self.recognises(event) or bool(is_pending and field(event, "id"))

    def _describe(self, interaction: object, by_default: Outcome | None) -> RequestUpdated:
        stated = convert(field(interaction, "usage") or {}, _Usage)
        counts = TokenCounts(
            stated.total_input_tokens,
            stated.total_cached_tokens,
            stated.total_tool_use_tokens,
            stated.total_output_tokens,
            stated.total_thought_tokens,
            stated.total_tokens,
        )
        status = text(field(interaction, "status"))
        last_step = listed(field(interaction, "steps"))[-1:]
        was_continued = stated.initial_input_tokens not in (None, stated.total_input_tokens)
        return self._news(
            id=text(field(interaction, "id")),
            model=text(field(interaction, "model")),
            usage=counts.usage(),
            tier=charges.tier(field(interaction, "service_tier")),
            itemised=_itemised(field(interaction, "usage"), text(field(interaction, "model"))),
            # A managed agent makes many requests in one interaction.
            is_sum=was_continued or bool(field(interaction, "agent")),
            calls_tool=status in ("requires_action", "requires_continuation")
            or any(field(step, "type") == "function_call" for step in last_step),
            outcome=_OUTCOMES.get(status, by_default),
            hint="" if status in _OUTCOMES else None,
            at=self._time(field(interaction, "updated")),
        )


def _itemised(usage: object, model: str | None) -> dict[str, int]:
    parts = ("input", "tool_use", "cached", "output")
    details = (field(usage, f"{part}_tokens_by_modality") for part in parts)
    tools = listed(field(usage, "grounding_tool_count"))
    uses = {text(field(tool, "type")): amount(field(tool, "count")) for tool in tools}
    searches = (uses.get(name, 0) for name in ("google_search", "google_maps", "retrieval"))
    seconds = (field(usage, f"total_{use}_seconds") for use in ("audio", "audio_video", "standby"))
    by_time = itemised(side_charges=sum(map(amount, seconds)))
    return charges.modalities(*details) | charges.searches(model, *searches) | by_time
