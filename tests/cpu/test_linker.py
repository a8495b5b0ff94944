"""Libraries from Lanewise's own linker, as the system's loader and tools see them."""

import ctypes
import platform
import re

import numpy as np
import pytest
from llvmlite import binding
from support.tools import need, run

import lanewise
from lanewise.codegen.llvm import codegen
from lanewise.codegen.llvm.link import link
from lanewise.codegen.llvm.targets import TARGETS, host
from lanewise.runtime import host_callable

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="lld links for other CPUs")

# It has constants, a team, the heap and a cold routine.
SOURCE = "def waves(x: f32[N], out: f32[1]):\n    for i in range(N):\n        out[0] += sin(x[i])\n"
MAIN = """
#include <stdio.h>
#include "waves.h"
int main(void) {
    float x[3] = {0, 1e10f, 1}, out = 0;
    int status = waves(x, &out, 3);
    printf("%d %.4f", status, out);
}
"""
PLAIN = "def plain(x: i32[N]):\n    for i in range(1, N):\n        x[i] += x[i - 1]\n"


def saved(folder, source=SOURCE, **request):
    result = lanewise.compile(source, cache=False, **request)
    result.save(folder)
    return result, folder / f"lib{result.symbol}.so"


def assert_runs(library, result):
    x, out = np.float32([1e10, *range(100_000)]), np.zeros(1, np.float32)
    host_callable(ctypes.CDLL(str(library)), result.symbol, result.signature)(x, out)
    assert out[0] == pytest.approx(np.sin(x.astype(np.float64)).sum(), abs=1e-2)


@pytest.mark.parametrize("target", ["cpu", "cpu:x86-64-multi", "mlir"])
@pytest.mark.parametrize("source", [SOURCE, PLAIN], ids=["with imports", "without"])
def test_the_layout_is_sound_and_hardened(tmp_path, target, source):
    result, library = saved(tmp_path, source, target=target)
    listed = run("sh", "-c", f'{need("readelf")} --wide --all --debug-dump=frames --lint "$0" 2>&1', library)
    assert not re.search("warning|error|TEXTREL", listed, re.IGNORECASE)
    rights = re.findall(r"^ +(LOAD|GNU_STACK|GNU_RELRO) .* (R[ W][ E]) ", listed, re.MULTILINE)
    assert {("GNU_STACK", "RW "), ("GNU_RELRO", "R  ")} <= set(rights) and ("LOAD", "RWE") not in rights
    assert re.findall(r"SONAME.*\[(.*)\]", listed) == [library.name]
    assert run(need("nm"), "--dynamic", "--defined-only", library).split()[1:] == ["T", result.symbol]


def test_a_c_program_links_against_it(tmp_path):
    saved(tmp_path)
    (tmp_path / "main.c").write_text(MAIN)
    run(need("gcc"), "main.c", "-L.", "-lwaves", "-Wl,-rpath,$ORIGIN", "-Wl,--fatal-warnings", cwd=tmp_path)
    assert run(tmp_path / "a.out") == f"0 {np.sin(1e10) + np.sin(1):.4f}"


@pytest.mark.parametrize("target", ["cpu", "mlir"])
def test_it_runs_once_stripped(tmp_path, target):
    result, library = saved(tmp_path, target=target)
    run(need("strip"), library)
    assert_runs(library, result)


def test_the_bytes_repeat_whatever_was_compiled_before():
    first = lanewise.compile(SOURCE, cache=False).artifact("library")
    lanewise.compile(SOURCE.replace("sin", "cos"), target="cpu:x86-64-v2", cache=False)
    assert lanewise.compile(SOURCE, cache=False).artifact("library") == first


def test_the_llvm_artifact_holds_its_support_code(tmp_path):
    result, target = lanewise.compile(SOURCE, emit=["llvm"], cache=False), TARGETS[host()]
    with binding.parse_assembly(result.artifact("llvm").decode()) as module:
        object_file = codegen.target_machine(target.triple, target.cpu).emit_object(module)
    (tmp_path / "libwaves.so").write_bytes(link(object_file, "libwaves.so", target))
    assert_runs(tmp_path / "libwaves.so", result)


def test_a_relocation_that_it_lacks_stops_the_link():
    target = TARGETS[host()]
    with pytest.raises(RuntimeError, match="relocation of type 11"):
        link(codegen.assemble(".intel_syntax noprefix\nhere: mov rax, offset here\n", target), "libk.so", target)
