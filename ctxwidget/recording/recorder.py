"""The recorder, which alone drives decoders and alone speaks to the ledger's writer."""

import ipaddress
import re
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

import msgspec

from ..core import catalogue, forks, writer
from ..core import events as ev
from ..core.caching import CacheUse
from ..core.channel import DEFAULT_CONVERSATION, SIDE, Channel
from ..core.encoding import spelled_out
from ..core.faults import Guard, warn
from ..core.meter import Meter
from ..core.notices import NoticeKind, is_gap
from ..core.records import NO_TERMS, Outcome, Record, Terms
from ..core.settings import Settings
from ..core.usage import Usage
from ..prompts.labelling import LabelCalls, Labeller
from ..prompts.outliner import Outline, Outliner
from ..prompts.writer import ReplyWriter
from ..providers import batches, fields, registry
from ..providers.decoder import Decoder
from ..providers.model_lists import stated_windows
from ..providers.overflow import read_overflow
from .batch_jobs import BatchJobs
from .duplicates import DuplicateFilter, Route, Sightings
from .lineage.placing import Lineage
from .retracing import RetraceFilter

_Result = TypeVar("_Result")
_ODD_SHAPE = (AttributeError, LookupError, TypeError, ValueError)


class Label(NamedTuple):
    """What the user says of some requests. `conversation` is the key of a declared one."""

    conversation: str | None = None
    is_summary: bool = False


NO_LABEL = Label()


class Sent(NamedTuple):
    """A request: its JSON or the keywords of an SDK's call, and where it went, if that is known."""

    body: bytes | Mapping[str, Any]
    host: str = ""
    path: str = ""


class Recorder:
    """One meter's way in. Any thread may use it.

    Attributes:
        guard: Swallows an `Exception` on the way to the ledger, which becomes a notice.
        left_off: The input of the file that the meter was loaded from, which feeding goes on with.
    """

    def __init__(self, meter: Meter) -> None:
        self.meter = meter
        self.guard = _FaultGuard(self)
        self.sightings = Sightings(meter.ledger)
        self.left_off: Input | None = None
        self._labeller: Labeller | None = None
        self._outliner = Outliner()
        # The thread that is changing the ledger, and the seq at which it began.
        self._changer: int | None = None
        self._torn_from: int | None = None
        # What a cell misses is in that cell's bill, so its notices are records of its own.
        self._execution_start = 0
        self._published = meter.ledger.changes
        forks.mend_in_children(self)
        # A harness's output is one ordered input, however many calls hand it over.
        self._harnesses: dict[tuple[type[Decoder], Label], _Decoding] = {}

    @property
    def execution_start(self) -> int:
        """The seq at which the latest cell or outermost `watch` block began."""
        return self._execution_start

    def label_calls(self, function: LabelCalls | None) -> None:
        """Name tool calls with the user's function. Call it before any input is opened."""
        self._labeller = None if function is None else Labeller(function, self.meter.faults)
        self._outliner = Outliner(self._labeller)

    def open(self, route: Route, label: Label = NO_LABEL) -> "Input":
        """An input for events of any format."""
        return Input(self, route, label)

    def awaits(self, name: str) -> bool:
        """Whether the request with this id or link was recorded, and still lacks its usage."""
        with self.meter.lock:
            seq = self.meter.ledger.request_ids.get(name)
            known = None if seq is None else self.meter.ledger.request(seq)
            return known is not None and (known.status == "in_flight" or is_gap(known))

    def settle_job(self, name: str) -> None:
        """The results of the batch job with this id or link are recorded, and take its place."""

        def settle() -> None:
            if self.awaits(name):
                job = self.meter.ledger.request(self.meter.ledger.request_ids[name])
                self.meter.attachment(BatchJobs).forget(job.id or name)
                self._state([ev.RequestWithdrawn(id=name)], None)

        self.change(settle)

    def resume(self, kind: type[Decoder], response_id: str) -> "Input | None":
        """An input for a later answer about a response, if that one's usage is awaited."""
        with self.meter.lock:
            if not self.awaits(response_id):
                return None
            call, ledger = self.open("watched"), self.meter.ledger
            known, decoding = ledger.request(ledger.request_ids[response_id]), call._use(kind)
            decoding.channel.is_one_request, decoding.channel.entered = True, known.conversation
            decoding.channel.current[known.conversation] = known.seq
            if known.contents is not None:
                decoding.awaited[known.seq] = _Awaited(status=known.status)
            return call

    def would_begin(self, sent: Sent) -> bool:
        """Whether a request is in a known format. Nothing is recorded."""
        body = fields.as_json(sent.body)
        parsers = (kind.parser for kind in registry.for_call(sent.path, body))
        return any(each is None or each.parse(body, sent.path) for each in parsers)

    def read_model_list(self, path: str, body: bytes) -> None:
        """Take the windows that a server's answer to a GET states."""
        with self.guard:
            self.state(*stated_windows(body, registry.model_lists_at(path)))

    def state(self, *events: ev.Event, conversation: str | None = None) -> None:
        """Record what is known without decoding, about a conversation or else the main one."""
        self.change(self._state, events, conversation)

    def notice(self, kind: NoticeKind, about: str = "", count: int = 1) -> None:
        """Record that something was missed or is in doubt. `about` must hold no prompt text."""
        self.state(ev.Noticed(kind=kind, about=about, count=count, since=self._execution_start))

    def declare(self, name: str, *, is_overhead: bool = False) -> Label:
        """The label of the conversation with this name, which begins if it is new."""
        with self.meter.lock:
            ledger = self.meter.ledger
            key = ledger.names.get(name := spelled_out(name), name)
            is_taken = key in ledger.histories or key == DEFAULT_CONVERSATION
            if is_overhead and is_taken and key not in ledger.overhead:
                # What the agent was billed under that name stays the agent's.
                key = f"overhead/{name}"
            self._state([ev.ConversationBegun(key=key, name=name, is_overhead=is_overhead)], None)
        return Label(key)

    def declare_subagent(self, name: str, parent: str) -> str:
        """Begin a subagent of the conversation with the key `parent`, and give its own key."""

        def begin() -> str:
            key = f"subagent/{self.meter.run}/{self.meter.ledger.next_seq}"
            self._state([ev.SubagentSeen(agent=key, name=name)], parent)
            return key

        return self.change(begin)

    def restore(self, records: Iterable[Record]) -> None:
        """Take records that were made earlier. The caller tells the listeners."""
        with self.meter.lock:
            self._state([ev.RecordsRestored(records=list(records))], None)

    def begin_execution(self) -> None:
        """A cell or an outermost `watch` block begins, whose own agent will be the main one."""
        with self.guard, self.meter.lock:
            self._execution_start = self.meter.ledger.next_seq
            self.meter.attachment(Lineage).begin_execution()

    def end_execution(self) -> None:
        """A cell or a `watch` block ends. Listeners hear of what an interrupt kept from them."""
        self.change(lambda: self._state(self.meter.attachment(Lineage).end_execution(), None))

    def change(self, work: Callable[..., _Result], *arguments: Any) -> _Result:
        """Do `work` under the lock, and then tell the listeners if the ledger has changed.

        Ctrl-C can land between any two steps. The records are whole even then, so all else is
        made again from them: at once, or if that is cut short too, before the next change.
        """
        meter = self.meter
        try:
            with meter.lock:
                if self._changer is not None:
                    return work(*arguments)
                try:
                    self._changer = threading.get_ident()
                    self._mend()
                    self._torn_from = meter.ledger.next_seq
                    result = work(*arguments)
                    self._torn_from = None
                    return result
                except Exception:
                    self._torn_from = None
                    raise
                finally:
                    self._changer = None
                    self._mend()
        finally:
            changes = meter.ledger.changes
            if changes != self._published and self._changer != threading.get_ident():
                self._publish(changes)

    def flush(self) -> None:
        """Tell the listeners of whatever an interrupt kept from them."""
        self.change(lambda: None)

    def mend_after_fork(self) -> None:
        if self._changer not in (None, threading.get_ident()):
            self._changer = None
            self._mend()

    def _publish(self, changes: int) -> None:
        self._published = changes
        try:
            self.meter.publish()
        except BaseException:
            self._published = -1
            raise

    def _mend(self) -> None:
        if self._torn_from is not None:
            self._outliner = Outliner(self._labeller)
            self.meter.detach(Lineage)
            interrupted = ev.ChangeInterrupted(since=self._torn_from)
            writer.write(self.meter.ledger, Channel("user"), interrupted)
            self._torn_from = None

    def _state(self, events: Iterable[ev.Event], conversation: str | None) -> None:
        main = self.meter.ledger.main
        channel = Channel("user", label=conversation or (main.key if main else None))
        for event in events:
            writer.write(self.meter.ledger, channel, event)


def recorder_of(meter: Meter) -> Recorder:
    return meter.attachment(Recorder)


def meter_of(records: Iterable[Record], settings: Settings | None = None) -> Meter:
    """A new meter that holds these records."""
    meter = Meter(settings)
    recorder_of(meter).restore(records)
    return meter


def outcome_of(error: BaseException | None) -> Outcome:
    """How a request ends whose reader stops early, by this error or by choice."""
    return "failed" if isinstance(error, Exception) else "cancelled"


@dataclass(slots=True)
class _Awaited:
    """A request that lineage placed, and wants to hear the end of.

    Attributes:
        event: The latest event of its response, until its part of the reply has been read.
    """

    reply: ReplyWriter | None = None
    event: object = None
    status: str = "in_flight"


@dataclass(slots=True)
class _Decoding:
    """A decoder at work on one input. `awaited` is by seq."""

    decoder: Decoder
    channel: Channel
    duplicates: DuplicateFilter
    retraces: RetraceFilter
    awaited: dict[int, _Awaited] = field(default_factory=dict)


class Input:
    """One ordered run of events: a response, a stream, a harness's output, a trace or a file.

    An error from a file's input is raised. From any other it becomes a notice.

    Attributes:
        skips: A quick test for an event that says nothing, which then need not be fed.
        skips_bytes: The same for the raw bytes of whole events.
        since: It can repeat no request that another route recorded before this seq.
    """

    def __init__(self, recorder: Recorder, route: Route, label: Label) -> None:
        self.skips: Callable[[object], bool] = _skips_nothing
        self.skips_bytes: Callable[[bytes], bool] = _skips_nothing
        self.label, self.since = label, 0
        self._recorder, self._ledger, self._route = recorder, recorder.meter.ledger, route
        self._decodings: dict[type[Decoder], _Decoding] = {}
        self._latest: _Decoding | None = None
        self._is_live = self._may_grow = route != "file"

    @property
    def is_harness(self) -> bool:
        return self._latest is not None and self._latest.channel.venue == "harness"

    @property
    def is_in_flight(self) -> bool:
        seqs = list(self._latest.channel.current.values()) if self._latest else ()
        return "in_flight" in [self._ledger.request(seq).status for seq in seqs]

    def is_continued_by(self, event: object) -> bool:
        """Whether `event` can only be the sequel of an earlier one in this input's format."""
        return self._latest is not None and self._latest.decoder.continues(event)

    def begin(self, sent: Sent) -> bool:
        """Record that this thread or task is sending a request, if it is in a known format."""
        with self._recorder.guard:
            return self._recorder.change(self._begin, sent)
        return False

    def withdraw(self) -> None:
        """The request reached no model, and is sent again elsewhere."""
        self.state(ev.RequestWithdrawn())

    def feed(self, event: object, sent: Sent | None = None) -> None:
        """Take one event. `sent` is the request, if the event begins its response."""
        self._run(self._feed, event, sent)

    def feed_under(self, label: Label, since: int, event: object) -> None:
        """The same for an input that all threads share, whose events each have their own label."""
        self._run(self._feed_under, label, since, event)

    def feed_json(self, data: bytes) -> None:
        """The same for an event's JSON. A harness's log is in one format throughout."""
        self._run(self._feed_json, data)

    def refuse(self, error: bytes) -> None:
        """The answer was an HTTP error. It is billed nothing, and may state the window."""
        text = error.decode(errors="replace")
        self.state(ev.RequestUpdated(outcome="failed", has_final_usage=True, error=text))

    def state(self, *events: ev.Event) -> None:
        """Record what a tap knows of the input's requests that no event says."""
        self._run(lambda: self._latest and self._record(self._latest, None, events))

    def expect(self, format: type[Decoder], conversation: str | None) -> None:
        """The next events are in this format, and for the conversation with this key, if any."""
        with self._recorder.meter.lock:
            self._use(format).channel.label = conversation

    def end(
        self,
        outcome: Outcome | None = None,
        error: BaseException | None = None,
        sent: Sent | None = None,
    ) -> None:
        """The input has reached its proper end, or has broken off with `outcome`, for an `error`.

        What is fed later still counts.
        """
        self._run(self._end, outcome, error, sent)

    def let_grow(self) -> None:
        """The file is still being written, so its decoders must not wait for its end."""
        self._may_grow = True

    def go_live(self) -> None:
        """From here on, what gives no time of its own happened when it was read."""
        self._is_live = self._may_grow = True
        for decoding in self._decodings.values():
            decoding.channel.is_live, decoding.decoder.is_replay = True, False

    def hand_over(self) -> None:
        """The file is read, and what is fed from here on goes on from it."""
        self.go_live()
        self._route, self._recorder.left_off = "fed", self
        for kind, decoding in self._decodings.items():
            decoding.duplicates = self._filter_for(kind)
            if kind.venue == "harness":
                self._recorder._harnesses[kind, self.label] = decoding

    def _run(self, work: Callable[..., object], *arguments: object) -> None:
        if self._route == "file":
            with self._recorder.meter.lock:
                work(*arguments)
            return
        try:
            self._recorder.change(work, *arguments)
        except Exception as error:
            # A `ValueError` is how a decoder refuses a count that cannot be one.
            kind: NoticeKind = "unread_event" if isinstance(error, ValueError) else "fault"
            self._recorder.guard.record(error, kind)

    # Which decoder an event is for

    def _feed(self, event: object, sent: Sent | None) -> None:
        if isinstance(event, str | bytes):
            event = msgspec.json.decode(event)
        latest = self._latest
        if isinstance(event, Exception):
            # It is the end of the request in flight, or else all that there is of a new one.
            self._latest = latest if self.is_in_flight else None
            self._end("failed", event, sent)
        elif latest is not None and (
            latest.channel.is_one_request or latest.decoder.recognises(event)
        ):
            self._decode(latest, event, sent)
        elif kind := registry.recognise(event):
            self._decode(self._use(kind), event, sent)
        elif fields.is_exchange(event):
            self._feed_exchange(fields.own_fields(event))
        elif job := batches.counted_job(event):
            self._feed_job(job)
        elif sent is not None and fields.field(event, "error") and latest is None:
            self._decode(self._use(registry.FOR_BARE_ERRORS), event, sent)
        # Such as a bare error, which can end a stream of several formats.
        elif not (latest is not None and self._decode(latest, event, sent)):
            self._skip(event)

    def _feed_under(self, label: Label, since: int, event: object) -> None:
        self.label, self.since = label, since
        for decoding in self._decodings.values():
            decoding.channel.label, decoding.channel.is_summary = label
        self._feed(event, None)

    def _feed_json(self, data: bytes) -> None:
        latest = self._latest
        if latest is not None and latest.channel.venue == "harness":
            self._record(latest, None, latest.decoder.decode_json(data))
        else:
            self._feed(data, None)

    def _feed_exchange(self, row: Mapping[str, Any]) -> None:
        """A row that holds a request and its response, or the events of its stream."""
        name, url = fields.text(row.get("conversation")), urlsplit(str(row.get("url") or ""))
        inner = Input(
            self._recorder, self._route, self._recorder.declare(name) if name else self.label
        )
        inner._is_live, inner._may_grow = self._is_live, self._may_grow
        body = row.get("request")
        sent = Sent(body, url.hostname or "", url.path) if body else None
        for event in fields.listed(row["response"]) or [row["response"]]:
            inner._feed(event, sent)
        inner._end(None, None, None)

    def _feed_job(self, job: batches.Job) -> None:
        """Its usage is the sum of its rows, so it is a gap until they are read."""
        jobs = self._recorder.meter.attachment(BatchJobs)
        is_known = job.id in self._ledger.request_ids
        if is_known and not self._recorder.awaits(job.id):
            return
        self._record(self._use(batches.BatchDecoder), None, [job.stand_in()])
        if job.is_settled or (not is_known and jobs.claim(job.size)):
            self._recorder.settle_job(job.id)
        else:
            jobs.expect(job.id, job.size)

    def _skip(self, event: object) -> None:
        name = type(event).__name__
        if fields.may_hold_usage(event):
            self._write_notice("unread_event", name)
        elif self._latest is None and self._route != "file":
            self._write_notice("unknown_event", name)
        else:
            return
        if self._route != "file" and sum(self._ledger.notices.values()) == 1:
            warn(f"ctxwidget does not know the format of this {name}; skipped it")

    def _use(self, kind: type[Decoder]) -> _Decoding:
        is_shared = kind.venue == "harness" and self._route == "fed"
        decodings: dict[Any, _Decoding] = self._recorder._harnesses if is_shared else {}
        decoding = self._decodings.get(kind) or decodings.get((kind, self.label))
        if decoding is None:
            channel = Channel(kind.format, kind.venue, *self.label, is_live=self._is_live)
            channel.terms = _terms(None, kind)
            channel.home = SIDE + kind.side if kind.side else channel.home
            decoder = kind()
            decoder.labeller = self._recorder._labeller
            decoding = decodings[kind, self.label] = _Decoding(
                decoder, channel, self._filter_for(kind), RetraceFilter(self._ledger, decoder)
            )
            decoding.decoder.is_replay = not self._may_grow
        self._latest = self._decodings[kind] = decoding
        self.skips, self.skips_bytes = decoding.decoder.skips, decoding.decoder.skips_bytes
        return decoding

    def _filter_for(self, kind: type[Decoder]) -> DuplicateFilter:
        return DuplicateFilter(self._ledger, self._recorder.sightings, self._route, kind.format)

    # The way to the ledger

    def _begin(self, sent: Sent) -> bool:
        """The path gives the formats that a call may be in, and its body decides."""
        for kind in registry.for_call(sent.path, sent.body):
            outline = None
            if kind.parser is not None and fields.is_text(sent.body):
                try:
                    outline = self._outline(kind, sent)
                except Exception as error:
                    # It is still billed, with all the others that nothing tells apart.
                    self._recorder.meter.faults.record(error)
                    self._write_notice("unread_request", kind.format)
                else:
                    if outline is None:
                        continue
            decoding = self._use(kind)
            decoding.channel.is_one_request = True
            self._start(decoding, ev.RequestStarted(), sent, outline)
            return True
        return False

    def _decode(self, decoding: _Decoding, raw: object, sent: Sent | None) -> bool:
        """Whether the event said anything. One that cannot be read leaves the reading stale."""
        next_seq, was_in_flight = self._ledger.next_seq, self.is_in_flight
        known = len(self._ledger.request_seqs)
        try:
            has_news = self._record(decoding, raw, decoding.decoder.decode(raw), sent)
        except Exception:
            if decoding.channel.venue != "harness":
                is_unrecorded = not was_in_flight and next_seq == self._ledger.next_seq
                lost = [ev.RequestStarted()] if is_unrecorded else []
                self._record(decoding, None, [*lost, ev.InputEnded()])
            raise
        if type(decoding.decoder) is batches.BatchDecoder and self._route != "watched":
            jobs, added = self._recorder.meter.attachment(BatchJobs), self._ledger.request_seqs
            for job in jobs.count(len(added) - known, batches.failed_row(raw)):
                self._recorder.settle_job(job)
        return has_news

    def _record(
        self, decoding: _Decoding, raw: object, events: Iterable[ev.Event], sent: Sent | None = None
    ) -> bool:
        channel, duplicates, has_news = decoding.channel, decoding.duplicates, False
        if channel.venue == "harness":
            events = decoding.retraces.new_events(duplicates.new_lines(raw, events))
        elif not channel.is_one_request:
            duplicates.since = self.since
            events = duplicates.new_requests(events)
        for event in events:
            has_news = True
            if not isinstance(event, ev.RequestUpdated):
                writer.write(self._ledger, channel, event)
                continue
            if type(event) is ev.RequestStarted and not channel.is_one_request:
                self._start_response(decoding, event, sent)
            else:
                self._write_news(decoding, event)
            if awaited := decoding.awaited.get(channel.latest):  # type: ignore[arg-type]
                awaited.event = raw if event.reply is None else event.reply
            if event.outcome == "failed" and (event.error or channel.venue != "harness"):
                error = event.error if event.error is not None else fields.as_json(raw).decode()
                self._learn_from(decoding, error, event.agent)
        if decoding.awaited:
            self._tell_lineage(decoding)
        return has_news

    def _start_response(
        self, decoding: _Decoding, started: ev.RequestStarted, sent: Sent | None
    ) -> None:
        """A response begins that was not seen being sent. Its request may have come with it."""
        self._tell_lineage(decoding)
        channel, kind = decoding.channel, type(decoding.decoder)
        if channel.entered_by in ("link", "content"):
            writer.write(self._ledger, channel, ev.ConversationEntered(key=None, by="default"))
        sent = sent if started.request is None else Sent(started.request)
        started.request, outline = None, None
        if sent is not None:
            with self._recorder.meter.faults:
                outline = self._outline(kind, sent)
            if outline is None:
                self._write_notice("unread_request", kind.format)
            elif self._was_recorded(started.id, outline):
                known = self._ledger.request(self._ledger.request_ids[started.id or ""])
                entered = ev.ConversationEntered(key=known.conversation, by="content")
                writer.write(self._ledger, channel, entered)
                outline = None
            else:
                writer.write(self._ledger, channel, ev.RequestWithdrawn(agent=started.agent))
        self._start(decoding, started, sent, outline)

    def _start(
        self,
        decoding: _Decoding,
        started: ev.RequestStarted,
        sent: Sent | None,
        outline: Outline | None,
    ) -> None:
        channel, kind = decoding.channel, type(decoding.decoder)
        if sent is not None:
            url = f"https://{sent.host}{sent.path}"
            seller = catalogue.seller_at(url) if sent.host else None
            seller = seller or (outline.request.seller if outline else None)
            region = re.search(kind.regional_url, url) if kind.regional_url else None
            channel.terms = _terms(seller, kind, region[1] if region else None)
            if kind.venue == "api" and _is_loopback(sent.host):
                channel.venue = "loopback"
        if kind.is_aside:
            named = outline.request.model if outline else None
            started.is_aside, started.model, outline = True, started.model or named, None
        if outline is None:
            self._write_news(decoding, started)
            return
        request = outline.request
        started.asked_window, started.least_prompt = request.window, outline.least_tokens
        if request.cache_seconds or request.has_fixed_cache:
            asked = CacheUse(request.cache_seconds, request.has_fixed_cache)
            started.cache_use = asked.updated(started.cache_use)
        started.asked_model, started.model = request.model, started.model or request.model
        started.is_summary |= request.is_summary
        for event in self._recorder.meter.attachment(Lineage).place(outline, started, channel):
            if event is started:
                self._write_news(decoding, started)
            else:
                writer.write(self._ledger, channel, event)
        if started.contents is not None and channel.latest is not None:
            decoding.awaited[channel.latest] = _Awaited()

    def _write_news(self, decoding: _Decoding, event: ev.RequestUpdated) -> None:
        channel = decoding.channel
        if event.model and (listed := decoding.decoder.prices.get(event.model)):
            event.prices = tuple(listed.items())
        writer.write(self._ledger, channel, event)
        if channel.is_live and channel.latest is not None and channel.venue != "harness":
            self._recorder.sightings.note(self._route, channel.latest, event.stamp)

    def _write_notice(self, kind: NoticeKind, about: str) -> None:
        self._recorder._state(
            [ev.Noticed(kind=kind, about=about, since=self._recorder._execution_start)], None
        )

    def _outline(self, kind: type[Decoder], sent: Sent) -> Outline | None:
        if kind.parser is None:
            return None
        return self._recorder._outliner.outline(kind.parser, fields.as_json(sent.body), sent.path)

    def _tell_lineage(self, decoding: _Decoding) -> None:
        """Read what the latest event adds to a reply, and pass on the replies that have ended."""
        parser = decoding.decoder.parser
        for seq, awaited in list(decoding.awaited.items()):
            request, event, awaited.event = self._ledger.request(seq), awaited.event, None
            if event is not None and parser is not None and request.status != "failed":
                if awaited.reply is None:
                    awaited.reply = ReplyWriter(is_whole=request.status == "completed")
                try:
                    parser.read_reply(awaited.reply, fields.as_dict(event))
                except _ODD_SHAPE as error:
                    # Its counts stand, and the next request is placed by its own content.
                    self._recorder.meter.faults.record(error)
            if request.status != awaited.status:
                awaited.status = request.status
                self._recorder.meter.attachment(Lineage).note_end(request, awaited.reply)
                # A watched response that was left may yet be read to its end.
                if request.status == "completed" or not decoding.channel.is_one_request:
                    del decoding.awaited[seq]

    def _learn_from(self, decoding: _Decoding, error: str, agent: str | None = None) -> None:
        """A refusal of too long a prompt may state the window, and that prompt's size."""
        overflow = read_overflow(error, registry.overflow_wordings(type(decoding.decoder)))
        channel, ledger = decoding.channel, self._ledger
        if overflow is None or channel.latest is None:
            return
        request = ledger.request(channel.latest)
        # An error that is fed names no model, and is taken for its conversation's.
        history = ledger.histories[request.conversation]
        unnamed = None if request.model else self._recorder.meter.context(history).model
        if overflow.window is not None:
            model = request.window_model or request.model or unnamed
            writer.write(ledger, channel, ev.CapacityStated(model=model, tokens=overflow.window))
        news = ev.RequestUpdated(agent=agent, id=request.id, hint="overflow", at=request.updated_at)
        news.model = unnamed
        if request.usage.prompt is None:
            news.has_final_usage = news.is_unbilled = True
            news.usage = None if overflow.prompt is None else Usage(input=overflow.prompt)
        writer.write(ledger, channel, news)

    def _end(self, outcome: Outcome | None, error: BaseException | None, sent: Sent | None) -> None:
        if error is not None and self._latest is None:
            decoding = self._use(self._format_of(sent))
            decoding.duplicates.since = self.since
            if not decoding.duplicates.repeats_failure():
                # An SDK's error has a status or a response if the server refused the request.
                is_refusal = hasattr(error, "status_code") or hasattr(error, "response")
                model = fields.text(fields.field(sent.body, "model")) if sent else None
                started = ev.RequestStarted(model=model, has_final_usage=is_refusal)
                self._record(decoding, None, [started], sent if decoding.decoder.parser else None)
        was_in_flight = self.is_in_flight
        for decoding in self._decodings.values():
            # A followed file that is stopped is a finished one too.
            decoding.decoder.is_replay |= self._route == "file"
            last = decoding.decoder.finish() if outcome is None else ()
            self._record(decoding, None, last)
            self._record(decoding, None, [ev.InputEnded(outcome=outcome or "incomplete")])
        if isinstance(error, Exception) and was_in_flight and self._latest is not None:
            self._learn_from(self._latest, str(error))

    def _format_of(self, sent: Sent | None) -> type[Decoder]:
        """For a request that got no answer: that which reads most of it, or else the agent's."""
        latest = self._ledger.main.latest() if self._ledger.main else None
        ranks = {
            kind: (sum(outline.items.sizes), latest is not None and latest.format == kind.format)
            for kind in registry.decoders()
            if sent and kind.paths and not kind.side and (outline := self._outline(kind, sent))
        }
        return max(ranks, key=ranks.__getitem__, default=registry.NeutralDecoder)

    def _was_recorded(self, response_id: str | None, outline: Outline) -> bool:
        """Whether this very prompt already has this response, as when a call is fed twice."""
        seq = self._ledger.request_ids.get(response_id or "")
        known = None if seq is None else self._ledger.request(seq)
        if known is None or known.contents is None:
            return False
        table, sent = self._ledger.histories[known.conversation].items, [*outline.items.digests]
        kept = [table[position].digest for position in known.contents.positions()]
        # A server that holds the history is sent only its end.
        return bool(sent) and kept[-1:] == sent[-1:] and set(sent) <= set(kept)


class _FaultGuard(Guard):
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def record(self, error: Exception, kind: NoticeKind = "fault") -> None:
        meter = self._recorder.meter
        meter.faults.record(error)
        with meter.faults:
            # An error's message may quote a prompt, so only its type is kept.
            self._recorder.notice(kind, type(error).__name__)


def _skips_nothing(event: object) -> bool:
    return False


@lru_cache(maxsize=64)
def _terms(seller: str | None, kind: type[Decoder], region: str | None = None) -> Terms:
    """One object for all the requests that share it."""
    terms = Terms(seller, region=region, cache=kind.cache_rules)
    return NO_TERMS if terms == NO_TERMS else terms


@lru_cache(maxsize=64)
def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host.lower().rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
