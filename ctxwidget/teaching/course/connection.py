"""How the lessons' SDK reaches the practice model: in memory, as a browser has no sockets."""

import sys
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ...offline.memory import memory_transport
from ...offline.script import Responder

if TYPE_CHECKING:
    from anthropic import Anthropic


def client_for(answer: Responder) -> "Anthropic":
    try:
        import anthropic
    except ImportError:
        raise ImportError('The course needs: pip install "ctxwidget[course]"') from None
    # The SDK is built on httpx or on httpx2, by its version, and refuses the other's transport.
    httpx = sys.modules[anthropic.DefaultHttpxClient.__mro__[-2].__module__.partition(".")[0]]
    direct = anthropic.DefaultHttpxClient(trust_env=False, transport=_transport(httpx, answer))
    return anthropic.Anthropic(
        base_url="http://practice.invalid", api_key="practice", http_client=direct, max_retries=0
    )


@cache
def _transport(httpx: ModuleType, answer: Responder) -> Any:
    """All clients share one model, and so one prompt cache."""
    return memory_transport(httpx, answer)
