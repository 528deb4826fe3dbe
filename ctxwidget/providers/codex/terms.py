"""Who serves a Codex thread and at what tier, as its settings say."""

from dataclasses import dataclass

from ...core import catalogue
from ..charges import unusual
from ..fields import field, text

# Codex's own names for providers. A user's is looked up, and may name no seller. The catalogue has
# no price for a local server.
_SELLERS = {
    "openai": None, "amazon-bedrock": "aws", "ollama": "ollama", "ollama-chat": "ollama",
    "oss": "ollama", "lmstudio": "lmstudio",
}  # fmt: skip


@dataclass
class ThreadTerms:
    seller: str | None = None
    tier: str | None = None

    def read(self, settings: object, *, is_whole: bool = False) -> None:
        """Whole settings leave the usual tier out. Others leave out what has not changed."""
        if name := text(field(settings, "model_provider_id") or field(settings, "model_provider")):
            name = name.lower()
            self.seller = _SELLERS[name] if name in _SELLERS else catalogue.seller_named(name)
        if (stated := field(settings, "service_tier")) is not None or is_whole:
            tier = unusual(stated)
            # Codex sells OpenAI's priority tier as "fast".
            self.tier = "priority" if tier == "fast" else tier
