"""What users install holds everything, and works away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest
from support.service import ROOT
from support.tools import need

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
