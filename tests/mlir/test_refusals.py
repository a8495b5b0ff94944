"""MLIR that is wrong, unsupported, or past a limit, and the routes by which it could read a file."""

import pytest
from lanewise_mlir.frontend import parse
from support.mlir_input import refusal

import lanewise
from lanewise.limits import Limits

HEAD = "func.func @f(%x: memref<8xf32>, %n: index) {\n  %c = arith.constant 1.0 : f32\n"
STEPPED = "memref<2xf32, strided<[?]>>"


def function(*lines):
    return HEAD + "".join(f"  {line}\n" for line in lines) + "  return\n}\n"


def calls(levels, each):
    def body(level):
        return f"func.call @f{level - 1}(%x) : (memref<8xf32>) -> ()\n" * each if level else ""

    return "".join(f"func.func @f{n}(%x: memref<8xf32>) {{\n{body(n)} return }}\n" for n in range(levels))


FAULTS = [
    (function("%v = arith.addf %c, %nothing : f32"), "syntax", 3, "undeclared"),
    (function("%v = vector.load %x[%n] : memref<8xf32>, vector<4xf32>"), "unsupported-operation", 3, "`vector.load`"),
    (function("%v:2 = arith.mului_extended %n, %n : index"), "unsupported-operation", 3, "`arith.mului_extended`"),
    (function('"made.up"() : () -> ()'), "unsupported-operation", 3, "`made.up`"),
    (function("%v = stablehlo.add %c, %c : f32"), "unsupported-operation", 3, "stablehlo.add"),
    (function("%v = arith.constant 1 : i4"), "unsupported-type", 3, "`i4`"),
    (function("%i = arith.constant 8 : index", "memref.store %c, %x[%i] : memref<8xf32>"), "out-of-bounds", 4, "x[8]"),
    (
        function(
            f"%v = memref.subview %x[0] [2] [%n] : memref<8xf32> to {STEPPED}", f"memref.store %c, %v[%n] : {STEPPED}"
        ),
        "unsupported-operation",
        3,
        "`memref.subview` with a stride",
    ),
    ("func.func private @g()\n" + function("func.call @g() : () -> ()"), "unsupported-operation", 4, "@g"),
    (function("func.call @f(%x, %n) : (memref<8xf32>, index) -> ()"), "recursion", 1, "itself"),
    ("func.func @f(%x: tensor<*xf32>) { return }", "unsupported-type", 1, "tensor<*xf32>"),
    ("func.func @f(%n: index) { return }", "no-kernel", 1, "no buffer"),
    ("", "no-kernel", 1, "func.func"),
    ("\n#a = " + "[" * 30_000, "too-deep", 2, "nesting_depth"),
    ("#a0 = []\n" + "".join(f"#a{n + 1} = [#a{n}]\n" for n in range(30_000)), "too-deep", 101, "nesting_depth"),
    ("#a0 = []\n" + "".join(f"#a{n + 1} = [#a{n}, #a{n}]\n" for n in range(60)), "source-too-large", None, "aliases"),
    ("#m = affine_map<(i) -> (" + "-" * 100_000 + "i)>", "too-deep", 1, "limit"),
    (calls(40, 2), "too-many-operations", None, "20000"),
    (calls(2000, 1), "too-deep", None, "nesting_depth"),
    ("module {\n" + function() + "\n", "syntax", 1, "`{` is never closed"),
    (function("memref.store %c, %x[%n) : memref<8xf32>"), "syntax", 3, "the `[` on line 3 is still open"),
    (function() + "{-# dialect_resources: {", "syntax", 5, "never closed"),
    (function() + "func.fnuc @g() { return }", "unsupported-operation", 5, "func.fnuc"),
    ("\ndef f(x: f32[N]):\n    x[0] = 1", "syntax", 2, "expected an operation"),
    ("\nllvm.func @f() { llvm.return }", "no-kernel", 2, "`llvm.func`"),
    # To MLIR, `//` starts no comment inside another tool's attribute.
    (function("%v = arith.addf %c, %c {a = #x.y<//>, b = " + "[" * 30_000 + "\n>} : f32 : f32"), "syntax", 4, ""),
    (function().replace("@f", r'@"a\FF"'), "syntax", 1, "UTF-8"),
    (function(f"%t = tensor.empty() : tensor<{1 << 62}x6xf32>"), "unsupported-type", 3, "tensor<"),
    (
        function("%t = tensor.empty(%n) : !t", "%a = arith.constant 1 : index", "%d = tensor.dim %t, %a : !t").replace(
            "!t", "tensor<?xf32>"
        ),
        "unsupported-operation",
        5,
        "below the rank",
    ),
    (function("// \0"), "syntax", 3, "character"),
    (function("\N{NO-BREAK SPACE}%v = arith.addf %c, %c : f32"), "syntax", 3, r"'\xa0'"),
]


@pytest.mark.parametrize(("source", "code", "line", "words"), FAULTS, ids=range(len(FAULTS)))
def test_a_fault_is_named_and_placed(source, code, line, words):
    found = refusal(source)
    assert (found.code, found.line) == (code, line or found.line), found
    assert words in found.message


def test_an_unknown_entry_lists_the_functions():
    assert refusal(function(), entry="g").message.endswith("the module has f")


def test_a_flat_sum_is_not_nesting():
    sums = [f"%s{n + 1} = arith.addf %s{n}, %c : f32" for n in range(1000)]
    load, store = "%s0 = memref.load %x[%n] : memref<8xf32>", "affine.store %s1000, %x[{}] : memref<8xf32>"
    kernel = parse(function(load, *sums, store.format(" + ".join(["symbol(%n)"] * 1000))), None, Limits())
    assert len(kernel.body) < 100


@pytest.fixture
def canary(tmp_path):
    (path := tmp_path / "canary.txt").write_text("the canary sings\n" * 20)
    return path


def test_module_asm_and_inline_asm_are_refused(canary):
    include = f".incbin \\22{canary}\\22"
    assert (
        "llvm.module_asm"
        in refusal(f'module attributes {{llvm.module_asm = ["{include}"]}} {{ {function()} }}').message
    )
    assert "llvm.inline_asm" in refusal(function(f'llvm.inline_asm "{include}", "" : () -> ()')).message
    libraries = f'module attributes {{llvm.dependent_libraries = ["{canary}"]}} {{ {function()} }}'
    assert "llvm.dependent_libraries" in refusal(libraries).message


def test_a_location_is_never_followed(canary, capfd):
    place = f'loc("{canary}":9:1)'
    found = refusal(f"#far = {place}\n" + function("%v = arith.addi %c, %c : f32 loc(#far)"))
    assert found.line == 4
    loop = f"affine.for %i = 0 to 8 {{ affine.store %c, %x[%i] : memref<8xf32> {place} }} loc(fused[#far])"
    kinds = ["mlir", "mlir-lowered", "llvm", "asm", "library", "header"]
    result = lanewise.compile(
        function(loop) + f"#far = {place}\n", language="mlir", target="mlir", emit=kinds, cache=False
    )
    assert {decision.line for decision in result.decisions} == {3}
    assert "canary" not in f"{found}{result.decisions}{[each.content for each in result.artifacts]}{capfd.readouterr()}"


def test_a_name_stays_text(canary):
    name = f"a\\22\\0A.incbin \\22{canary}\\22 */"
    source = function("memref.store %c, %x[%n] : memref<8xf32>").replace("@f", f'@"{name}"')
    result = lanewise.compile(source, language="mlir", target="mlir", emit=["asm", "library"], cache=False)
    assert b".incbin" not in result.artifact("asm")
    assert b"canary sings" not in result.artifact("library")
