import pytest
from sdk_runs import two_steps

from ctxwidget import ContextMonitor
from ctxwidget.offline import OfflineServer


@pytest.fixture
def server():
    with OfflineServer(two_steps) as server:
        yield server


@pytest.fixture
def monitor():
    """A monitor that must end the test without a fault."""
    monitor = ContextMonitor()
    yield monitor
    assert monitor.faults == 0
