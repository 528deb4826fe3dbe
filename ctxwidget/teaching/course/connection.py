"""How the lessons' SDK reaches the practice model."""

from functools import cache
from typing import TYPE_CHECKING

from ...offline import OfflineServer
from ...offline.script import Responder

if TYPE_CHECKING:
    from anthropic import Anthropic


def client_for(answer: Responder) -> "Anthropic":
    try:
        import anthropic
    except ImportError:
        raise ImportError('The course needs: pip install "ctxwidget[course]"') from None
    # The SDK would refuse to start under some proxy settings, such as SOCKS without its package.
    # Older versions read them in spite of `trust_env`, unless `transport` is given.
    direct = anthropic.DefaultHttpxClient(trust_env=False, transport=None)
    return anthropic.Anthropic(
        base_url=_server(answer).url, api_key="practice", http_client=direct, max_retries=0
    )


@cache
def _server(answer: Responder) -> OfflineServer:
    return OfflineServer(answer)
