"""Fuzz the readers with atheris (`pip install atheris`), starting from the files in fixtures/.

    python scripts/fuzz.py FINDINGS_FOLDER [--seconds 300] [--samples FOLDER ...]

Each input is loaded and fed. `load` may raise only a `FormatError` that a reader foresaw, and
`feed` nothing. Whatever they accept must then give its figures, its tables and its views, and must
save to a file that loads the same. The first input for each kind of fault is kept.
"""

import argparse
import copy
import importlib
import json
import logging
import pkgutil
import random
import sqlite3
import sys
import tempfile
import traceback
import zipfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import atheris

with atheris.instrument_imports(include=["ctxwidget"]):
    import ctxwidget
    from ctxwidget.core.faults import Faults
    from ctxwidget.storage.archive import Archive
    from ctxwidget.storage.json_file import JsonFile

    # The package imports its parts late, and they must be instrumented now.
    for part in ("core", "formats", "storage", "capture", "readers"):
        folder = Path(ctxwidget.__file__).parent / part
        for module in pkgutil.walk_packages([str(folder)], f"ctxwidget.{part}."):
            if ".taps" not in module.name:
                importlib.import_module(module.name)

ODD_VALUES: list[Any] = [
    None, True, False, 0, 1, -1, 0.5, 7, 10**9, 10**15, 2**63, 10**30, 1e308, float("nan"), "", "0",
    "main", "\ud83d", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59Z", [], [[]], [None], [0],
    [{}], {}, {"type": None}, {"": {}},
]  # fmt: skip
ODD_LINES = [b"", b"{", b"}", b"[", b"]", b",", b"data: [DONE]", b"data:", b"Killed", b"\0", b"\r"]
INSPECT_MEMBERS, INSPECT_SAMPLE = ("header.json", "samples/1_epoch_1.json"), b'"events_data"'
LARGEST_INPUT, LINES_A_SEED = 100_000, 14
# Tables and views are slow to make, so only one input in this many gets them.
SHOWN_ONE_IN = 12
EXPORT_AS_TABLES = """
create table session as select 's' id, null parent_id, text ->> '$.info.time.created' time_created
    from export;
create table message as select cast(key as text) id, 's' session_id, key time_created,
    1 time_updated, value data
    from export, json_each(text, '$.messages');
create table part as select key id, message.id message_id, session_id, time_updated, value data
    from message, json_each(message.data, '$.parts');
update message set data = data -> '$.info';
"""


def places(value: Any) -> Iterator[tuple[Any, Any]]:
    """Every (container, key) in a JSON value."""
    keys = value if isinstance(value, dict) else range(len(value) if type(value) is list else 0)
    for key in keys:
        yield value, key
        yield from places(value[key])


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Mostly change a value and keep the JSON whole, to get past the parser and into a decoder."""
    chance, lines = random.Random(seed), data.split(b"\n")
    at, kind = chance.randrange(len(lines)), chance.random()
    if kind < 0.1:
        return bytes(atheris.Mutate(data, max_size))
    if kind < 0.3:
        lines.insert(at, chance.choice(lines if kind < 0.25 else ODD_LINES))
    elif kind < 0.35:
        del lines[at]
    else:
        with suppress(ValueError, IndexError, RecursionError):
            value, other = json.loads(lines[at]), json.loads(chance.choice(lines))
            container, key = chance.choice(list(places(value)))
            donors = [each[name] for each, name in places(other) if name == key or kind > 0.9]
            if kind < 0.45:
                del container[key]
            else:
                choices = donors if donors and kind > 0.8 else ODD_VALUES
                container[key] = copy.deepcopy(chance.choice(choices))
            lines[at] = json.dumps(value).encode()
    return b"\n".join(lines)[:max_size]


def figures(monitor: ctxwidget.ContextMonitor) -> tuple[object, ...]:
    """What a save must keep. It spells out half a surrogate pair in a model's name."""
    bills = {
        model.encode(errors="backslashreplace"): (repr(bill), bill.cost, bill.saved)
        for model, bill in monitor.billed.by_model.items()
    }
    return monitor.context.tokens, repr(monitor.billed), bills


class Fuzzer:
    def __init__(self, scratch: Path, findings: Path) -> None:
        self._scratch, self._findings = scratch, findings
        self._input = b""
        self._seen: set[tuple[str, str, int | None]] = set()
        # A decoder refuses bad data with a ValueError. Any other fault is an oversight.
        Faults.record = lambda _, error: self._note_unless_foreseen(error)  # type: ignore[method-assign]

    def __call__(self, data: bytes) -> None:
        self._input = data
        ways = (self._loaded, self._fed, *([self._stored] if b'"parts"' in data else []))
        for read in (self._archived,) if INSPECT_SAMPLE in data else ways:
            try:
                self._use(read(data))
            except ctxwidget.FormatError as error:
                if error.path.name == "saved.jsonl":
                    self._note(error)
                elif error.__cause__ is not None:
                    self._note(error.__cause__)
            except Exception as error:
                self._note(error)

    def _loaded(self, data: bytes) -> ctxwidget.ContextMonitor:
        # A trajectory is known only in a file that is named like one.
        name = "input.jsonl" if b"\n" in data else "input.json"
        (path := self._scratch / name).write_bytes(data)
        return ctxwidget.load(path)

    def _archived(self, data: bytes) -> ctxwidget.ContextMonitor:
        """The first line is an Inspect log's header, and the second its sample."""
        with zipfile.ZipFile(path := self._scratch / "input.eval", "w") as archive:
            for name, line in zip(INSPECT_MEMBERS, data.split(b"\n"), strict=False):
                archive.writestr(name, line)
        return ctxwidget.load(path)

    def _stored(self, data: bytes) -> ctxwidget.ContextMonitor:
        """An export of OpenCode's, as the rows of its database."""
        (path := self._scratch / "opencode.db").unlink(missing_ok=True)
        with closing(sqlite3.connect(path)) as store, suppress(sqlite3.Error):
            store.execute(
                "create table export as select ? as text", [data.decode(errors="replace")]
            )
            store.executescript(EXPORT_AS_TABLES)
        return ctxwidget.load(path)

    def _fed(self, data: bytes) -> ctxwidget.ContextMonitor:
        monitor = ctxwidget.ContextMonitor()
        for line in data.splitlines():
            try:
                event = json.loads(line)
            except (ValueError, RecursionError):
                event = line
            monitor.feed(event)
        return monitor

    def _use(self, monitor: ctxwidget.ContextMonitor) -> None:
        _ = monitor.turn, monitor.turn_billed, monitor.conversations, repr(monitor)
        monitor.save(path := self._scratch / "saved.jsonl")
        assert figures(ctxwidget.load(path)) == figures(monitor)
        if hash(self._input) % SHOWN_ONE_IN == 0:
            _ = monitor.to_frame(), monitor.breakdown(), monitor.changes(), monitor.largest()
            _ = monitor.cache_misses(), monitor.subagents(), monitor.forecast()
            monitor.to_html(self._scratch / "report.html")

    def _note_unless_foreseen(self, error: Exception) -> None:
        if not isinstance(error, ValueError | RecursionError):
            self._note(error)

    def _note(self, error: BaseException) -> None:
        frames = traceback.extract_tb(error.__traceback__)
        frame = next((each for each in frames[::-1] if "ctxwidget" in each.filename), frames[-1])
        kind = (type(error).__name__, Path(frame.filename).stem, frame.lineno)
        if kind not in self._seen:
            self._seen.add(kind)
            name = "-".join(map(str, kind))
            (self._findings / f"{name}.jsonl").write_bytes(self._input)
            report = "".join(traceback.format_exception(error))
            (self._findings / f"{name}.txt").write_text(report, "utf-8", "backslashreplace")
            print(f"Found {name}", file=sys.stderr)


def write_seeds(samples: list[Path], corpus: Path) -> None:
    """Short stretches of each sample, and the file that it saves to."""
    paths = [path for folder in samples for path in sorted(folder.rglob("*")) if path.is_file()]
    for number, path in enumerate(paths):
        if path.suffix == ".eval":
            with suppress(KeyError, ValueError), Archive(path) as archive:
                names = [name for name in archive.members if name.startswith("samples/")]
                values = (json.loads(archive.read(name)) for name in ("header.json", *names[:1]))
                (corpus / f"{number}-eval").write_text("\n".join(map(json.dumps, values)))
            continue
        with suppress(ctxwidget.FormatError):
            ctxwidget.load(path).save(corpus / f"{number}-saved")
            values = iter(JsonFile(path).pop, None)
            lines = [value.data.replace(b"\n", b"") for value in values]
            for start in range(0, min(len(lines), 5 * LINES_A_SEED), LINES_A_SEED):
                stretch = lines[start : start + LINES_A_SEED]
                (corpus / f"{number}-{start}").write_bytes(b"\n".join(stretch))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("findings", type=Path)
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--samples", type=Path, nargs="*", default=[])
    options = parser.parse_args()
    logging.disable()
    (corpus := options.findings / "corpus").mkdir(parents=True, exist_ok=True)
    write_seeds([Path(__file__).parents[1] / "fixtures", *options.samples], corpus)
    flags = [f"-max_total_time={options.seconds}", f"-max_len={LARGEST_INPUT}", "-timeout=60"]
    flags.append(f"-artifact_prefix={options.findings}/")
    with tempfile.TemporaryDirectory() as scratch:
        fuzzer = Fuzzer(Path(scratch), options.findings)
        atheris.Setup([sys.argv[0], str(corpus), *flags], fuzzer, custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
