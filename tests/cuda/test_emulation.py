"""What `load(emulate=True)` needs of a result and of the machine."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import lanewise
from lanewise.errors import RequestError

DOUBLE = "def k(x: f32[N]):\n    for i in range(N):\n        x[i] *= 2\n"


def test_a_result_that_the_first_release_saved():
    """NVRTC 13.5 wrote its PTX. The kernel takes the exponential of each row's mean."""
    result = lanewise.Result.read(Path(__file__).with_name("released"))
    x, y = np.random.default_rng(0).normal(size=(7, 512)).astype("f4"), np.zeros(7, "f4")
    result.load(emulate=True)(x, y)
    np.testing.assert_allclose(y, np.exp(x.mean(1, "f8")), rtol=1e-6)


def test_a_result_with_only_its_source_is_built_first():
    x = np.arange(5, dtype="f4")
    lanewise.compile(DOUBLE, target="cuda", emit=["cuda", "launch"]).load(emulate=True)(x)
    assert x.tolist() == [0, 2, 4, 6, 8]


def test_the_artifact_that_it_lacks_is_named():
    with pytest.raises(RequestError, match="no 'ptx' artifact"):
        lanewise.compile(DOUBLE, target="cuda", emit=["cubin", "launch"]).load(emulate=True)


def test_the_runtime_is_built_again_only_if_its_file_is_damaged(tmp_path):
    lanewise.compile(DOUBLE, target="cuda").save(tmp_path / "result")
    script = "import sys, lanewise; lanewise.Result.read(sys.argv[1]).load(emulate=True, flags=['-O0'])"

    def load(**settings):
        settings = os.environ | {"LANEWISE_DATA_DIR": str(tmp_path)} | settings
        command = [sys.executable, "-c", script, tmp_path / "result"]
        return subprocess.run(command, env=settings, capture_output=True, text=True).stderr

    assert load() == load(PATH="") == ""
    (kept,) = (tmp_path / "emulation").iterdir()
    kept.write_bytes(kept.read_bytes()[:-1])
    assert "emulation needs g++" in load(PATH="")
