"""`%ctxwidget` and `%%ctxwidget`."""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import no_var_expand
from msgspec.structs import asdict

from ..core.limits import LIMITS, checked_limits
from ..core.settings import Settings
from ..monitor import ContextMonitor
from ..view.display import show
from ..view.words import checked_locale
from .kernel import KernelWatch

_NAME = "ctxwidget"
_CELL_MAGIC = re.compile(r"%%ctxwidget(?:\s+(.*?))?\s*")
_SETTING = re.compile(r"(?:^|,?\s+)(\w+)\s*=(?!=)")
_LOOKS = {"compact": "is_compact", "show": "is_shown"}


class Magics:
    def __init__(self, shell: Any, kernel: KernelWatch) -> None:
        self.kernel = kernel
        self._shell = shell
        self._commands: dict[str, Callable[[str], object]] = {
            "show": self._show,
            "monitor": self._monitor,
            "config": self._config,
            "save": self._save,
            "reset": self._reset,
            "name": self._name,
        }

    def register(self) -> None:
        self._shell.register_magic_function(self.line_magic, "line", _NAME)
        self._shell.register_magic_function(self.cell_magic, "cell", _NAME)
        self._shell.input_transformers_cleanup.append(_inline_cell_magic)

    def unregister(self) -> None:
        self._shell.input_transformers_cleanup.remove(_inline_cell_magic)
        for kind in ("line", "cell"):
            self._shell.magics_manager.magics[kind].pop(_NAME, None)

    @no_var_expand
    def line_magic(self, line: str) -> object:
        """Work with the monitor that watches this kernel.

        %ctxwidget [show [NAME]]       Show it, live.
        m = %ctxwidget monitor [NAME]  Hand it over as a ContextMonitor.
        %ctxwidget config [KEY=VALUE]  Change settings, or list them: capacity, thresholds,
                                       compacts_at, prices, name, params, locale, compact, show,
                                       max_cost, max_billed, max_requests.
        %ctxwidget save PATH           Write it for ctxwidget.load, or as a report if PATH is .html.
        %ctxwidget reset               Start from zero, with the same settings.
        %ctxwidget name NAME           Measure the rest of this cell under a name.

        NAME is that of a cell that was measured with %%ctxwidget NAME.
        """
        command, _, rest = line.strip().partition(" ")
        run = self._commands.get(command or "show")
        if run is None:
            raise UsageError(f"%ctxwidget has no {command!r}; it has {', '.join(self._commands)}")
        # The braces of a setting are Python's, not IPython's.
        rest = rest.strip()
        return run(rest if command == "config" else _unquoted(self._shell.var_expand(rest)))

    def cell_magic(self, line: str, cell: str) -> object:
        """%%ctxwidget NAME

        Measure this cell by itself, under a name. The kernel's monitor counts it as well.
        Afterwards, `%ctxwidget monitor NAME` hands its monitor over.
        """
        self._name(_unquoted(line.strip()))
        statements = ast.parse(self._shell.transform_cell(cell)).body
        last = statements.pop() if statements and isinstance(statements[-1], ast.Expr) else None
        self._shell.ex(compile(ast.Module(statements, []), "<cell>", "exec"))
        if isinstance(last, ast.Expr):
            return self._shell.ev(compile(ast.Expression(last.value), "<cell>", "eval"))
        return None

    def _show(self, name: str) -> None:
        monitor = self._monitor(name)
        show(monitor._meter, locale=monitor.locale, is_latest=True)

    def _monitor(self, name: str) -> ContextMonitor:
        if not name:
            return self.kernel.monitor
        if name not in self.kernel.names:
            known = ", ".join(map(repr, self.kernel.names)) or "none yet"
            raise UsageError(f"no cell was measured as {name!r}; the names are: {known}")
        return self.kernel.named(name)

    def _name(self, name: str) -> None:
        if not name:
            raise UsageError("give the cell a name, as in %%ctxwidget baseline")
        self.kernel.name_cell(name)

    def _reset(self, rest: str) -> None:
        if rest:
            raise UsageError(f"%ctxwidget reset takes nothing, not {rest!r}")
        self.kernel.reset()

    def _save(self, path: str) -> None:
        if not path:
            raise UsageError("give a file, as in %ctxwidget save run.jsonl")
        monitor = self.kernel.monitor
        try:
            (monitor.to_html if path.lower().endswith((".html", ".htm")) else monitor.save)(path)
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror or error}") from None

    def _config(self, line: str) -> dict[str, Any] | None:
        kernel, monitor = self.kernel, self.kernel.monitor
        settings = asdict(monitor._meter.settings) | {"locale": monitor.locale}
        settings |= {key: getattr(kernel, attribute) for key, attribute in _LOOKS.items()}
        settings |= {name: kernel.limits.get(name) for name in LIMITS}
        if not line:
            return settings
        changes = self._read_settings(line)
        if unknown := [key for key in changes if key not in settings]:
            raise UsageError(
                f"no setting is called {unknown[0]!r}; there are {', '.join(settings)}"
            )
        settings |= changes
        # Everything is checked before anything is changed.
        for key in _LOOKS:
            if not isinstance(settings[key], bool):
                raise UsageError(f"{key} must be True or False, not {settings[key]!r}")
        try:
            checked_locale(settings["locale"])
            limits = checked_limits(settings)
            monitor._meter.configure(
                **{key: changes[key] for key in Settings.__struct_fields__ if key in changes}
            )
        except (TypeError, ValueError) as error:
            raise UsageError(str(error)) from None
        monitor.locale = settings["locale"]
        for key, attribute in _LOOKS.items():
            setattr(kernel, attribute, settings[key])
        if limits != kernel.limits:
            kernel.set_limits(limits)
        kernel.restyle()
        return None

    def _read_settings(self, line: str) -> dict[str, Any]:
        before, *pieces = _SETTING.split(line)
        if before:
            raise UsageError(f"expected KEY=VALUE, as in capacity=200_000, not {before!r}")
        pairs = zip(pieces[::2], pieces[1::2], strict=True)
        return {key: self._value_of(text.strip()) for key, text in pairs}

    def _value_of(self, text: str) -> object:
        """A Python literal, `$variable`, or else the text itself."""
        if text.startswith("$"):
            if text[1:] not in self._shell.user_ns:
                raise UsageError(f"there is no variable {text[1:]!r}")
            return self._shell.user_ns[text[1:]]
        with suppress(SyntaxError, ValueError):
            return ast.literal_eval(text)
        return text


def _inline_cell_magic(lines: list[str]) -> list[str]:
    """Make `%%ctxwidget NAME` a line of the cell, since a cell magic's body cannot `await`."""
    found = _CELL_MAGIC.fullmatch(lines[0]) if lines else None
    if found is None or "".join(lines[1:]).lstrip().startswith("%%"):
        return lines
    return [f"%ctxwidget name {found[1] or ''}\n", *lines[1:]]


def _unquoted(text: str) -> str:
    """Quotes are optional and backslashes are plain, so that a Windows path needs no care."""
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text
