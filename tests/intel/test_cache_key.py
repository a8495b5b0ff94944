"""What was built with ocloc and what was only planned without it are different entries of the cache."""

from lanewise_intel import ocloc
from support.tools import need

from lanewise.request import prepare

SOURCE = "def clear(x: f32[N]):\n    for i in range(N):\n        x[i] = 0\n"


def test_the_key_follows_the_toolchain_within_one_process(monkeypatch, tmp_path):
    need("ocloc")
    with_ocloc = prepare(SOURCE, target="intel:pvc", emit=["opencl"]).key
    monkeypatch.setenv(ocloc.VARIABLE, str(tmp_path / "absent"))
    assert prepare(SOURCE, target="intel:pvc", emit=["opencl"]).key != with_ocloc
