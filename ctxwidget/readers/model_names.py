"""Names of the form provider/model, as Inspect and LiteLLM have them."""

from functools import lru_cache

from ..core import catalogue

# Their clients reach a cloud under a second prefix, as in "anthropic/bedrock/…".
_MAKERS = ("openai", "anthropic", "google", "mistral")
_CLOUDS = {"azure": "azure", "azureai": "azure", "bedrock": "aws", "vertex": "google"}
# The catalogue would take these for sellers with similar names.
_SELF_HOSTED = (
    "hf",
    "vllm",
    "sglang",
    "ollama",
    "llama-cpp-python",
    "mockllm",
    "openai-api",
    "hosted_vllm",
    "ollama_chat",
    "lm_studio",
)


@lru_cache(maxsize=256)
def model_and_seller(name: str) -> tuple[str, str | None]:
    """A name keeps a prefix that is no known seller's, so that it gets nobody else's price."""
    provider, _, model = name.partition("/")
    cloud, _, hosted = model.partition("/")
    if not model or provider in _SELF_HOSTED:
        return name, None
    if provider in _MAKERS and cloud in _CLOUDS and hosted:
        return hosted, _CLOUDS[cloud]
    if provider in ("openai", "anthropic"):
        # These clients are pointed at all kinds of servers.
        return model, None
    seller = _CLOUDS.get(provider) or catalogue.seller_named(provider)
    return (model, seller) if seller else (name, None)
