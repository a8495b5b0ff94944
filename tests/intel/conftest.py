import pytest
from lanewise_intel import ocloc
from support.tools import need


@pytest.fixture
def no_ocloc(monkeypatch, tmp_path):
    """Values need only the source, which is far quicker to get without machine code."""
    monkeypatch.setenv(ocloc.VARIABLE, str(tmp_path / "absent"))


@pytest.fixture
def with_ocloc():
    need("ocloc")
