"""One HTML file that holds the widget and its figures, and opens offline."""

from collections.abc import Iterator
from html import escape
from pathlib import Path

from ..core.encoding import spelled_out, to_json
from ..core.meter import Meter
from ..readers.own_files import protect_log
from ..storage.files import write_file
from .bands import profile_of
from .frame import Frame, FrameBuilder, FrameMoment
from .markup import bundle
from .still import still_html
from .what_if import what_if_for_report
from .words import Words

MOST_REQUESTS = 5000
_DETAILED_ROWS = 500
_PAGE = """<!doctype html>
<html lang="{locale}">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; \
style-src 'unsafe-inline'; script-src 'unsafe-inline' blob:">
<title>{title}</title>
<style>
:root {{ color-scheme: light dark }}
body {{ margin: 0; font-family: system-ui, sans-serif; background: light-dark(#f6f7f9, #0f1113) }}
main {{ max-width: 960px; margin: 0 auto; padding: 24px 12px }}
h1 {{ margin: 0 4px 12px; font-size: 18px; font-weight: 600; overflow-wrap: anywhere }}
</style>
</head>
<body>
<main><h1>{title}</h1><div id="view">{still}</div></main>
<script type="application/json" id="data">{data}</script>
<script type="module">
const {{ code, frame, language }} = JSON.parse(document.getElementById("data").textContent);
const widget = await import(URL.createObjectURL(new Blob([code], {{ type: "text/javascript" }})));
const view = document.getElementById("view");
view.replaceChildren();
widget.default.report(view, frame, language);
</script>
</body>
</html>
"""


def write_html(meter: Meter, path: Path, *, locale: str = "en") -> None:
    words, builder = Words(locale), meter.attachment(FrameBuilder)
    with meter.lock:
        frame = builder.frame(words, recent=MOST_REQUESTS)
        frame.then = list(past_moments(meter, builder, frame))
        frame.profile = profile_of(meter, frame.conversation)
        still = still_html(meter, words)
    frame.what_if = what_if_for_report(meter, words)
    title = meter.settings.name or words("report.title")
    write_page(path, "monitor", frame, words, title=title, still=still)


def past_moments(meter: Meter, builder: FrameBuilder, frame: Frame) -> Iterator[FrameMoment]:
    """The details of a frame's latest requests, newest first, for a page that cannot ask."""
    with meter.lock:
        key = frame.conversation
        history = None if key is None else meter.ledger.histories[key]
        seqs = history.requests[-_DETAILED_ROWS:] if history else ()
        numbers = sorted({*map(meter.ledger.number_of, seqs)}, reverse=True)
    return filter(None, (builder.moment(frame.conversation, number) for number in numbers))


def write_page(
    path: Path, entry: str, frame: object, words: Words, *, title: str, still: str = ""
) -> None:
    """Write a page on which the bundle `entry` draws `frame`. `still` is for no scripts."""
    language = {"locale": words.locale, "labels": words.labels}
    data = to_json({"code": bundle(entry), "frame": frame, "language": language})
    # With no "<", nothing in the data can end its element.
    inert = data.decode().replace("<", "\\u003c")
    page = _PAGE.format(locale=words.locale, title=escape(title), still=still, data=inert)
    protect_log(path)
    write_file(path, [spelled_out(page).encode()])
