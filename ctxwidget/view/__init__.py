"""Ways to show a meter. They present figures, and compute none of the accounting.

A *frame* (`frame.py`) is one snapshot that holds all that a view shows: the gauge and bills
(`figures.py`), the timeline (`series.py`, `timeline.py`) and what unfolds below (`details.py`). The
live widget, the still view that has no script, and the HTML report each draw a frame, so they
cannot disagree. `text.py` needs no front end. `display.py` chooses among them for the host at hand.

While a cell is busy the kernel can send to the page, but cannot answer it. So a frame is pushed
whole, and has what hovering and zooming need. It stays small however long the run is, because the
timeline is reduced to buckets that keep their peaks and drops. Each request's row is worked out
once, and `pacing.py` draws 15 times a second at most, so that an agent hardly pays for a view.
Where the bill went (`bands.py`) and the replays (`what_if.py`) wait until the page asks.

A saved notebook has no kernel. Each live widget is therefore displayed with a still view, which it
hides, and which is brought up to date as the run goes on (`notebook.py`). Widgets share one copy of
their script (`library.py`), and `beacon.py` brings them back to a page that was reloaded in
mid-run. Every label, the page's included, comes from `locales/` through `words.py`.
"""
