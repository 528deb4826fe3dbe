import pytest
from browser.reports import open_report, violations
from traffic import body, usage

from ctxwidget import ContextMonitor

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("width", [344, 984])
def test_the_meter_shows_how_much_of_each_limit_is_spent(page, tmp_path, width):
    monitor = ContextMonitor()
    with monitor.watch(max_billed=4000, max_requests=2):
        monitor.feed(body(usage(900, out=100)))
    card = open_report(page, monitor, tmp_path, width=width)
    bar = card.get_by_role("progressbar", name="Limit on tokens processed")
    assert bar.get_attribute("aria-valuetext") == "1,000 of 4,000"
    filled = bar.locator("i").bounding_box()["width"] / bar.bounding_box()["width"]
    assert filled == pytest.approx(0.25, abs=0.01)
    assert card.get_by_role("meter").first.get_attribute("aria-valuenow") == "1000"
    assert card.evaluate("card => card.scrollWidth <= card.clientWidth")
    assert violations(page) == []
