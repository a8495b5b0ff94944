"""The gate on IR from C, C++ and Rust."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from lanewise_service.cli import main
from lanewise_service.gate.llvm import open_llvm
from lanewise_service.gate.reports import FORMATS
from support.gate import V3, places, write
from support.llvm import RUST
from support.tools import need

CPP = """namespace dsp {
void scale(float a, const float *__restrict x, float *__restrict y, long n) {
    for (long i = 1; i < n; i++)
        y[i] += a * x[i];
}
void pause() { __asm__ volatile("nop"); }
}
"""
WORSE = CPP.replace("a * x[i]", "a * y[i - 1]")
ARGUMENTS = ("build/dsp.ll", "-t", V3)


def build(text, *flags, name="src/dsp.cpp"):
    write(name, text)
    Path("build").mkdir(exist_ok=True)
    command = [need("clang-22"), *(flags or ("-O1", "-g")), "-S", "-emit-llvm", f"../{name}", "-o", "dsp.ll"]
    subprocess.run(command, cwd="build", check=True, timeout=60)
    return Path("build/dsp.ll").read_text()


def test_every_report_names_the_source_and_the_function(gate):
    build(CPP)
    gate.record(*ARGUMENTS)
    build("\ufeff// größe\r\n" + WORSE.replace("\n", "\r\n"))
    run = gate(*ARGUMENTS, *(f"--report={name}={name}.out" for name in FORMATS))
    assert run.status == 1
    assert run.out.startswith("src/dsp.cpp:4: regression: vectorize `i` is no longer applied (dsp::scale(float, ")
    for name in FORMATS:
        text = Path(f"{name}.out").read_text()
        assert all(each in text for each in ("src/dsp.cpp", "dsp::scale(float", "for (long i = 1; i ")), name
        assert "_ZN3dsp" not in text


@pytest.mark.parametrize("flags", ["-O2 -g", "-O2", "-O0 -g"])
def test_a_loop_that_loses_its_vectors_is_not_taken_for_their_remainder(gate, flags):
    text = CPP.replace("__restrict", "") if "-O2" in flags else CPP  # then clang keeps an unrolled scalar copy too
    build(text, *flags.split())
    gate.record(*ARGUMENTS)
    build(text.replace("a * x[i]", "a * y[i - 1]"), *flags.split())
    (finding,) = gate.findings(*ARGUMENTS)
    assert (finding["code"], finding["file"]) == ("missed", "src/dsp.cpp" if "-g" in flags else "build/dsp.ll")


@pytest.mark.parametrize("level", ["-O0", "-O1"])
def test_loops_of_several_blocks_are_followed_when_they_change_places(gate, level):
    loops = [
        "for (long i = 0; i < n; i++) if (c[i]) c[i] += 3;",
        "for (long i = 0; i < n; i++) if (c[i]) y[i] += 1;",
        "for (long i = 0; i < n; i++) if (c[i]) g(i);",
    ]
    text = "void g(long);\nvoid f(char *restrict c, double *restrict y, long n) {{\n{}\n{}\n{}\n}}"
    build(text.format(*loops), level, "-g", name="dsp.c")
    gate.record(*ARGUMENTS)
    build(text.format(*reversed(loops)), level, "-g", name="dsp.c")
    assert gate.findings(*ARGUMENTS, verdict=None) == []
    build(text.format(loops[2], loops[1].replace("+= 1", "+= y[i - 1]"), loops[0]), level, "-g", name="dsp.c")
    assert places(gate.findings(*ARGUMENTS)) == {("missed", 4)}


def test_a_refused_function_is_recorded_and_one_that_becomes_refused_fails(gate):
    build(CPP)
    run = gate(*ARGUMENTS, "--update")
    assert "src/dsp.cpp:6: note: the kernel `dsp::pause()` is refused" in run.out
    recorded = json.loads(Path("lanewise-baseline.json").read_text())["files"]["build/dsp.ll"]
    assert recorded["dsp::pause()"][V3]["error"] == "unsupported"
    assert gate.findings(*ARGUMENTS, verdict=None) == []
    build(CPP.replace("y[i] += a * x[i];", '__asm__ volatile("nop");'))
    assert places(gate.findings(*ARGUMENTS)) == {("does-not-compile", 4)}
    build(CPP.replace("void pause", "// "))
    assert [each["code"] for each in gate.findings(*ARGUMENTS, verdict=None)] == ["removed"]
    write("build/dsp.ll", build(CPP).replace("fmuladd.f32(float %", "fmuladd.f32(float %no"))
    assert gate(*ARGUMENTS, "--update").status == 1


def test_include_and_exclude_pick_functions(gate):
    build(CPP)
    gate.record(*ARGUMENTS)
    build(WORSE)
    for pattern in ("dsp::scale", "*::sc*", "dsp::scale(float, float const*, float*, long)"):
        assert gate(*ARGUMENTS, "--include", pattern).status == 1
        assert gate(*ARGUMENTS, "--exclude", pattern).status == 0
    assert gate(*ARGUMENTS, "--include", "dsp::*", "--exclude", "*").status == 0
    assert "'dsp::scael' of `include` fits no kernel" in gate(*ARGUMENTS, "--include", "dsp::scael").err
    gate.record(*ARGUMENTS, "--include", "dsp::pause")
    assert gate(*ARGUMENTS).status == 1  # what was left out was left alone
    write("pyproject.toml", f'[tool.lanewise]\nfiles = ["build"]\ntargets = ["{V3}"]\nexclude = ["dsp::scale"]\n')
    gate.record()
    assert "scale" not in Path("lanewise-baseline.json").read_text()


def test_an_edit_changes_what_is_compiled_for_its_own_function_only(gate):
    def sources(text):
        texts = open_llvm(build(text, name="dsp.c"), Path("build/dsp.ll"))
        return {name: each.source for each in texts for name in each.kernels}

    function = 'void {}(int *x, long n) {{\n assert(n > 1); puts("{}");\n for (long i = 0; i < n; i++) x[i] *= 3;\n}}\n'
    text = "#include <assert.h>\n#include <stdio.h>\n" + "".join(function.format(name, name) for name in "abc")
    before, after = sources(text), sources(text.replace('puts("a");', 'puts("new");\n*(float *)x = getchar();'))
    assert [name for name in "abc" if before[name] != after[name]] == ["a"]
    assert "!DI" not in before["a"]


def test_a_file_of_data_and_a_name_that_is_not_ascii_block_nothing(gate):
    write("build/data.ll", build("int table[4] = {1};", name="data.c"))
    build("void größe(int *x) { *x = 1; }\nvoid size(int *x) { *x = 1; }", name="dsp.c")
    gate.record("build", "-t", V3)
    build("int table[4];", name="dsp.c")
    assert [(each["code"], each["kernel"]) for each in gate.findings("build", "-t", V3)] == [("vanished", "size")]


def test_a_loop_that_keeps_its_lanes_fails_if_it_gets_much_slower(gate):
    build(CPP)
    gate.record(*ARGUMENTS)
    build(CPP.replace("a * x[i]", "a * x[i] + 1"))
    assert gate.findings(*ARGUMENTS) == []
    build(CPP.replace("a * x[i]", "__builtin_expf(a / x[i])"))
    assert places(gate.findings(*ARGUMENTS)) == {("slower", 3)}


def test_only_a_source_file_is_quoted(gate):
    write("notes.txt", "the canary sings\n" * 9)
    write("build/dsp.ll", build(CPP).replace("src/dsp.cpp", "notes.txt"))
    run = gate(*ARGUMENTS, "--update")
    assert "notes.txt:6" in run.out and "sings" not in run.out


def test_a_rust_hash_is_no_part_of_a_name_and_a_loop_is_at_the_users_line(gate):
    source = RUST.with_suffix(".ll").read_text()
    shutil.copy(RUST, RUST.name)
    write("k.ll", source)
    gate.record("k.ll", "-t", V3)
    recorded = Path("lanewise-baseline.json").read_text()
    assert list(json.loads(recorded)["files"]["k.ll"]) == [
        f"kernels::{each}" for each in ("add", "pairs", "same_total", "total")
    ]
    write("k.ll", rehashed := re.sub(r"17h([0-9a-f]{16})E", lambda found: f"17h{found[1][::-1]}E", source))
    assert gate.findings("k.ll", "-t", V3, "--update", verdict=None) == []
    assert Path("lanewise-baseline.json").read_text() == recorded
    write("k.ll", rehashed.replace("xor i32", "udiv i32"))
    finding = gate.findings("k.ll", "-t", V3)[0]
    assert (finding["file"], finding["source"].strip()) == (RUST.name, "x.iter().fold(0, |sum, v| sum ^ v)")


def test_a_baseline_that_has_symbols_and_remainders_still_holds(gate):
    symbol = "_ZN3dsp5scaleEfPKfPfl"
    records = [
        {"id": f"{symbol}/{path}:vectorize", "kind": "vectorize", "subject": "9", **rest}
        for path, rest in (
            ("loop", {"outcome": "missed", "code": "scalar-remainder"}),
            ("loop#2", {"outcome": "applied", "code": "already-vectorized", "width": 4}),
        )
    ]
    entry = {"decisions": records, "loops": [{"path": "loop"}, {"path": "loop#2"}]}
    write("lanewise-baseline.json", json.dumps({"format": 1, "files": {"build/dsp.ll": {symbol: {V3: entry}}}}))
    build(CPP, "-O2", "-g")
    assert [each["code"] for each in gate.findings(*ARGUMENTS, verdict=None)] == ["refused"]
    build(WORSE, "-O2", "-g")
    assert places(gate.findings(*ARGUMENTS)) == {("missed", 3)}


def test_the_standard_librarys_functions_are_no_kernels_and_so_cannot_vanish(gate):
    def rust(*path):
        return "_ZN" + "".join(f"{len(each)}{each}" for each in path) + "17h0123456789abcdefE"

    def method(type_, trait):
        return rust(f"_$LT${type_}$u20$as$u20${trait}$GT$", "run")

    own = ["_ZN4core5scaleEv", method("alloc..vec..Vec", "dsp..Run"), method("dsp..Gain", "core..ops..Add")]
    library = ["_ZSt3maxIfERKT_S2_S2_", rust("hashbrown", "grow"), "_RNvCsfLfy6EI15iL_4core4sort"]
    library += [method("alloc..vec..Vec", "core..clone..Clone"), method("T", "alloc..slice..Join")]
    write("k.ll", "".join(f'define void @"{name}"() {{\n ret void\n}}\n' for name in own + library))
    recorded = {name: {V3: {}} for name in own + library}
    write("lanewise-baseline.json", json.dumps({"format": 1, "files": {"k.ll": recorded}}))
    assert [each["code"] for each in gate.findings("k.ll", "-t", V3, verdict=None)] == ["removed"] * len(library)


def test_a_baseline_that_gives_the_loops_of_two_functions_one_path_still_holds(gate):
    helper = "static __attribute__((noinline)) void {}({} *y, long n) {{ for (long i = 1; i < n; i++) y[i] *= 3; }}\n"
    text = helper.format("b", "double") + helper.format("a", "short")
    text += "void f(short *x, double *y, long n) { a(x, n); b(y, n); }"
    applied = {"kind": "vectorize", "subject": "6", "outcome": "applied", "code": "llvm-vectorizer"}
    records = [{"id": f"{name}/loop:vectorize", **applied, "width": width} for name, width in (("a", 16), ("b", 4))]
    entry = {"decisions": records, "loops": [{"path": "loop"}]}
    write("lanewise-baseline.json", json.dumps({"format": 1, "files": {"build/dsp.ll": {"f": {V3: entry}}}}))
    build(text, name="dsp.c")
    assert gate.findings(*ARGUMENTS, verdict=None) == []
    build(text.replace("*= 3", "*= y[i - 1]", 1), name="dsp.c")
    assert places(gate.findings(*ARGUMENTS)) == {("missed", 1)}


@pytest.mark.parametrize(("name", "tool"), [("my dsp.c", "clang"), ("dsp.cpp", "clang++"), ("dsp.rs", "rustc")])
def test_a_source_file_gets_the_command_that_makes_its_ir(gate, capsys, name, tool):
    write(name, "void twice(int *x, long n) { for (long i = 0; i < n; i++) x[i] *= 2; }")
    run = gate(name, "-t", V3, "--update")
    with mock.patch.object(sys, "argv", ["lanewise", "compile", name]), pytest.raises(SystemExit):
        main()
    assert (run.status, run.err) == (2, capsys.readouterr().err)
    command = shlex.split(run.err.splitlines()[-1])
    assert command[0] == tool
    if tool != "rustc":
        subprocess.run([need("clang-22"), *command[1:]], check=True, timeout=60)
        gate.record(command[-1], "-t", V3)
        assert "llvm-vectorizer" in Path("lanewise-baseline.json").read_text()
