"""Putting records in a ledger, with its indexes kept in step. Only `writer` may import this."""

from .history import History
from .ledger import Ledger, untagged
from .notices import is_withdrawn, subject_of
from .records import (
    UPPER_BOUNDS,
    Clearing,
    Declaration,
    Fork,
    Incident,
    MainChoice,
    Record,
    Request,
    Simulation,
    Totals,
    Window,
)
from .threads import floored_by


def put(ledger: Ledger, record: Record) -> None:
    """Add a record whose seq is the ledger's next, or revise an earlier one."""
    records, seq = ledger.records, record.seq
    ledger.changes += 1
    if seq == len(records):
        _index(ledger, None, record)
        records.append(record)
    elif 0 <= seq < len(records) and type(records[seq]) is type(record):
        _index(ledger, records[seq], record)
        _swap(ledger, record)
    elif seq == len(records) - 1 >= 0 and is_withdrawn(records[seq]):
        # A worker's report went on after it had been given up.
        _swap(ledger, record)
        rebuild(ledger)
    else:
        raise ValueError(f"record {seq} does not follow from the {len(records)} before it")


def put_logged(ledger: Ledger, history: History, requests: list[Request]) -> None:
    """A quicker `put` for a log's ordinary requests, whose items are in the table already."""
    seqs = [request.seq for request in requests]
    ledger.changes += 1
    ledger.records += requests
    ledger.request_seqs += seqs
    history.index_logged(requests[0].turn, seqs)
    ids, unreported, largest = ledger.request_ids, ledger.unreported, ledger.largest_prompts
    for session in {request.session for request in requests}:
        _note_format(ledger, session, requests[0].format)
    for request in requests:
        ids[request.id or ""] = request.seq
        unreported[request.session or ""].add(request.seq)
        model, prompt = request.window_model or request.model, request.usage.prompt or 0
        if prompt > largest.get(model, 0):
            largest[model] = prompt


def put_settled(ledger: Ledger, old: Request, request: Request) -> None:
    """A quicker `put` for a request that has only ceased to wait for its session's totals."""
    ledger.unreported[old.session or ""].discard(old.seq)
    if ledger.notices:
        _count_notices(ledger, old, request)
    _swap(ledger, request)


def rebuild(ledger: Ledger) -> None:
    """Make the indexes again from the records. They are replaced at once, or not at all."""
    fresh = Ledger()
    fresh.records, fresh.cursors = ledger.records, ledger.cursors
    # Some marks leave no record.
    fresh.mark_ids, fresh.changes = ledger.mark_ids, ledger.changes + 1
    for record in ledger.records:
        _index(fresh, None, record)
    for reference in ledger.cursors:
        if cursor := reference():
            cursor.is_torn = True
    vars(ledger).update(vars(fresh))


def _swap(ledger: Ledger, record: Record) -> None:
    for reference in ledger.cursors:
        if cursor := reference():
            cursor.note_revision(ledger.records[record.seq])
    ledger.records[record.seq] = record


def _index(ledger: Ledger, old: Record | None, record: Record) -> None:
    if isinstance(record, Request):
        _index_request(ledger, old, record)  # type: ignore[arg-type]
        _count_notices(ledger, old, record)
    elif isinstance(record, Declaration):
        _index_declaration(ledger, record)
    elif isinstance(record, Window):
        reports = ledger.windows.setdefault(untagged(record.model), {})
        reports.setdefault(record.asked_window, []).append(record)
    elif isinstance(record, Incident):
        _count_notices(ledger, old, record)
        if record.session is not None and record.count:
            ledger.unread.setdefault(record.session, set()).add(record.seq)
        elif record.session is not None:
            ledger.unread.get(record.session, set()).discard(record.seq)
    elif isinstance(record, Simulation):
        ledger.simulation, ledger.largest_prompts = record, dict(record.accepted)
    elif isinstance(record, Fork):
        ledger.origins[record.session] = record.origin
        if record.last_copy:
            ledger.last_copies[record.session] = record.last_copy
    elif isinstance(record, MainChoice):
        _history(ledger, record.conversation)
        ledger.main_choice = record
    else:
        _history(ledger, record.conversation).index_mark(old, record)
        if mark_id := getattr(record, "id", None):
            ledger.mark_ids.add((type(record), mark_id))
        if isinstance(record, Totals) and old is None:
            _index_totals(ledger, record)
        elif isinstance(record, Clearing):
            ledger.latest_totals = None


def _index_totals(ledger: Ledger, totals: Totals) -> None:
    session, role = totals.session, totals.role
    if role in ("cover", "floor"):
        ledger.latest_totals = ledger.totals_by_session[session] = totals
    else:
        ledger.parts.setdefault(session, []).append(totals.seq)
    if role != "part":
        ledger.floors.setdefault(floored_by(totals, ledger.origins), []).append(totals.seq)


def _note_format(ledger: Ledger, session: str | None, format: str) -> None:
    if session and format not in (known := ledger.formats_by_session.get(session, ())):
        ledger.formats_by_session[session] = (*known, format)


def _index_request(ledger: Ledger, old: Request | None, request: Request) -> None:
    seq, session = request.seq, request.session
    _history(ledger, request.conversation).index_request(old, request)
    if old is None:
        _note_format(ledger, session, request.format)
        if request.kind != "void":
            ledger.request_seqs.append(seq)
        if request.asked_window or ledger.asked_windows:
            ledger.asked_windows[untagged(request.window_model)] = request.asked_window
    else:
        if request.kind == "void" and old.kind != "void":
            del ledger.request_seqs[ledger.number_of(seq) - 1]
        if old.session is not None and not old.is_reported:
            ledger.unreported[old.session].discard(seq)
    if request.id is not None and (old is None or old.id != request.id):
        if (holder := ledger.request_ids.get(request.id)) is not None:
            ledger.reused_ids.setdefault((request.id, ledger.request(holder).usage.prompt), holder)
        ledger.request_ids[request.id] = seq
    if request.link is not None:
        ledger.request_ids[request.link] = seq
    if session is not None and not request.is_reported:
        ledger.unreported[session].add(seq)
    if request.reading and request.status == "completed" and request.source not in UPPER_BOUNDS:
        model, prompt = request.window_model or request.model, request.reading.prompt or 0
        if prompt > ledger.largest_prompts.get(model, 0):
            ledger.largest_prompts[model] = prompt


def _index_declaration(ledger: Ledger, declaration: Declaration) -> None:
    if declaration.parent is not None:
        _history(ledger, declaration.parent)
    if history := ledger.histories.get(declaration.key):
        ledger.names.pop(history.declaration.name, None)
        history.declaration = declaration
    else:
        ledger.histories[declaration.key] = History(declaration, ledger.records)
    ledger.names[declaration.name] = declaration.key
    if declaration.is_overhead:
        ledger.overhead.add(declaration.key)


def _count_notices(ledger: Ledger, old: Record | None, record: Record) -> None:
    for each, sign in ((record, 1), (old, -1)):
        if each is not None and (subject := subject_of(each)):
            ledger.notices[subject] += sign * (each.count if type(each) is Incident else 1)
            if not ledger.notices[subject]:
                del ledger.notices[subject]


def _history(ledger: Ledger, key: str) -> History:
    try:
        return ledger.histories[key]
    except KeyError:
        raise ValueError(f"no conversation {key!r} was declared") from None
