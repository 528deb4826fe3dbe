"""The widget in Chromium: a frame's size and drawing time, and event to paint in JupyterLab.

python benchmarks/view.py
"""

import json
import logging
import sys
import tempfile
import time
from bisect import bisect_left
from pathlib import Path
from statistics import median, quantiles

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from browser import hosts, scenarios
from playwright.sync_api import Page, expect

from ctxwidget.view.markup import bundle
from ctxwidget.view.words import Words

FRAMES = 30
# Gives the milliseconds to parse each frame and lay all of it out, the runs taking turns.
DRAW = """async ([code, labels, runs]) => {
    const widget = await import(URL.createObjectURL(new Blob([code], {type: "text/javascript"})));
    const times = runs.map(() => []);
    for (let turn = 0; turn < runs[0].length; turn++) {
        for (const [run, frames] of runs.entries()) {
            document.body.replaceChildren();
            await new Promise(requestAnimationFrame);
            const began = performance.now();
            widget.default.report(document.body, JSON.parse(frames[turn]), {locale: "en", labels});
            document.body.getBoundingClientRect();
            times[run].push(performance.now() - began);
        }
    }
    return times;
}"""
SETUP = """
import ipywidgets, json, logging, random, time
from browser import scenarios
logging.disable()
agent = scenarios.working(0, capacity=10**7)
scenarios.long_run(10_000, agent=agent)
peer = ipywidgets.HTML("0")
display(agent.monitor, peer)

def traffic(a_second, count, is_peer):
    rng, sent = random.Random(1), []
    for _ in range(count):
        time.sleep(rng.expovariate(a_second))
        began = time.time()
        if is_peer:
            peer.value = str(value := int(peer.value) + 1)
        else:
            agent.call("grep", 40)
            value = agent.monitor.tokens
        sent.append((value, began))
    print(json.dumps(sent))
"""
# A task that is queued from an animation frame runs once that frame has been painted.
RECORD = """element => {
    window.painted ??= [];
    new MutationObserver(() => {
        const value = Number(element.getAttribute("aria-valuenow") ?? element.textContent);
        requestAnimationFrame(() => setTimeout(() => painted.push([value, Date.now() / 1000])));
    }).observe(element, {attributeFilter: ["aria-valuenow"], childList: !element.role});
}"""


def frames(page: Page) -> None:
    sizes, runs, costs = (10_000, 100_000), [], []
    for requests in sizes:
        agent = scenarios.working(0, compacts_at=170_000)
        widget = scenarios.long_run(requests, agent=agent).widget()
        began, sent = time.process_time(), []
        for _ in range(FRAMES):
            agent.call("grep", 40)
            widget._pacer.flush()
            sent.append(widget._frame)
        runs.append(sent)
        costs.append((time.process_time() - began) / FRAMES)
    times = page.evaluate(DRAW, [bundle("monitor"), dict(Words("en").labels), runs])
    for requests, sent, cost, drawn in zip(sizes, runs, costs, times, strict=True):
        print(
            f"{requests:,} requests: a frame is {max(map(len, sent)) / 1e3:.1f} KB, "
            f"composed in {cost * 1e3:.1f} ms and drawn in {median(drawn):.1f} ms"
        )


def event_to_paint(page: Page, lab: hosts.Host) -> None:
    cases = [(rate, count, is_peer) for rate, count in ((3, 100), (50, 500)) for is_peer in (0, 1)]
    notebook = hosts.Notebook(lab, page, [SETUP, *(f"traffic{case}" for case in cases)])
    notebook.run(0)
    gauge, peer = notebook.gauge(0), notebook.cell(0).locator(".widget-html-content")
    gauge.evaluate(RECORD)
    peer.evaluate(RECORD)
    for index, (rate, _, is_peer) in enumerate(cases, 1):
        page.evaluate("painted.length = 0")
        notebook.run(index)
        expect(notebook.cell(index)).to_contain_text("]]")
        sent = json.loads(notebook.cell(index).text_content() or "")
        page.wait_for_function("last => painted.at(-1)?.[0] === last", arg=sent[-1][0])
        values, moments = zip(*page.evaluate("painted"), strict=True)
        waits = [(moments[bisect_left(values, value)] - began) * 1e3 for value, began in sent]
        name = "a bare ipywidgets label" if is_peer else "the gauge, after 10,000 requests"
        print(
            f"{rate} events a second, {name}: median {median(waits):.0f} ms, "
            f"p95 {quantiles(waits, n=20)[-1]:.0f} ms"
        )


if __name__ == "__main__":
    logging.disable()
    print(f"bundle: {len(bundle('monitor').encode()) / 1e3:.0f} KB")
    with hosts.chromium() as browser, tempfile.TemporaryDirectory() as folder:
        frames(hosts.new_page(browser))
        with hosts.jupyter(Path(folder)) as host:
            event_to_paint(hosts.new_page(browser), host)
