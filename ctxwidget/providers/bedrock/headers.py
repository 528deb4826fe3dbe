"""What the headers of an answer to InvokeModel state, whichever maker's format its body is in."""

from collections.abc import Mapping

from ...core.events import RequestUpdated
from ...core.usage import Usage
from ..charges import unusual
from ..fields import Count, convert

_COUNTS = ("input", "cache-read-input", "cache-write-input", "output")


def news_in(headers: Mapping[str, str]) -> RequestUpdated | None:
    """`headers` ignores case, as each HTTP library's does."""
    tier = unusual(headers.get("x-amzn-bedrock-service-tier"))
    speed = unusual(headers.get("x-amzn-bedrock-performanceconfig-latency"))
    if headers.get("x-amzn-bedrock-input-token-count") is None:
        return RequestUpdated(tier=tier, speed=speed) if tier or speed else None
    stated = [headers.get(f"x-amzn-bedrock-{name}-token-count") for name in _COUNTS]
    usage = Usage(*convert(stated, list[Count | None]))
    return RequestUpdated(usage=usage, seller="aws", tier=tier, speed=speed, has_final_usage=True)
