"""Who sells a request, by the name that an agent program has for its provider."""

from ..core import catalogue

# The programs' own names. A user's is looked up, and may name no seller. The catalogue has no price
# for a local server.
_SELLERS = {
    "openai": None, "amazon-bedrock": "aws", "ollama": "ollama", "ollama-chat": "ollama",
    "oss": "ollama", "lmstudio": "lmstudio",
}  # fmt: skip


def seller_called(provider: str | None) -> str | None:
    if not provider:
        return None
    name = provider.lower()
    return _SELLERS[name] if name in _SELLERS else catalogue.seller_named(name)
