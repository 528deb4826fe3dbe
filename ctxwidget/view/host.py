"""The IPython shell that the code runs in, if any."""

import sys
from collections.abc import Callable
from typing import Any


def notebook_shell() -> Any:
    """The shell of a Jupyter kernel, or `None` in a terminal or a script."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    return shell if hasattr(shell, "kernel") else None


def before_each_cell(callback: Callable[[object], None]) -> None:
    _register_once("pre_run_cell", callback)


def after_each_cell(callback: Callable[[object], None]) -> None:
    _register_once("post_run_cell", callback)


def publish(bundle: dict[str, Any], **where: Any) -> None:
    """Display data by its media types. `where` may give a `display_id`, and `update`."""
    from IPython.display import display

    display(bundle, raw=True, **where)  # type: ignore[no-untyped-call]


def _register_once(event: str, callback: Callable[[object], None]) -> None:
    shell = notebook_shell()
    if shell and callback not in shell.events.callbacks[event]:
        shell.events.register(event, callback)
