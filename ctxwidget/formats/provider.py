"""What the decoders of model APIs share: knowing whether a response is under way."""

from abc import abstractmethod
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from ..core.events import Event, RequestStarted, RequestUpdated
from .decoder import Decoder
from .wire import seconds

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class Recent(OrderedDict[_Key, _Value]):
    """A dict that forgets its oldest entry beyond `size`, so an endless input stays small."""

    def __init__(self, size: int = 1024) -> None:
        super().__init__()
        self._size = size

    def __setitem__(self, key: _Key, value: _Value) -> None:
        super().__setitem__(key, value)
        if len(self) > self._size:
            self.popitem(last=False)


class ProviderDecoder(Decoder):
    """Reads responses that follow one another, whole or streamed."""

    def __init__(self) -> None:
        self._is_open = False
        self._is_sum = False

    def decode(self, event: object) -> Iterator[Event]:
        try:
            yield from self._read(event)
        except ValueError:
            # A request was made, so the earlier reading must not pass for a fresh one.
            yield self._news(outcome="incomplete")
            raise

    @abstractmethod
    def _read(self, event: object) -> Iterable[Event]: ...

    def _news(self, **facts: Any) -> RequestUpdated:
        """News about the response under way, or the start of one if there is none."""
        news = (RequestUpdated if self._is_open else RequestStarted)(**facts)
        # A server tool shows before the counts that it turns into a sum.
        self._is_sum = news.is_sum = news.is_sum or (self._is_open and self._is_sum)
        self._is_open = news.outcome is None
        return news

    def _time(self, stamp: object) -> float | None:
        """A server's stamp is coarse and from another clock, so it is only used in a replay."""
        return seconds(stamp) if self.is_replay else None
