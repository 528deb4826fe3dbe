"""The widget on a page of its own, from `to_html`: quick to open, and with no kernel."""

from axe_playwright_python.sync_playwright import Axe

from ctxwidget.view.words import Words


def open_report(page, monitor, folder, *, theme="light", width=984):
    """Give the widget's card. Its width is the page's less 24 pixels of margin."""
    file = folder / "report.html"
    monitor.to_html(file)
    page.emulate_media(color_scheme=theme)
    page.set_viewport_size({"width": width, "height": 1200})
    page.goto(file.as_uri())
    card = page.locator(".card")
    card.wait_for()
    return card


def point_at(chart, share):
    """A place `share` of the way along the chart's columns."""
    chart.scroll_into_view_if_needed()
    box = chart.bounding_box()
    return box["x"] + 42 + (box["width"] - 44) * share, box["y"] + 90


def violations(page, within="main"):
    """What axe-core finds, as (rule, element) pairs."""
    found = Axe().run(page, context=within).response["violations"]
    return [(rule["id"], node["html"]) for rule in found for node in rule["nodes"]]


def open_panel(page, folder, label, monitor, locale="en", **options):
    """Give the card with a panel unfolded. `label` is the key of the panel's name."""
    monitor.locale = locale
    card = open_report(page, monitor, folder, **options)
    card.get_by_role("button", name=Words(locale)(label)).click()
    return card
