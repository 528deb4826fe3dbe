"""Standing in for another library's object."""

from typing import Any

from .exchange import Listener


class Proxy:
    """Passes for `target`, whose bytes a subclass shows to `listener` as they are read."""

    __slots__ = ("_listener", "_target")
    _target: Any
    _listener: Listener

    def __init__(self, target: Any, listener: Listener) -> None:
        object.__setattr__(self, "_target", target)
        object.__setattr__(self, "_listener", listener)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """What `isinstance` falls back on."""
        return self._target.__class__  # type: ignore[no-any-return]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._target, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._target, name, value)

    def __repr__(self) -> str:
        return repr(self._target)
