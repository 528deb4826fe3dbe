"""Real notebook hosts on loopback, and a notebook to drive in one."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

TESTS = Path(__file__).parent.parent
PATIENCE_SECONDS = 60
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)

_JUPYTER_SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false"},
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
    "@jupyterlab/docmanager-extension/plugin": {"autosave": False},
}

# While `window.isCut`, the kernel's socket goes to a path that the server does not have.
_CUTTABLE_SOCKETS = """{
    window.sockets = [];
    window.WebSocket = class extends WebSocket {
        constructor(url, protocols) {
            super(window.isCut ? url.replace("/channels", "/cut") : url, protocols);
            if (url.includes("/channels")) window.sockets.push(this);
        }
    };
}"""

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


@contextmanager
def chromium():
    """A browser that can reach loopback and nothing else."""
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=[offline, "--no-proxy-server"]
        )
        yield browser
        browser.close()


def new_page(browser, **options):
    page = browser.new_page(**{"viewport": {"width": 1280, "height": 1400}, **options})
    page.set_default_timeout(PATIENCE_SECONDS * 1000)
    return page


@dataclass
class Host:
    url: str
    token: str
    folder: Path

    def write(self, cells):
        """Save a notebook of cells, or of the sources of code cells, and give its name."""
        name = f"{secrets.token_hex(4)}.ipynb"
        cells = [nbformat.v4.new_code_cell(each) if type(each) is str else each for each in cells]
        notebook = nbformat.v4.new_notebook(cells=cells)
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, self.folder / name)
        return name


@contextmanager
def _serving(folder, arguments):
    """Run `python -m ...` with a scratch home. `arguments(port, token)` gives the rest."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    token, home = secrets.token_hex(8), folder / ".home"
    for plugin, settings in _JUPYTER_SETTINGS.items():
        file = home / ".jupyter/lab/user-settings" / f"{plugin}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(settings), encoding="utf-8")
    environment = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    environment |= {"HOME": str(home), "MARIMO_SKIP_UPDATE_CHECK": "1"}
    environment["PYTHONPATH"] = os.pathsep.join(map(str, (TESTS, TESTS.parent)))
    log = home / "server.log"
    command = [sys.executable, "-m", *arguments(port, token)]
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not _is_listening(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[2]} did not start:\n{log.read_text('utf-8')}")
            time.sleep(0.05)
        yield Host(f"http://127.0.0.1:{port}", token, folder)
    finally:
        process.terminate()
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def jupyter(folder, app="jupyterlab", *options):
    """JupyterLab, or with `app="notebook"` Notebook 7."""
    own = "LabApp" if app == "jupyterlab" else "JupyterNotebookApp"
    offline = ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    offline.append("--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate")
    common = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--ServerApp.port_retries=0"]
    return _serving(
        folder,
        lambda port, token: [
            *(app, *options, *common, *offline, f"--{own}.expose_app_in_browser=True"),
            *(f"--port={port}", f"--IdentityProvider.token={token}"),
        ],
    )


def voila(folder):
    options = ["--no-browser", "--Voila.ip=127.0.0.1", "--progressive_rendering=True"]
    return _serving(
        folder, lambda port, token: ["voila", *options, f"--port={port}", f"--token={token}"]
    )


def marimo(folder, script):
    options = ["--headless", "--host=127.0.0.1", "--token"]
    return _serving(
        folder,
        lambda port, token: [
            *("marimo", "run", script, *options),
            *(f"--port={port}", f"--token-password={token}"),
        ],
    )


class Notebook:
    """A new notebook, open in a page of JupyterLab or Notebook 7, with its kernel ready."""

    _PANEL = "window.jupyterapp.shell.currentWidget"

    def __init__(self, host, page, cells, *, route="lab"):
        self.host, self.page, self.name = host, page, host.write(cells)
        self.path = host.folder / self.name
        place = f"lab/workspaces/{self.path.stem}/tree" if route == "lab" else route
        page.add_init_script(_CUTTABLE_SOCKETS)
        page.goto(f"{host.url}/{place}/{self.name}?token={host.token}")
        self._await_kernel()

    def cell(self, index):
        """The cell's outputs."""
        return self.page.locator(".jp-Notebook .jp-Cell").nth(index).locator(".jp-OutputArea")

    def gauge(self, index):
        """The main gauge of the first widget in the cell."""
        return self.cell(index).locator("[role=meter]").first

    def start(self, index):
        """Begin to run a cell, and leave it busy."""
        self.page.evaluate(
            """index => {
                window.notebook.content.activeCellIndex = index;
                window.running = window.jupyterapp.commands.execute("notebook:run-cell");
            }""",
            index,
        )

    def wait(self):
        """Wait for the cell that was started, and fail if any has raised."""
        self.page.evaluate("window.running.then(() => null)")
        errors = self.page.evaluate(
            """window.notebook.model.toJSON().cells.flatMap(cell => cell.outputs ?? [])
                .filter(output => output.output_type === "error").map(output => output.evalue)"""
        )
        assert not errors

    def run(self, *indexes):
        for index in indexes:
            self.start(index)
            self.wait()

    def is_busy(self):
        return self.page.evaluate("window.notebook.sessionContext.session.kernel.status") == "busy"

    def signal(self, name):
        """Let a busy cell that is in `await_signal(name)` go on."""
        (self.host.folder / f"{name}.signal").touch()

    def command(self, name, **arguments):
        script = "([name, args]) => window.jupyterapp.commands.execute(name, args).then(() => null)"
        self.page.evaluate(script, [name, arguments])

    def save(self):
        self.page.evaluate("window.notebook.context.save()")
        return nbformat.read(self.path, 4)

    def reload(self):
        self.page.reload()
        self._await_connection()

    def disconnect(self):
        self.page.evaluate("window.isCut = true; window.sockets.forEach(each => each.close())")

    def reconnect(self):
        self.page.evaluate(
            "window.isCut = false; window.notebook.sessionContext.session.kernel.reconnect()"
        )

    def restart(self):
        self.page.evaluate("window.notebook.sessionContext.restartKernel()")

    def reopen_with_no_kernel(self):
        """Shut the kernel down, and open the saved file in a page that starts none."""
        self.shut_down()
        self.page.goto(f"{self.host.url}/lab/workspaces/{self.path.stem}-read")
        self.page.wait_for_function("window.jupyterapp")
        self.page.evaluate("window.jupyterapp.restored.then(() => null)")
        preference = {"shouldStart": False, "canStart": False}
        self.command("docmanager:open", path=self.name, kernelPreference=preference)
        self.page.evaluate(f"window.notebook = {self._PANEL}; null")

    def shut_down(self):
        self.page.evaluate("window.notebook.sessionContext.shutdown()")

    def _await_kernel(self):
        self._await_connection()
        self.page.evaluate("window.notebook.sessionContext.session.kernel.info.then(() => null)")

    def _await_connection(self):
        """A busy kernel does no more than connect."""
        self.page.wait_for_function(
            f"window.jupyterapp && {self._PANEL}?.sessionContext?.session?.kernel"
            "?.connectionStatus === 'connected'"
        )
        self.page.evaluate(
            f"""async () => {{
                window.notebook = {self._PANEL};
                await window.jupyterapp.restored;
            }}"""
        )
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")
