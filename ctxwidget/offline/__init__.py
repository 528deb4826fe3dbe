"""A simulated model on loopback, so that real SDKs can be driven with no key and no network."""

from ._reply import Reply, ToolCall
from ._request import Request
from ._server import OfflineServer

__all__ = ["OfflineServer", "Reply", "Request", "ToolCall"]
