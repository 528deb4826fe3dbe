"""Who sells a model, and its window, from the data that genai-prices ships. Nothing is fetched."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot
    from genai_prices.types import ModelInfo, Provider

WINDOW_SUFFIX = re.compile(r"\[(\d{1,6})([km])\]$", re.IGNORECASE)

# genai-prices gives the total window. These models limit input apart from that, or differ from it.
# A pattern names whole models: a variant, such as "-chat" or "-image", may take far less.
_INPUT_LIMITS = (
    (r"gpt-5(-mini|-nano|-codex)?|gpt-5\.1|gpt-5\.2(-pro|-codex)?", 272_000),
    (r"gpt-5\.3-codex|gpt-5\.4-(mini|nano)", 272_000),
    (r"gpt-5\.4(-pro)?|gpt-5\.[56]|gpt-(5\.6|6|6\.[12])-(astra|sol|terra|luna)", 922_000),
    (r"gpt-4\.1(-mini|-nano)?", 1_047_576),
    (r"gemini-(2\.5|3|3\.[1-8])-(pro|flash|flash-lite)(-preview)?", 1_048_576),
    (r"deepseek-(chat|reasoner)", 131_072),
    (r"gpt-3\.?5-turbo-(instruct(-0914)?|0301|0613)", 4_096),
)
# For the other members of those families, what their nearest relatives take. These are guesses.
_LIKELY_LIMITS = (
    (r"gpt-[5-9].*-chat.*", 128_000),
    (r"gpt-5(\.[1-3])?(-.*)?|gpt-5.*-(mini|nano|cyber).*", 272_000),
    (r"gpt-(5\.[4-9]|6).*", 922_000),
    (r"gemini-.*-image.*", 65_536),
    (r"gemini-(2\.5|3).*-(pro|flash|flash-lite)-(preview|exp)-(\d.*|customtools)", 1_048_576),
)
# genai-prices often lists these with the window of the text model that they are named after.
_OTHER_MODALITY = re.compile(r"-(image|tts|live|realtime|audio|transcribe)\b")
# Words that name a release of a model, and no variant of it.
_RELEASE_WORDS = frozenset(("latest", "v", "preview", "exp", "beta"))
# These resell the large makers' closed models as they are. Others set windows of their own.
_FAITHFUL_RESELLERS = ("aws", "azure", "google", "openrouter")
_LARGE_MAKERS = ("anthropic", "openai", "google")
_BEDROCK_PREFIX = re.compile(r"^([a-z-]+\.)?openai\.")
_RELEASE_DATE = re.compile(r"-\d{4}-\d\d-\d\d$")
# As in "us.anthropic.claude-…" and "meta.llama3-…".
_BEDROCK_NAME = re.compile(r"([a-z-]+\.){1,2}[a-z]")
# These makers keep their weights, gpt-oss apart, so whoever else lists a model only resells it.
_CLOSED_MAKERS = ("anthropic", "openai", "google", "x-ai", "meta")
# Closed models whose maker genai-prices does not tell by name.
_OTHER_OWN_NAMES = {
    "openai": ("ft:", "chatgpt-", "codex-", "computer-use"),
    "perplexity": ("sonar",),
}
# Their client libraries are pointed at all kinds of servers.
_COMMON_CLIENTS = ("openai", "anthropic")


class Listing(NamedTuple):
    seller: "Provider"
    model: "ModelInfo"


class ListedWindow(NamedTuple):
    """With `is_guess`, the figure is that of another seller or of a related model."""

    tokens: int
    is_guess: bool


@lru_cache(maxsize=1024)
def listing_of(model: str, seller: str | None) -> Listing | None:
    """The seller's entry for `model`. With no seller, that of the only one that it can be."""
    name = WINDOW_SUFFIX.sub("", model).lower().removeprefix("models/")
    if seller is not None:
        return _find(name, seller)
    own_name = _last_segment(name)
    if _BEDROCK_NAME.match(own_name) and (found := _find(own_name, "aws")):
        return found
    for maker in _snapshot().providers:
        if found := _makers_own(maker, name, own_name):
            return found
    return None


@lru_cache(maxsize=1024)
def any_entry(model: str) -> "ModelInfo | None":
    """Anyone's entry for `model`. It tells what the model is, and not what it costs."""
    name = WINDOW_SUFFIX.sub("", model)
    own_name = _last_segment(name)
    found = _find(own_name, None) or _find(own_name, "aws") or _find(name, "openrouter")
    return found.model if found else None


@lru_cache(maxsize=1024)
def has_no_cache(model: str | None) -> bool:
    """Whether the catalogue knows the model, and has never had a price for reading its cache."""
    if model is None or (entry := any_entry(model)) is None:
        return False
    lists = (
        [each.prices for each in entry.prices] if isinstance(entry.prices, list) else [entry.prices]
    )
    return all(each.cache_read_mtok is None for each in lists)


@lru_cache(maxsize=1024)
def window_of(model: str, seller: str | None) -> ListedWindow | None:
    """How many tokens of input the model takes, if the catalogue knows."""
    listing = listing_of(model, seller)
    own = listing.model if listing and listing.model.context_window else None
    name = _BEDROCK_PREFIX.sub("", _RELEASE_DATE.sub("", _last_segment(model).lower()))
    for limits in (_INPUT_LIMITS, _LIKELY_LIMITS):
        for pattern, limit in limits:
            if re.fullmatch(pattern, name):
                is_guess = limits is _LIKELY_LIMITS or (bool(seller) and _may_cut(seller, name))
                return ListedWindow(limit, is_guess)
    entry = own or any_entry(model)
    if entry is None or not entry.context_window:
        return None
    # A seller's listing can be a maker's entry that it falls back on. OpenRouter's is the largest
    # window of the hosts that it sends a request to.
    is_own = listing is not None and own in listing.seller.models and seller != "openrouter"
    is_sure = (is_own or not _may_cut(seller, model)) and not _OTHER_MODALITY.search(name)
    return ListedWindow(entry.context_window, not is_sure or _is_variant(name, entry))


@lru_cache(maxsize=256)
def seller_at(url: str) -> str | None:
    """The catalogue's id for whoever sells what this URL serves."""
    # Its own `find_provider` would remember every URL that it is asked about.
    sellers = _snapshot().providers
    return next((each.id for each in sellers if re.match(each.api_pattern, url)), None)


@lru_cache(maxsize=256)
def seller_named(integration: str) -> str | None:
    """The seller that a framework means by a name such as "bedrock_converse" or "gcp.gemini"."""
    from genai_prices.data_snapshot import find_provider_by_id

    # "azure.ai.openai" is Azure.
    for name in (re.split(r"[._]", integration)[0], integration.replace("_", "-")):
        if seller := find_provider_by_id(_snapshot().providers, name):
            return None if seller.id in _COMMON_CLIENTS else seller.id
    return None


def _is_variant(name: str, entry: "ModelInfo") -> bool:
    """Whether the name has a word that the entry lacks, which then matched only a part of it."""
    own = re.sub(r"^([a-z-]+\.)+(?=[a-z])", "", WINDOW_SUFFIX.sub("", name))
    listed = re.findall("[a-z]+", f"{entry.id} {entry.match!r}".lower())
    return not _RELEASE_WORDS.union(listed).issuperset(re.findall("[a-z]+", own))


def _may_cut(seller: str | None, model: str) -> bool:
    """Whether this seller may run the model with a smaller window than its maker does."""
    original = listing_of(model, None)
    if original is None:
        return seller is None or not model.startswith(seller)  # An open model, unless its maker's.
    maker = original.seller.id
    is_resold_whole = seller in _FAITHFUL_RESELLERS and maker in _LARGE_MAKERS
    return seller not in (None, maker) and not is_resold_whole


def _snapshot() -> "DataSnapshot":
    # Importing the catalogue takes a quarter of a second.
    from genai_prices.data_snapshot import get_snapshot

    return get_snapshot()


def _find(name: str, seller: str | None) -> Listing | None:
    try:
        return Listing(*_snapshot().find_provider_model(name, None, seller, None))
    except LookupError:
        return None


def _makers_own(maker: "Provider", name: str, own_name: str) -> Listing | None:
    """The maker's entry, if nobody else offers the model under this name."""
    if own_name.startswith(_OTHER_OWN_NAMES.get(maker.id, ())):
        return _find(own_name, maker.id)
    if maker.model_match is None:
        return None
    if not maker.model_match.is_match(own_name):
        # The prefix may be one seller's own, as "accounts/fireworks/" is.
        return _find(name, maker.id) if maker.model_match.is_match(name) else None
    if ":" in own_name:
        return None  # A variant, such as OpenRouter's ":free" or Ollama's ":8b".
    if maker.id in _CLOSED_MAKERS and not own_name.startswith("gpt-oss"):
        return _find(own_name, maker.id)
    if name != own_name or _is_hosted_elsewhere(own_name, maker.id):
        return None
    return _find(own_name, maker.id)


def _is_hosted_elsewhere(name: str, maker: str) -> bool:
    """Hosts spell an open model's name in their own ways, and add a size or a date to it."""
    plain = _plain(name)
    # Only the maker moves "-latest" on.
    return not name.endswith("-latest") and any(
        seller != maker and (other.startswith(plain) or plain.startswith(other))
        for seller, other in _hosted_names()
    )


@cache
def _hosted_names() -> frozenset[tuple[str, str]]:
    # OpenRouter runs no model itself, and lists nearly all.
    hosts = (each for each in _snapshot().providers if each.id != "openrouter")
    return frozenset((host.id, _plain(model.id)) for host in hosts for model in host.models)


def _plain(model: str) -> str:
    return re.sub(r"[^a-z0-9]", "", _last_segment(model).lower())


def _last_segment(model: str) -> str:
    return model.rpartition("/")[2]
