"""Make the pictures in docs/images from the real widget, in Chromium.

python scripts/screenshots.py [stills] [comparison] [teaching] [recording]
"""

import io
import logging
import random
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from browser import hosts, scenarios  # noqa: E402
from browser.reports import open_report, point_at  # noqa: E402
from PIL import Image  # noqa: E402
from playwright.sync_api import Browser, Locator, Page, expect  # noqa: E402
from runs.sweeps import response, sweep  # noqa: E402

from ctxwidget import ContextMonitor  # noqa: E402
from ctxwidget.teaching import Agent, Columns, WrongMeters, simulate  # noqa: E402
from ctxwidget.view.report import write_page  # noqa: E402
from ctxwidget.view.words import Words  # noqa: E402

IMAGES = ROOT / "docs/images"
THEMES, LOCALES = ("light", "dark"), ("en", "zh-CN")
FONT = "body { --jp-ui-font-family: Inter, system-ui, sans-serif }"
NO_CHROME = """.jp-cell-toolbar { display: none }
.jp-Cell { box-shadow: none !important; outline: 0 !important }"""
MARGIN = 8

PREPARATION = """
import logging, os
from browser.signals import await_signal
from ctxwidget.offline import OfflineServer, Reply, ToolCall

logging.disable()
files = iter(range(99))
SIZES = {"read_file": 66_000, "grep": 21_000, "run_tests": 30_000}
TOOLS = [
    {"name": name, "description": "Does its job. " * 500, "input_schema": {"type": "object"}}
    for name in SIZES
]

def script(request):
    name = ("read_file", "grep", "read_file", "run_tests")[next(files) % 4]
    return Reply("Let me look further. " * 120, [ToolCall(name)])

server = OfflineServer(script)
os.environ.update(ANTHROPIC_BASE_URL=server.url, ANTHROPIC_API_KEY="dummy")
import anthropic, ctxwidget
client = anthropic.Anthropic()

def run_agent():
    await_signal("step")
    task = {"role": "user", "content": "Find out why the parser is slow. " * 300}
    messages = [task]
    for step in range(22):
        if step == 15:
            monitor.mark_compaction(trigger="auto", pre_tokens=monitor.context.tokens)
            messages = [{"role": "user", "content": "What we know so far. " * 1500}]
            await_signal("step")
        reply = client.messages.create(
            model="claude-haiku-4-5", max_tokens=999, messages=messages, tools=TOOLS,
            system="You are a careful engineer. " * 600, cache_control={"type": "ephemeral"},
        )
        call = reply.content[-1]
        text = f"{step:03} line of output\\n" * (SIZES[call.name] // 19)
        result = {"type": "tool_result", "tool_use_id": call.id, "content": text}
        messages += [{"role": "assistant", "content": reply.content}]
        messages += [{"role": "user", "content": [result]}]
        await_signal("step")
"""
ON_CAMERA = """monitor = ctxwidget.ContextMonitor()
display(monitor)
with monitor.watch():
    run_agent()"""


def photograph(page: Page, part: Locator, margin: int = MARGIN) -> Image.Image:
    box = part.bounding_box()
    assert box is not None
    clip = {"x": box["x"] - margin, "y": box["y"] - margin}
    clip |= {"width": box["width"] + 2 * margin, "height": box["height"] + 2 * margin}
    png = page.screenshot(clip=clip, animations="disabled", full_page=True)
    return Image.open(io.BytesIO(png)).convert("RGB")


def sheet(columns: Sequence[Sequence[Image.Image]]) -> Image.Image:
    """Columns of pictures, each on its own page's background."""
    height = max(sum(each.height for each in column) for column in columns)
    whole = Image.new("RGB", (sum(column[0].width for column in columns), height))
    left = 0
    for column in columns:
        whole.paste(column[0].getpixel((0, 0)), (left, 0, left + column[0].width, height))
        top = 0
        for picture in column:
            whole.paste(picture, (left, top))
            top += picture.height
        left += column[0].width
    return whole


def save(name: str, picture: Image.Image) -> None:
    reduced = picture.quantize(256, Image.Quantize.MEDIANCUT, kmeans=2, dither=Image.Dither.NONE)
    reduced.save(IMAGES / f"{name}.png", optimize=True)


def stills(browser: Browser, folder: Path) -> None:
    page = hosts.new_page(browser, device_scale_factor=1.5, timezone_id="UTC")

    def shoot(
        monitor: ContextMonitor,
        theme: str = "light",
        locale: str = "en",
        *,
        width: int = 800,
        is_gauge_only: bool = False,
        pose: Callable[[Locator], object] | None = None,
    ) -> Image.Image:
        monitor.locale = locale
        if monitor.context.at:
            page.clock.set_fixed_time(monitor.context.at.timestamp() + 3)
        card = open_report(page, monitor, folder, theme=theme, width=width + 24)
        page.add_style_tag(content=FONT)
        if is_gauge_only:
            card.evaluate("card => card.replaceChildren(card.firstChild)")
        if pose:
            pose(card)
        else:
            page.mouse.move(0, 0)
        return photograph(page, card)

    def line(name: str, monitor: ContextMonitor) -> Image.Image:
        monitor.name, file = name, folder / "line.html"
        frame = monitor.widget(compact=True).frame
        monitor.name = None
        write_page(file, "monitor", frame, Words("en"), title=name)
        page.goto(file.as_uri())
        page.add_style_tag(content=FONT)
        return photograph(page, page.locator(".card"), margin=3)

    def choose(card: Locator) -> None:
        unfold("requests")(card)
        page.mouse.click(*point_at(card.locator(".chart"), 12.5 / 42))

    def unfold(name: str) -> Callable[[Locator], object]:
        title = Words("en")(f"panel.{name}")
        return lambda card: (
            card.locator(".tabs").get_by_text(title).click(),
            page.mouse.move(0, 0),
        )

    def alone(name: str) -> Callable[[Locator], object]:
        keep_last = "card => card.replaceChildren(card.lastElementChild)"
        return lambda card: (unfold(name)(card), card.evaluate(keep_last))

    def clear_results(card: Locator) -> None:
        alone("what_if")(card)
        card.get_by_role("radio", name="Clear old results").check()
        page.mouse.move(0, 0)

    states = [scenarios.in_state(state) for state in scenarios.STATES]
    for locale in LOCALES:
        columns = [
            [shoot(each, theme, locale, width=760, is_gauge_only=True) for each in states]
            for theme in THEMES
        ]
        save(f"states-{locale}", sheet(columns))

    runs = {name: make() for name, make in scenarios.RUNS.items()}
    for name, run in runs.items():
        save(f"run-{name}", sheet([[shoot(run, t, each) for each in LOCALES] for t in THEMES]))

    short = runs["short"]
    save("widget", shoot(short, width=900))
    save("gap", shoot(scenarios.with_gaps(), width=900))
    save("contents", shoot(short, width=900, pose=unfold("contents")))
    save("chosen", shoot(short, width=900, pose=choose))
    save("profile", shoot(scenarios.wasteful(), width=900, pose=alone("profile")))
    save("what-if", shoot(scenarios.stamped(), width=900, pose=clear_results))
    save("compact", sheet([[line(name, runs[name]) for name in ("short", "long", "fan-out")]]))
    narrow = zip(
        (short, runs["fan-out"], runs["long"]), (*THEMES, "light"), ("en", *LOCALES), strict=True
    )
    save("narrow", sheet([[shoot(*each, width=320)] for each in narrow]))


def comparison(browser: Browser, folder: Path) -> None:
    """A made-up sweep, in which a full window and a lost history both cost points."""
    runs, luck = sweep(72), random.Random(3)
    for monitor, peak in zip(runs, runs.summary()["peak_context"], strict=True):
        strategy, task = monitor.params["strategy"], monitor.params["seed"]
        monitor.params = {"strategy": strategy, "task": task}
        skill = {"keep all": 1.6, "sliding window": 0.7, "summarise": 1.2}[strategy]
        monitor.score = round(min(max(luck.gauss(skill - peak / 190_000, 0.1), 0), 1), 2)
        with monitor.conversation("judge", overhead=True):
            monitor.feed(response(20_000))
    runs.to_html(folder / "runs.html")
    page = hosts.new_page(browser, device_scale_factor=1.5, viewport={"width": 984, "height": 1200})
    page.goto((folder / "runs.html").as_uri())
    page.add_style_tag(content=FONT)
    page.locator(".runs-table .scroll").evaluate("rows => rows.style.maxHeight = '130px'")
    page.locator(".runs-table").evaluate("table => table.nextElementSibling?.remove()")
    save("compare", photograph(page, page.locator(".runs")))


def teaching(browser: Browser, folder: Path) -> None:
    page = hosts.new_page(browser, device_scale_factor=1.5, viewport={"width": 924, "height": 1400})
    busy = Agent(
        steps=30, result=6_000, caching=True, compacts_at=100_000, subagents=2,
        subagent_model="sim-small",
    )  # fmt: skip
    views = {"columns": Columns(simulate(Agent())), "wrong-meters": WrongMeters(simulate(busy))}
    for name, view in views.items():
        write_page(
            folder / "view.html", "teaching", view.frame, Words("en", "teaching"), title=name
        )
        page.goto((folder / "view.html").as_uri())
        page.add_style_tag(content=FONT)
        save(f"teaching-{name}", photograph(page, page.locator(".lesson").first))

    # Its controls are ipywidgets, which need a kernel.
    page.set_viewport_size({"width": 1100, "height": 1400})
    with hosts.jupyter(folder) as lab:
        cell = "from ctxwidget.teaching import Playground\nPlayground('compaction')"
        notebook = hosts.Notebook(lab, page, [cell, ""])
        notebook.command("application:toggle-left-area")
        page.add_style_tag(content=FONT + NO_CHROME)
        notebook.run(0)
        expect(notebook.cell(0).locator(".lesson svg").first).to_be_visible()
        save(
            "teaching-playground",
            photograph(page, notebook.cell(0).locator(".jupyter-widgets").first),
        )


def recording(browser: Browser, folder: Path) -> None:
    """An agent on the real Anthropic SDK and the offline server, in JupyterLab."""
    page = hosts.new_page(browser, viewport={"width": 1080, "height": 1100})
    with hosts.jupyter(folder) as lab:
        notebook = hosts.Notebook(lab, page, [PREPARATION, ON_CAMERA, ""])
        notebook.run(0)
        notebook.command("notebook:hide-cell-code")
        notebook.command("application:toggle-left-area")
        page.add_style_tag(content=FONT + NO_CHROME)
        notebook.start(1)
        view, gauge = notebook.cell(1), notebook.gauge(1)
        frames = []

        def film(milliseconds: int) -> None:
            png = page.screenshot(animations="disabled")
            frames.append((Image.open(io.BytesIO(png)).convert("RGB"), milliseconds))

        expect(gauge).to_be_attached()
        for step in range(23):
            before = gauge.get_attribute("aria-valuetext") or ""
            notebook.signal("step")
            expect(gauge).not_to_have_attribute("aria-valuetext", before)
            expect(view.locator(".status").first).not_to_have_attribute("data-state", "updating")
            film({14: 1400, 15: 1100, 22: 1200}.get(step, 330))
        notebook.signal("step")
        notebook.wait()
        for place in (18.5, 14.5):
            page.mouse.move(*point_at(view.locator(".chart"), place / 22))
            film(1300)
        page.mouse.click(*point_at(view.locator(".chart"), 14.5 / 22))
        page.mouse.move(0, 0)
        expect(view.locator(".forecast")).to_be_visible()
        film(2200)

        editor = page.locator(".jp-Notebook .jp-Cell").nth(1).locator(".jp-InputArea-editor")
        top, card = editor.bounding_box(), view.locator(".card").bounding_box()
        assert top is not None
        assert card is not None
        right, bottom = top["x"] + top["width"], card["y"] + card["height"]
        crop = (top["x"] - 6, top["y"] - 6, right + 6, bottom + 6)

    pictures = [picture.crop(crop) for picture, _ in frames]
    palette = sheet([pictures[9::2]]).quantize(255, Image.Quantize.MEDIANCUT, kmeans=2)
    first, *rest = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in pictures)
    durations = [milliseconds for _, milliseconds in frames]
    first.save(IMAGES / "demo.gif", save_all=True, append_images=rest, duration=durations, loop=0)


if __name__ == "__main__":
    logging.disable()
    IMAGES.mkdir(exist_ok=True)
    jobs = {
        "stills": stills,
        "comparison": comparison,
        "teaching": teaching,
        "recording": recording,
    }
    with hosts.chromium() as chromium, tempfile.TemporaryDirectory() as scratch:
        for job in sys.argv[1:] or jobs:
            jobs[job](chromium, Path(scratch))
