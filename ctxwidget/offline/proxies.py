"""Keeping requests for a server away from the user's proxy, which cannot reach their loopback.

SDKs take their proxies from the environment, and few make an exception for loopback by themselves.
"""

import os
import threading
import urllib.request

HOST = "127.0.0.1"
_EXCEPTIONS = ("no_proxy", "NO_PROXY")


class ProxyBypass:
    """Names the host in `no_proxy` while any server is open, if a proxy is set at all."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders: set[object] = set()
        self._changed: dict[str, tuple[str | None, str]] = {}

    def hold(self, holder: object) -> None:
        with self._lock:
            self._holders.add(holder)
            wanted = _bypassing_variables()
            # Windows has one variable for both spellings, so read all before writing any.
            self._changed |= {name: (os.environ.get(name), value) for name, value in wanted.items()}
            os.environ.update(wanted)

    def release(self, holder: object) -> None:
        with self._lock:
            self._holders.discard(holder)
            while self._changed and not self._holders:
                name, (before, ours) = self._changed.popitem()
                if os.environ.get(name) != ours:
                    continue
                if before is None:
                    del os.environ[name]
                else:
                    os.environ[name] = before


def _bypassing_variables() -> dict[str, str]:
    proxies = urllib.request.getproxies()
    listed = proxies.pop("no", "")
    exceptions = [each.strip() for each in listed.split(",") if each.strip()]
    if not proxies.keys() & {"http", "https", "all", "ws"} or exceptions == ["*"]:
        return {}
    if HOST in exceptions:
        return {}
    variables = dict.fromkeys(_EXCEPTIONS, ",".join([*exceptions, HOST]))
    if not urllib.request.getproxies_environment():
        # These are the system's settings (Windows, macOS), which any proxy variable would hide.
        variables |= {f"{scheme}_proxy": url for scheme, url in proxies.items()}
    return variables


BYPASS = ProxyBypass()
