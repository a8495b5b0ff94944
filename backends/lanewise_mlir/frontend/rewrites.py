"""Puts what other tools write in terms of the operations that MLIR bufferizes and the importer reads."""

from collections.abc import Callable, Mapping, Sequence

from mlir import ir

from lanewise_mlir.frontend.arithmetic import OPERATIONS
from lanewise_mlir.frontend.constants import Constants, is_dense, is_splat
from lanewise_mlir.frontend.source import Source
from lanewise_mlir.passes import nested_operations

_C_NAMES = {
    "fabs": "math.absf",
    "pow": "math.powf",
    "rint": "math.roundeven",
    "nearbyint": "math.roundeven",
    "fmod": "arith.remf",
    "fmax": "arith.maxnumf",
    "fmin": "arith.minnumf",
}
_C_FUNCTIONS = {
    1: "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor log log10 log1p log2"
    " nearbyint rint round sin sinh sqrt tan tanh trunc",
    2: "atan2 copysign fmax fmin fmod pow",
    3: "fma",
}


def c_function(call: ir.Operation) -> str | None:
    """The operation that a call of a declared function stands for, if that is one of C's `<math.h>`."""
    callee, types = call.attributes["callee"].value, {str(each.type) for each in (*call.operands, *call.results)}
    name = callee if types == {"f64"} else callee[:-1] if types == {"f32"} and callee.endswith("f") else ""
    if len(call.results) != 1 or name not in _C_FUNCTIONS.get(len(call.operands), "").split():
        return None
    operation = _C_NAMES.get(name, f"math.{name}")
    return operation if operation in OPERATIONS else None


def created(
    before: ir.Operation, name: str, type_: ir.Type, operands: Sequence[ir.Value] = (), **attributes: ir.Attribute
) -> ir.Value:
    before.context.get_dialect_descriptor(name.partition(".")[0])  # loads it, in case the text did not use it
    place = ir.InsertionPoint(before)
    return ir.Operation.create(name, [type_], list(operands), attributes, loc=before.location, ip=place).result


def replace(operation: ir.Operation, value: ir.Value) -> None:
    operation.results[0].replace_all_uses_with(value)
    operation.erase()


class _Rewriter:
    """Each rule gives the value that takes the place of an operation's result, or None to leave it."""

    def __init__(self, symbols: Mapping[str, ir.Operation], constants: Constants, source: Source) -> None:
        self.symbols, self.constants, self.source = symbols, constants, source
        self.rules: dict[str, Callable[[ir.Operation], ir.Value | None]] = {
            "llvm.mlir.undef": self.undefined,
            "ub.poison": self.undefined,
            "func.call": self.call,
            "ml_program.global_load": self.global_load,
            "ml_program.global_load_const": self.global_load,
            "polygeist.subindex": self.subindex,
            "bufferization.to_tensor": self.to_tensor,
            "linalg.transpose": self.transpose,
        }

    def undefined(self, operation: ir.Operation) -> ir.Value:
        """A C variable that has no value yet is zero."""
        type_ = operation.result.type
        if isinstance(type_, ir.ShapedType):
            raise self.source.unsupported(operation, "of anything but a scalar")
        zero = (
            ir.FloatAttr.get(type_, 0, loc=operation.location)
            if isinstance(type_, ir.FloatType)
            else ir.IntegerAttr.get(type_, 0)
        )
        return created(operation, "arith.constant", type_, value=zero)

    def call(self, call: ir.Operation) -> ir.Value | None:
        name = None if self.symbols[call.attributes["callee"].value].regions[0].blocks else c_function(call)
        return created(call, name, call.results[0].type, call.operands) if name else None

    def global_load(self, load: ir.Operation) -> ir.Value:
        attributes, type_ = self.symbols[load.attributes["global"].value].attributes, load.result.type
        if "value" in attributes and "is_mutable" not in attributes:
            value = attributes["value"]
            if (is_dense(value) or isinstance(value, ir.FloatAttr | ir.IntegerAttr)) and value.type == type_:
                return created(load, "arith.constant", type_, value=value)
        raise self.source.unsupported(load, "of anything but a dense constant", "pass a variable as an argument")

    def subindex(self, operation: ir.Operation) -> ir.Value:
        """C's `&a[i]`, which keeps the rank, or `a[i]` of an array of arrays, which drops an axis."""
        types = [each.type for each in (*operation.operands, *operation.results)]
        if [type(each) for each in types] != [ir.MemRefType, ir.IndexType, ir.MemRefType] or len(
            operation.results
        ) != 1:
            raise self.source.unsupported(operation, "of anything but a memref and an index")
        (whole, start), (outer, index, inner) = operation.operands, types
        rest, dynamic = outer.shape[1:], ir.ShapedType.get_dynamic_size()
        is_plain = outer.rank and dynamic not in rest and outer == ir.MemRefType.get(outer.shape, inner.element_type)
        if not is_plain or not (inner.rank and inner.shape[1:] in (rest, rest[1:])):
            raise self.source.unsupported(operation, "that changes the elements or the inner extents")
        if keeps_rank := inner.rank == outer.rank:
            axis = created(operation, "arith.constant", index, value=ir.IntegerAttr.get(index, 0))
            length = created(
                operation, "arith.subi", index, [created(operation, "memref.dim", index, [whole, axis]), start]
            )
        shape = [dynamic, *rest] if keeps_rank else rest
        layout = ir.StridedLayoutAttr.get(dynamic, outer.get_strides_and_offset()[0][-len(shape) :])
        view = created(
            operation,
            "memref.subview",
            ir.MemRefType.get(shape, inner.element_type, layout),
            [whole, start, *([length] if keeps_rank else [])],
            static_offsets=ir.DenseI64ArrayAttr.get([dynamic] + [0] * len(rest)),
            static_sizes=ir.DenseI64ArrayAttr.get([dynamic if keeps_rank else 1, *rest]),
            static_strides=ir.DenseI64ArrayAttr.get([1] * outer.rank),
            operandSegmentSizes=ir.DenseI32ArrayAttr.get([1, 1, int(keeps_rank), 0]),
        )
        return created(operation, "memref.cast", inner, [view])

    def to_tensor(self, operation: ir.Operation) -> None:
        """MLIR wants a promise that no other tensor has this buffer, which torch-mlir keeps but does not make."""
        buffer = operation.operands[0]
        users = [use.owner.name for use in buffer.uses]
        if made_by(buffer, "memref.alloc") and users.count(operation.name) == 1:
            operation.attributes["restrict"] = ir.UnitAttr.get()

    def transpose(self, operation: ir.Operation) -> ir.Value | None:
        """Each `nn.Linear` transposes its weights, which need not happen at every call."""
        given = operation.operands[0]
        if not made_by(given, "arith.constant") or len(operation.results) != 1 or len(list(given.uses)) > 1:
            return None
        value, type_ = given.owner.attributes["value"], operation.results[0].type
        if (
            not is_dense(value)
            or is_splat(value)
            or not type_.has_static_shape
            or type_.element_type != value.type.element_type
        ):
            return None
        array = self.constants.array(value, given.location).transpose(list(operation.attributes["permutation"]))
        return created(operation, "arith.constant", type_, value=self.constants.attribute(array, type_))


def made_by(value: ir.Value, name: str) -> bool:
    return isinstance(value, ir.OpResult) and value.owner.name == name


def rewrite(module: ir.Module, constants: Constants, source: Source) -> None:
    symbols = {view.attributes["sym_name"].value: view.operation for view in module.body.operations}
    rules = _Rewriter(symbols, constants, source).rules
    for operation in [each for each in nested_operations(module.operation) if each.name in rules]:
        with operation.location:
            if (value := rules[operation.name](operation)) is not None:
                replace(operation, value)
    for symbol in symbols.values():
        if symbol.name == "ml_program.global":
            symbol.erase()
