from pathlib import Path

import pytest


@pytest.fixture
def recorded():
    return Path(__file__).parents[2] / "fixtures" / "recorded"
