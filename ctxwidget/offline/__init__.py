"""A simulated model on loopback, so that real SDKs can be driven with no key and no network.

A request passes through three layers. `http.py` carries the bytes, or for the course `memory.py`.
A module in `protocols/` reads one provider's JSON into terms that no provider owns (`request.py`).
`model.py` asks the user's script for a reply, counts it, consults the cache and keeps a record. The
protocol then writes the answer as its provider would, streams and errors included.

The tests hold the monitor to that record. So this package imports nothing from the rest of
ctxwidget, and has its own counting and cache rules: a mistake that both shared would pass unseen.
Counts depend on the request alone, so a notebook gives the same figures each time that it runs.
"""

from .request import Request
from .script import Reply, ToolCall
from .server import OfflineServer

__all__ = ["OfflineServer", "Reply", "Request", "ToolCall"]
