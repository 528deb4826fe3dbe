"""The object that users hold."""

import sys
import threading
from typing import Self

from .http import LoopbackServer
from .model import Served, SimulatedModel
from .protocols import PROTOCOLS
from .proxies import BYPASS, HOST
from .script import Script, responder_for

_SECONDS_TO_NOTICE_CLOSE = 0.05


class OfflineServer:
    """A simulated model behind the providers' HTTP APIs, serving on loopback from the start.

    No model runs: replies come from `script`, and a token is four bytes of text. Where a proxy is
    set, loopback is added to `no_proxy` until the server closes, so make clients after the server.

    Args:
        script: The replies of a turn, in order, or a function from a `Request` to a `Reply`.
            By default each offered tool is called once, and then the model answers.
        delay: Seconds between the events of a stream.
        window: The longest prompt, in tokens, that is not refused.

    Attributes:
        url: `http://127.0.0.1:PORT`.
        served: A record of each request that the model answered, in order: `protocol`, `model`,
            `id`, `input`, `cache_read`, `cache_write`, `output`, `prompt` and `total`.
    """

    def __init__(
        self, script: Script | None = None, *, delay: float = 0.0, window: int | None = None
    ) -> None:
        if delay < 0:
            raise ValueError(f"delay must be 0 or more seconds, not {delay!r}")
        if window is not None and window < 1:
            raise ValueError(f"window must be 1 or more tokens, not {window!r}")
        if sys.platform == "emscripten":
            raise RuntimeError("a browser cannot run a server: use the course's practice.client()")
        model = SimulatedModel(responder_for(script), window)
        self._listener = LoopbackServer([protocol(model) for protocol in PROTOCOLS], delay)
        self.url = f"http://{HOST}:{self._listener.server_address[1]}"
        self.served: list[Served] = model.served
        BYPASS.hold(self._listener)
        threading.Thread(
            target=self._listener.serve_forever,
            args=(_SECONDS_TO_NOTICE_CLOSE,),
            name="ctxwidget-offline",
            daemon=True,
        ).start()

    def close(self) -> None:
        """Stop serving and end open connections. Closing twice is harmless."""
        self._listener.close()
        BYPASS.release(self._listener)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return "<OfflineServer: a simulated model on loopback>"
