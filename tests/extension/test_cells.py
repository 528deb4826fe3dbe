"""Which cell gets a meter, in a real kernel. `ask()` is 120 tokens, and `ask(LATER)` 160."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

FIRST_CALL = """
import anthropic
anthropic.Anthropic().messages.create(
    model="claude-sonnet-4-6", max_tokens=99, messages=[{"role": "user", "content": "Hello."}]
);"""

ODD_SERVER = """
import http.server, threading, httpx

class Odd(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()

odd = http.server.HTTPServer(("127.0.0.1", 0), Odd)
odd_url = f"http://127.0.0.1:{odd.server_port}/v9/ponder"
threading.Thread(target=odd.serve_forever, daemon=True).start()
"""


def has_meter(cell):
    counts = len(cell.widgets), len(cell.stills)
    assert counts in ((0, 0), (1, 1))
    return counts == (1, 1)


def test_only_a_cell_that_calls_a_model_gets_a_meter(kernel):
    cells = [
        kernel.run("1 + 1"),
        kernel.run("ask(); ask(LATER);"),
        kernel.run("client.messages.count_tokens(model='claude', messages=[QUESTION]);"),
    ]
    assert [has_meter(cell) for cell in cells] == [False, True, False]


def test_the_meter_appears_at_the_first_call(kernel):
    cell = kernel.run("display('before'); ask(); display('after')")
    shown = [each["data"].get("text/plain") for each in cell.of_type("display_data")]
    assert shown[:4] == ["'before'", "", None, "'after'"]


def test_a_conversation_goes_on_in_the_next_cell_and_the_earlier_one_stays(kernel):
    first = kernel.run("ask();")
    second = kernel.run("ask(LATER);")
    assert "Context: 120" in first.stills[0]
    assert "Context: 160" in second.stills[0]
    assert "This cell: 160 tokens in 1 request" in second.stills[0]
    assert "Total processed: 280 tokens in 2 requests" in second.stills[0]
    assert kernel.read("len(m.conversations)") == 1
    assert first.widgets[0] not in [each["comm_id"] for each in second.of_type("comm_msg")]
    earlier = [each["transient"] for each in first.of_type("display_data")]
    updates = [
        each for each in second.of_type("update_display_data") if each["transient"] in earlier
    ]
    assert not [each for each in updates if "<b>160</b>" in each["data"]["text/html"]]


def test_a_cell_that_is_run_again_is_a_new_main_conversation(kernel):
    kernel.run("ask(); ask(LATER);")
    kernel.run("ask();")
    figures = "m.context.tokens, len(m.conversations), len(m.compactions), m.billed.total"
    assert kernel.read(figures) == (120, 2, 0, 400)


def test_top_level_await(kernel):
    kernel.run("async_client = anthropic.AsyncAnthropic()")
    first = kernel.run("await ask(client=async_client);")
    second = kernel.run("async for _ in await ask(LATER, async_client, stream=True): pass")
    assert (has_meter(first), has_meter(second)) == (True, True)
    assert kernel.read("m.billed.total") == 280


def test_a_pool_that_was_made_before_the_extension(kernel):
    kernel.run("%unload_ext ctxwidget")
    made = kernel.run(
        "from concurrent.futures import ThreadPoolExecutor\n"
        "pool = ThreadPoolExecutor(4)\n"
        "list(pool.map(lambda _: ask(), range(4)));"
    )
    kernel.run("%load_ext ctxwidget")
    asked = kernel.run("list(pool.map(lambda _: ask(), range(8))); pool.shutdown()")
    assert (has_meter(made), has_meter(asked)) == (False, True)
    assert kernel.read("m.billed.total") == 960


def test_a_task_from_an_earlier_cell_shows_the_meter_in_the_cell_that_asked(kernel):
    made = kernel.run(
        "import asyncio\n"
        "go = asyncio.Event()\n"
        "async def work():\n"
        "    await go.wait()\n"
        "    await ask(client=anthropic.AsyncAnthropic())\n"
        "task = asyncio.create_task(work())"
    )
    asked = kernel.run("go.set(); await task")
    assert (has_meter(made), has_meter(asked)) == (False, True)


@pytest.mark.parametrize("is_connected_first", [False, True])
def test_a_claude_client_connected_in_one_cell_and_queried_in_later_ones(
    kernel, is_connected_first
):
    if is_connected_first:
        kernel.run("%unload_ext ctxwidget")
    connected = kernel.run(
        "import os, pathlib, claude_agent_sdk, claude_cli\n"
        "options = claude_cli.agent_options(pathlib.Path.cwd(), os.environ['ANTHROPIC_BASE_URL'])\n"
        "agent = claude_agent_sdk.ClaudeSDKClient(options)\n"
        "await agent.connect()"
    )
    kernel.run("%load_ext ctxwidget")
    turn = "await agent.query('Read the notes.')\nasync for _ in agent.receive_response(): pass"
    cells = [connected, kernel.run(turn), kernel.run("1"), kernel.run(turn)]
    cells.append(kernel.run("await agent.disconnect()"))
    assert [has_meter(cell) for cell in cells] == [False, True, False, True, False]
    assert "This cell: 24,510 tokens" in cells[3].stills[0]
    figures = "m.context.tokens, m.context.state, m.billed.total, len(m.conversations)"
    assert kernel.read(figures) == (12_445, "measured", 49_020, 1)


ENDLESS = "[{'role': 'user', 'content': 'Go on for ever.'}]"


@pytest.mark.parametrize(
    "code",
    [
        f"stream = ask({ENDLESS}, stream=True)\n"
        "for event in stream: print('reading', flush=True); __import__('time').sleep(60)",
        f"stream = await ask({ENDLESS}, anthropic.AsyncAnthropic(), stream=True)\n"
        "await anext(stream); print('reading', flush=True)\n"
        "async for event in stream: pass",
    ],
    ids=["in the loop's body", "while awaiting"],
)
def test_an_interrupted_cell_keeps_a_stale_meter(kernel, code):
    cell = kernel.start(code)
    kernel.wait_until(lambda: "reading" in cell.printed)
    kernel.manager.interrupt_kernel()
    kernel.finish(cell)
    assert cell.reply["status"] != "ok"
    assert "stale" in cell.stills[0]
    assert has_meter(kernel.run("stream.close; ask();"))


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_workers_call_is_a_notice_in_its_parents_meter(kernel):
    cell = kernel.run(
        "import multiprocessing, os\n"
        "work = lambda: ask(client=anthropic.Anthropic()) and os._exit(m.billed.requests)\n"
        "m = %ctxwidget monitor\n"
        "worker = multiprocessing.get_context('fork').Process(target=work)\n"
        "worker.start(); worker.join(); worker.exitcode"
    )
    assert (cell.value, has_meter(cell)) == (0, True)
    assert "while one was open (fork): 1." in cell.stills[0]


def test_a_cell_inside_a_cell_is_part_of_it(kernel):
    cell = kernel.run("ask(); get_ipython().run_cell('1 + 1'); ask(LATER);")
    assert has_meter(cell)
    assert "This cell: 280 tokens" in cell.stills[0]


def test_loading_twice_is_harmless_and_reloading_keeps_the_bill(kernel):
    kernel.run("ask();")
    kernel.run("%load_ext ctxwidget\n%reload_ext ctxwidget")
    kernel.run("import ctxwidget; ctxwidget.load_ipython_extension(get_ipython())")
    assert has_meter(kernel.run("ask(LATER);"))
    assert kernel.read("m.billed.total") == 280


def test_a_monitor_of_the_users_own_sees_the_same_call(kernel):
    own = kernel.run(
        "import ctxwidget\nown = ctxwidget.ContextMonitor()\n"
        "with own.watch(): ask()\nask(LATER)\nown.billed.total"
    )
    assert (own.value, kernel.read("m.billed.total")) == (120, 280)


def test_a_first_cell_loads_imports_and_calls_and_unloading_restores_everything(new_kernel):
    kernel = new_kernel()
    kernel.run(
        "import sys, threading\nshell = get_ipython()\n"
        "def state():\n"
        "    return (threading.Thread.start, len(shell.input_transformers_cleanup),\n"
        "        'ctxwidget.extension' in repr(shell.events.callbacks),\n"
        "        [each for each in sys.meta_path if 'ctxwidget' in type(each).__module__],\n"
        "        shell.find_line_magic('ctxwidget'), shell.find_cell_magic('ctxwidget'))\n"
        "before = state()"
    )
    assert has_meter(kernel.run("%load_ext ctxwidget" + FIRST_CALL))
    kernel.run("%unload_ext ctxwidget")
    assert not has_meter(kernel.run(FIRST_CALL))
    is_wrapped = "hasattr(sys.modules['httpx2'].Client._send_single_request, '__wrapped__')"
    assert kernel.run(f"state() == before, {is_wrapped}").value == (True, False)


def test_one_variable_hides_meters_and_warnings_while_measuring_goes_on(new_kernel):
    kernel = new_kernel(CTXWIDGET_HIDE="1")
    cells = [
        kernel.run("%load_ext ctxwidget\n%ctxwidget config capacity=125"),
        kernel.run(FIRST_CALL),
        kernel.run("%%ctxwidget named" + FIRST_CALL),
        kernel.run("%ctxwidget"),
    ]
    kinds = {message["msg_type"] for cell in cells for message in cell.messages}
    assert kinds == {"status", "execute_input"}
    assert kernel.read("m.billed.total, m.context.fraction") == (240, 0.96)


def test_a_terminal_gets_a_text_gauge_after_each_cell_that_calls(kernel_environment):
    folder, env = kernel_environment
    call = "exec(" + repr(FIRST_CALL) + ")"
    session = subprocess.run(
        [sys.executable, "-m", "IPython", "--ext=ctxwidget", "--simple-prompt", "--no-banner"],
        input=f"%ctxwidget config capacity=1000\n{call}\nprint('idle')\nexit\n",
        cwd=folder,
        env=env,
        capture_output=True,
        text=True,
        check=True,
    )
    assert session.stdout.count("Context: 120 / 1,000 [##..................] 12%") == 1
    assert session.stdout.index("Context") < session.stdout.index("idle")


def test_each_cell_whose_only_call_was_unread_says_so(kernel):
    kernel.run(ODD_SERVER + "ask();")
    call = 'httpx.post(odd_url, json={"model": "odd", "prompt": "Hello."}, trust_env=False);'
    for count in (1, 2):
        [text] = kernel.run(call).stills
        assert "This cell: unknown\nTotal processed: at least 120 tokens" in text
        assert f"in a format that is not read (/v9/ponder): {count}." in text
    assert not has_meter(kernel.run("odd.shutdown(); odd.server_close()"))
    assert "This cell: 160 tokens" in kernel.run("ask(LATER);").stills[0]
