"""The `python` artifact, installed by pip where there is no Lanewise."""

import io
import sys
import tarfile
import venv
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from support.forks import SCENES, play
from support.meanings import ARRAYS, SCALARS, TENSORS, check_versions, pytorch
from support.tools import need, run

import lanewise

KERNEL = """
def blend(größe: f32, shift: i8, on: bool, x: f32[R + 2, 2 * C - C % 2].strides(LD, 1),
          at: i64[R], y: f32[R, C], z: f64[()]):
    assert R != 7
    total = 0.0
    for r in range(R):
        for c in range(C):
            y[r, c] = größe * x[at[r], 2 * c] + (shift if on else 0)
            total += y[r, c]
    z[()] = total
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


@pytest.fixture(scope="module")
def site(python):
    return run(python, "-c", "import sysconfig; print(sysconfig.get_path('platlib'))").strip()


@pytest.mark.parametrize("scene", SCENES)
def test_the_package_works_after_a_fork(python, site, scene):
    if "torch" in scene:  # which only this environment has
        pytorch()
        play(scene, "package", PYTHONPATH=site)
    else:
        play(scene, "package", python=python)


@pytest.fixture
def blend(site, monkeypatch):
    """The installed package in this process, beside PyTorch."""
    monkeypatch.syspath_prepend(site)
    return import_module("blend")


def call(blend, z, scale=1.0, shift=0, at=(0,), **sizes):
    x, y = np.ones((len(at) + 2, 1), "f4"), np.zeros((len(at), 1), "f4")
    blend.blend(scale, shift, True, x, np.array(at), y, z, **sizes)


@pytest.mark.parametrize(("make", "message"), [*ARRAYS.values(), *TENSORS.values()], ids=[*ARRAYS, *TENSORS])
def test_an_array_that_is_more_than_its_memory_is_refused(blend, make, message):
    with make() as array, pytest.raises(blend.KernelError, match=f"z: it {message}"):
        call(blend, array)


@pytest.mark.parametrize("name", ["scale", "shift", "R"])
@pytest.mark.parametrize("scalar", SCALARS, ids=repr)
def test_a_masked_scalar_is_refused(blend, name, scalar):
    with pytest.raises(blend.KernelError, match="it is masked"):
        call(blend, np.zeros(1), **{name: scalar})


def test_a_complex_scalar_is_refused(blend):
    with pytest.raises(blend.KernelError, match="does not fit f32"):
        call(blend, np.zeros(1), scale=np.complex64(1 + 2j))


def test_autograd_is_told_of_a_write(blend):
    check_versions(lambda z, fails=False: call(blend, z, at=(0, 99 if fails else 1)), blend.KernelError)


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
