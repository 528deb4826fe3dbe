"""What a replay is asked to change."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import get_args

from ..core.settings import Settings
from ..policies.prompt import Prompt
from ..policies.standard import Policy
from .recording import Recording
from .serving import CacheChoice

AnyPolicy = Policy | Callable[[Prompt], object]


@dataclass(frozen=True)
class Change:
    """The arguments of `replay()`. Making one checks them."""

    policies: tuple[AnyPolicy, ...] = ()
    cache: CacheChoice | None = None
    model: str | None = None
    capacity: int | None = None

    def __post_init__(self) -> None:
        for policy in self.policies:
            if isinstance(policy, type) and issubclass(policy, Policy):
                raise TypeError(f"give a policy its settings, as in {policy.__name__}(...)")
            if not (isinstance(policy, Policy) or callable(policy)):
                raise TypeError(
                    f"a policy is one of ctxwidget.policies or a function of the prompt, "
                    f"not {policy!r}"
                )
        if self.cache is not None and self.cache not in get_args(CacheChoice):
            raise ValueError(f'cache must be "off", "5m" or "1h", not {self.cache!r}')
        if self.model is not None and not (isinstance(self.model, str) and self.model):
            raise ValueError(f"model must be a model's name, not {self.model!r}")
        object.__setattr__(self, "capacity", Settings(capacity=self.capacity).capacity)

    def has(self, kind: type[Policy]) -> bool:
        return any(isinstance(policy, kind) for policy in self.policies)

    def check(self, *recordings: Recording) -> None:
        """Raise a `ValueError` if the runs do not hold what the policies need."""
        if not self.policies:
            return
        if any(each.requests and not each.is_seen for each in recordings):
            raise ValueError(
                "a policy needs the items of each prompt, and only their sizes were seen; "
                "record the run with watch(), pass request= to feed() or track(), or load the "
                "harness's transcript. cache=, model= and capacity= work without them"
            )
        items = [item for each in recordings for item in each.items()]
        for policy in self.policies:
            if isinstance(policy, Policy):
                policy.check(items)

    def __str__(self) -> str:
        """As code."""
        named = {"cache": self.cache, "model": self.model, "capacity": self.capacity}
        given = [*map(_code, self.policies)]
        given += [f"{name}={value!r}" for name, value in named.items() if value is not None]
        return f"replay({', '.join(given)})"


def _code(policy: AnyPolicy) -> str:
    if isinstance(policy, Policy):
        return f"policies.{policy!r}"
    return getattr(policy, "__name__", type(policy).__name__)
