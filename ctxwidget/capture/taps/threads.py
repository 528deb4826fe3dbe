"""Carrying the open blocks into threads, pools and greenlets, which inherit no context variables.

Only our own variables are carried: copying the whole context would change what the user's code
sees. Sentry and OpenTelemetry carry theirs by wrapping `Thread.start`, `Thread.run` and `submit`,
so the hooks here are on the private steps beneath those.
"""

from collections.abc import Callable, Iterator
from contextvars import Context, ContextVar
from functools import partial
from typing import Any

from ...core.limits import LimitReached, ordinary
from ...recording import labels
from .gate import FENCES, allowances_here
from .patching import BindingHook, Callback, Hook, Method
from .watchers import BLOCKS

_CARRIED: tuple[ContextVar[Any], ...] = (BLOCKS, labels.OPEN, FENCES)
_NOTHING_OPEN = ((), (), ())


def _open_blocks() -> tuple[Any, ...]:
    return tuple(variable.get() for variable in _CARRIED)


def _call_inside(blocks: tuple[Any, ...], job: Method, /, *args: Any, **kwargs: Any) -> Any:
    tokens = [variable.set(value) for variable, value in zip(_CARRIED, blocks, strict=True)]
    try:
        return job(*args, **kwargs)
    finally:
        for token in tokens:
            token.var.reset(token)


def _carried(job: Any) -> Any:
    """`job`, made to run inside the blocks that are open now."""
    blocks = _open_blocks()
    if not callable(job) or (blocks == _NOTHING_OPEN and not allowances_here()):
        return job
    return partial(_run_pool_job, blocks, job)


def _run_pool_job(blocks: tuple[Any, ...], job: Method, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return _call_inside(blocks, job, *args, **kwargs)
    except LimitReached as stop:
        # These pools pass on only an `Exception`. After any other, their caller waits for ever.
        raise ordinary(stop) from None


def _run_inside(blocks: tuple[Any, ...], runner: Any) -> None:
    """Make the next `runner.run()` happen inside `blocks`, and leave no trace on `runner`."""
    attributes = vars(runner)
    own_run = attributes.get("run")

    def run(*args: Any, **kwargs: Any) -> Any:
        del attributes["run"]
        if own_run is not None:
            attributes["run"] = own_run
        try:
            return _call_inside(blocks, runner.run, *args, **kwargs)
        except LimitReached as stop:
            # A thread that was held back has nothing to add to what its block will raise.
            if isinstance(stop, Exception) or not blocks[_CARRIED.index(FENCES)]:
                raise
            return None

    attributes["run"] = run


def _bind_bootstrap(bootstrap: Any) -> Callable[[], Any]:
    """`start` looks this method up in the old thread, and the new thread calls it."""
    blocks = _open_blocks()

    def bootstrap_inside_blocks() -> Any:
        # Since Python 3.14, `run` has a context of its own, so variables must be set within it.
        _run_inside(blocks, bootstrap.__self__)
        return bootstrap()

    return bootstrap if blocks == _NOTHING_OPEN else bootstrap_inside_blocks


def _wrap_work_item(initialise: Method) -> Method:
    def initialise_inside_blocks(item: Any, /, *args: Any, **kwargs: Any) -> None:
        initialise(item, *args, **kwargs)
        if (blocks := _open_blocks()) != _NOTHING_OPEN:
            _run_inside(blocks, item)

    return initialise_inside_blocks


def _wrap_start_of_workers(start_workers: Method) -> Method:
    """A worker will also run other callers' jobs, so it inherits nothing."""
    return partial(_call_inside, _NOTHING_OPEN, start_workers)


def _wrap_submit(submit: Method) -> Method:
    def submit_inside_blocks(pool: Any, /, func: Any, *args: Any, **kwargs: Any) -> Any:
        return submit(pool, _carried(func), *args, **kwargs)

    return submit_inside_blocks


def _wrap_tasks(tasks_of: Method) -> Method:
    """Behind every `map` and `imap`. The pool reads their arguments in a thread of its own."""

    def tasks_inside_blocks(pool: Any, result: Any, job: Any, arguments: Any) -> Iterator[Any]:
        tasks = tasks_of(pool, result, _carried(job), arguments)
        return iter(_carried(partial(next, tasks, None)), None)

    return tasks_inside_blocks


def _wrap_callbacks(initialise: Method) -> Method:
    def initialise_inside_blocks(
        result: Any, pool: Any, callback: Any, error_callback: Any
    ) -> None:
        initialise(result, pool, _carried(callback), _carried(error_callback))

    return initialise_inside_blocks


def _on_spawn(greenlet: Any) -> None:
    blocks = _open_blocks()
    # A greenlet that was given a context keeps it.
    if blocks != _NOTHING_OPEN and greenlet.gr_context is None:
        greenlet.gr_context = Context()
        for variable, value in zip(_CARRIED, blocks, strict=True):
            greenlet.gr_context.run(variable.set, value)


_FUTURES, _POOL = "concurrent.futures.thread", "multiprocessing.pool"
HOOKS = (
    BindingHook("threading", "Thread", "_bootstrap", _bind_bootstrap),
    Hook(_FUTURES, "_WorkItem", "__init__", _wrap_work_item),
    Hook(_FUTURES, "ThreadPoolExecutor", "_adjust_thread_count", _wrap_start_of_workers),
    Hook(_POOL, "ThreadPool", "__init__", _wrap_start_of_workers),
    Hook(_POOL, "ThreadPool", "apply_async", _wrap_submit),
    Hook(_POOL, "ThreadPool", "_guarded_task_generation", _wrap_tasks),
    Hook(_POOL, "ApplyResult", "__init__", _wrap_callbacks),
    Hook("gevent.threadpool", "ThreadPool", "spawn", _wrap_submit),
    # Not `gevent.greenlet`, which takes another name as it loads, so that wrapt misses its import.
    Callback("gevent", "Greenlet", "add_spawn_callback", "remove_spawn_callback", _on_spawn),
)
