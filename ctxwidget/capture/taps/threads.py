"""Carrying the open blocks into threads, which do not inherit context variables.

Only our own variables are carried: copying the whole context would change what the user's code
sees.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from .. import scopes
from .patching import Hook, Method
from .watchers import BLOCKS

_CARRIED: tuple[ContextVar[Any], ...] = (BLOCKS, scopes.OPEN)
_NOTHING_OPEN = ((), ())


def _open_blocks() -> tuple[Any, ...]:
    return tuple(variable.get() for variable in _CARRIED)


@contextmanager
def _inside(blocks: Sequence[Any]) -> Iterator[None]:
    tokens = [variable.set(value) for variable, value in zip(_CARRIED, blocks, strict=True)]
    try:
        yield
    finally:
        for token in tokens:
            token.var.reset(token)


def _wrap_start(start: Method) -> Method:
    def start_inside_blocks(thread: threading.Thread) -> Any:
        blocks = _open_blocks()
        if blocks == _NOTHING_OPEN or thread.ident is not None:
            return start(thread)
        attributes = vars(thread)
        run, own_run = thread.run, attributes.get("run")

        def run_inside_blocks() -> None:
            del attributes["run"]
            if own_run is not None:
                attributes["run"] = own_run
            with _inside(blocks):
                run()

        attributes["run"] = run_inside_blocks
        return start(thread)

    return start_inside_blocks


def _wrap_submit(submit: Method) -> Method:
    def submit_inside_blocks(
        pool: Any, job: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        blocks = _open_blocks()
        # A subclass may send its jobs to other interpreters, which cannot take a closure.
        if blocks == _NOTHING_OPEN or type(pool).__name__ == "InterpreterPoolExecutor":
            return submit(pool, job, *args, **kwargs)

        def job_inside_blocks() -> Any:
            with _inside(blocks):
                return job(*args, **kwargs)

        # A worker that starts now will also run other callers' jobs, so it inherits nothing.
        with _inside(_NOTHING_OPEN):
            return submit(pool, job_inside_blocks)

    return submit_inside_blocks


HOOKS = (
    Hook("threading", "Thread", "start", _wrap_start),
    Hook("concurrent.futures.thread", "ThreadPoolExecutor", "submit", _wrap_submit),
)
