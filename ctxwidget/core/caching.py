"""How each maker's prompt cache works: the one table of such rules.

A cache matches the start of a prompt. A *marked* cache writes an entry only where the request has
a mark, and a later request reads the longest entry that was written. An *automatic* cache needs no
marks: a request reads as much as it shares with an earlier one. What reads and writes cost is a
matter of prices, and is not here.

The offline server keeps rules of its own, so that tests can hold this table against it.
"""

import functools
import re
from typing import Annotated

import msgspec
from msgspec.structs import replace

_MINUTE, _HOUR = 60, 3600


class CacheRules(msgspec.Struct, frozen=True, kw_only=True):
    """How one model's prompt cache works.

    Attributes:
        is_marked: Whether entries end only at marks. If not, the cache is automatic.
        minimum_tokens: A shorter start of a prompt is never cached.
        block_tokens: Past the minimum, what is read grows in steps of this many tokens.
        lookback_blocks: How many content blocks before a mark are searched for an entry. `None`
            is no limit.
        lifetimes: The seconds for which an unused entry is kept: the default, and then any that a
            request can ask for. A read renews an entry. It is empty if the maker promises none.
        source: Where the maker states this. `None` means that the rules are assumed, from those
            of like models or from the wire format.
    """

    is_marked: bool
    minimum_tokens: int = 0
    block_tokens: int = 1
    lookback_blocks: int | None = None
    lifetimes: tuple[int, ...] = ()
    source: str | None = None


class CacheUse(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """What one request or its response states about the cache.

    Attributes:
        seconds: How long what it writes is to be kept. 0 leaves that to the rules.
        is_fixed: Only what it names or marks is cached, and nothing after that.
        miss_cause: Why the provider says that it missed, as one of `analysis.misses.Cause`.
    """

    seconds: Annotated[int, msgspec.Meta(ge=0)] = 0
    is_fixed: bool = False
    miss_cause: str | None = None

    def updated(self, news: "CacheUse | None") -> "CacheUse":
        return self if news is None else _merged(self, news)


USUAL_CACHE_USE = CacheUse()


# Cached, so that the requests of a run share one object.
@functools.lru_cache(maxsize=64)
def _merged(known: CacheUse, news: CacheUse) -> CacheUse:
    seconds, cause = news.seconds or known.seconds, news.miss_cause or known.miss_cause
    return CacheUse(seconds, known.is_fixed or news.is_fixed, cause)


# The lifetimes are also in the anthropic SDK's `CacheControlEphemeralParam`. By this source, the
# minimums are the same on Bedrock and the other clouds.
_CLAUDE = CacheRules(
    is_marked=True,
    minimum_tokens=1024,
    lookback_blocks=20,
    lifetimes=(5 * _MINUTE, _HOUR),
    source="https://github.com/anthropics/skills, skills/claude-api/shared/prompt-caching.md",
)
# The server sets one mark itself, unless the request forbids it. The look-back and the lifetimes
# are from the openai SDK's `PromptCacheOptions`.
_GPT_MARKED = CacheRules(
    is_marked=True,
    minimum_tokens=1024,
    lifetimes=(30 * _MINUTE, 12 * _HOUR),
    source="https://developers.openai.com/api/docs/guides/prompt-caching",
)
# The 24 hours of the SDK's `prompt_cache_retention` are the most that an entry may last, and can be
# an account's default. Only the five minutes can be counted on.
_GPT_AUTOMATIC = CacheRules(
    is_marked=False,
    minimum_tokens=1024,
    block_tokens=128,
    lifetimes=(5 * _MINUTE, 24 * _HOUR),
    source="https://github.com/openai/openai-cookbook, examples/Prompt_Caching_201.ipynb",
)
# Implicit caching. A cache that the user creates by name is not covered.
_GEMINI = CacheRules(
    is_marked=False, minimum_tokens=4096, source="https://ai.google.dev/gemini-api/docs/caching"
)


def marks_end_itself(rules: CacheRules) -> bool:
    return rules == _GPT_MARKED


def _assumed(rules: CacheRules) -> CacheRules:
    return replace(rules, source=None)


# The first pattern that is found in the model's name wins. Dots in the name are read as hyphens.
_BY_MODEL = {
    r"claude-(opus-5|fable-5|mythos-5)": replace(_CLAUDE, minimum_tokens=512),
    r"claude-(opus-4-7|mythos-preview|3-(5-)?haiku)": replace(_CLAUDE, minimum_tokens=2048),
    r"claude-(opus-4-[56]|haiku-4-5)": replace(_CLAUDE, minimum_tokens=4096),
    r"claude-(opus-4|sonnet-4|sonnet-5(?!-\d\b))": _CLAUDE,
    r"claude": _assumed(_CLAUDE),
    r"\bgpt-(5-[6-9]|[6-9])\b": _GPT_MARKED,
    r"\b(gpt-(4o|4-1|5)|o[134])\b": _GPT_AUTOMATIC,
    r"gemini-2-5-(flash|pro)": replace(_GEMINI, minimum_tokens=2048),
    r"gemini-(3-(pro|1-pro|[5-8]-flash)|4-argon)": _GEMINI,
    # The lowest minimum that Google has stated for any model.
    r"gemini": _assumed(replace(_GEMINI, minimum_tokens=1024)),
}
# By how the format's name begins, for models that are not above, such as a gateway's aliases.
_BY_FORMAT = {
    ("anthropic", "bedrock", "claude"): _assumed(_CLAUDE),
    # The many servers that speak OpenAI's formats keep entries for anything from seconds to days.
    ("openai", "codex"): replace(_assumed(_GPT_AUTOMATIC), lifetimes=()),
    ("gemini",): _BY_MODEL["gemini"],
}


@functools.lru_cache(maxsize=256)
def cache_rules(model: str | None, format: str) -> CacheRules | None:
    """The rules for a request to `model` in a wire format, or `None` if neither tells."""
    name = (model or "").lower().replace(".", "-")
    for pattern, rules in _BY_MODEL.items():
        if re.search(pattern, name):
            return rules
    return next((rules for starts, rules in _BY_FORMAT.items() if format.startswith(starts)), None)
