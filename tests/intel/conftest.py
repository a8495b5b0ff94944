from pathlib import Path

import pytest
from lanewise_intel import ocloc
from support.tools import missing, need


@pytest.fixture
def no_ocloc(monkeypatch, tmp_path):
    """Values need only the source, which is far quicker to get without machine code."""
    monkeypatch.setenv(ocloc.VARIABLE, str(tmp_path / "absent"))


@pytest.fixture
def with_ocloc():
    need("ocloc")


@pytest.fixture
def current_ocloc(monkeypatch):
    """The one that the image has."""
    program = Path(__file__).parents[2] / "build/ocloc/ocloc"
    if not program.exists():
        missing("a current ocloc: docker/unpack-ocloc build/ocloc")
    monkeypatch.setenv(ocloc.VARIABLE, str(program))
