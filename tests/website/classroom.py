"""A plain web server with the site below a path, and a student's page on it."""

import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from browser import hosts


class _Handler(SimpleHTTPRequestHandler):
    # As in nginx, which knows neither.
    extensions_map = dict.fromkeys((".mjs", ".whl"), "application/octet-stream")

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class Lesson(hosts.Notebook):
    """A lesson as a student opens it: by the teacher's link, or from the list beside lesson 1."""

    def __init__(self, page, url):
        self.page = page
        page.goto(url)
        self._await_kernel()

    @property
    def name(self):
        return self.page.evaluate("window.notebook.context.path")

    def open(self, name):
        if name == self.name:
            return
        self.shut_down()
        self.page.locator(".jp-DirListing-item", has_text=name).dblclick()
        self.page.wait_for_function(f"name => {self._PANEL}?.context?.path === name", arg=name)
        self._await_kernel()

    def cells(self):
        return self.page.evaluate("window.notebook.model.toJSON().cells")

    def cell(self, index):
        """The cell's outputs, scrolled to."""
        self.page.evaluate("index => window.notebook.content.scrollToItem(index, 'start')", index)
        cell = f".jp-NotebookPanel:visible .jp-Cell[data-windowed-list-index='{index}']"
        return self.page.locator(cell).locator(".jp-OutputArea").first

    def write(self, index, source):
        script = "([index, text]) => notebook.model.cells.get(index).sharedModel.setSource(text)"
        self.page.evaluate(script, [index, source])

    def append(self, source):
        """Add a code cell at the end, and give its index."""
        script = """source => {
            const notebook = window.notebook.model.sharedModel;
            notebook.addCell({ cell_type: "code", source, metadata: { trusted: true } });
            return notebook.cells.length - 1;
        }"""
        return self.page.evaluate(script, source)

    def run_all(self):
        self.page.evaluate(
            "window.running = window.jupyterapp.commands.execute('notebook:run-all-cells'); null"
        )
        self.wait()

    def type_and_run(self, index, source):
        self.cell(index).locator("xpath=ancestor::*[contains(@class, 'jp-CodeCell')]").locator(
            ".cm-content"
        ).click()
        self.page.keyboard.press("Control+A")
        self.page.keyboard.insert_text(source)
        self.page.keyboard.press("Control+Enter")

    def output_of(self, source):
        """Run a new cell, and give what it printed."""
        index = self.append(source)
        self.run(index)
        return "".join("".join(output["text"]) for output in self.cells()[index]["outputs"])

    def signal(self, name):
        """Make an empty file, which the kernel sees in its folder."""
        self.page.evaluate(
            """name => window.jupyterapp.serviceManager.contents
                .save(name, { type: "file", format: "text", content: "" }).then(() => null)""",
            name,
        )

    def upload(self, path):
        with self.page.expect_file_chooser() as chooser:
            self.page.locator("[data-jp-item-name=uploader]").click()
        chooser.value.set_files(path)
        self.page.locator(".jp-DirListing-item", has_text=path.name).wait_for()
        # A large file is listed from its first piece on.
        is_whole = """([name, size]) => window.jupyterapp.serviceManager.contents
            .get(name, { content: false }).then(file => file.size >= size)"""
        deadline = time.monotonic() + hosts.PATIENCE_SECONDS
        while not self.page.evaluate(is_whole, [path.name, path.stat().st_size]):
            assert time.monotonic() < deadline, "the upload did not finish"
