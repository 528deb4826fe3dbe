"""The policies that come with ctxwidget.

Each looks only at what is new or about to go, so a replay's time is linear in the run's length.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import KW_ONLY, MISSING, dataclass, fields
from itertools import takewhile
from numbers import Real

from ..analysis.trace import Item
from .prompt import Prompt, whole_number

Act = Callable[[Prompt], object]


@dataclass(frozen=True, repr=False)
class Policy:
    """A policy's settings. One can serve many conversations and replays."""

    def start(self) -> Act:
        """What acts before each request of one conversation."""
        return lambda _prompt: None

    def check(self, items: Sequence[Item]) -> None:
        """Raise a `ValueError` if it cannot be replayed on a run that held these items."""

    def _set(self, **checked: object) -> None:
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        given = [
            f"{'' if each.default is MISSING else f'{each.name}='}{_literal(value)}"
            for each in fields(self)
            if (value := getattr(self, each.name)) != each.default or each.name == self._shown
        ]
        return f"{type(self).__name__}({', '.join(given)})"

    # A setting that is printed even at its default, since it is the point of the policy.
    _shown = ""


class KeepAll(Policy):
    """Undo the recorded compactions, trims and clearings of results."""


class CacheHistory(Policy):
    """Put a cache mark at the end of each prompt, so that the history is cached as it grows."""


@dataclass(frozen=True, repr=False)
class ClearToolResults(Policy):
    """If the prompt would exceed `at`, each result but the latest `keep` becomes a placeholder.

    With no `at` that is done before every request. `tools` limits it to the results of those tools.
    """

    keep: int = 10
    _: KW_ONLY
    at: float | None = None
    tools: Collection[str] | None = None
    _shown = "keep"

    def __post_init__(self) -> None:
        at = None if self.at is None else _threshold(self.at)
        self._set(keep=whole_number("keep", self.keep), at=at, tools=_names(self.tools))

    def check(self, items: Sequence[Item]) -> None:
        _check_results_of(self.tools, items)

    def start(self) -> Act:
        whole: list[Item] = []

        def act(prompt: Prompt) -> None:
            whole.extend(_results(prompt.new, self.tools))
            if len(whole) > self.keep and (self.at is None or _exceeds(prompt, self.at)):
                # A result that was put back in mid-history is not among the latest.
                whole[:] = sorted(filter(prompt.current, whole), key=lambda item: item.step)
                old = max(len(whole) - self.keep, 0)
                prompt.clear(whole[:old])
                del whole[:old]

        return act


@dataclass(frozen=True, repr=False)
class TruncateToolResults(Policy):
    """A result is cut to `max_tokens` as it enters. `tools` limits it to those tools' results."""

    max_tokens: int
    _: KW_ONLY
    tools: Collection[str] | None = None

    def __post_init__(self) -> None:
        most = whole_number("max_tokens", self.max_tokens, 1)
        self._set(max_tokens=most, tools=_names(self.tools))

    def check(self, items: Sequence[Item]) -> None:
        _check_results_of(self.tools, items)

    def start(self) -> Act:
        def act(prompt: Prompt) -> None:
            for item in filter(None, map(prompt.current, _results(prompt.new, self.tools))):
                if (room := self.max_tokens - item.tokens) < 0:
                    prompt.resize([item], self.max_tokens)
                # An image cannot be cut, so it fits whole or goes.
                for each in prompt.attached(item):
                    if (room := room - each.tokens) < 0:
                        prompt.remove([each])

        return act


@dataclass(frozen=True, repr=False)
class SlidingWindow(Policy):
    """Keep the tools, the system prompt, the task and the latest `steps` steps."""

    steps: int

    def __post_init__(self) -> None:
        self._set(steps=whole_number("steps", self.steps, 1))

    def start(self) -> Act:
        return lambda prompt: prompt.remove(_before_latest(prompt, self.steps))


@dataclass(frozen=True, repr=False)
class Compact(Policy):
    """If the prompt would exceed `at`, one more request reads it and writes `summary` tokens.

    Then the tools, the system prompt, the task, the summary and the latest `keep` steps stay.
    """

    at: float
    _: KW_ONLY
    summary: int = 2_000
    keep: int = 0

    def __post_init__(self) -> None:
        summary, keep = whole_number("summary", self.summary, 1), whole_number("keep", self.keep)
        self._set(at=_threshold(self.at), summary=summary, keep=keep)

    def start(self) -> Act:
        def act(prompt: Prompt) -> None:
            if _exceeds(prompt, self.at):
                prompt.summarise(_before_latest(prompt, self.keep), self.summary)

        return act


class DropDuplicates(Policy):
    """A tool result whose content is already in the window becomes a placeholder as it enters."""

    def check(self, items: Sequence[Item]) -> None:
        results = _results(items, None)
        # A log's short results have no hash.
        if any(item.estimate > 64 for item in results) and not any(
            item.content for item in results
        ):
            raise ValueError(
                "DropDuplicates() needs a hash of each result, and this run has none; "
                "record it with watch(), or load its log again"
            )

    def start(self) -> Act:
        firsts: dict[tuple[int, ...], Item] = {}

        def content_of(result: Item, prompt: Prompt) -> tuple[int, ...]:
            return result.content, *[each.content for each in prompt.attached(result)]

        def act(prompt: Prompt) -> None:
            for item in filter(None, map(prompt.current, _results(prompt.new, None))):
                first = firsts.get(content := content_of(item, prompt))
                held = first and prompt.current(first)
                if held and content_of(held, prompt) == content:
                    prompt.clear([item])
                elif all(content):
                    firsts[content] = item

        return act


@dataclass(frozen=True, repr=False)
class DropTools(Policy):
    """Leave these tools' definitions out. It refuses a tool that the run called."""

    names: Collection[str]

    def __post_init__(self) -> None:
        self._set(names=_names(self.names) or ())

    def check(self, items: Sequence[Item]) -> None:
        defined = {item.tool for item in items if item.kind == "tools"} - {None}
        called = {item.tool for item in items if item.kind in ("tool_call", "tool_result")}
        if used := [name for name in self.names if name in called]:
            raise ValueError(f"the run called {used[0]!r}, so it cannot be replayed without it")
        if not defined:
            raise ValueError(
                "the run's tool definitions were not seen, as a harness's log leaves them out; "
                "record it with watch()"
            )
        _check_known(self.names, defined, "defines")

    def start(self) -> Act:
        def act(prompt: Prompt) -> None:
            prompt.remove(
                item for item in prompt.preamble if item.kind == "tools" and item.tool in self.names
            )

        return act


class StablePrefix(Policy):
    """The system prompt and tools keep their first version, as if a timestamp were moved out."""

    def start(self) -> Act:
        first: list[tuple[Item, ...]] = []

        def act(prompt: Prompt) -> None:
            first.extend(() if first else [prompt.preamble])
            prompt.preamble = first[0]

        return act


def _results(items: Iterable[Item], tools: Collection[str] | None) -> list[Item]:
    return [
        item
        for item in items
        if item.kind == "tool_result" and (tools is None or item.tool in tools)
    ]


def _before_latest(prompt: Prompt, steps: int) -> list[Item]:
    """The history between the task and its latest so many steps."""
    newest_old = prompt.step - steps
    old = takewhile(lambda item: item.step <= newest_old, prompt.history)
    return [item for item in old if item.step]


def _exceeds(prompt: Prompt, at: float) -> bool:
    if at > 1:
        return prompt.tokens > at
    if (capacity := prompt.capacity) is None:
        raise ValueError(
            f"at={at} is a share of the window, which is not known; "
            "give replay() a capacity, or give at in tokens"
        )
    return prompt.tokens > at * capacity


def _threshold(at: object) -> float:
    if isinstance(at, bool) or not isinstance(at, Real) or not 0 < float(at) <= 10**12:
        raise ValueError(f"at must be tokens, or a share of the window up to 1, not {at!r}")
    return float(at) if float(at) <= 1 else int(float(at))


def _names(names: Iterable[str] | None) -> tuple[str, ...] | None:
    if names is None:
        return None
    listed = (
        tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else (names,)
    )
    if not all(isinstance(name, str) for name in listed):
        raise TypeError(f"tools are given by their names, not as {names!r}")
    return tuple(sorted(set(map(str, listed))))


def _check_results_of(tools: Collection[str] | None, items: Sequence[Item]) -> None:
    _check_known(tools or (), {item.tool for item in items}, "has")


def _check_known(names: Iterable[str], known: Collection[str | None], verb: str) -> None:
    for name in names:
        if name not in known:
            others = ", ".join(sorted(map(repr, filter(None, known)))[:20]) or "none"
            raise ValueError(f"the run {verb} no tool named {name!r}; it {verb} {others}")


def _literal(value: object) -> str:
    if isinstance(value, tuple):
        return repr(list(value))
    return f"{value:_}" if isinstance(value, int) else repr(value)
