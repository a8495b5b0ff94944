"""`lanewise verify`."""

import pytest
from lanewise_service.cli import app
from typer.testing import CliRunner

from lanewise.errors import RequestError
from lanewise.result import Result

SCALE = "def scale(x: f32[N]):\n    for i in range(N):\n        x[i] = x[i] * 2\n"


@pytest.fixture
def verify(tmp_path):
    def run(source, *flags):
        path = tmp_path / "kernel.lw"
        path.write_bytes(source.encode())
        return CliRunner().invoke(app, ["verify", str(path), *flags], catch_exceptions=False)

    return run


def test_a_right_artifact_passes(verify):
    outcome = verify("\ufeff" + SCALE.replace("\n", "\r\n"))
    assert outcome.exit_code == 0
    assert "agree bit for bit" in outcome.output


def test_a_wrong_artifact_fails_with_the_element(verify, monkeypatch):
    monkeypatch.setattr(Result, "load", lambda self, emulate: lambda x, N: None)
    outcome = verify(SCALE, "--size", "N=5")
    assert outcome.exit_code == 1
    assert "at N=5, random values: x[0] is" in outcome.output


def test_a_run_that_compares_nothing_does_not_pass(verify):
    picky = SCALE.replace("    for", "    assert N == 1000\n    for")
    outcome = verify(picky)
    assert outcome.exit_code == 1
    assert "Use --size" in outcome.output
    assert verify(picky, "--size", "N=1000").exit_code == 0


def test_an_unknown_size_is_named(verify):
    with pytest.raises(RequestError, match="'M'"):
        verify(SCALE, "--size", "M=3")
