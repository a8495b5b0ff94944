"""MLIR as torch-mlir, IREE and Polygeist write it."""

import json
import shlex
from collections import Counter
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from lanewise_mlir.frontend import parse
from support.mlir_input import check, refusal, whole
from support.tools import need, run

import lanewise
from lanewise import ir
from lanewise.ir import tables, walk
from lanewise.limits import Limits

MODELS = Path(__file__).with_name("models")  # written by tools/export_models.py
TWICE = """func.func @twice(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = arith.addf %x, %x : tensor<2xf32>
  return %y : tensor<2xf32>
}
"""


@pytest.mark.parametrize("name", ["linear", "mlp", "convolutions", "attention", "stablehlo", "turbine"])
def test_a_model_gives_pytorchs_values(name):
    x, expected = map(np.float32, json.loads((MODELS / f"{name}.json").read_text()).values())
    found = np.zeros_like(expected)
    lanewise.compile((MODELS / f"{name}.mlir").read_text(), language="mlir", cache=False).load()(x, found)
    np.testing.assert_allclose(found, expected, atol=2e-6)


def test_weights_are_transposed_before_the_call():
    body = parse((MODELS / "linear.mlir").read_text(), None, Limits()).body
    stores = [stmt for stmt in walk.statements(body) if isinstance(stmt, ir.Store)]
    (product,) = (store for store in stores if len(walk.loads(store.value)) == 3)
    assert len(tables.read_in((product,))) == 1


def test_a_model_as_people_save_it():
    text = (MODELS / "turbine.mlir").read_text()
    plain = lanewise.compile(text, language="mlir", cache=False)
    saved = lanewise.compile("\ufeff" + text.replace("  ", "\t\t").replace("\n", "\r\n"), language="mlir", cache=False)
    assert (saved.artifacts, saved.decisions) == (plain.artifacts, plain.decisions)


def test_c_through_polygeist():
    x = whole(3, 4)
    source = Path(__file__).with_name("polygeist.mlir").read_text()
    check(source, None, [x, whole(3)], [], changed={1: x[:, 1:].max(1) * [2, 4, 8]})
    assert "llvm.mlir.addressof" in refusal(source, entry="main").message


NAMED_SEQUENCES = "module attributes {transform.with_named_sequence}"
SCRIPT = """transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
  %0 = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
  transform.yield
}
"""
DRIVER = """func.func private @show(tensor<*xf32>) attributes {llvm.emit_c_interface}
func.func @main() {
  %v = arith.constant dense<1.0> : vector<2xf32>
  vector.print %v : vector<2xf32>
  return
}
"""
GENERIC = """"builtin.module"() ({
  "func.func"() <{function_type = (tensor<2xf32>) -> tensor<2xf32>, sym_name = "twice"}> ({
  ^bb0(%x: tensor<2xf32>):
    %0 = "arith.addf"(%x, %x) <{fastmath = #arith.fastmath<none>}> : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
    "func.return"(%0) : (tensor<2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = () -> (), sym_name = "declared", sym_visibility = "private"}> ({
  }) : () -> ()
  "made.up"() : () -> ()
}) {torch.debug_module_name = "Twice"} : () -> ()
"""
SURROUNDINGS = {
    "a driver": TWICE + DRIVER,
    "a script beside it": f"{NAMED_SEQUENCES} {{ {TWICE} {SCRIPT} }}",
    "a script in a module of its own": f"module {{ {TWICE} {NAMED_SEQUENCES} {{ {SCRIPT} }} }}",
    "two modules": f"module @a {{ {TWICE} }} loc(#far)\nmodule @b {{ {SCRIPT} }}\n#far = loc(unknown)",
    "globals": "".join(f"memref.global @g{n} : memref<1xi4> = uninitialized\n" for n in range(200)) + TWICE,
    "a seed": "ml_program.global private mutable @seed(dense<0> : tensor<i64>) : tensor<i64>\n" + TWICE,
    "a dialect that MLIR lacks": f'func.func @g() {{ made.up "}}" => [@twice < 1] // }}\n return }} {TWICE}',
    "attributes": TWICE.replace("> {", '> attributes {llvm.linkage = #llvm.linkage<external>, module = #b.c<"d">} {'),
    "a reproducer": TWICE + '{-# external_resources: { mlir_reproducer: { pipeline: "builtin.module(cse)" } } #-}',
    "generic form": GENERIC,
    "a driver for mlir-runner": TWICE + "func.func @main() -> (f32) { made.up }",
    "drivers of other names": TWICE + "func.func @entry() -> i32 { made.up } func.func @test() -> () { made.up }",
    "an attribute that names a neighbour": TWICE.replace("%x :", "%x {from = @main, all = [@main]} :") + DRIVER,
    "locations as attributes": '#l = loc("a":1:1)\n' + TWICE.replace("%x :", '%x {a = #l, b = [loc("b")]} :'),
    "an attribute that looks like code": TWICE.replace("%x :", "%x {a = #b.c<{d = made.up x}>} :"),
    "a name that looks like code": TWICE.replace("%y", "%y-made.up"),
}


@pytest.mark.parametrize("name", SURROUNDINGS)
def test_what_the_entry_does_not_reach_is_dropped(name):
    check(SURROUNDINGS[name], None, [np.float32([1, 2])], [np.float32([2, 4])])


def test_a_call_in_generic_form_is_followed():
    call = '"func.call"(%x) <{callee = @twice}> : (tensor<2xf32>) -> tensor<2xf32>'
    caller = TWICE.replace("@twice", "@f").replace("arith.addf %x, %x : tensor<2xf32>", call)
    check(TWICE + caller, None, [np.float32([1, 2])], [np.float32([2, 4])])


@pytest.mark.parametrize(
    "step",
    [
        "arith.addf %v{0}, %v0 : !t",
        "linalg.add ins(%v{0}, %v0 : !t, !t) outs(%e : !t) -> !t",
        "linalg.map ins(%v0 : !t) outs(%v{0} : !t) (%a: f32, %b: f32)"
        " {{ %s = arith.addf %a, %b : f32 linalg.yield %s : f32 }}",
    ],
)
def test_a_long_chain_of_operations_takes_several_buffers(step):
    """With one, MLIR's analysis would take cubic time."""
    steps = "\n".join(f"%v{at + 1} = {step.format(at)}" for at in range(70))
    source = f"""!t = tensor<?xf32>
    func.func @f(%v0: !t) -> !t {{
      %c0 = arith.constant 0 : index
      %n = tensor.dim %v0, %c0 : !t
      %e = tensor.empty(%n) : !t
      {steps}
      return %v70 : !t
    }}"""
    check(source, None, [whole(21)], [71 * whole(21)])
    stores = [stmt for stmt in walk.statements(parse(source, None, Limits()).body) if isinstance(stmt, ir.Store)]
    assert max(Counter(store.buffer for store in stores).values()) < 40


def test_what_it_reaches_is_checked_at_its_place():
    found = refusal(DRIVER + TWICE.replace("  return", "  func.call @main() : () -> ()\n  return"))
    assert (found.code, found.line, found.column) == ("unsupported-operation", 4, 3)


def constant(value, type_, resources=""):
    return f"""func.func @f() -> {type_} {{
      %w = arith.constant {value} : {type_}
      return %w : {type_}
    }}
    {{-# dialect_resources: {{ builtin: {{ {resources} }} }} #-}}"""


def blob(array):
    return f'"0x04000000{array.tobytes().hex()}"'


@pytest.mark.parametrize(
    ("element", "dtype"),
    [
        ("i1", bool),
        ("i8", "i1"),
        ("ui8", "u1"),
        ("index", "i8"),
        ("f16", "f2"),
        ("bf16", ml_dtypes.bfloat16),
        ("f64", "f8"),
    ],
)
def test_constants_of_each_type_and_spelling(element, dtype):
    values, type_ = (whole(3, 70) % 3 * -5).astype("i1").astype(dtype), f"tensor<3x70x{element}>"
    listed = str((values.astype(float) if "f" in element else values).tolist()).lower()
    for source in (
        constant('dense_resource<"a \\22b">', type_, f'other: "0x01000000", "a \\22b": {blob(values)}'),
        constant(f'dense<"0x{values.tobytes().hex()}">', type_),  # for i1, as MLIR writes it after 22
        constant(f"dense<{listed}>", type_),
    ):
        (table,) = tables.read_in(parse(source, None, Limits()).body)
        assert tables.packed(table) == values.tobytes()
    check(source, None, [], [values])


def test_a_large_constant_is_data():
    values = whole(300, 400)
    check(constant("dense_resource<w>", "tensor<300x400xf32>", f"w: {blob(values)}"), None, [], [values])


def test_constants_are_limited_in_bytes():
    types = [f"tensor<{'1x' * ones}{1 << bits}x{4096 >> bits}xi8>" for ones in range(5) for bits in range(10)]
    source = f"""func.func @f() -> ({", ".join(types)}) {{
      {" ".join(f"%w{at} = arith.constant dense_resource<w> : {type_}" for at, type_ in enumerate(types))}
      return {", ".join(f"%w{at}" for at in range(50))} : {", ".join(types)}
    }} {{-# dialect_resources: {{ builtin: {{ w: {blob(np.arange(4096).astype("i1"))} }} }} #-}}"""
    parse(source, None, Limits())
    with pytest.raises(lanewise.CompileError, match="constants take more than the limit of 160000 bytes"):
        parse(source, None, Limits(ir_source_bytes=20_000))


@pytest.mark.parametrize(
    ("value", "resources", "words"),
    [
        ("dense_resource<__elided__>", "", "without eliding"),
        ("dense_resource<w>", 'w: "0x0400000000"', "has 1 bytes, but its type takes 8"),
        ("dense_resource<w>", 'w: "0x04000000zz"', "hex digits"),
    ],
)
def test_a_bad_resource_is_named_where_it_is_used(value, resources, words):
    found = refusal(constant(value, "tensor<2xf32>", resources))
    assert (found.code, found.line) == ("bad-constant", 2)
    assert words in found.message


def test_a_constant_is_never_written():
    source = (
        Path(__file__)
        .with_name("polygeist.mlir")
        .read_text()
        .replace("%arg1[%arg2] : memref<?x", "%0[%arg2] : memref<4x")
    )
    assert refusal(source).code == "bad-constant"


@pytest.mark.parametrize(
    ("operation", "tool"),
    [
        ("stablehlo.add %x, %x : tensor<2xf32>", "iree-compile --compile-to=input"),
        ("torch.aten.relu %x : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32>", "iree-compile --compile-to=input"),
        ("hal.tensor.import wait(%f) => %x : !hal.buffer_view -> tensor<2xf32>", "async-entry-points=false"),
        ('"tosa.const"() : () -> tensor<2xf32>', "tosa-to-linalg"),
        ("tm_tensor.scan dimension(0)", "--tm-tensor-to-loops"),
    ],
)
def test_a_higher_dialect_gets_the_command_that_lowers_it(operation, tool):
    found = refusal(TWICE.replace("arith.addf %x, %x : tensor<2xf32>", operation))
    assert (found.code, found.line) == ("unsupported-operation", 2)
    assert tool in found.message


def test_the_command_for_tosa_works(tmp_path):
    source = TWICE.replace("arith.addf %x, %x :", "tosa.add %x, %x : (tensor<2xf32>, tensor<2xf32>) ->")
    (tmp_path / "in.mlir").write_text(source)
    _, *arguments = shlex.split(refusal(source).message.partition("first: ")[2])
    run(need("mlir-opt-22"), *arguments, cwd=tmp_path)
    check((tmp_path / "out.mlir").read_text(), None, [np.float32([1, 2])], [np.float32([2, 4])])
