"""Hooks on other libraries' classes: putting them in place, checking them and taking them out.

What takes a method's place is a plain function, and not one of wrapt's wrappers. A class hands out
a new object each time one of those is looked up, so after another library had saved and restored
it, we could no longer find it to remove it.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from types import FunctionType, ModuleType
from typing import Any

import wrapt

Method = Callable[..., Any]
_RETIRED = "_ctxwidget_retired"


@dataclass(frozen=True, eq=False)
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

    @property
    def attribute(self) -> str:
        """What is replaced on the class."""
        return self.method

    def replacement(self, original: Method, patch: "_Patch") -> Any:
        beneath = original if self.method in vars(patch.owner) else self._inherited(patch.owner)
        watched = self.wrap(beneath)

        def method(*args: Any, **kwargs: Any) -> Any:
            patch.reached_through = vars(patch.owner).get(self.method)
            return (beneath if patch.is_retired else watched)(*args, **kwargs)

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            return await method(*args, **kwargs)

        # Mocks and tracers ask which of the two a method is.
        is_async = inspect.iscoroutinefunction(original)
        return functools.wraps(original)(coroutine if is_async else method)

    def _inherited(self, owner: type[Any]) -> Method:
        """Looked up at each call, since the base class may be patched after us."""

        def inherited(instance: Any, /, *args: Any, **kwargs: Any) -> Any:
            return getattr(super(owner, instance), self.method)(*args, **kwargs)

        return inherited


class OutermostHook(Hook):
    """For a method that mocks replace: wraps whatever an instance finds under its name.

    The method itself is left alone, so they may come and go as they like. Every attribute of the
    class's instances becomes slower to get, so this is no hook for a class in a hot loop.
    """

    @property
    def attribute(self) -> str:
        return "__getattribute__"

    def replacement(self, original: Method, patch: "_Patch") -> Any:
        owner, method, is_own = patch.owner, self.method, self.attribute in vars(patch.owner)

        def lookup(instance: Any, name: str) -> Any:
            if is_own:
                found = original(instance, name)
            else:
                found = super(owner, instance).__getattribute__(name)
            if name != method or patch.is_retired:
                return found
            watched = self.wrap(lambda _, /, *args, **kwargs: found(*args, **kwargs))
            # A proxy, so that a test can still ask its mock how it was called.
            return wrapt.FunctionWrapper(
                found, lambda _, __, args, kwargs: watched(instance, *args, **kwargs)
            )

        return functools.wraps(original)(lookup)


class InheritedHook(Hook):
    """Also wraps the method in each subclass that overrides it, whenever that is defined."""


class BindingHook(Hook):
    """`wrap` is given the bound method each time, in the thread that looks it up."""

    def replacement(self, original: Method, patch: "_Patch") -> Any:
        return _Binder(original, self.wrap)


class _Binder(wrapt.CallableObjectProxy[Any]):
    def __init__(self, function: Method, wrap: Callable[[Method], Method]) -> None:
        super().__init__(function)
        self._self_wrap = wrap

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        return self._self_wrap(self.__wrapped__.__get__(instance, owner))


@dataclass(frozen=True, eq=False)
class Callback:
    """A function to register with a class that offers that, by its `method` and `undo`."""

    module: str
    owner: str
    method: str
    undo: str
    function: Method
    is_optional: bool = False


class _Patch:
    """One hook on one class.

    Attributes:
        is_retired: It only passes calls on. Another library may have wrapped it or saved it.
        reached_through: What the class held when a call last reached the hook. That shows a
            wrapper to call ours even if it does not say what it wraps.
    """

    def __init__(self, hook: Hook, owner: type[Any]) -> None:
        self.owner = owner
        self.is_retired = False
        self.reached_through: object = None
        self._hook, self._name = hook, hook.attribute
        self._replacement: Any = None

    def install(self) -> None:
        # A mock that began in an earlier block and ended after it has put an old hook back.
        left = vars(self.owner).get(self._name)
        if left is not None and getattr(left, _RETIRED, None) is left:
            wrapt.unwrap_object(self.owner, self._name, left)
        wrapt.wrap_object(self.owner, self._name, self._replace)  # type: ignore[arg-type]

    def is_in_place(self) -> bool:
        current = vars(self.owner).get(self._name)
        if current is None or self._replacement is None:
            return False
        return not self.is_retired and (
            current is self.reached_through or wrapt.is_wrapped_by(current, self._replacement)
        )

    def remove(self) -> None:
        self.is_retired = True
        if self._replacement is None:
            return
        if type(self._replacement) is FunctionType:
            setattr(self._replacement, _RETIRED, self._replacement)
        with suppress(wrapt.WrapperNotOutermostError):
            wrapt.unwrap_object(self.owner, self._name, self._replacement, missing_ok=True)

    def _replace(self, original: Method) -> Any:
        self._replacement = self._hook.replacement(original, self)
        return self._replacement


class _FamilyPatch(_Patch):
    """One hook on a class, and on the overrides in its subclasses."""

    def __init__(self, hook: Hook, owner: type[Any]) -> None:
        super().__init__(hook, owner)
        self._overrides: list[_Patch] = []
        self._on_subclass: Any = None

    def install(self) -> None:
        super().install()
        own = vars(self.owner).get("__init_subclass__")

        def on_subclass(subclass: type[Any], /, **options: Any) -> None:
            inherited = super(self.owner, subclass).__init_subclass__
            (own.__get__(None, subclass) if own else inherited)(**options)
            self._cover(subclass)

        self._on_subclass = (classmethod(on_subclass), own)
        setattr(self.owner, "__init_subclass__", self._on_subclass[0])  # noqa: B010
        for subclass in _descendants(self.owner):
            self._cover(subclass)

    def remove(self) -> None:
        super().remove()
        for patch in self._overrides:
            patch.remove()
        ours, own = self._on_subclass or (None, None)
        if ours is not None and vars(self.owner).get("__init_subclass__") is ours:
            if own is None:
                del self.owner.__init_subclass__
            else:
                setattr(self.owner, "__init_subclass__", own)  # noqa: B010

    def _cover(self, subclass: type[Any]) -> None:
        if not self.is_retired and type(vars(subclass).get(self._name)) is FunctionType:
            self._overrides.append(patch := _Patch(self._hook, subclass))
            patch.install()


def _descendants(owner: type[Any]) -> set[type[Any]]:
    return {each for child in owner.__subclasses__() for each in (child, *_descendants(child))}


class _Registration:
    """One callback on one class."""

    def __init__(self, callback: Callback, owner: type[Any]) -> None:
        self.owner, self._callback = owner, callback
        self._is_registered = False

    def install(self) -> None:
        getattr(self.owner, self._callback.method)(self._callback.function)
        self._is_registered = True

    def is_in_place(self) -> bool:
        return self._is_registered

    def remove(self) -> None:
        self._is_registered = False
        getattr(self.owner, self._callback.undo)(self._callback.function)


@dataclass
class Failures:
    """Names of packages whose calls may go unseen.

    Attributes:
        missing: They cannot be hooked, in the version that is loaded.
        displaced: They are hooked now, but were not for some time since the last check.
    """

    missing: set[str] = field(default_factory=set)
    displaced: set[str] = field(default_factory=set)


class Patches:
    """The process's hooks. The caller keeps two threads from using this at once.

    Each step is noted before it is taken, so whatever an interrupt or a fork leaves half done, the
    next `apply` or `remove` completes.

    Args:
        on_import: Called when a module that has hooks has been imported, and is to call
            `note_import`. wrapt cannot take back such a request, so the call may come when
            nothing is watched.
    """

    def __init__(
        self, hooks: Iterable[Hook | Callback], on_import: Callable[[ModuleType], None]
    ) -> None:
        self._hooks = tuple(hooks)
        self._on_import = on_import
        self._placed: dict[Hook | Callback, _Patch | _Registration] = {}
        self._awaited: set[str] = set()
        self._announced: dict[str, ModuleType] = {}
        # The hooks whose modules were not ready at the last check.
        self._waiting: set[Hook | Callback] = set()

    def note_import(self, module: ModuleType) -> None:
        # wrapt calls at once, before it is awaited, if another thread has just begun the import.
        if module.__name__ in self._awaited:
            self._awaited.remove(module.__name__)
            self._announced[module.__name__] = module
            self._waiting -= {hook for hook in self._hooks if hook.module == module.__name__}

    def apply(self) -> Failures:
        """Put in place each hook whose module is loaded, unless it is there already."""
        failures = Failures()
        for hook in self._hooks:
            module = sys.modules.get(hook.module)
            if module is None:
                self._waiting.add(hook)
                self._await(hook.module)
            elif _is_being_imported(module) and module is not self._announced.get(hook.module):
                self._waiting.add(hook)
            else:
                try:
                    self._place(hook, vars(module).get(hook.owner), failures)
                except Exception:
                    failures.missing.add(_package_of(hook))
        return failures

    def remove(self) -> None:
        self._waiting.clear()
        for hook, placed in list(self._placed.items()):
            placed.remove()
            del self._placed[hook]

    def _place(self, hook: Hook | Callback, owner: Any, failures: Failures) -> None:
        has_method = isinstance(owner, type) and callable(getattr(owner, hook.method, None))
        if (placed := self._placed.get(hook)) is not None:
            # gevent puts a subclass in `Thread`'s place, and a mock may put anything there.
            is_same_class = not has_method or issubclass(owner, placed.owner)
            if is_same_class and placed.is_in_place():
                self._waiting.discard(hook)
                return
            placed.remove()
            del self._placed[hook]
        # A hook that is still waiting was not told of its module's import.
        if placed is not None or hook in self._waiting:
            self._waiting.discard(hook)
            failures.displaced.add(_package_of(hook))
        if has_method:
            patch = _FamilyPatch if isinstance(hook, InheritedHook) else _Patch
            placed = patch(hook, owner) if isinstance(hook, Hook) else _Registration(hook, owner)
            self._placed[hook] = placed
            placed.install()
        elif not hook.is_optional:
            failures.missing.add(_package_of(hook))

    def _await(self, name: str) -> None:
        if name not in self._awaited:
            wrapt.register_post_import_hook(self._on_import, name)
            self._awaited.add(name)


def _is_being_imported(module: ModuleType) -> bool:
    return getattr(getattr(module, "__spec__", None), "_initializing", False)


def _package_of(hook: Hook | Callback) -> str:
    package = hook.module.partition(".")[0]
    return f"{package} {getattr(sys.modules.get(package), '__version__', '')}".strip()
