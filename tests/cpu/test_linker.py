"""Libraries from Lanewise's own linker, as the system's loader and tools see them."""

import ctypes
import re

import numpy as np
import pytest
from llvmlite import binding
from support.llvm import clang
from support.tools import need, run

import lanewise
from lanewise.codegen.llvm import codegen, cross
from lanewise.codegen.llvm.link import link, link_foreign
from lanewise.codegen.llvm.targets import TARGETS, host, variants
from lanewise.runtime import host_callable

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


@pytest.mark.parametrize("target", ["cpu", "cpu:x86-64-multi", "cpu:aarch64", "mlir"])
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
    (tmp_path / "libwaves.so").write_bytes(link(object_file, "libwaves.so"))
    assert_runs(tmp_path / "libwaves.so", result)


def test_a_relocation_that_it_lacks_stops_the_link():
    target = TARGETS["x86-64-v2"]
    with pytest.raises(RuntimeError, match="relocation of type 11"):
        link(codegen.assemble(".intel_syntax noprefix\nhere: mov rax, offset here\n", target), "libk.so")


@pytest.mark.parametrize(
    ("assembly", "words"),
    [
        ("mov rax, [rip + stdout]", "takes stdout to be in the library"),
        (".section .rodata\nhere: .quad here", ".rodata is read-only"),
        (".data\nhere: .long here", "relocation of type 10"),
        ('here: ret\n.section .init_array, "aw"\n.quad here', "functions for the loader to run"),
    ],
)
def test_a_users_code_that_cannot_be_moved_is_refused(assembly, words):
    object_file = codegen.assemble(f".intel_syntax noprefix\n{assembly}\n", TARGETS["x86-64-v2"])
    with pytest.raises(lanewise.CompileError, match=f"not position-independent.*{words}"):
        link_foreign(object_file, "libk.so")


# Each term of the sum needs something else of a linker.
FOREIGN = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>
extern int absent __attribute__((weak)), theirs[];
extern void *__dso_handle;
int common_a, common_b[3] __attribute__((aligned(64))), exported = 1;
__attribute__((visibility("hidden"))) char zeros[50000000] __attribute__((aligned(16384)));
__attribute__((visibility("hidden"))) short narrow[9] = {[7] = 20};
static int own(const char *text) { return 300; }
int (*const functions[])(const char *) = {own, atoi};
int *const pointers[] = {&exported, &theirs[2]};
static _Unwind_Reason_Code count(struct _Unwind_Context *context, void *frames) { return ++*(int *)frames, 0; }
int shadowed(void) { return 6000000; }
int sum(int first) {
    int frames = 0;
    _Unwind_Backtrace(count, &frames);
    volatile long addresses[] = {(long)zeros, (long)common_b, (long)&__dso_handle};
    if (frames < 3 || &absent || !stdout || addresses[0] % 16384 || addresses[1] % 64 || !addresses[2]) return -1;
    common_a = 7, memset(common_b, 0, sizeof common_b), zeros[49999999 - first] = 1;
    return *pointers[first] + narrow[7] + functions[first]("") + functions[first + 1]("4000") + *pointers[first + 1]
        + 100000 * common_a + shadowed() + zeros[first];
}
"""
USER = """
#include <stdio.h>
int theirs[] = {0, 0, 50000}, sum(int);
int shadowed(void) { return 0; }
int main(void) { printf("%d", sum(0)); }
"""


@pytest.mark.parametrize("cpu", ["x86_64", "aarch64"])
def test_another_compilers_object_links_and_runs(tmp_path, cpu):
    (tmp_path / "sum.c").write_text(FOREIGN)
    (tmp_path / "main.c").write_text(USER)
    flags = ("-O1", "-g", "-fPIC", "-fcommon", "-fno-inline", "-ffunction-sections", "-fdata-sections")
    run(need("clang-22"), f"--target={cpu}-linux-gnu", *flags, "-c", "sum.c", cwd=tmp_path)
    library = link_foreign((tmp_path / "sum.o").read_bytes(), "libsum.so", ["libgcc_s.so.1"])
    (tmp_path / "libsum.so").write_bytes(library)
    run(need(f"{cpu}-linux-gnu-gcc"), "main.c", "-L.", "-lsum", "-Wl,-rpath,$ORIGIN,--fatal-warnings", cwd=tmp_path)
    emulator = [need("qemu-aarch64"), "-L", "/usr/aarch64-linux-gnu"] if cpu == "aarch64" else []
    assert run(*emulator, tmp_path / "a.out") == "6754321"
    assert len(library) < 100_000
    exports = set(run(need("nm"), "--dynamic", "--defined-only", "-j", tmp_path / "libsum.so").split())
    assert exports == {"common_a", "common_b", "exported", "functions", "pointers", "shadowed", "sum"}


@pytest.mark.parametrize("name", ["x86-64-v3", "x86-64-multi", "x86-64-windows"])
def test_a_host_of_another_architecture_makes_the_same_object(name):
    result = lanewise.compile(SOURCE, target=f"cpu:{name}", emit=["asm", "object"])
    assert cross.assemble(result.artifact("asm").decode(), variants(name)[-1]) == result.artifact("object")


@pytest.mark.parametrize("target", ["cpu:sapphirerapids", "cpu:x86-64-windows", "cpu:aarch64-dotprod", "mlir:znver4"])
def test_the_ir_has_no_assembly_at_which_a_host_of_another_architecture_would_abort(target):
    source = (
        "def dot(x: u8[N], y: i8[N], out: i32[1]):\n    for i in range(N):\n        out[0] += i32(x[i]) * i32(y[i])\n"
    )
    assert not re.search(rb"\sasm\s", lanewise.compile(source, target=target, emit=["llvm"]).artifact("llvm"))


UNLOADS = """
#include <dlfcn.h>
int main(void) {
    void *library = dlopen("./libf.so", RTLD_NOW);
    return !library || ((int (*)(void))dlsym(library, "f"))() || dlclose(library);
}
"""
AT_THE_END = {
    "c": '#include <stdlib.h>\nvoid bye(void) { printf("bye"); } int f(void) { return atexit(bye); }',
    "c++": 'struct S { ~S() { printf("bye"); } }; extern "C" int f() { static S s; return 0; }',
}


@pytest.mark.filterwarnings("ignore::lanewise.CompileWarning")
@pytest.mark.parametrize("language", AT_THE_END)
def test_what_it_registers_runs_at_the_end_even_after_dlclose(tmp_path, language):
    source = clang(f"#include <stdio.h>\n{AT_THE_END[language]}", "-O1", language=language)
    saved(tmp_path, source, language="llvm", entry="f")
    (library,) = tmp_path.glob("*.so")
    library.rename(tmp_path / "libf.so")
    (tmp_path / "main.c").write_text(UNLOADS)
    run(need("gcc"), "main.c", cwd=tmp_path)
    assert run(tmp_path / "a.out", cwd=tmp_path) == "bye"
