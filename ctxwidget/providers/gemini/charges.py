"""Gemini's tiers, modalities and searches, which both of its APIs state."""

from collections import Counter

from ..charges import amount, itemised, unusual
from ..fields import field, listed

# Text has the plain rate. The pages of a document are billed as images.
_MEDIA = {"audio": "audio", "image": "image", "video": "video", "document": "image"}
_ONE_FEE_A_PROMPT = ("gemini-1", "gemini-2")


def tier(stated: object) -> str | None:
    """Vertex AI puts `ON_DEMAND_` before the name that the Gemini API has."""
    name = unusual(stated)
    return name and name.removeprefix("on_demand_")


def modalities(prompt: object, tool_use: object, cached: object, output: object) -> dict[str, int]:
    """Each argument is a list of counts by modality."""
    given, read = _by_medium(prompt) + _by_medium(tool_use), _by_medium(cached)
    counts = {f"output_{medium}_tokens": count for medium, count in _by_medium(output).items()}
    for medium, count in given.items():
        counts[f"input_{medium}_tokens"] = count
        if cached:
            counts[f"cache_{medium}_read_tokens"] = read[medium]
    return counts


def searches(model: str | None, web: int, maps: int = 0, stores: int = 0) -> dict[str, int]:
    """Before Gemini 3, a prompt that searched paid one fee, however many its queries."""
    is_one_fee = (model or "").startswith(_ONE_FEE_A_PROMPT)
    web = min(web, 1) if is_one_fee else web
    return itemised(web_searches=web, map_searches=int(maps), storage_searches=int(stores))


def _by_medium(details: object) -> Counter[str]:
    counts: Counter[str] = Counter()
    for each in listed(details):
        if medium := _MEDIA.get(unusual(field(each, "modality")) or ""):
            stated = field(each, "tokenCount") or field(each, "token_count")
            counts[medium] += amount(stated or field(each, "tokens"))
    return counts
