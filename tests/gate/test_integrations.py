"""The GitHub Action, and the snippets that docs/gate.md offers for CI."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import yaml
from support.gate import V3, recurrence, saxpy, write
from support.service import LANEWISE, ROOT
from support.tools import need

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
GITHUB, GITLAB, PRE_COMMIT = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/gate.md").read_text(), re.DOTALL)
PYPROJECT = f'[tool.lanewise]\nfiles = ["."]\ntargets = ["{V3}"]\n'


def test_actionlint_accepts_the_action_and_the_documented_workflow(gate):
    Path(".git").mkdir()
    shutil.copy(ROOT / "action.yml", "action.yml")
    write(".github/workflows/documented.yml", GITHUB.replace("OWNER/lanewise@v0.2.0", "./"))
    # actionlint reads only the metadata of an action, so its steps go in as a workflow's.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: output["value"] for name, output in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": ACTION["runs"]["steps"]}
    write(".github/workflows/steps.yml", yaml.dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"j": job}}))
    linted = subprocess.run([need("actionlint")], capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout + linted.stderr


def test_the_action_annotates_summarizes_and_fails(gate, tmp_path):
    write("my kernels/k.lw", saxpy())
    gate.record("my kernels", "-t", f"{V3},cpu:aarch64", "--baseline", "the baseline.json")
    write("my kernels/k.lw", recurrence())
    (tmp_path / "lanewise").symlink_to(Path(LANEWISE).parents[1])
    step = ACTION["runs"]["steps"][-1]
    write("my kernels/other.lw", "def broken(x: f32[N]):\n    x[0] = nothing\n")
    given = {"PYTHON": sys.executable, "INCLUDE": "sax*\nbroken", "EXCLUDE": "b*\n"}
    given |= {"FILES": "my kernels\n\n", "TARGETS": f"{V3} cpu:aarch64\n", "BASELINE": "the baseline.json"}
    runner = {"RUNNER_TEMP": str(tmp_path), "GITHUB_OUTPUT": "outputs", "GITHUB_STEP_SUMMARY": "summary"}
    env = os.environ | dict.fromkeys(step["env"], "") | given | runner
    run = subprocess.run(["bash", "-eo", "pipefail", "-c", step["run"]], env=env, capture_output=True, text=True)
    assert run.returncode == 1, run.stderr
    assert run.stdout.startswith("::error file=my kernels/k.lw,line=2,")
    assert "in 1 kernel on 2 targets" in Path("summary").read_text()
    reports = Path(Path("outputs").read_text().strip().removeprefix("reports="))
    promised = re.findall(r"lanewise\.\w+", ACTION["outputs"]["reports"]["description"])
    assert sorted(path.name for path in reports.iterdir()) == sorted(promised)


def test_each_step_of_the_action_lets_its_python_find_libpython(tmp_path):
    """Both programs stand in for a Python that was built for another folder, as in a container."""
    program = f'#!/bin/sh\n[ "$LD_LIBRARY_PATH" = "{tmp_path}/python/lib:/mine" ]\n'
    for name in ("python/bin/python", "lanewise/bin/pip", "lanewise/bin/lanewise"):
        write(tmp_path / name, program)
        (tmp_path / name).chmod(0o755)
    runner = dict.fromkeys(("RUNNER_TEMP", "GITHUB_ACTION_PATH"), str(tmp_path)) | {"GITHUB_OUTPUT": "outputs"}
    for step in ACTION["runs"]["steps"][1:]:
        assert "python-path" in step["env"]["PYTHON"]
        given = {"PYTHON": f"{tmp_path}/python/bin/python", "LD_LIBRARY_PATH": "/mine"}
        env = os.environ | dict.fromkeys(step["env"], "") | runner | given
        subprocess.run(["bash", "-eo", "pipefail", "-c", step["run"]], env=env, cwd=tmp_path, check=True)


def test_every_recipe_installs_the_pinned_toolchains():
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    installs = (
        ACTION["runs"]["steps"][1]["run"],
        yaml.safe_load(GITLAB)["kernels"]["script"][-2],
        " ".join(hook["additional_dependencies"]),
        " ".join(yaml.safe_load(PRE_COMMIT)["repos"][0]["hooks"][0]["additional_dependencies"]),
    )
    assert all(re.search(r"--constraint[= ]\S*constraints\.txt", each) for each in installs)
    assert "llvmlite==" in (ROOT / "constraints.txt").read_text()
    assert yaml.safe_load(GITHUB)["jobs"]["kernels"]["permissions"]["actions"] == "read"


def test_the_gitlab_job_writes_the_artifacts_that_it_names(gate):
    job = yaml.safe_load(GITLAB)["kernels"]
    write("pyproject.toml", PYPROJECT)
    assert gate.edit(saxpy(), recurrence())
    assert gate(*shlex.split(job["script"][-1].removeprefix("lanewise check"))).status == 1
    for name in (*job["artifacts"]["paths"], job["artifacts"]["reports"]["junit"]):
        assert "k.lw:2" in Path(name).read_text()


def test_the_hook_fails_on_a_regression(gate):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    assert yaml.safe_load(PRE_COMMIT)["repos"][0]["hooks"][0]["id"] == hook["id"]
    assert hook["always_run"], "pre-commit gives a hook no deleted file, and skips one that gets no files"
    write("pyproject.toml", PYPROJECT)
    assert gate.edit(saxpy(), recurrence())
    assert gate(*shlex.split(hook["entry"].removeprefix("lanewise check"))).status == 1
