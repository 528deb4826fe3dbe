"""Limits in a real kernel. `ask()` is 120 tokens."""

import pytest

pytestmark = pytest.mark.slow
STUBBORN = "while True:\n    try: ask()\n    except Exception: pass"


@pytest.fixture
def kernel(kernel):
    yield kernel
    kernel.run("%ctxwidget config max_cost=None max_billed=None max_requests=None")


def test_a_limit_holds_for_the_kernel_until_it_is_raised_or_reset(kernel):
    first = kernel.run("%ctxwidget config max_billed=300\nask();")
    assert "Limit on tokens processed: 120 of 300" in first.stills[0]
    cell = kernel.run(STUBBORN, fails=True)
    assert (cell.reply["ename"], len(cell.of_type("error"))) == ("LimitReached", 1)
    assert cell.reply["evalue"] == "max_billed=300 is reached: 360 of 300."
    kernel.run("ask()", fails=True)
    assert kernel.read("m.billed.total") == 360
    assert kernel.run("%ctxwidget config").value["max_billed"] == 300
    kernel.run("%ctxwidget config max_billed=480\nask();")
    kernel.run(f"%ctxwidget reset\n{STUBBORN}", fails=True)
    assert kernel.read("m.billed.total") == 480


def test_a_cell_fails_if_a_library_swallowed_the_stop(kernel):
    cell = kernel.run(
        "%ctxwidget config max_requests=2\n"
        "import asyncio\n"
        "later = anthropic.AsyncAnthropic()\n"
        "await asyncio.gather(*[ask(client=later) for _ in range(5)], return_exceptions=True);",
        fails=True,
    )
    assert (cell.reply["ename"], len(cell.of_type("error"))) == ("LimitReached", 1)
    assert kernel.read("m.billed.requests") == 2


def test_a_cell_that_catches_the_stop_itself_goes_on(kernel):
    cell = kernel.run(
        "%ctxwidget config max_requests=1\n"
        "import ctxwidget\n"
        "try: ask(); ask()\n"
        "except ctxwidget.LimitReached as stop: print(stop.spent)"
    )
    assert cell.printed == "1\n"


def test_a_cell_whose_last_request_passes_the_limit_fails(kernel):
    kernel.run("%ctxwidget config max_billed=100\nask();", fails=True)
    kernel.run("2 + 2")


def test_a_thread_pool_passes_the_stop_on(kernel):
    cell = kernel.run(
        "%ctxwidget config max_requests=3\n"
        "from multiprocessing.pool import ThreadPool\n"
        "with ThreadPool(2) as pool: pool.map_async(lambda _: ask(), range(9)).get(30)",
        fails=True,
    )
    assert (cell.reply["ename"], kernel.read("m.billed.requests")) == ("LimitReached", 3)


def test_cells_after_a_stopped_block_can_call_again(kernel):
    block = "import ctxwidget\nwith ctxwidget.ContextMonitor().watch(max_requests=1): ask(); ask()"
    assert kernel.run(block, fails=True).reply["ename"] == "LimitReached"
    kernel.run("ask(); await ask(client=anthropic.AsyncAnthropic());")
    assert kernel.read("m.billed.requests") == 3


def test_a_bad_limit_changes_nothing(kernel):
    cell = kernel.run("%ctxwidget config capacity=5 max_cost=lots", fails=True)
    assert "max_cost must be a number" in cell.reply["evalue"]
    assert kernel.read("m.capacity or 0") == 0
