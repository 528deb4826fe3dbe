"""One sample's requests, conversations and compactions, as the core's events."""

import re
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from ...core import events as ev
from ...core.usage import NO_USAGE, Usage, add, increase
from ...prompts.labelling import Labeller
from ...providers import fields
from ...providers.decoder import Decoder
from ..model_names import model_and_seller
from .counts import usage_of
from .places import Place, placed
from .prompts import Prompts, Sent
from .schema import Choice, Config, Event, Output, Sample

# An error that the server answered with, as the SDKs word it. Nothing was processed.
_HTTP_ERROR = re.compile(r"(?:code|status)\W{1,3}[45]\d\d\b|\b[45]\d\d [A-Z]|error occurred \(")
# Inspect turns these refusals into an answer with no usage.
_REFUSALS = ("model_length", "content_filter")
_WRITTEN_FOR_AN_HOUR = re.compile(rb'"ephemeral_1h_input_tokens":\s*(\d{1,9})')
_output = msgspec.json.Decoder(Output | None, strict=False).decode
_config = msgspec.json.Decoder(Config | None).decode


class InspectDecoder(Decoder):
    """Only the reader uses it, so it is not among the formats that `feed` looks for."""

    format = "inspect"

    @classmethod
    def recognises(cls, event: object) -> bool:
        return isinstance(event, Sample)

    def decode(self, event: object) -> Iterator[ev.Event]:
        if isinstance(event, Sample):
            yield from _Reading(event, self.labeller).events()


class _Reading:
    def __init__(self, sample: Sample, labeller: Labeller | None) -> None:
        if sample.transcript is not None and not sample.events:
            sample.events, sample.attachments = sample.transcript.events, sample.transcript.content
        self._sample, self._prompts = sample, Prompts(sample, labeller)
        self._home = self._entered = Place()
        self._sent: dict[Place, Sent] = {}
        self._begun: list[Place] = []
        self._billed: list[tuple[str, Usage]] = []

    def events(self) -> Iterator[ev.Event]:
        steps = list(placed(self._sample.events or [], self._home))
        outputs = {
            at: _output(event.output or b"null") or Output()
            for at, (event, _) in enumerate(steps)
            if event.event == "model"
        }
        summarisers = _summarisers(steps, outputs)
        self._set_detours_aside(steps, outputs.keys() - summarisers)
        for at, (event, place) in enumerate(steps):
            if event.event == "model":
                is_summary = at in summarisers
                place = summarisers.get(at, place)
                yield from self._enter(place)
                yield from self._request(event, outputs[at], place, is_summary=is_summary)
            elif event.event == "compaction":
                yield from self._enter(place)
                yield _compaction(event, place)
            elif fields.may_hold_usage(msgspec.json.decode(event.output)):
                yield ev.Noticed(kind="unread_event", about=event.event[:40])
        for place in self._begun:
            if place.kind == "subagent":
                yield ev.SubagentSeen(agent=place.key, outcome="completed")
        yield from self._enter(self._home)
        yield from self._unlisted()
        if retries := self._sample.error_retries:
            yield ev.Noticed(kind="abandoned_attempt", count=len(retries))

    def _set_detours_aside(self, steps: list[tuple[Event, Place]], calls: set[int]) -> None:
        """Calls that start afresh, after which the history goes on, are another conversation."""
        openings: dict[Place, dict[int, bytes]] = {}
        for at in sorted(calls):
            event, place = steps[at]
            if place.kind == "agent" and (opening := self._prompts.opening(event)):
                openings.setdefault(place, {})[at] = opening
        for place, by_step in openings.items():
            last_use = {opening: at for at, opening in by_step.items()}
            current, asides = next(iter(last_use)), dict[bytes, Place]()
            for at, opening in by_step.items():
                if opening != current and opening not in asides and last_use[current] > at:
                    asides[opening] = place.inner("agent", "side call")
                if opening in asides:
                    steps[at] = steps[at][0], asides[opening]
                else:
                    current = opening

    def _enter(self, place: Place) -> Iterator[ev.Event]:
        """Go to the conversation, or for a subagent to the one that it serves."""
        root, callers = place, []
        while root.kind == "subagent" and root.outer is not None:
            callers.append(root)
            root = root.outer
        if root is not self._entered:
            if root.key is None and root is not self._home:
                is_overhead = root.kind == "overhead"
                key = self._begin(root)
                yield ev.ConversationBegun(key=key, name=root.name, is_overhead=is_overhead)
            self._entered = root
            yield ev.ConversationEntered(key=root.key, by="span")
        if callers and place.key is None:
            parent = next((each.key for each in callers if each.key), None)
            yield ev.SubagentSeen(agent=self._begin(place), name=place.name, parent=parent)

    def _begin(self, place: Place) -> str:
        self._begun.append(place)
        place.key = f"{place.kind}/{len(self._begun)}"
        return place.key

    def _request(
        self, event: Event, output: Output, place: Place, *, is_summary: bool
    ) -> Iterator[ev.Event]:
        name, counts, choices = fields.text(event.model) or "", output.usage, output.choices or []
        asked, seller = model_and_seller(name)
        # A failed call's output repeats the name with its prefix, which a self-hosted model keeps.
        model = asked if asked == name or output.model in (None, "", name) else output.model
        usage = usage_of(counts) if counts else None
        is_cached = event.cache == "read"
        if usage is not None and not is_cached:
            self._billed.append((name, usage))
            if usage.cache_write and (found := _WRITTEN_FOR_AN_HOUR.search(event.call)):
                usage = replace(usage, cache_write_1h=min(int(found[1]), usage.cache_write) or None)
        config = _config(event.config or b"null")
        request = ev.RequestStarted(
            agent=_agent(place),
            id=event.uuid,
            started_at=fields.seconds(event.timestamp),
            at=fields.seconds(event.completed or event.timestamp),
            model=model,
            seller=seller,
            tier="batch" if config and config.batch else None,
            usage=usage,
            cost=counts.total_cost if counts and not is_cached else None,
            is_sum=usage is not None and _is_sum(output, usage),
            is_summary=is_summary and not is_cached,
            is_unbilled=is_cached,
            calls_tool=_calls_tool(choices),
            outcome="cancelled" if event.pending else "completed",
        )
        if is_summary and is_cached:
            return
        if not is_summary:
            if place not in self._sent:
                self._sent[place] = Sent()
            request.contents = self._prompts.contents(event, self._sent[place])
        error = fields.text(event.error) or output.error
        if not (usage and usage.total):
            if choices and choices[0].stop_reason in _REFUSALS:
                said = choices[0].message and self._prompts.resolved(choices[0].message.content)
                request.outcome, request.has_final_usage = "failed", True
                request.usage, request.error = None, error or str(said)
            elif error:
                request.outcome, request.usage, request.error = "failed", None, error
                request.has_final_usage = _HTTP_ERROR.search(error) is not None
        yield request

    def _unlisted(self) -> Iterator[ev.Event]:
        """Bill what the sample's own totals have beyond its events."""
        totals = {name: usage_of(each) for name, each in (self._sample.model_usage or {}).items()}
        listed = sum(usage.total or 0 for _, usage in self._billed)
        missing = sum(usage.total or 0 for usage in totals.values()) - listed
        if missing <= 0:
            return
        shown = dict.fromkeys(totals, NO_USAGE)
        for name, usage in self._billed:
            shown[name] = add(shown.get(name, NO_USAGE), usage)
        rests = {name: increase(shown[name], total) for name, total in totals.items()}
        if sum(rest.total or 0 for rest in rests.values()) != missing:
            yield ev.Noticed(kind="unread_event", about="model_usage")
            return
        is_scorers = _was_scored_again(self._sample)
        if is_scorers:
            yield from self._enter(self._home.side("overhead", "earlier scorers"))
        for name, rest in rests.items():
            if rest.total:
                model, seller = model_and_seller(name)
                yield ev.RequestStarted(
                    model=model, seller=seller, usage=rest, is_aside=True, has_final_usage=True,
                    outcome="completed",
                )  # fmt: skip
        if is_scorers:
            yield from self._enter(self._home)
        else:
            yield ev.Noticed(kind="unlisted_requests", about=f"{missing:,}")


def _was_scored_again(sample: Sample) -> bool:
    """Overwriting scores takes the earlier scorers' events out, and leaves them in the totals."""
    scoring = (each for each in sample.events or () if each.type in ("scorers", "scorer"))
    began = next((fields.seconds(each.timestamp) for each in scoring), None)
    completed = fields.seconds(sample.completed_at)
    return began is not None and completed is not None and began > completed


def _summarisers(steps: list[tuple[Event, Place]], outputs: dict[int, Output]) -> dict[int, Place]:
    """By step, the requests that summarise a history, and whose history that is."""
    found: dict[int, Place] = {}
    by_uuid: dict[str | None, int] = {}
    latest: dict[str | None, int] = {}
    for at, (event, place) in enumerate(steps):
        if event.event == "model":
            by_uuid[event.uuid] = latest[event.span_id] = at
            is_native = outputs[at].choices == [] and outputs[at].usage and not event.origin
            if event.origin == "compaction" or is_native:
                found[at] = place
        elif event.event == "compaction":
            before = latest.pop(event.span_id, None)
            links = (event.metadata or {}).get("model_events")
            for link in filter(fields.text, fields.listed(links)):
                if link in by_uuid:
                    found[by_uuid[link]] = place
            # Before the log linked the two, it is the call just before, unless that is a step.
            if links is None and before is not None and event.type in ("summary", None):
                is_step = steps[before][0].origin or _calls_tool(outputs[before].choices or [])
                if not is_step:
                    found[before] = place
    return found


def _compaction(event: Event, place: Place) -> ev.CompactionSeen:
    metadata = event.metadata or {}
    return ev.CompactionSeen(
        agent=_agent(place),
        at=fields.seconds(event.timestamp),
        status="failed" if metadata.get("error") else "completed",
        trigger=fields.text(metadata.get("trigger")),
        pre_tokens=event.tokens_before,
        post_tokens=event.tokens_after,
    )


def _agent(place: Place) -> str | None:
    return place.key if place.kind == "subagent" else None


def _calls_tool(choices: list[Choice]) -> bool:
    return bool(choices and choices[0].message and choices[0].message.tool_calls)


def _is_sum(output: Output, usage: Usage) -> bool:
    """Whether the counts add up several choices, or the passes between a server's tools."""
    choices, first_prompt = output.choices or [], output.input_context_tokens
    if len(choices) > 1 or (first_prompt and (usage.prompt or 0) > first_prompt):
        return True
    content = choices[0].message.content if choices and choices[0].message else None
    return isinstance(content, list) and any(each.get("type") == "tool_use" for each in content)
