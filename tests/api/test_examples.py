"""The command line and the examples, on the CPU back end."""

import json
import platform
import runpy
import subprocess

import pytest
from support.service import ROOT, kernel, run_cli
from support.tools import need

import lanewise

EXAMPLES = ROOT / "examples"


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.lw")), ids=lambda path: path.name)
def test_an_example_compiles_without_warnings(path):
    result = lanewise.compile(path.read_text())
    assert not result.warnings
    applied = [each for each in result.decisions if (each.kind, each.outcome) == ("vectorize", "applied")]
    assert bool(applied) == (path.stem != "smooth")


def test_a_library_for_another_architecture_says_so():
    target = "cpu:x86-64-v2" if platform.machine() == "aarch64" else "cpu:aarch64"
    with pytest.raises(lanewise.KernelError, match="another architecture"):
        lanewise.compile(kernel(), target=target).load()


def test_the_python_example_runs(capsys):
    runpy.run_path(str(EXAMPLES / "from_python.py"))
    assert "it agrees with NumPy" in capsys.readouterr().out


def test_the_c_example_links_a_compiled_library(tmp_path):
    listing = run_cli("compile", EXAMPLES / "saxpy.lw", "--target", "cpu", "-o", tmp_path).stdout
    assert (
        listing.index("for i in range(N)") < listing.index("+ vectorize i: applied") < listing.index("y[i] += a * x[i]")
    )
    build = [need("gcc"), EXAMPLES / "c/main.c", f"-I{tmp_path}", f"-L{tmp_path}", "-lsaxpy", "-Wl,-rpath,$ORIGIN"]
    subprocess.run([*build, "-o", tmp_path / "main"], check=True)
    assert subprocess.check_output([tmp_path / "main"], text=True) == "12.5 25 37.5 50\n"


def test_flags_become_the_request(tmp_path):
    (path := tmp_path / "kérnel.lw").write_bytes(
        b"\xef\xbb\xbf" + (kernel("a") + kernel("b")).replace("\n", "\r\n").encode()
    )
    flags = "--entry a --emit header,asm --bind N=64 --math strict --option threads=false --option cuda_version=12.8"
    options = {"bind": {"N": 64}, "math": "strict", "threads": False, "cuda_version": "12.8"}
    expected = lanewise.compile(
        kernel("a") + kernel("b"), entry="a", emit=["header", "asm"], options=options, cache=False
    )
    assert json.loads(run_cli("compile", path, *flags.split(), "--json", "--no-cache").stdout) == expected.to_json()


def test_a_fault_in_the_kernel_is_shown_in_place_as_plain_text(tmp_path):
    (tmp_path / "bad.lw").write_text(kernel().replace("x[i]", "x[i + 1]  # [red]\x1b[2J"))
    done = run_cli("compile", "bad.lw", cwd=tmp_path)
    head, line, caret = done.stderr.splitlines()
    assert (done.returncode, head.startswith("bad.lw:3:20: error:")) == (1, True)
    assert line[caret.index("^") :] == "x[i + 1]  # [red]?[2J"


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [(None, [], "No such file"), (kernel().encode("utf-16"), [], "not UTF-8"), (b"", ["--size", "N"], "NAME=VALUE")],
)
def test_wrong_usage_is_one_line(tmp_path, content, flags, message):
    if content is not None:
        (tmp_path / "k.lw").write_bytes(content)
    done = run_cli("compile", tmp_path / "k.lw", *flags)
    assert (done.returncode, message in done.stderr, done.stderr.count("\n")) == (2, True, 1), done.stderr
