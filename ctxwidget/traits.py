"""Traits that are read from the meter when asked for, so that unobserved ones cost nothing."""

from collections.abc import Callable
from types import GenericAlias
from typing import TYPE_CHECKING, Any, TypeVar

from traitlets import All, Bunch, HasTraits, TraitError, TraitType

from .core.meter import Meter

_Value = TypeVar("_Value")

if TYPE_CHECKING:
    _Trait = TraitType[_Value, _Value]
else:
    # Colab has traitlets 5.7, whose traits take no type arguments.
    class _Trait(TraitType):
        __class_getitem__ = classmethod(GenericAlias)


class Figure(_Trait[_Value]):
    """A read-only trait."""

    def __init__(self, read: Callable[[Meter], _Value], doc: str) -> None:
        super().__init__(help=doc)
        self._read = read

    def get(self, obj: Any, cls: Any = None) -> _Value:
        return self._read(obj._meter)

    def set(self, obj: Any, value: _Value) -> None:
        raise TraitError(f"{self.name} is measured, and cannot be set")


class Setting(Figure[_Value]):
    """A trait for the field of `Settings` that has its name."""

    def __init__(self, doc: str) -> None:
        super().__init__(lambda meter: getattr(meter.settings, str(self.name)), doc)

    def set(self, obj: Any, value: _Value) -> None:
        obj._meter.configure(**{str(self.name): value})


class HasFigures(HasTraits):
    _meter: Meter

    def observe(self, handler: Any, names: Any = All, type: Any = "change") -> None:
        if hasattr(self, "_meter"):
            self._tell_observers()
        super().observe(handler, names, type)
        if hasattr(self, "_meter"):
            self._changes()

    def _tell_observers(self) -> None:
        for change in self._changes() if self._trait_notifiers else ():
            with self._meter.faults:
                self.notify_change(change)

    def _changes(self) -> list[Bunch]:
        """How the observed traits differ from what their observers were last told."""
        told, observed = self._trait_values, self._trait_notifiers
        changes = []
        with self._meter.lock:
            for name, trait in self._traits.items():
                if isinstance(trait, Figure) and (name in observed or All in observed):
                    new = trait.get(self)
                    old, told[name] = told.get(name, new), new
                    if old != new:
                        changes.append(
                            Bunch(name=name, old=old, new=new, owner=self, type="change")
                        )
        return changes
