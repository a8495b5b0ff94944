"""The `python` artifact, installed by pip where there is no Lanewise."""

import io
import sys
import tarfile
import venv
from pathlib import Path

import pytest
from support.tools import need, run

import lanewise

KERNEL = """
def blend(größe: f32, shift: i8, on: bool, x: f32[R + 2, 2 * C].strides(LD, 1), at: i64[R], y: f32[R, C], z: f64[1]):
    assert R != 7
    total = 0.0
    for r in range(R):
        for c in range(C):
            y[r, c] = größe * x[at[r], 2 * c] + (shift if on else 0)
            total += y[r, c]
    z[0] = total
"""


def package_of(source, **options):
    (artifact,) = lanewise.compile(source, emit=["python"], options=options, cache=False).artifacts
    return artifact


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    need("g++")
    folder, package = tmp_path_factory.mktemp("clean"), package_of(KERNEL)
    venv.create(folder / "venv")
    (folder / package.name).write_bytes(package.content)
    python = folder / "venv/bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", folder / package.name)
    return python


def test_the_installed_package_checks_and_runs_calls(python):
    assert run(python, "-I", Path(__file__).with_name("call_package.py")) == "ok\n"


def test_the_stub_types_the_call(python, tmp_path):
    lines = ["from typing import Any", "from blend import blend", "a: Any", "blend(1.0, 2, True, a, a, a, a, R=3)"]
    (tmp_path / "user.py").write_text(
        "\n".join([*lines, "blend(1.0, 2.5, True, a, a, a, a)  # type: ignore[arg-type]"])
    )
    run(sys.executable, "-m", "mypy", "--strict", "--python-executable", python, "user.py", cwd=tmp_path)


def test_the_same_request_gives_the_same_bytes():
    assert package_of(KERNEL).content == package_of(KERNEL).content


@pytest.mark.parametrize(("symbol", "name"), [("numpy", "kernel_numpy"), ("copy", "kernel_copy"), ("_scale", "scale")])
def test_a_package_takes_a_name_that_pip_accepts_and_nothing_hides(symbol, name):
    package = package_of(KERNEL, symbol=symbol)
    assert package.name == f"{name}-1.0.tar.gz"
    with tarfile.open(fileobj=io.BytesIO(package.content)) as archive:
        assert f"{name}-1.0/{name}/__init__.pyi" in archive.getnames()
