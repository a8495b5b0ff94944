"""What users install holds everything, and works away from the checkout."""

import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import numpy as np
import pytest
from support.service import LANEWISE, ROOT, Server, kernel, problem
from support.tools import need, run

import lanewise
from lanewise.version import __version__

UV = [sys.executable, "-m", "uv", "--quiet", "--no-cache"]
PACKAGES = ("lanewise", "service", "backends")
RUN = """
import lanewise, lanewise_cpu, lanewise_service.app, numpy, sys
assert all(module.__file__.startswith(sys.argv[1]) for module in (lanewise, lanewise_cpu, lanewise_service))
y = numpy.ones(3, "f4")
lanewise.compile(open(sys.argv[2]).read(), cache=False).load()(2, numpy.arange(3, dtype="f4"), y)
print(y)
"""


def wheel(project):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=project, check=True)
    return next(project.glob("dist/*.whl"))


def git_url(project):
    git = [need("git"), "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for step in ("init -q", "add .", "commit -qm snapshot"):
        subprocess.run([*git, *step.split()], cwd=project, check=True)
    return f"lanewise @ git+{project.as_uri()}"


def files_in(*folders):
    paths = ((folder, path) for folder in folders for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder.parent) for folder, path in paths}


@pytest.mark.parametrize("packaged", [wheel, git_url])
def test_an_install_compiles_and_runs_a_kernel(tmp_path, packaged):
    project, site = tmp_path / "project", tmp_path / "site"
    for name in PACKAGES:
        shutil.copytree(ROOT / name, project / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, project)
    install = [*UV, "pip", "install", "--python", sys.executable, "--no-deps", "--no-build-isolation"]
    subprocess.run([*install, "--target", site, packaged(project)], check=True)
    assert files_in(project / "lanewise", *project.glob("*/lanewise_*")) <= files_in(*site.glob("lanewise*"))

    # With -S the editable install is out of reach, and only the dependencies come from this environment.
    env = os.environ | {"PYTHONPATH": f"{site}{os.pathsep}{sysconfig.get_path('purelib')}"}
    command = [sys.executable, "-S", "-c", RUN, site, ROOT / "examples/saxpy.lw"]
    assert subprocess.check_output(command, cwd=tmp_path, env=env, text=True) == "[1. 3. 5.]\n"


def test_the_package_and_its_metadata_have_one_version():
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"] == __version__


def python_without_cross(folder):
    """An environment with all of this one's packages but for that extra's."""
    venv.create(folder, symlinks=True)
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not entry.name.startswith("ziglang"):
            (next(folder.glob("lib/*/site-packages")) / entry.name).symlink_to(entry)
    return folder / "bin/python"


def test_only_objects_for_another_architecture_need_the_cross_extra(tmp_path):
    python, advice = python_without_cross(tmp_path / "venv"), "pip install '.[cross]'"
    foreign = "cpu:aarch64" if platform.machine() == "x86_64" else "cpu:x86-64-v3"
    with Server(tmp_path, launcher=[python], worker_readable=sysconfig.get_path("purelib")) as server:
        library = server.artifact(server.compile(kernel()).json(), "library")
        assert library == lanewise.compile(kernel()).artifact("library")
        assert advice in problem(server.compile(kernel(), target=foreign), 422, "unavailable")["detail"]
        assert server.compile(kernel(), target=[foreign, "cpu"]).json()["target"] != foreign
        decisions = server.compile(kernel(), target=foreign, emit=[]).json()["decisions"]
        assert decisions == lanewise.compile(kernel(), target=foreign).to_json()["decisions"]
        from_ir = server.compile("define void @f() {\n  ret void\n}", language="llvm", target=foreign).json()
        assert server.artifact(from_ir, "library").startswith(b"\x7fELF")
        (cpu,) = (each for each in server.http.get("/v1/backends").json()["backends"] if each["name"] == "cpu")
        assert cpu["available"] and advice in cpu["limitations"][0]
        assert advice in run(python, LANEWISE, "backends", "--server", server.url)

    # The same cache, now with the extra, in a worker that is confined by default.
    with Server(tmp_path) as server:
        library = server.artifact(server.compile(kernel(), target=foreign).json(), "library")
        assert library == lanewise.compile(kernel(), target=foreign).artifact("library")
        assert not any(each["limitations"] for each in server.http.get("/v1/backends").json()["backends"])


def test_a_mac_compiles_and_is_told_what_it_cannot_do(monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    result = lanewise.compile(kernel(), cache=False)
    assert result.decisions and result.artifact("library")

    @lanewise.jit
    def doubled(x):
        return 2 * x

    for attempt in (result.load, lambda: doubled(np.ones(3))):
        with pytest.raises(lanewise.KernelError, match=r"for Linux, so a Mac cannot load it.* can compile"):
            attempt()


def test_the_torch_module_says_that_it_needs_an_import(monkeypatch):
    monkeypatch.delitem(vars(lanewise), "torch", raising=False)
    with pytest.raises(AttributeError, match=r"import lanewise\.torch"):
        lanewise.torch.explain()
