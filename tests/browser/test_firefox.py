"""A report and a live meter, in Firefox."""

import pytest
from browser import scenarios
from browser.firefox import FIREFOX, firefox
from browser.test_view import LEAKS
from marionette_driver import By, keys

pytestmark = [pytest.mark.slow, pytest.mark.skipif(FIREFOX is None, reason="needs Firefox on PATH")]

VIEW = "document.querySelector('.ctxwidget-live')?.shadowRoot"
GAUGE = f"{VIEW}?.querySelector('[role=meter]')?.getAttribute('aria-valuenow')"
PANEL = "window.jupyterapp?.shell.currentWidget"
CELL = """
from browser.signals import await_signal
from traffic import body, fed, usage
monitor = fed(body(usage(20_000, out=500)))
display(monitor)
await_signal("firefox")
monitor.feed(body(usage(90_000, out=500)))
"""


@pytest.fixture(scope="module")
def fox(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("firefox")) as page:
        yield page


def test_a_report_is_drawn_and_answers_the_keyboard(fox, tmp_path):
    scenarios.in_state("measured").to_html(tmp_path / "report.html")
    fox.driver.navigate((tmp_path / "report.html").as_uri())
    assert fox.wait_for(GAUGE) == "69080"
    track, fill = (
        fox.evaluate(f"{VIEW}.querySelector('{part}').getBoundingClientRect().width")
        for part in (".track", ".fill")
    )
    assert fill / track == pytest.approx(69_080 / 200_000, abs=0.002)
    assert fox.evaluate(f"({LEAKS})({VIEW}.querySelector('.card'))") == []

    root = fox.driver.find_element(By.CLASS_NAME, "ctxwidget-live").shadow_root
    root.find_element(By.CSS_SELECTOR, ".chart").send_keys(keys.Keys.HOME)
    fox.wait_for(f"{GAUGE} === '7100'")
    fox.wait_for(f"{VIEW}.querySelector('.hover-card')?.textContent.includes('Request 1')")


def test_the_gauge_moves_in_a_busy_cell_and_hides_the_still_view(fox, lab):
    name = lab.write([CELL])
    fox.driver.navigate(f"{lab.url}/lab/workspaces/firefox/tree/{name}?token={lab.token}")
    fox.wait_for(f"{PANEL}?.sessionContext?.session?.kernel?.status === 'idle'")
    fox.evaluate("void window.jupyterapp.commands.execute('notebook:run-all-cells')")
    assert fox.wait_for(GAUGE) == "20500"
    (lab.folder / "firefox.signal").touch()
    fox.wait_for(f"{GAUGE} === '90500'")
    fox.wait_for("document.querySelector('.ctxwidget-still')?.checkVisibility() === false")
    fox.evaluate(f"void {PANEL}.sessionContext.shutdown()")
