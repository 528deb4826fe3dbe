"""Providers and readers that others write: the manual's own, and what their mistakes do."""

import json
import re
import runpy
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from traffic import kinds

import ctxwidget
from ctxwidget import formats
from ctxwidget.providers import registry as providers
from ctxwidget.providers.overflow import read_overflow
from ctxwidget.readers import registry as readers

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "add-a-provider.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"^```python\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)
MESSAGE = {"type": "message", "usage": {"input_tokens": 40, "output_tokens": 2}}


@pytest.fixture(autouse=True)
def _scratch(monkeypatch, tmp_path):
    monkeypatch.setattr(providers, "_decoders", list(providers.decoders()))
    monkeypatch.setattr(readers, "_readers", list(readers.readers()))
    monkeypatch.chdir(tmp_path)


def run_examples(*beginnings):
    """Each in a namespace of its own, so a module must stand alone."""
    names = {}
    for beginning in beginnings:
        (code,) = (each for each in EXAMPLES if each.startswith(beginning))
        exec(code, own := {"__name__": "example"})
        names |= own
    return SimpleNamespace(**names)


@pytest.fixture
def acme():
    return run_examples("request =", "# acme.py")


class Echo(BaseHTTPRequestHandler):
    """Answers with the events that the request's header gives."""

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        events = json.loads(self.headers["answer"])
        is_refusal = events[0].get("acme") == "error"
        self.send_response(400 if is_refusal else 200)
        self.end_headers()
        for event in map(json.dumps, events):
            self.wfile.write((event if is_refusal else f"data: {event}\n\n").encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def client():
    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        with httpx.Client(base_url=url, trust_env=False) as client:
            yield client
        server.shutdown()


@pytest.fixture(params=["watched", "fed", "tracked"])
def call(request, client):
    def call(monitor, body, events):
        if request.param == "watched":
            with monitor.watch():
                client.post("/v2/acme/generate", json=body, headers={"answer": json.dumps(events)})
        elif request.param == "fed":
            for event in events:
                monitor.feed(event, request=body)
        else:
            assert list(monitor.track(iter(events), request=body)) == events
        return monitor

    return call


def variant(base, **members):
    return formats.register(type("Mine", (base,), members))


def raising(error):
    def fail(*_):
        raise error

    return fail


def test_the_manuals_provider_gets_a_breakdown_a_price_and_a_window(acme, call):
    monitor = call(ctxwidget.ContextMonitor(), acme.request, acme.stream)

    assert (monitor.context.tokens, monitor.context.capacity) == (8_000, None)
    # 1,900 at $2, 6,000 at $0.20 and 100 at $10 a million.
    assert monitor.billed.cost == 0.006
    parts = monitor.breakdown()
    assert {"system", "user", "tool_call", "tool_result"} <= set(parts["kind"])
    largest = parts.loc[parts["tokens"].idxmax()]
    assert (largest["kind"], largest["tool"]) == ("tool_result", "read_file")
    assert parts["tokens"].sum() == 7_900

    call(monitor, acme.request, [acme.refusal])

    assert (monitor.context.tokens, monitor.context.capacity) == (40_000, 32_000)
    assert (monitor.billed.total, monitor.billed.cost) == (8_000, 0.006)
    assert (monitor.notices, monitor.faults) == ((), 0)


def test_a_saved_run_keeps_its_price_without_the_provider(acme, call):
    call(ctxwidget.ContextMonitor(), acme.request, acme.stream).save("run.jsonl")
    variant(acme.AcmeDecoder, prices={})

    assert ctxwidget.load("run.jsonl").billed.cost == 0.006


def test_another_service_at_the_same_path_is_left_alone(acme, client):
    monitor = ctxwidget.ContextMonitor()
    with monitor.watch():
        client.post("/acme/generate", json={"invoice": 7}, headers={"answer": '[{"ok": 1}]'})

    assert (monitor.billed.requests, monitor.notices) == (0, ())


def test_a_provider_from_the_first_releases_manual(client):
    old = runpy.run_path(str(ROOT / "tests/formats/provider_of_2513c82.py.txt"))
    watched = ctxwidget.ContextMonitor()
    with watched.watch():
        client.post("/acme/generate", json={"q": 1}, headers={"answer": json.dumps(old["stream"])})
    Path("log.jsonl").write_text("\n".join(map(json.dumps, old["stream"])))

    for monitor in (watched, ctxwidget.load("log.jsonl")):
        assert (monitor.context.tokens, monitor.context.fraction) == (8_000, 0.25)
        assert (monitor.billed.cache_read, monitor.notices) == (6_000, ())


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"format": None}, "needs a `format`"),
        ({"recognises": lambda self, event: True}, "needs @classmethod"),
        ({"__init__": lambda self, key: None}, "take no arguments"),
        ({"paths": ["/x"]}, "tuple of strings"),
        ({"paths": ("https://acme.example/generate",)}, "no host"),
        ({"sequel_path": "/jobs/.+"}, "with a group"),
        ({"regional_url": "//(eu"}, "with a group"),
        ({"side": True}, "name of a conversation"),
        ({"venue": "cloud"}, "venue must be"),
        ({"parser": formats.RequestParser}, "instance of RequestParser"),
        ({"model_lists": formats.ModelList("/models", ("size",))}, "tuple of ModelList"),
        ({"overflow_wordings": "holds {window}"}, "tuple of strings"),
        ({"overflow_wordings": ("holds ({window}",)}, "is no pattern"),
        ({"overflow_wordings": ("holds {windw}",)}, "names a figure other than"),
        ({"overflow_wordings": (r"holds (?P<size>\d+)",)}, "names a figure other than"),
        ({"overflow_wordings": ("too long|",)}, "matches every error"),
        ({"prices": {"acme-1": {"in": 1, "out": 2}}}, "need 'input' and 'output'"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_and_changes_nothing(acme, members, message):
    with pytest.raises((TypeError, ValueError), match=message):
        variant(acme.AcmeDecoder, **members)

    monitor = ctxwidget.ContextMonitor()
    list(monitor.track(acme.stream))
    assert monitor.billed.cost == 0.006


def test_register_names_what_is_missing():
    with pytest.raises(TypeError, match="subclass of Decoder or Reader"):
        formats.register(dict)
    with pytest.raises(TypeError, match="decode, recognises"):
        variant(formats.Decoder, format="empty")
    with pytest.raises(TypeError, match="read, recognises"):
        variant(formats.Reader, format="empty")


def test_a_wording_that_does_not_match_gives_no_window(acme, call):
    variant(acme.AcmeDecoder, overflow_wordings=("room for {window}",))
    monitor = call(ctxwidget.ContextMonitor(), acme.request, [acme.refusal])

    assert monitor.context.capacity is None
    assert list(monitor.to_frame()["status"]) == ["failed"]


@pytest.mark.parametrize(
    "parse",
    [
        raising(KeyError("turns")),
        raising(ValueError("not a number")),
        lambda *_: {"model": "acme-1"},
        lambda *_: formats.ParsedRequest([(raising(KeyError("text")), [{}])]),
        lambda *_: formats.ParsedRequest([(lambda writer, _: writer.text("human", "Hi"), [1])]),
        lambda *_: formats.ParsedRequest([(lambda writer, text: writer.text("user", text), "Hi")]),
    ],
    ids=["KeyError", "ValueError", "no request", "piece raises", "unknown role", "no list"],
)
def test_a_wrong_parser_is_a_notice_and_the_bill_stands(acme, call, parse, caplog):
    variant(acme.AcmeDecoder, parser=type("MyParser", (formats.RequestParser,), {"parse": parse})())
    monitor = call(ctxwidget.ContextMonitor(), acme.request, acme.stream)

    assert kinds(monitor) == ["unread_request"]
    assert (monitor.billed.total, monitor.billed.is_complete) == (8_000, True)
    assert "MyParser" in caplog.text


@pytest.mark.parametrize(
    ("decode", "cause"),
    [
        (raising(KeyError("tokens")), "KeyError"),
        (lambda *_: None, "not iterable"),
        (lambda *_: [formats.Usage(input=1)], "expected an event"),
        (lambda *_: [formats.RequestStarted(outcome="done")], "outcome"),
        (lambda *_: [formats.RequestStarted(model=["acme-1"])], "model"),
    ],
)
def test_a_wrong_decoder_leaves_a_gap_and_a_file_that_loads(acme, call, decode, cause, caplog):
    variant(acme.AcmeDecoder, decode=decode)
    call(ctxwidget.ContextMonitor(), acme.request, acme.stream).save("run.jsonl")

    assert not ctxwidget.load("run.jsonl").billed.is_complete
    assert cause in caplog.text
    Path("log.jsonl").write_text(json.dumps(acme.stream[0]))
    with pytest.raises(ctxwidget.FormatError, match=f"line 1: .*{cause}"):
        ctxwidget.load("log.jsonl")


def test_a_numbered_response_and_a_truthy_flag_are_saved(acme):
    usage = formats.Usage(input=5, output=1)
    event = formats.RequestStarted(id=7, usage=usage, calls_tool=["ls"], outcome="completed")
    variant(acme.AcmeDecoder, decode=lambda *_: [event])
    monitor = ctxwidget.ContextMonitor()
    monitor.feed({"acme": "whole"})
    monitor.save("run.jsonl")

    assert ctxwidget.load("run.jsonl").billed.total == 6


def test_quick_tests_that_raise_lose_nothing(acme, call, caplog):
    fail = raising(KeyError("type"))
    variant(acme.AcmeDecoder, skips=fail, skips_bytes=fail, continues=classmethod(fail))
    monitor = call(ctxwidget.ContextMonitor(), acme.request, acme.stream)

    assert (monitor.billed.total, monitor.notices) == (8_000, ())
    assert re.search(r"Mine.skips\w* raised KeyError", caplog.text)


def test_a_recognises_that_raises_spares_other_formats(acme, caplog):
    variant(acme.AcmeDecoder, recognises=classmethod(lambda _, event: event["acme"]))
    monitor = ctxwidget.ContextMonitor()
    monitor.feed(MESSAGE)

    assert monitor.billed.total == 42
    assert caplog.text.count("Mine.recognises raised KeyError") == 1


def test_the_manuals_reader_gives_each_run_of_a_database():
    run_examples("import json\nimport sqlite3", "# sweep_reader.py")

    for source in ("sweep.db", "."):
        runs = ctxwidget.load_runs(source)
        figures = {
            name: (runs[name].context.tokens, runs[name].billed.total) for name in ("short", "long")
        }
        assert figures == {"short": (1_000, 1_000), "long": (5_000, 6_000)}
        assert (len(runs), runs.errors, runs["long"].notices) == (2, {}, ())
    with pytest.raises(ctxwidget.FormatError, match=r"sweep\.db: .* several runs; use load_runs"):
        ctxwidget.load("sweep.db")
    with pytest.raises(FileNotFoundError):
        ctxwidget.load("misspelt.db")
    assert not Path("misspelt.db").exists()


def reader_of(read, recognises=lambda _, path: path.suffix == ".log"):
    Path("my.log").touch()
    Path("good.jsonl").write_text(json.dumps(MESSAGE))
    variant(formats.Reader, format="mine", read=read, recognises=classmethod(recognises))


def test_a_zip_of_unnamed_runs_with_blank_lines_and_requests(acme):
    def read(_, path):
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                with archive.open(name) as lines:
                    yield formats.LoggedRun(lines, params={"member": name})

    reader_of(read)
    with zipfile.ZipFile("my.log", "w") as archive:
        archive.writestr("a", f"{json.dumps(MESSAGE)}\r\n\r\n{json.dumps(MESSAGE)}\r\n")
        archive.writestr("b", json.dumps({"request": acme.request, "response": acme.stream}))
    runs = ctxwidget.load_runs("my.log")

    assert (runs["my/1"].billed.total, runs["my/1"].params) == (84, {"member": "a"})
    assert "read_file" in set(runs["my/2"].breakdown()["tool"])


def test_a_log_of_bare_counts():
    usage = formats.Usage(input=70, output=7)
    reader_of(
        lambda *_: [formats.LoggedRun([formats.RequestStarted(usage=usage, outcome="completed")])]
    )

    assert ctxwidget.load("my.log").context.tokens == 77


@pytest.mark.parametrize(
    ("read", "cause"),
    [
        (raising(ValueError("the index is damaged")), "the index is damaged"),
        (raising(KeyError("run")), "KeyError: 'run'"),
        (lambda *_: [], "Mine found no run in it"),
        (lambda *_: [MESSAGE], "Mine must yield LoggedRun, not dict"),
        (lambda *_: [formats.LoggedRun(MESSAGE)], "a list of events, not a dict"),
        (lambda *_: [formats.LoggedRun([MESSAGE, "{"], name="b")], "event 2 of the run 'b'"),
        (lambda *_: [formats.LoggedRun([formats.RequestStarted(outcome="ok")])], "outcome"),
    ],
)
def test_a_wrong_reader_is_an_error_that_spares_other_files(read, cause, caplog):
    reader_of(read)

    with pytest.raises(ctxwidget.FormatError, match=f"my.log: .*{cause}"):
        ctxwidget.load("my.log")
    runs = ctxwidget.load_runs(".")
    assert (len(runs), runs["good"].billed.total, list(runs.errors)) == (1, 42, [Path("my.log")])
    assert cause in caplog.text


def test_a_readers_recognises_that_raises_spares_other_files():
    reader_of(lambda *_: [], recognises=raising(KeyError("magic")))
    runs = ctxwidget.load_runs(".")

    assert runs["good"].billed.total == 42
    assert "Mine.recognises raised KeyError" in str(runs.errors[Path("my.log")])


@pytest.mark.parametrize("events", [[], [{"in": 900, "out": 100}], [(900, 100)]])
def test_a_run_from_which_nothing_is_read_has_a_notice(events):
    reader_of(lambda *_: [formats.LoggedRun(events, name="pilot")])
    monitor = ctxwidget.load("my.log")

    assert (kinds(monitor), monitor.billed.is_complete) == (["empty_log"], False)
    assert "pilot" in monitor.notices[0].message


def test_a_model_list_states_the_window(acme):
    variant(
        acme.AcmeDecoder, model_lists=(formats.ModelList("/acme/models", ("limits", "context")),)
    )
    listing = {"models": [{"id": "acme-1", "limits": {"context": 16_000}}]}
    server = httpx.MockTransport(lambda _: httpx.Response(200, json=listing))
    monitor = ctxwidget.ContextMonitor()
    with monitor.watch():
        httpx.Client(transport=server).get("http://127.0.0.1/acme/models")
    list(monitor.track(acme.stream))

    assert monitor.context.fraction == 0.5


def test_a_wording_may_have_several_parts_beside_the_window():
    found = read_overflow("need 700 + 1,500, have 2000", [r"need {part} \+ {part}, have {window}"])
    assert found == (2000, 2200)
