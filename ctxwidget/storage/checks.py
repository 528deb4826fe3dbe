"""What must hold of a record from a file, so that nothing that reads the ledger fails later.

The records' types bound their numbers, and the ledger checks that a record's place and its
conversation exist. The rest is here.
"""

from ..core.ledger import Ledger
from ..core.records import UPPER_BOUNDS, Compaction, Declaration, Incident, Record, Request

_LARGEST_READING = 10**10


def check(ledger: Ledger, record: Record) -> None:
    """Raise a `ValueError` if `record` cannot be the ledger's next, or a revision in it."""
    old = ledger.records[record.seq] if record.seq < ledger.next_seq else None
    if old is not None and not _can_become(old, record):
        raise ValueError(f"record {record.seq} contradicts the earlier one with that number")
    if isinstance(record, Request):
        _check_request(ledger, record, is_new=old is None)
    elif isinstance(record, Declaration):
        _check_declaration(ledger, record)


def _can_become(old: Record, new: Record) -> bool:
    match old, new:
        case Request(), Request():
            stays_void = old.kind != "void" or new.kind == "void"
            is_same = (old.conversation, old.contents) == (new.conversation, new.contents)
            return is_same and stays_void
        case Compaction(), Compaction():
            return old.conversation == new.conversation
        case Declaration(), Declaration():
            return old.key == new.key
        case Incident(), Incident():
            return (old.kind, old.about) == (new.kind, new.about)
    return False


def _check_request(ledger: Ledger, request: Request, *, is_new: bool) -> None:
    if request.reading is not None:
        is_too_large = (request.reading.total or 0) > _LARGEST_READING
        if request.reading.prompt is None or (is_too_large and request.source not in UPPER_BOUNDS):
            raise ValueError("its reading is not the size of a prompt")
    history = ledger.histories.get(request.conversation)
    if is_new and history is not None and request.contents is not None:
        history.items.check(request.contents)


def _check_declaration(ledger: Ledger, declaration: Declaration) -> None:
    known = ledger.histories.get(declaration.key)
    if known is not None and known.declaration.seq != declaration.seq:
        raise ValueError(f"the conversation {declaration.key!r} is declared twice")
    parent = ledger.histories.get(declaration.parent) if declaration.parent is not None else None
    if parent is not None and parent.declaration.seq >= declaration.seq:
        raise ValueError(f"the conversation {declaration.key!r} is older than its parent")
