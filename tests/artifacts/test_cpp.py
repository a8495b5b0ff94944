"""The `cpp` artifact, built by real compilers and compared with the interpreter."""

import os
import re
from dataclasses import replace
from pathlib import Path

import pytest
from support.agree import agree
from support.corpus import CORPUS, check_corpus_kernel
from support.cpp import Builder, cpp_of
from support.random_kernels import check_random_kernel, numbered_case
from support.tools import need, run

import lanewise
from lanewise.analysis import costs
from lanewise.codegen.llvm.targets import TARGETS

EXAMPLES = int(os.environ.get("LANEWISE_TEST_EXAMPLES", 12))
FIRST = 1000 * int(os.environ.get("LANEWISE_TEST_SEED", 0))
WINDOWS_HEADERS = "limits malloc.h math.h memory new omp.h stdlib.h string.h type_traits utility"
STRICT = ("-pedantic-errors", "-Werror=vla")

SUMS = """
def sums(x: i32[N], w: f32[N], out: i64[2], flags: bool[N], on: bool):
    total = 0
    best = f32(-inf)
    at = 0
    for i in range(N):
        total += x[i]
        flags[i] = on and not flags[i]
        if w[i] > best:
            best = w[i]
            at = i
    out[0], out[1] = total, at
"""
COLUMNS = """
def columns(x: f32[R, C], out: f32[C]):
    for c in range(C):
        total = 0.0
        for r in range(R):
            total += x[r, c]
        out[c] = total
"""


@pytest.fixture
def as_if_large(monkeypatch):
    """Makes small sizes take the paths of large ones: threads, cache blocks and streaming stores."""
    monkeypatch.setattr(costs, "THREAD_WORK", 0)
    for name, target in TARGETS.items():
        monkeypatch.setitem(TARGETS, name, replace(target, machine=replace(target.machine, l1=2048, l2=4096, l3=256)))


@pytest.mark.usefixtures("as_if_large")
@pytest.mark.parametrize(
    ("offset", "form", "target", "command"),
    [
        (0, "gcc", "cpu", ("g++", "-O1", "-march=native")),
        (1, "msvc", "cpu", ("g++", "-O1", *STRICT)),
        (2, "clang", "cpu:x86-64-v4", ("clang++", "-O1")),  # a plan for any CPU runs on any other
    ],
)
def test_random_kernels(tmp_path, offset, form, target, command):
    builder, numbers = Builder(tmp_path, *command), range(FIRST + offset, FIRST + 3 * EXAMPLES, 3)
    cases = [(numbered_case(number), {"symbol": f"case{number}", "cxx_compiler": form}) for number in numbers]
    builder.build(*(cpp_of(case.source, target, math=case.math, **options) for case, options in cases))
    for case, options in cases:
        check_random_kernel(case, target, options=options, emit=["cpp"], load=builder.load)


@pytest.mark.parametrize(("form", "flags"), [("gcc", ("-march=native",)), ("msvc", STRICT)])
def test_corners_of_the_language(tmp_path, form, flags):
    builder = Builder(tmp_path, "g++", "-O1", *flags)
    names = ("conversions", "float_corners", "integer_corners", "embedding_bag", "edit_distance", "grey_from_rgb")
    builder.build(*(cpp_of(CORPUS[name], cxx_compiler=form) for name in names))
    for name in names:
        check_corpus_kernel(name, "cpu", options={"cxx_compiler": form}, emit=["cpp"], load=builder.load)


def storages(result):
    return {decision.details["storage"] for decision in result.decisions if decision.kind == "reduction"}


@pytest.mark.parametrize("form", ["gcc", "clang", "clang-cl", "icx", "msvc"])
def test_partials_are_stored_as_the_decision_says(form):
    result = lanewise.compile(SUMS, emit=["cpp"], options={"cxx_compiler": form})
    text = result.artifact("cpp").decode()
    assert storages(result) == {"heap" if form == "msvc" else "vla"}
    assert ("std::make_unique<int64_t[]>(omp_get_max_threads())" in text) == (form == "msvc")
    assert ("int64_t partials[omp_get_max_threads()];" in text) == (form != "msvc")
    assert "_MSC_VER" not in text


def test_a_row_of_partials_for_each_thread_is_too_large_for_the_stack():
    result = lanewise.compile(COLUMNS, emit=["cpp"])
    assert storages(result) == {"heap"}
    assert "lw_heap<double> partials" in result.artifact("cpp").decode()


@pytest.mark.usefixtures("as_if_large")
@pytest.mark.parametrize("form", ["gcc", "msvc"])
def test_partials_fit_any_number_of_threads(tmp_path, form):
    builder, sizes = Builder(tmp_path, "g++", "-O1", "-fstack-protector-all"), [{"N": 0}, {"N": 5}, {"N": 3001}]

    def load(result):
        kernel = builder.load(result)
        builder.library(result).omp_set_num_threads(67)
        return kernel

    agree(SUMS, options={"cxx_compiler": form}, sizes=sizes, emit=["cpp"], load=load)


def test_the_msvc_form_has_no_extensions_and_only_openmp_2():
    directive = r"parallel num_threads\(.*\)|critical\(\w+\)|atomic"
    for source in (*CORPUS.values(), SUMS):
        text = cpp_of(source, cxx_compiler="msvc")
        assert set(re.findall(r"\b__\w+|\basm\b|\btypeof\b|\b_mm\w+", text)) == {"__declspec"}
        assert all(re.fullmatch(f"omp (?:{directive})", line) for line in re.findall("#pragma (.*)", text))


@pytest.mark.parametrize(("form", "flags"), [("msvc", ["-Werror=vla", "-Werror=gnu"]), ("clang-cl", [])])
def test_clang_in_msvc_mode_builds_and_exports_it(tmp_path, form, flags):
    """Microsoft's headers are not to be had here, so a few declarations stand in for them."""
    texts = [cpp_of(source, cxx_compiler=form) for source in (SUMS, CORPUS["layer_norm"], CORPUS["conversions"])]
    stand_ins = Path(__file__).with_name("windows_headers.hpp").read_text()
    for header in WINDOWS_HEADERS.split():
        (tmp_path / header).write_text('#include "all.hpp"\n')
    (tmp_path / "all.hpp").write_text(stand_ins)
    for at, text in enumerate(texts):
        (tmp_path / f"kernel{at}.cpp").write_text(text)
    command = [need("clang"), "--driver-mode=cl", "--target=x86_64-pc-windows-msvc", "/std:c++17", "/EHsc", "/openmp"]
    run(*command, "/arch:AVX2", "/I.", *flags, "/c", *(f"kernel{at}.cpp" for at in range(3)), cwd=tmp_path)
    assert b"/EXPORT:sums" in (tmp_path / "kernel0.obj").read_bytes()


def test_it_builds_for_avx_512_and_matches_its_header(tmp_path):
    result = lanewise.compile(SUMS, target="cpu:x86-64-v4", emit=["cpp", "header"], options={"threads": False})
    result.save(tmp_path)
    assert b"omp" not in result.artifact("cpp").replace(b"compil", b"")
    warnings = ("-Wall", "-Wno-unused", "-Werror")
    run(need("g++"), "-std=c++17", "-march=x86-64-v4", *warnings, "-include", "sums.h", "-c", "sums.cpp", cwd=tmp_path)


def test_users_names_clash_with_nothing(tmp_path):
    source = """
def EXIT_FAILURE(f32x8: f32[RAND_MAX], M_PI: f32[RAND_MAX], std: f32, größe: f32[1], linux: i32, FP_NAN: f32):
    partials = 0.0
    for thread in range(RAND_MAX):
        NULL = sqrt(abs(f32x8[thread])) * std
        M_PI[thread] = NULL + linux + FP_NAN
        partials += f32x8[thread]
    größe[0] = partials
"""
    agree(source, emit=["cpp"], load=Builder(tmp_path, "g++").load)
