"""Who serves a Codex thread and at what tier, as its settings say."""

from dataclasses import dataclass

from ..charges import unusual
from ..fields import field, text
from ..sellers import seller_called


@dataclass
class ThreadTerms:
    seller: str | None = None
    tier: str | None = None

    def read(self, settings: object, *, is_whole: bool = False) -> None:
        """Whole settings leave the usual tier out. Others leave out what has not changed."""
        if name := text(field(settings, "model_provider_id") or field(settings, "model_provider")):
            self.seller = seller_called(name)
        if (stated := field(settings, "service_tier")) is not None or is_whole:
            tier = unusual(stated)
            # Codex sells OpenAI's priority tier as "fast".
            self.tier = "priority" if tier == "fast" else tier
