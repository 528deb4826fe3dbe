from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from ctxwidget.offline import OfflineServer

# These need libraries that `make test` does not install, and have make targets of their own.
collect_ignore = ["local_models", "website"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def serve():
    """Start offline servers that close with the test."""
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(OfflineServer(*args, **options))
