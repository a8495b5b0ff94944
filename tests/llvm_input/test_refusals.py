"""LLVM IR that is wrong or past a limit, and the routes by which it could read a file."""

import re

import pytest

import lanewise

EMPTY = "define void @f(ptr %x) {\n  ret void\n}\n"


def function(*lines):
    return EMPTY.replace("  ret", "".join(f"  {line}\n" for line in lines) + "  ret")


USES_G = function("store ptr @g, ptr %x")


def refusal(source):
    with pytest.raises(lanewise.CompileError) as caught:
        lanewise.compile(source, language="llvm", cache=False)
    return caught.value.diagnostics[0]


def doubling(levels):
    calls = "define void @g{0}() {{\n call void @g{1}()\n call void @g{1}()\n ret void }}\n"
    return "declare void @g0()\n" + "".join(calls.format(level + 1, level) for level in range(levels))


FAULTS = [
    (function("%a = add i32 1, %nothing"), "syntax", 2, "undefined value"),
    (function("%a = add i32 %b, 1", "%b = add i32 %a, 1"), "invalid-ir", 3, "dominate"),
    ("define " * 100_000, "syntax", 1, "expected"),
    ("; nothing", "no-kernel", 1, "no function"),
    ("\n@g = global " + "[1 x " * 30_000, "too-deep", 2, "nesting_depth"),
    (
        "%t0 = type {}\n"
        + "".join(f"%t{n + 1} = type {{%t{n}}}\n" for n in range(200))
        + function("%a = alloca %t200"),
        "too-deep",
        None,
        "nesting_depth",
    ),
    (USES_G + "@g = global [100000000 x i32] zeroinitializer", "too-large", 5, "artifact_bytes"),
    (USES_G + "@g = global i8 1, align 1073741824", "too-large", 5, "alignment"),
    (function("store [1000000 x i32] zeroinitializer, ptr %x"), "too-large", 2, "4096"),
    (function("store <100000000 x i8> splat (i8 1), ptr %x"), "unsupported", 2, "lanes"),
    (function("call void @llvm.x86.sse.sfence()"), "unsupported", 2, "llvm.x86.sse.sfence"),
    (doubling(30), "too-many-operations", None, "20000"),
    ("define void @f(ptr %x, ...) {\n ret void }", "unsupported-signature", 1, "`...`"),
    (function("store <2048 x i8> splat (i8 1), ptr %x"), "unsupported", 2, "1024 lanes"),
    (
        'define void @a() {\n call void asm "", ""()\n ret void }\n'
        'define void @_ZN3dsp4waitEv() {\n call void asm "", ""()\n ret void }\n'
        + function("call void @_ZN3dsp4waitEv()"),
        "unsupported",
        5,
        "in `dsp::wait()`, which `f` needs: `asm`",
    ),
    (
        function("%a = load atomic i256, ptr %x seq_cst, align 32", 'fence syncscope("\0") seq_cst'),
        "syntax",
        3,
        "character",
    ),
]


@pytest.mark.parametrize(("source", "code", "line", "words"), FAULTS, ids=range(len(FAULTS)))
def test_a_fault_is_named_and_placed(source, code, line, words):
    found = refusal(source)
    assert (found.code, found.line) == (code, line or found.line), found
    assert words in found.message


def test_llvm_ending_its_process_is_an_error_here():
    broken = function("%a = add i32 %b, 1", "%b = add i32 %a, 1")
    found = refusal(broken + '!llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}\n')
    assert (found.code, found.line) == ("invalid-ir", 3)
    assert "dominate" in found.message


ROUTES = {
    "module asm": ('module asm ".incbin \\22PATH\\22"\n' + EMPTY, "module asm"),
    "escaped module asm": ('module\n asm "\\2e\\69ncbin \\22PATH\\22"\n' + EMPTY, "module asm"),
    "inline asm": (function('call void asm sideeffect ".incbin \\22PATH\\22", ""()'), "asm"),
    "asm goto": (function('callbr void asm ".incbin \\22PATH\\22", ""() to label %on []', "on:"), "callbr"),
    "libraries": (EMPTY + '!llvm.dependent-libraries = !{!0}\n!0 = !{!"PATH"}', "dependent-libraries"),
    "escaped libraries": (EMPTY + '!llvm.dependent\\2Dlibraries = !{!0}\n!0 = !{!"PATH"}', "dependent-libraries"),
    "section": (USES_G + '@g = constant [2 x i8] c"a\\00", section ".deplibs"', "section"),
    "name": ((USES_G + "@g = global i8 0").replace("@g", '@"\\01a\\0A.incbin \\22PATH\\22"'), "incbin"),
    "personality": (
        "declare void @g()\n"
        'define void @f() personality ptr @"a\\0A.incbin \\22PATH\\22" {\n'
        " invoke void @g() to label %a unwind label %b\n"
        "a:\n ret void\nb:\n %e = landingpad { ptr, i32 } cleanup\n ret void }\n"
        'declare i32 @"a\\0A.incbin \\22PATH\\22"(...)',
        "incbin",
    ),
    "module asm after a declaration": ('module asm ".globl a; .incbin \\22PATH\\22"\n' + EMPTY, "module asm"),
}


@pytest.fixture
def canary(tmp_path):
    (path := tmp_path / "canary.txt").write_text("the canary sings\n")
    return str(path)


@pytest.mark.parametrize("route", ROUTES)
def test_a_route_to_a_file_is_refused(route, canary):
    source, words = ROUTES[route]
    found = refusal(source.replace("PATH", canary))
    assert found.code == "unsupported"
    assert words in found.message and "sings" not in found.message


@pytest.mark.parametrize("route", ["inline asm", "asm goto", "section", "name", "personality"])
def test_a_route_that_the_entry_does_not_reach_is_dropped(route, canary):
    source = ROUTES[route][0].replace("PATH", canary) + "\n" + EMPTY.replace("@f", "@kernel")
    emit = ["library", "object", "asm", "llvm"]
    result = lanewise.compile(source, language="llvm", entry="kernel", emit=emit, cache=False)
    assert not any(re.search(rb"canary|incbin|deplibs", artifact.content) for artifact in result.artifacts)


def test_module_asm_is_dropped_unless_the_entry_needs_it():
    assembly = 'module asm ".globl spin"\nmodule asm "spin:\\09call f; ret"\ndeclare void @spin()\n'
    neighbour = function("call void @spin()").replace("@f", "@wait")
    source = assembly + neighbour + EMPTY + "!llvm.linker.options = !{}"
    result = lanewise.compile(source, language="llvm", entry="f", emit=["library", "asm", "llvm"], cache=False)
    assert not any(b"spin" in artifact.content for artifact in result.artifacts)
    found = refusal(assembly + EMPTY + neighbour)
    assert (found.code, found.line) == ("unsupported", 1)
    assert "`wait` needs `spin`" in found.message
    assert ".init_array" in refusal('module asm ".section .init_array; .quad f"\n' + EMPTY).message


def test_other_mentions_of_a_file_are_dropped(canary):
    source = f"""source_filename = "{canary}"
    define void @f(ptr %x) "sample-profile"="{canary}" "probe-stack"="{canary}" !dbg !3 {{
      store i8 1, ptr %x, !dbg !4, !made.up !5
      ret void
    }}
    !llvm.dbg.cu = !{{!0}}
    !llvm.ident = !{{!5}}
    !llvm.module.flags = !{{!2}}
    !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
    !1 = !DIFile(filename: "{canary}", directory: "")
    !2 = !{{i32 2, !"Debug Info Version", i32 3}}
    !3 = distinct !DISubprogram(name: "f", file: !1, type: !DISubroutineType(types: !{{}}),
                                spFlags: DISPFlagDefinition, unit: !0)
    !4 = !DILocation(line: 1, scope: !3)
    !5 = !{{!"{canary}"}}
    """
    result = lanewise.compile(source, language="llvm", emit=["library", "object", "asm", "llvm"], cache=False)
    assert not any(b"canary" in artifact.content for artifact in result.artifacts)
