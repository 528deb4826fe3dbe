"""The comparison as one HTML file."""

from pathlib import Path

import msgspec

from ...core.encoding import to_json
from ...view.frame import Framer
from ...view.report import write_page
from ...view.words import Words
from ..collection import Runs
from .frame import Composer
from .groups import check_key, chosen
from .still import still_html

_DETAIL_BYTES = 20 * 2**20


def write_html(runs: Runs, path: Path, *, group_by: str | None, locale: str) -> None:
    words, entries = Words(locale, "compare"), runs._entries()
    check_key(entries, group_by)
    frame = Composer(runs).compose(entries, group_by)
    first = chosen(frame.groupings, group_by)
    frame.groupings.sort(key=lambda each: each is not first)
    room = _DETAIL_BYTES
    for entry in entries:
        # A framer of its own, whose caches go when it does.
        detail = to_json(Framer(entry.run.meter).frame(words))
        room -= len(detail)
        if room < 0:
            break
        frame.details[entry.name] = msgspec.Raw(detail)
    title, still = words("compare.title"), still_html(runs, group_by, words)
    write_page(path, "compare", frame, words, title=title, still=still)
