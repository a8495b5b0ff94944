import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from support.service import PROBE, ROOT, kernel, run_cli

import lanewise
from lanewise.limits import Limits
from lanewise.request import prepare

VIEWED = """\
def viewed(x: f32[R, C].strides(LD, 1), y: f16[2 * R + 1].align(16), a: i8):
    v = transpose(x, (1, 0))
    for r in range(R):
        y[r] += v[0, r] * a
"""


def test_the_cache_answers_the_second_time_unless_it_is_turned_off(probe, tmp_path):
    options = {"log": str(tmp_path / "log")}
    results = [lanewise.compile(VIEWED, target="probe", options=options, cache=cache) for cache in (True, True, False)]
    assert results[0] == replace(results[1], cached=False) == results[2]
    assert (results[1].cached, len((tmp_path / "log").read_text().split())) == (True, 2)


def test_a_cache_that_cannot_be_written_only_warns(probe, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("LANEWISE_DATA_DIR", str(tmp_path / "file"))
    with pytest.warns(RuntimeWarning, match="not cached"):
        assert lanewise.compile(kernel(), target="probe").symbol == "scale"


def test_the_key_covers_what_shapes_the_result_and_nothing_else(probe):
    def key(source=VIEWED, **fields):
        return prepare(source, **{"target": "probe"} | fields).key

    changes = [{}, {"source": VIEWED + "#"}, {"entry": "viewed"}, {"target": "probe:other"}, {"target": ["probe"]}]
    changes += [{"emit": ["environment"]}, {"language": "verbatim"}, {"limits": Limits(operations=9)}]
    changes += [{"options": each} for each in ({"math": "fast"}, {"sizes": {"R": 1}}, {"bind": {"R": 1}}, {"size": 1})]
    assert len({key(**change) for change in changes}) == len(changes)
    assert key() == key(options={"math": "default", "symbol": None}) == key(VIEWED.replace("\n", "\r\n"))
    assert key(options={"sizes": {"R": 1, "C": 2}}) == key(options={"sizes": {"C": 2, "R": 1}})


def test_the_key_follows_the_toolchain_and_the_compiler_s_own_source(tmp_path):
    shutil.copytree(PROBE, tmp_path, dirs_exist_ok=True)
    shutil.copytree(ROOT / "lanewise", tmp_path / "lanewise")

    def key(**env):
        code = "from lanewise.request import prepare; print(prepare('', target='probe').key)"
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=os.environ | env)

    keys = [key(), key(PROBE_SETTING="2")]
    assert key() == keys[0]
    for edited in ("lanewise_probe.py", "lanewise/ir/build.py"):
        (tmp_path / edited).write_text((tmp_path / edited).read_text() + "# an edit\n")
        keys.append(key())
    assert len(set(keys)) == 4


def test_the_signature_and_the_views_come_with_every_back_end(probe):
    result = lanewise.compile(VIEWED, target="probe", options={"bind": {"C": 5}, "sizes": {"Q": 1}})
    x, y, a, *sizes = result.signature
    assert (x.role, x.shape, x.strides, x.align) == ("in", ("R", 5), ("LD", 1), 4)
    assert (y.role, eval(y.shape[0], {"R": 3}), y.align, a.dtype) == ("inout", 7, 16, "i8")
    assert [(size.name, size.bound) for size in sizes] == [("R", None), ("C", 5), ("LD", None)]
    assert [decision.subject for decision in result.decisions if decision.kind == "view"] == ["v"]
    assert "unknown-size" in [warning.code for warning in result.warnings]


def test_a_saved_result_reads_back_and_damage_is_named(probe, tmp_path):
    result = lanewise.compile(VIEWED, target="probe", cache=False)
    result.save(tmp_path)
    assert lanewise.Result.read(tmp_path) == result
    with pytest.raises(lanewise.RequestError, match="it has: bytes"):
        result.artifact("asm")
    manifest = json.loads((tmp_path / "result.json").read_text())
    (tmp_path / "viewed.bytes").write_bytes(b"")
    outside = {"artifacts": [manifest["artifacts"][0] | {"name": "../x"}]}
    for change, message in [
        ({}, "sha256"),
        ({"format": 2}, "format 2"),
        (outside, "name"),
        ({"signature": 1}, "not a saved"),
    ]:
        (tmp_path / "result.json").write_text(json.dumps(manifest | change))
        with pytest.raises(lanewise.LanewiseError, match=message):
            lanewise.Result.read(tmp_path)


def test_a_saved_result_loads_and_runs_with_numpy_alone(tmp_path):
    lanewise.compile(kernel()).save(tmp_path)
    code = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["llvmlite", "islpy", "pydantic", "ml_dtypes", "platformdirs", "ziglang"]))
        import lanewise, numpy
        y = numpy.zeros(3, "f4")
        lanewise.Result.read(sys.argv[1]).load()(numpy.arange(3, dtype="f4"), y)
        print(y)
    """
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True) == "[0. 2. 4.]\n"


def test_a_third_party_back_end_installs_and_compiles(tmp_path):
    project, site = shutil.copytree(ROOT / "examples/plugin", tmp_path / "project"), tmp_path / "site"
    install = [sys.executable, "-m", "uv", "pip", "install", "--offline", "--no-build-isolation", "--no-cache"]
    subprocess.run([*install, "--python", sys.executable, "--target", site, project], check=True)
    arguments = ("compile", ROOT / "examples/smooth.lw", "-t", "outline", "-o", tmp_path)
    assert "unknown target 'outline'" in run_cli(*arguments).stderr
    assert "- mark i: missed [dependence]" in run_cli(*arguments, env={"PYTHONPATH": str(site)}).stdout
    assert (tmp_path / "smooth.txt").read_text() == "  i\n"


def test_the_command_takes_and_prints_names_that_are_not_ascii(tmp_path):
    size = "\N{MICRO SIGN}"  # which the parser reads as a Greek letter
    (tmp_path / "k.lw").write_bytes(f"def größe(x: f32[{size}]):\n for i in range({size}): x[i] = 1".encode())
    done = run_cli("compile", "k.lw", "--bind", f"{size}=8", env={"PYTHONIOENCODING": "ascii"}, cwd=tmp_path)
    assert (done.returncode, done.stdout.split()[0]) == (0, r"gr\xf6\xdfe"), done.stderr
    assert "-o FOLDER would save" in done.stdout
