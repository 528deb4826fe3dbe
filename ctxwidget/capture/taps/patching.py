"""Wrapping methods of other libraries, now or once they are imported, and putting them back."""

import functools
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Method = Callable[..., Any]


@dataclass(frozen=True, slots=True)
class Hook:
    """A method to wrap.

    Attributes:
        module: The module that defines the class. It is never imported for the hook's sake.
        wrap: Given the original method, returns the one that takes its place.
        is_optional: Calls are still seen in a version that lacks the method.
    """

    module: str
    owner: str
    method: str
    wrap: Callable[[Method], Method]
    is_optional: bool = False


class Patches:
    """Hooks in place, from construction until `remove`.

    Args:
        on_missing: Told the name of a package whose version lacks a method that is needed.
    """

    def __init__(self, hooks: Iterable[Hook], on_missing: Callable[[str], None]) -> None:
        self._on_missing = on_missing
        self._lock = threading.RLock()
        self._waiting: dict[str, list[Hook]] = {}
        self._undo: list[Callable[[], None]] = []
        for hook in hooks:
            self._waiting.setdefault(hook.module, []).append(hook)
        # First in place, so that a module that another thread imports meanwhile is not missed.
        sys.meta_path.insert(0, self)
        self.catch_up()

    def catch_up(self) -> None:
        """Wrap the modules that are loaded. One that is only half run waits for the next time."""
        for name in tuple(self._waiting):
            module = sys.modules.get(name)
            spec = getattr(module, "__spec__", None)
            if module is not None and not getattr(spec, "_initializing", False):
                self._apply(name, module)

    def remove(self) -> None:
        with self._lock:
            self._waiting.clear()
            # A new list, since a thread that is importing would skip a finder in a shortened one.
            sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
            while self._undo:
                self._undo.pop()()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """The import system's question. The other finders answer, and we learn of the import."""
        finders = sys.meta_path
        if name not in self._waiting or self not in finders:
            return None
        for finder in finders[finders.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    loader: Any = _ReportingLoader(spec, functools.partial(self._apply, name))
                    spec.loader = loader
                return spec
        return None

    def _apply(self, name: str, module: ModuleType) -> None:
        with self._lock:
            for hook in self._waiting.pop(name, ()):
                owner = getattr(module, hook.owner, None)
                if isinstance(owner, type) and callable(getattr(owner, hook.method, None)):
                    self._undo.append(_replace(owner, hook.method, hook.wrap))
                elif not hook.is_optional:
                    self._on_missing(name.partition(".")[0])


class _ReportingLoader:
    """Stands in for a module's loader until the module runs, and reports when it has."""

    def __init__(self, spec: ModuleSpec, on_loaded: Callable[[ModuleType], None]) -> None:
        self._spec = spec
        self._loader: Any = spec.loader
        self._on_loaded = on_loaded

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        self._on_loaded(module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)


def _replace(owner: type, name: str, wrap: Callable[[Method], Method]) -> Callable[[], None]:
    """Wrap a method, and return the function that undoes it."""
    own, original = vars(owner).get(name), getattr(owner, name)
    current = wrap(original)

    @functools.wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        return current(*args, **kwargs)

    def undo() -> None:
        # If another library has wrapped ours meanwhile, theirs stays and ours only passes calls on.
        nonlocal current
        current = original
        if vars(owner).get(name) is method:
            if own is None:
                delattr(owner, name)
            else:
                setattr(owner, name, own)

    setattr(owner, name, method)
    return undo
