"""The one module that changes a ledger. It knows nothing of who is speaking, or over what.

The life of a request:

    announced ──► in flight ──► completed, incomplete, failed or cancelled ──► reported
        │             ▲ │                      ▲ │
        ▼             └─┘ counts so far        └─┘ late counts, a turn's result
      void

- It is *announced* when it is known to have been sent, with no id or counts yet. The next answer
  on its channel is its own. It becomes *void* if that answer is one that was recorded before.
- Each piece of news revises its record. Counts are cumulative, so they replace and never add.
- It ends when its response says so. If its channel ends or moves on first, it is *incomplete*.
- It is *reported* once a harness's totals include it, and those are billed in its place.

A response with the id of a completed request is that request again, unless it ends with another
prompt count: some relays give every response one id. So its news is held back until its end.
"""

import sys
from collections.abc import Sequence
from functools import reduce

from msgspec.structs import replace

from . import events as ev
from . import indexing, requests, threads, totals
from .channel import DEFAULT_CONVERSATION, SIDE, Channel
from .contents import Contents
from .history import History
from .ledger import Ledger, untagged
from .records import (
    LATEST_TIME,
    Clearing,
    Compaction,
    Declaration,
    Fork,
    Incident,
    MainChoice,
    ModelChoice,
    Outcome,
    Record,
    Request,
    Source,
    StatedParts,
    Threshold,
    Totals,
    TurnMark,
    Window,
)
from .usage import Usage, add

_UNNAMED_SUBAGENT = "subagent"
# A notice that recurs among this many latest records, all notices, adds to its count.
_NOTICES_JOINED = 16
# A mark's id is kept under the type of its record, so that a saved file remembers it too.
_MARKS: dict[type[ev.Event], type] = {
    ev.TurnStarted: TurnMark,
    ev.TurnEnded: TurnMark,
    ev.TotalsReported: Totals,
    ev.CompactionSeen: Compaction,
    ev.ConversationCleared: Clearing,
    ev.SessionOpened: ev.SessionOpened,
    ev.ItemsAppended: ev.ItemsAppended,
}


def write(ledger: Ledger, channel: Channel, event: ev.Event) -> None:
    """Record what `event` says. Hold the meter's lock."""
    match event:
        case ev.RequestUpdated():
            _request_news(ledger, _history_of(ledger, channel, event), channel, event)
        case ev.RequestsLogged():
            _log(ledger, _history_of(ledger, channel, event), channel, event.requests)
        case ev.InputEnded():
            channel.held.clear()
            for seq in channel.current.values():
                _end(ledger, ledger.request(seq), event.outcome)
        case ev.RequestWithdrawn(id=str(name)):
            stand_in = ledger.request(ledger.request_ids[name])
            indexing.put(ledger, replace(stand_in, kind="void", status="cancelled"))
        case ev.RequestWithdrawn():
            if history := ledger.histories.get(event.agent or channel.conversation):
                _void_if_announced(ledger, channel, _current(ledger, history, channel))
        case ev.RecordingStopped():
            for request in [each for each in ledger.requests() if each.status == "in_flight"]:
                _end(ledger, request, "incomplete")
        case ev.ChangeInterrupted():
            indexing.rebuild(ledger)
            for record in ledger.records[event.since :]:
                _end(ledger, record if type(record) is Request else None, "cancelled")
        case ev.ConversationEntered():
            channel.entered, channel.entered_by = event.key, event.by if event.key else "default"
            if event.by in ("link", "content"):
                channel.inferred = event.key
            channel.takes_gauge = event.is_main and channel.label is None
        case ev.ConversationBegun():
            _declare(
                ledger, event.key, event.name, event.parent,
                is_guess=event.is_guess, keyed_with=event.keyed_with, is_overhead=event.is_overhead,
            )  # fmt: skip
        case ev.MainChosen():
            _choose_main(ledger, event.key, by_user=event.by_user)
        case (
            ev.SubagentSeen()
            | ev.SubagentResumed()
            | ev.SubagentJudged()
            | ev.SubagentAdopted()
            | ev.SubagentDisowned()
        ):
            _subagent_news(ledger, channel, event)
        case ev.CapacityStated():
            _state_window(ledger, event)
        case ev.Noticed():
            _notice(ledger, event)
        case ev.RequestsCovered():
            for request in [ledger.request(ledger.request_ids[each]) for each in event.ids]:
                indexing.put_settled(ledger, request, replace(request, is_reported=True))
        case ev.SessionForked():
            if event.session not in ledger.origins:
                fork = Fork(ledger.next_seq, event.session, event.origin, event.last_copy)
                indexing.put(ledger, fork)
        case ev.RecordsRestored():
            for record in event.records:
                indexing.put(ledger, record)
        case _:
            history = _history_of(ledger, channel, event)
            if not _is_repeated_mark(ledger, event):
                _mark(ledger, history, channel, event)


def _mark(ledger: Ledger, history: History, channel: Channel, event: ev.Event) -> None:
    seq, key = ledger.next_seq, history.key
    match event:
        case ev.ItemsAppended(is_all=True):
            channel.items[key] = list(event.items)
            channel.restated.add(key)
        case ev.ItemsAppended():
            channel.items.setdefault(key, []).extend(event.items)
        case ev.TurnStarted():
            _start_turn(ledger, history, channel, event)
        case ev.TurnEnded():
            _end_turn(ledger, history, channel, event)
        case ev.SessionOpened():
            _open_session(ledger, history, channel)
        case ev.TotalsReported():
            _report_totals(ledger, history, channel, event)
        case ev.CompactionSeen():
            _compact(ledger, history, channel, event)
        case ev.ConversationCleared():
            _clear(ledger, history, channel, event)
        case ev.ModelStated() if event.model != history.stated_model:
            if history.models and history.threshold is not None:
                # A threshold belongs to the model for which it was stated.
                indexing.put(ledger, Threshold(seq, key, None))
            indexing.put(ledger, ModelChoice(ledger.next_seq, key, event.model))
        case ev.ThresholdStated() if event.tokens != history.threshold:
            indexing.put(ledger, Threshold(seq, key, event.tokens))
        case ev.PartsStated():
            indexing.put(ledger, StatedParts(seq, key, tuple(event.parts)))


def _is_repeated_mark(ledger: Ledger, event: ev.Event) -> bool:
    mark_id = getattr(event, "id", None)
    if mark_id is None:
        return False
    key = (_MARKS[type(event)], mark_id)
    if key in ledger.mark_ids:
        return True
    ledger.mark_ids.add(key)
    return False


def _state_window(ledger: Ledger, event: ev.CapacityStated) -> None:
    asked = ledger.asked_windows.get(name := untagged(event.model))
    stated = ledger.windows.get(name, {}).get(asked)
    if event.tokens > 0 and (not stated or stated[-1].tokens != event.tokens):
        indexing.put(ledger, Window(ledger.next_seq, event.model, event.tokens, asked))


def _notice(ledger: Ledger, event: ev.Noticed) -> None:
    record: Record = Incident(ledger.next_seq, event.kind, event.about, event.count, event.session)
    for earlier in reversed(ledger.records[-_NOTICES_JOINED:]):
        if type(earlier) is not Incident or earlier.seq < event.since:
            break
        if (earlier.kind, earlier.about, earlier.session) == (
            event.kind,
            event.about,
            event.session,
        ):
            record = replace(earlier, count=earlier.count + event.count)
    indexing.put(ledger, record)


# Requests


def _request_news(
    ledger: Ledger, history: History, channel: Channel, event: ev.RequestUpdated
) -> None:
    if channel.held and (type(event) is ev.RequestStarted or _is_about_other(channel, event)):
        channel.held.clear()
    if channel.held or _may_repeat(ledger, channel, event):
        channel.held.append(event)
        if event.outcome is not None:
            _release_held(ledger, history, channel)
        return
    _revise(ledger, channel, _find(ledger, history, channel, event), history, event)


def _revise(
    ledger: Ledger,
    channel: Channel,
    known: Request | None,
    history: History,
    event: ev.RequestUpdated,
) -> Request:
    """Apply news to the `known` request, or to a new one."""
    if known is not None and requests.is_old_news(known, event):
        return known
    request = known or _blank_request(ledger, history, channel, event)
    request = requests.revised(request, event, channel.time_of(event.at))
    if requests.has_false_zeros(request) and not _repeats_an_id(ledger, request):
        request = requests.uncounted(request)
    is_answer = event.outcome == "completed" and request.usage.prompt is not None
    was_seen_sent = channel.is_one_request or request.contents is not None
    if is_answer and was_seen_sent and _was_billed_before(ledger, request):
        request = requests.unbilled(request)
    if is_answer and request.session and (known is None or known.status == "in_flight"):
        request = _joined_to_thread(ledger, request)
    if request is not known:
        indexing.put(ledger, request)
    if known is None:
        channel.current[history.key] = request.seq
    channel.latest = request.seq
    return request


def _find(
    ledger: Ledger, history: History, channel: Channel, event: ev.RequestUpdated
) -> Request | None:
    """The request that `event` is about, or `None` if it begins one."""
    current = _current(ledger, history, channel)
    if channel.is_one_request:
        return current
    is_start = type(event) is ev.RequestStarted
    seq = None if event.id is None or _has_body(event) else ledger.request_ids.get(event.id)
    if seq is None and event.link and event.session:
        seq = threads.known_by_place(ledger, event.link)
    if seq is not None:
        if is_start:
            _void_if_announced(ledger, channel, current)
            channel.current[history.key] = seq
        return ledger.request(seq)
    if current is None or current.status != "in_flight":
        is_its_news = event.id is None or _ended_before_its_answer(history, current)
        return current if is_its_news and not is_start else None
    is_named_late = current.id is None
    if requests.is_only_announced(current) or (
        not is_start and (event.id is None or is_named_late)
    ):
        return current
    _end(ledger, current, "incomplete")
    return None


def _ended_before_its_answer(history: History, request: Request | None) -> bool:
    """A harness can say that a subagent has finished before it writes that subagent's last rows."""
    if request is None or history.declaration.outcome is None:
        return False
    return request.status == "incomplete" and requests.has_no_answer(request)


def _may_repeat(ledger: Ledger, channel: Channel, event: ev.RequestUpdated) -> bool:
    if event.id is None or type(event) is not ev.RequestStarted or channel.is_one_request:
        return False
    seq = ledger.request_ids.get(event.id)
    return seq is not None and ledger.request(seq).status == "completed" and not _has_body(event)


def _has_body(event: ev.RequestUpdated) -> bool:
    """A request that was seen as it was sent is one of its own, whatever id its response has."""
    return type(event) is ev.RequestStarted and event.contents is not None


def _is_about_other(channel: Channel, event: ev.RequestUpdated) -> bool:
    return event.id not in (None, channel.held[0].id)


def _release_held(ledger: Ledger, history: History, channel: Channel) -> None:
    """A response with a completed request's id has ended, so its prompt count can be compared."""
    held, channel.held = channel.held, []
    response_id = held[0].id or ""
    first = ledger.request(ledger.request_ids[response_id])
    blank = Request(0, history.key, 0, channel.format)
    prompt = reduce(
        lambda so_far, news: requests.revised(so_far, news, None), held, blank
    ).usage.prompt
    if (response_id, prompt) in ledger.reused_ids and prompt != first.usage.prompt:
        _void_if_announced(ledger, channel, _current(ledger, history, channel))
    elif prompt and first.usage.prompt and prompt != first.usage.prompt:
        request = _find(ledger, history, channel, ev.RequestStarted())
        for event in held:
            request = _revise(ledger, channel, request, history, event)
    else:
        for event in held:
            _revise(ledger, channel, _find(ledger, history, channel, event), history, event)


def _repeats_an_id(ledger: Ledger, request: Request) -> bool:
    """Whether an earlier response with its id was counted, so that a cache may have served it."""
    seq = ledger.request_ids.get(request.id or "", request.seq)
    return seq < request.seq and bool(ledger.request(seq).usage.prompt)


def _was_billed_before(ledger: Ledger, request: Request) -> bool:
    if request.id is None or request.kind != "request":
        return False
    prompt = request.usage.prompt
    holders = (ledger.request_ids.get(request.id), ledger.reused_ids.get((request.id, prompt)))
    earlier = (ledger.request(seq) for seq in holders if seq is not None and seq < request.seq)
    return any(
        each.usage.prompt == prompt and each.status in ("completed", "in_flight")
        for each in earlier
    )


def _blank_request(
    ledger: Ledger, history: History, channel: Channel, event: ev.RequestUpdated
) -> Request:
    """The conversation's next request, which is yet to be put in the ledger."""
    started = event if type(event) is ev.RequestStarted else None
    is_summary = event.is_summary or channel.is_summary
    at = channel.time_of(event.at)
    turn = requests.turn_of_next_request(
        history, answers_tool=bool(started and started.answers_tool)
    )
    request = Request(
        ledger.next_seq,
        history.key,
        max(history.turn, 1) if is_summary else turn,
        channel.format,
        kind="summary" if is_summary else "reading" if event.is_unbilled else "request",
        window_model=history.stated_model or (started.asked_model if started else None),
        asked_window=started.asked_window if started else None,
        least_prompt=started.least_prompt if started else 0,
        venue=channel.venue,
        started_at=channel.time_of(started.started_at) if started and started.started_at else at,
        updated_at=at,
        session=event.session and sys.intern(event.session),
        is_reported=event.awaits_totals,
        contents=(started.contents if started else None) or _appended_contents(history, channel),
        terms=channel.terms,
        placed_by=channel.placement(event.agent),
    )
    return replace(request, kind="aside", turn=history.turn) if event.is_aside else request


def _appended_contents(history: History, channel: Channel) -> Contents | None:
    """A harness's prompt is all that its rows have appended since the last compaction."""
    items = channel.items.pop(history.key, ())
    start, size = history.items_start, history.items.size
    if history.key in channel.restated or history.key in channel.edited:
        ranges = channel.edited.get(history.key, (start, size))
        contents = history.items.pack_edit(items, ranges, is_all=history.key in channel.restated)
        channel.restated.discard(history.key)
        channel.edited[history.key] = contents.ranges
        return contents
    if not items and (channel.venue != "harness" or start == size):
        return None
    return history.items.pack(items, (start, size + len(items)))


def _current(ledger: Ledger, history: History, channel: Channel) -> Request | None:
    seq = channel.current.get(history.key)
    return None if seq is None else ledger.request(seq)


def _end(ledger: Ledger, request: Request | None, outcome: Outcome) -> None:
    if request is not None and request.status == "in_flight":
        indexing.put(ledger, replace(request, status=outcome))


def _void_if_announced(ledger: Ledger, channel: Channel, request: Request | None) -> None:
    if request is not None and requests.is_only_announced(request):
        indexing.put(ledger, replace(request, kind="void", status="cancelled", session=None))
        del channel.current[request.conversation]


# A transcript's short cut: its ordinary requests come whole, and each gets the record that its
# separate events would leave. A property test holds the two ways to the same records.


def _log(
    ledger: Ledger, history: History, channel: Channel, logged: Sequence[ev.LoggedRequest]
) -> None:
    current, known = _current(ledger, history, channel), ledger.request_ids
    is_between_requests = current is None or current.status == "completed"
    if is_between_requests and not channel.is_summary:
        for each in logged:
            if each.id in known or not 0 <= each.started_at <= each.ended_at <= LATEST_TIME:
                break
        else:
            _log_whole(ledger, history, channel, logged)
            return
    if len(logged) == 1:
        _log_as_events(ledger, history, channel, logged[0])
    else:
        for each in logged:
            _log(ledger, history, channel, [each])


def _log_whole(
    ledger: Ledger, history: History, channel: Channel, logged: Sequence[ev.LoggedRequest]
) -> None:
    key, table, start = history.key, history.items, history.items_start
    logged[0].items[:0] = channel.items.pop(key, ())
    shared = Request(
        0,
        key,
        requests.turn_of_next_request(history),
        channel.format,
        status="completed",
        window_model=history.stated_model,
        venue=channel.venue,
        placed_by=channel.placement(None if key == channel.conversation else key),
    )
    named, records = None, []
    for seq, each in enumerate(logged, ledger.next_seq):
        if each.model != named or each.session != shared.session:
            named, model = each.model, requests.billing_name(each.model, shared.window_model)
            shared = replace(shared, model=model, session=sys.intern(each.session))
        contents, stop = None, table.size + len(each.items)
        if start < stop:
            contents = table.pack(each.items, (start, stop))
            table.extend(contents)
        records.append(
            replace(
                shared,
                seq=seq,
                id=each.id,
                started_at=each.started_at,
                updated_at=each.ended_at,
                usage=each.usage,
                reading=each.usage,
                source=each.source,
                calls_tool=each.calls_tool,
                contents=contents,
            )
        )
    channel.current[key] = records[-1].seq
    indexing.put_logged(ledger, history, records)


def _log_as_events(
    ledger: Ledger, history: History, channel: Channel, logged: ev.LoggedRequest
) -> None:
    channel.items.setdefault(history.key, []).extend(logged.items)
    agent = None if history.key == channel.conversation else history.key
    beginning = (
        ev.RequestStarted(agent=agent, at=logged.started_at, session=logged.session)
        if logged.is_announced
        else ev.RequestUpdated(
            agent=agent, at=logged.started_at, session=logged.session, id=logged.id
        )
    )
    answer = ev.RequestUpdated(
        agent=agent,
        at=logged.ended_at,
        id=logged.id,
        model=logged.model,
        usage=logged.usage,
        passes=[ev.Pass("answer", logged.usage)] if logged.source == "iterations" else (),
        calls_tool=logged.calls_tool,
        outcome="completed",
        session=logged.session,
    )
    for event in (beginning, answer):
        _request_news(ledger, history, channel, event)


# Turns and totals


def _start_turn(ledger: Ledger, history: History, channel: Channel, event: ev.TurnStarted) -> None:
    _end(ledger, _current(ledger, history, channel), "incomplete")
    is_unused = history.has_turn_marks and not history.turn_end and not _latest_of_turn(history)
    turn = history.turn + (not is_unused)
    indexing.put(ledger, TurnMark(ledger.next_seq, history.key, turn, id=event.id))


def _open_session(ledger: Ledger, history: History, channel: Channel) -> None:
    _end(ledger, _current(ledger, history, channel), "incomplete")
    if history.turn_end is None and _latest_of_turn(history):
        indexing.put(ledger, TurnMark(ledger.next_seq, history.key, history.turn, is_end=True))
    channel.opened_at = ledger.next_seq


def _end_turn(ledger: Ledger, history: History, channel: Channel, event: ev.TurnEnded) -> None:
    if compaction := _unfinished_compaction(history):
        indexing.put(ledger, replace(compaction, status="failed"))
    latest, reading = _latest_of_turn(history), history.latest_reading()
    has_reading = latest is not None and reading is not None and reading.turn == history.turn
    if event.outcome != "completed":
        if latest is not None and (latest.status != "completed" or event.outcome == "cancelled"):
            has_final_usage = latest.has_final_usage or latest.status == "completed"
            ended = replace(latest, status=event.outcome, has_final_usage=has_final_usage)
            indexing.put(ledger, ended)
        else:
            _stand_in(ledger, history, channel, event)
    elif event.last_pass is not None:
        _take_reading(ledger, history, channel, event, event.last_pass, "iterations")
    elif not has_reading and event.total is not None and event.total.prompt:
        _take_reading(ledger, history, channel, event, event.total, "turn_total")
    elif latest is None:
        _stand_in(ledger, history, channel, event)
    _end(ledger, _current(ledger, history, channel), "incomplete")
    mark = TurnMark(ledger.next_seq, history.key, history.turn, True, event.total, event.id)
    indexing.put(ledger, mark)


def _latest_of_turn(history: History) -> Request | None:
    """The latest request of a turn that has not ended."""
    latest = history.latest()
    return latest if latest and latest.turn == history.turn and not history.turn_end else None


def _take_reading(
    ledger: Ledger,
    history: History,
    channel: Channel,
    event: ev.TurnEnded,
    reading: Usage,
    source: Source,
) -> None:
    """Give the turn's last request the reading that the turn's result holds."""
    request = _latest_of_turn(history) or _stand_in(ledger, history, channel, event)
    is_same_pass = source == "iterations" and request.usage.prompt == reading.prompt
    usage = reading if is_same_pass else request.usage
    read = replace(request, status="completed", usage=usage, reading=reading, source=source)
    indexing.put(ledger, read)


def _stand_in(ledger: Ledger, history: History, channel: Channel, event: ev.TurnEnded) -> Request:
    """A record for a request that only the turn's result tells of."""
    news = ev.RequestUpdated(is_unbilled=True, at=event.at)
    blank = _blank_request(ledger, history, channel, news)
    request = replace(blank, status=event.outcome, model=history.stated_model)
    indexing.put(ledger, request)
    return request


def _report_totals(
    ledger: Ledger, history: History, channel: Channel, event: ev.TotalsReported
) -> None:
    """Bill what is new in a report, in place of the requests that it includes."""
    if event.role != "cover":
        _report_beside_requests(ledger, history, channel, event)
        return
    settlement = totals.settle(ledger, history, event, channel.opened_at)
    if settlement is None:
        return
    added, carried, covered, uncovered, doubt = settlement
    for request in covered:
        indexing.put_settled(ledger, request, replace(request, is_reported=True))
    for request in uncovered:
        indexing.put_settled(ledger, request, replace(request, session=None))
    gaps = totals.gaps_covered(ledger, event, settlement, channel.opened_at)
    for gap in gaps:
        indexing.put(ledger, replace(gap, count=0))
    seq, table, at = ledger.next_seq, tuple(event.table), channel.time_of(event.at)
    indexing.put(
        ledger, Totals(seq, history.key, event.session, table, added, carried, at, event.id)
    )
    if not uncovered:
        _close_unread(ledger, event.session)
    for gap in [each for each in gaps if each.count]:
        # Totals settle the bill, and not the peak.
        _notice(ledger, ev.Noticed(kind="unread_context", about=gap.about, count=gap.count))
    if doubt is not None:
        _notice(ledger, ev.Noticed(kind=doubt, about=event.session))
    _notice_earlier(ledger, channel, carried)


def _notice_earlier(ledger: Ledger, channel: Channel, earlier: totals.Table) -> None:
    """A file stands for its whole session, but a live monitor is taken to bill what it saw."""
    if channel.is_live and (tokens := totals.sum_of(earlier).total):
        _notice(ledger, ev.Noticed(kind="joined_late", about=f"{tokens:,}"))


def _report_beside_requests(
    ledger: Ledger, history: History, channel: Channel, event: ev.TotalsReported
) -> None:
    session, table = event.session, tuple(event.table)
    if event.ends_turn:
        turn = totals.sum_of(totals.increase_over(ledger.totals_by_session.get(session), table))
        ended = ev.TurnEnded(total=turn if turn.total else None, at=event.at)
        _end_turn(ledger, history, channel, ended)
    at = channel.time_of(event.at)
    report = Totals(
        ledger.next_seq, history.key, session, table, table, (), at, event.id, event.role
    )
    if event.role != "floor":
        _lower_floors(ledger, session, totals.sum_of(table))
    if event.role != "part":
        floored = threads.floored_by(report, ledger.origins)
        floors = [*threads.floors_in(ledger, floored), report]
        *_, height = threads.heights(floors)
        billed = totals.sum_of([share for floor in floors[:-1] for share in floor.added])
        (report,) = threads.beyond(
            add(threads.shown_in(ledger, floored), billed), [(report, height)]
        )
    indexing.put(ledger, report)
    _close_unread(ledger, session)
    if event.is_before_input or event.role == "inherited":
        _notice_earlier(ledger, channel, report.added)


def _joined_to_thread(ledger: Ledger, request: Request) -> Request:
    """A completed request with a place in its session's total is billed once for that place."""
    has_others = ledger.origins or ledger.floors
    if not has_others or request.session is None or not threads.has_place(request):
        return request
    _lower_floors(ledger, request.session, request.usage)
    kin = threads.repeated_kin(ledger, request)
    # This session may be what links two others, which were each billed for it.
    for copy in sorted([each for each in kin if each.usage.total], key=lambda each: each.seq)[1:]:
        indexing.put(ledger, requests.unbilled(copy))
    return requests.unbilled(request) if kin else request


def _lower_floors(ledger: Ledger, session: str, usage: Usage) -> None:
    for floor in threads.lowered(threads.floors_in(ledger, session), usage):
        indexing.put(ledger, floor)


def _close_unread(ledger: Ledger, session: str) -> None:
    for seq in sorted(ledger.unread.get(session, ())):
        indexing.put(ledger, replace(ledger.records[seq], count=0))


# Compactions


def _compact(ledger: Ledger, history: History, channel: Channel, event: ev.CompactionSeen) -> None:
    boundary = 0
    if event.status == "completed":
        boundary = _cut_history(ledger, history, channel, is_inline=event.is_inline)
    begun = _unfinished_compaction(history)
    compaction = Compaction(
        begun.seq if begun else ledger.next_seq,
        history.key,
        event.status,
        trigger=event.trigger or (begun.trigger if begun else None),
        pre_tokens=begun.pre_tokens if begun and event.pre_tokens is None else event.pre_tokens,
        post_tokens=event.post_tokens,
        inferred=event.inferred,
        at=channel.time_of(event.at),
        boundary=boundary,
        id=event.id,
    )
    indexing.put(ledger, compaction)


def _clear(
    ledger: Ledger, history: History, channel: Channel, event: ev.ConversationCleared
) -> None:
    _cut_history(ledger, history, channel, is_inline=False)
    at = channel.time_of(event.at)
    indexing.put(ledger, Clearing(ledger.next_seq, history.key, at, event.id))
    if history.has_turn_marks and history.turn_end is None and history.latest():
        indexing.put(ledger, TurnMark(ledger.next_seq, history.key, history.turn, is_end=True))


def _unfinished_compaction(history: History) -> Compaction | None:
    latest = next(reversed(history.compactions.values()), None)
    return latest if latest and latest.status == "in_progress" else None


def _cut_history(ledger: Ledger, history: History, channel: Channel, *, is_inline: bool) -> int:
    """Part what came before from what follows, and give the first seq of what follows."""
    channel.items.pop(history.key, None)
    channel.edited.pop(history.key, None)
    channel.restated.discard(history.key)
    request = _current(ledger, history, channel)
    if request is not None and is_inline:
        if request.source != "iterations" and request.status == "in_flight":
            # Its counts so far describe the history that was just replaced.
            indexing.put(ledger, replace(request, reading=None, source=None))
        return request.seq
    _void_if_announced(ledger, channel, request)
    return ledger.next_seq


# Conversations


def _history_of(ledger: Ledger, channel: Channel, event: ev.Event) -> History:
    """The conversation that `event` is about, begun if it is new."""
    key = channel.conversation
    if channel.takes_gauge:
        channel.takes_gauge = False
        _choose_main(ledger, _declare(ledger, key, key).key)
    if history := ledger.histories.get(event.agent or key):
        return history
    if event.agent is None:
        if type(event) is ev.RequestUpdated and event.id in ledger.request_ids:
            key = ledger.request(ledger.request_ids[event.id]).conversation
        return _declare(ledger, key, key)
    key = channel.label or channel.entered or channel.inferred or key
    seen = event if isinstance(event, ev.SubagentSeen) else ev.SubagentSeen()
    parent = seen.parent if seen.parent in ledger.histories else _declare(ledger, key, key).key
    return _declare(ledger, event.agent, seen.name or _UNNAMED_SUBAGENT, parent)


def _declare(
    ledger: Ledger,
    key: str,
    name: str,
    parent: str | None = None,
    *,
    is_guess: bool = False,
    keyed_with: int | None = None,
    is_overhead: bool = False,
) -> History:
    """The first conversation that is neither a subagent nor overhead is the main one."""
    if key not in ledger.histories:
        name = _free_name(ledger, name.removeprefix(SIDE) if name == key else name)
        declaration = Declaration(
            ledger.next_seq, key, name, parent, is_guess=is_guess, keyed_with=keyed_with,
            is_overhead=is_overhead or (parent in ledger.overhead and not is_guess),
        )  # fmt: skip
        indexing.put(ledger, declaration)
        if parent is None and (_is_gauge_free(ledger.main, key) or key == DEFAULT_CONVERSATION):
            _choose_main(ledger, key)
    return ledger.histories[key]


def _is_gauge_free(main: History | None, key: str) -> bool:
    """A side conversation gives way to any but another, and to that too if it has no context."""
    if main is None or not main.key.startswith(SIDE):
        return main is None
    return not key.startswith(SIDE) or main.latest() is None


def _subagent_news(ledger: Ledger, channel: Channel, event: ev.Event) -> None:
    is_ending = isinstance(event, ev.SubagentSeen) and event.outcome is not None
    if is_ending and event.agent not in ledger.histories:
        # Its requests were recorded by another route, in a conversation of that route's.
        return
    history = _history_of(ledger, channel, event)
    known = new = history.declaration
    match event:
        case ev.SubagentSeen():
            handed_back = known.handed_back if event.handed_back is None else event.handed_back
            new = replace(known, outcome=event.outcome or known.outcome, handed_back=handed_back)
            if event.name and known.name.rstrip(" 0123456789") == _UNNAMED_SUBAGENT != event.name:
                new = replace(new, name=_free_name(ledger, event.name))
        case ev.SubagentResumed():
            new = replace(known, outcome=None, handed_back=None)
        case ev.SubagentJudged():
            new = replace(known, is_guess=event.is_guess)
        case ev.SubagentAdopted():
            name = _free_name(ledger, event.name)
            new = Declaration(known.seq, known.key, name, event.parent, is_guess=True)
        case ev.SubagentDisowned():
            new = Declaration(known.seq, known.key, _free_name(ledger, event.name))
    if known.is_overhead or (new.is_stated_subagent and new.parent in ledger.overhead):
        new = replace(new, is_overhead=True)
    if new != known:
        indexing.put(ledger, new)
    if is_ending:
        _end(ledger, history.latest(), "incomplete")


def _choose_main(ledger: Ledger, key: str, *, by_user: bool = False) -> None:
    if key in ledger.overhead:
        return
    choice = ledger.main_choice
    if by_user or choice is None or (not choice.by_user and choice.conversation != key):
        indexing.put(ledger, MainChoice(ledger.next_seq, key, by_user))


def _free_name(ledger: Ledger, name: str) -> str:
    """`name`, or the first free one of "name 2", "name 3"…, found in logarithmic time."""
    if name not in ledger.names:
        return name
    taken, free = 1, 2
    while f"{name} {free}" in ledger.names:
        taken, free = free, free * 2
    while free - taken > 1:
        middle = (taken + free) // 2
        taken, free = (middle, free) if f"{name} {middle}" in ledger.names else (taken, middle)
    return f"{name} {free}"
