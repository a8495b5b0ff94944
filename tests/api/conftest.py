import pytest
from support.service import PROBE

from lanewise import registry


@pytest.fixture
def probe(monkeypatch):
    """Installs the probe plugins in this process."""
    monkeypatch.syspath_prepend(PROBE)
    registry.installed.cache_clear()
    yield
    registry.installed.cache_clear()
