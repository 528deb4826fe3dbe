"""The magics, in a real kernel. `ask()` is 120 tokens, and `ask(LATER)` 160."""

import pytest

import ctxwidget

pytestmark = pytest.mark.slow


def test_the_bare_magic_shows_the_kernels_monitor(kernel):
    kernel.run("ask();")
    shown = kernel.run("%ctxwidget")
    assert len(shown.widgets) == 1
    assert "Context: 120" in shown.stills[0]


def test_reset_starts_from_zero_with_the_same_settings(kernel):
    kernel.run("%ctxwidget config capacity=1_000\nask()\nold = %ctxwidget monitor")
    cell = kernel.run("%ctxwidget reset\nask(LATER);")
    assert "Total processed: 160 tokens" in cell.stills[0]
    assert kernel.read("old.billed.total, m.billed.total, m.context.capacity") == (120, 160, 1000)


def test_config_takes_literals_words_and_variables(kernel):
    kernel.run(
        "window = 2000\n"
        "%ctxwidget config capacity=$window, thresholds=0.5, 0.8 locale=zh-CN"
        ' prices={"claude-sonnet-4-6": {"input": 10_000, "output": 50_000}}'
    )
    assert "Context" not in kernel.run("ask();").stills[0]
    settings = "m.capacity, m.thresholds, m.locale, m.billed.cost"
    assert kernel.read(settings) == (2000, (0.5, 0.8), "zh-CN", 2.0)
    assert kernel.run("%ctxwidget config").value["capacity"] == 2000


def test_meters_can_be_switched_off_while_measuring_goes_on(kernel):
    cell = kernel.run("%ctxwidget config show=False\nask();")
    assert cell.of_type("display_data") == []
    assert kernel.read("m.billed.total") == 120


def test_save_writes_a_file_that_loads_or_a_report(kernel):
    kernel.run("ask(); name = 'my run'\n%ctxwidget save {name}.jsonl\n%ctxwidget save 'a b.html'")
    assert ctxwidget.load(kernel.folder / "my run.jsonl").billed.total == 120
    assert "<html" in (kernel.folder / "a b.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("%ctxwidget sow", "has no 'sow'; it has show, monitor"),
        ("%ctxwidget config capacity=5000 windw=5", "no setting is called 'windw'"),
        ("%ctxwidget config 5000", "expected KEY=VALUE"),
        ("%ctxwidget config capacity=lots", "capacity must be a whole number"),
        ("%ctxwidget config capacity=5000 locale=fr", "locale must be one of"),
        ("%ctxwidget config capacity=5000 show=no", "show must be True or False"),
        ("%ctxwidget config capacity=$nothing", "there is no variable 'nothing'"),
        ("%ctxwidget monitor nothing", "no cell was measured as 'nothing'"),
        ("%ctxwidget save", "give a file"),
        ("%ctxwidget save .", "cannot write ."),
        ("%ctxwidget reset all", "takes nothing"),
        ("%%ctxwidget\nask()", "give the cell a name"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(kernel, code, cause):
    assert cause in kernel.run(code, fails=True).printed
    assert kernel.read("m.capacity, m.billed.requests") == (None, 0)


@pytest.mark.parametrize(
    "code",
    [
        "%%ctxwidget second try\nask(LATER)\n6 * 7",
        "%%ctxwidget second try\nawait ask(LATER, anthropic.AsyncAnthropic())\n6 * 7",
        "%%ctxwidget second try\n%%time\nask(LATER)\n6 * 7",
        "get_ipython().run_cell_magic('ctxwidget', 'second try', 'ask(LATER)\\n6 * 7')",
    ],
    ids=["plain", "await", "another magic", "exported"],
)
def test_a_named_cell_is_measured_by_itself_and_by_the_kernel(kernel, code):
    kernel.run("ask();")
    cell = kernel.run(code)
    kernel.run("ask();")
    [still] = cell.stills
    assert "This cell: 160 tokens" in still
    assert "Total processed: 280 tokens" in still
    assert cell.value == 42
    kernel.run("named = %ctxwidget monitor second try")
    figures = "named.name, named.billed.total, m.billed.total"
    assert kernel.read(figures) == ("second try", 160, 400)


def test_a_named_cell_that_raises_fails_and_keeps_its_figures(kernel):
    cell = kernel.run("%%ctxwidget broken\nask()\n1 / 0", fails=True)
    assert cell.reply["ename"] == "ZeroDivisionError"
    assert "Context: 120" in kernel.run("%ctxwidget show broken").stills[0]


def test_a_named_cell_warns_once(kernel):
    kernel.run("%ctxwidget config capacity=125")
    assert len(kernel.run("%%ctxwidget full\nask();").printed.splitlines()) == 1
