"""Windows and prices by model name, from the data that genai-prices ships. Nothing is fetched."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

WINDOW_SUFFIX = re.compile(r"\[(\d{1,6})([km])\]$", re.IGNORECASE)

# genai-prices gives the total window. These models limit input apart from that, or differ from it.
_INPUT_LIMITS = (
    (r"gpt-5(-mini|-nano)?|gpt-5\.[12]|gpt-5\.3-codex|gpt-5\.4-(mini|nano)", 272_000),
    (r"gpt-5\.4(-pro)?|gpt-5\.5|gpt-5\.6(-.*)?|gpt-6.*", 922_000),
    (r"gpt-4\.1(-mini|-nano)?", 1_047_576),
    (r"gemini-2\.5-(pro|flash-lite)|gemini-3\.1-pro-preview|gemini-3.*-flash.*", 1_048_576),
    (r"deepseek-(chat|reasoner)", 131_072),
)
_RELEASE_DATE = re.compile(r"-\d{4}-\d\d-\d\d$")


@lru_cache(maxsize=1024)
def window_of(model: str) -> int | None:
    """How many tokens of input the model takes, if the catalogue knows."""
    entry = entry_for(model)
    own_name = _RELEASE_DATE.sub("", _last_segment(model).lower())
    for name in (own_name, _last_segment(entry.id)) if entry else (own_name,):
        for pattern, limit in _INPUT_LIMITS:
            if re.fullmatch(pattern, name):
                return limit
    return entry.context_window if entry else None


@lru_cache(maxsize=1024)
def entry_for(model: str, seller: str | None = None) -> "ModelInfo | None":
    # Importing the catalogue takes a quarter of a second.
    from genai_prices.data_snapshot import get_snapshot

    name = WINDOW_SUFFIX.sub("", model)
    own_name = _last_segment(name)
    # As its maker names it; as Bedrock does ("us.anthropic.…"); as OpenRouter does ("maker/…").
    places = ((own_name, None), (own_name, "aws"), (name, "openrouter"))
    for reference, provider in ((name, seller), *places) if seller else places:
        try:
            return get_snapshot().find_provider_model(reference, None, provider, None)[1]
        except LookupError:
            continue
    return None


@lru_cache(maxsize=256)
def seller_at(url: str) -> str | None:
    """The catalogue's id for whoever sells what this URL serves."""
    from genai_prices.data_snapshot import get_snapshot

    # Its own `find_provider` would remember every URL that it is asked about.
    sellers = get_snapshot().providers
    return next((each.id for each in sellers if re.match(each.api_pattern, url)), None)


def _last_segment(model: str) -> str:
    return model.rpartition("/")[2]
