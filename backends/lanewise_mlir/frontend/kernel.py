"""A function on memrefs as a kernel: its arguments, then an output for each result, then a size for each `?`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import prod

from mlir import ir as mlir

from lanewise import ir
from lanewise.abi import Names
from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import build, views
from lanewise_mlir.frontend.control import body_of, terminator
from lanewise_mlir.frontend.copies import copy
from lanewise_mlir.frontend.importer import import_block
from lanewise_mlir.frontend.scope import Notes, Scope
from lanewise_mlir.frontend.source import Source
from lanewise_mlir.frontend.types import MOST_ELEMENTS, element_type, held_as, rounded, static, stored


def import_kernel(module: mlir.Module, function: mlir.Operation, source: Source, notes: Notes) -> ir.Kernel:
    """MLIR's `?` has no name, so a first import finds out which extents must be equal, and a second gives them one."""
    first = _Signature(module, function, source, notes, {})
    kernel, shared = first.kernel(), _shared(first.scope)
    return _Signature(module, function, source, notes, shared).kernel() if shared else kernel


def _shared(scope: Scope) -> dict[ir.Expr, ir.Expr]:
    """For each size that must equal a constant or an earlier size, that one."""
    order: dict[ir.Expr, int] = {size: at for at, size in enumerate(scope.sizes)}
    parents: dict[ir.Expr, ir.Expr] = {}

    def root(extent: ir.Expr) -> ir.Expr:
        while extent in parents:
            extent = parents[extent]
        return extent

    for pair in scope.equalities:
        if all(side in order or 0 <= (build.integer_value(side) or -1) <= views.LARGEST_EXTENT for side in pair):
            earlier, later = sorted(map(root, pair), key=lambda side: order.get(side, -1))
            if later in order and later != earlier:
                parents[later] = earlier
    return {size: root(size) for size in parents}


class _Signature:
    def __init__(
        self,
        module: mlir.Module,
        function: mlir.Operation,
        source: Source,
        notes: Notes,
        shared: Mapping[ir.Expr, ir.Expr],
    ) -> None:
        self.function, self.shared, self.names = function, shared, Names(may_hide_library=True)
        self.outputs: dict[int, ir.Buffer] = {}
        self.scope = scope = Scope(source, notes, import_block)
        scope.operation, scope.loc = function, source.place(function.location) or ir.Loc(1, 1)
        scope.globals = {view.attributes["sym_name"].value: view.operation for view in module.body.operations}

    def kernel(self) -> ir.Kernel:
        scope, block, loc = self.scope, body_of(self.function), self.scope.loc
        names = [self._name(scope.source.name(argument)) for argument in block.arguments]
        params = [self._parameter(argument, name) for argument, name in zip(block.arguments, names, strict=True)]
        end = terminator(block)
        results = list(end.operands)
        names = [self._name("result" if len(results) == 1 else f"result{at}") for at in range(len(results))]
        for at, result in enumerate(results):
            scope.outputs.setdefault(_allocation(result), partial(self._output, at, names[at], result.type))
        scope.run(block)
        scope.operation, scope.loc = end, scope.source.place(end.location) or loc
        direct = set(self.outputs)
        for at, result in enumerate(results):
            if at not in direct:
                self._copy_out(at, names[at], result)
        for at, result in enumerate(results):
            if result in scope.buffers and at in direct:  # a loop may have moved it to another buffer
                copy(scope, scope.buffers[result], self.outputs[at])
        params += [self.outputs[at] for at in range(len(results))]
        if not any(isinstance(param, ir.Buffer) for param in params):
            raise scope.source.error(self.function.location, "no-kernel", "the function has no buffer and no result")
        name = self.function.attributes["sym_name"].value
        sizes, body = tuple(scope.sizes), tuple(scope.statements)
        return ir.Kernel(name, tuple(params), sizes, body, loc, len(results), scope.notes.tensor_arguments)

    def _name(self, wish: str) -> str:
        """Sizes' names stand in Python expressions, so every name is a plain identifier."""
        return self.scope.unique(self.names.fresh(wish))

    def _size(self, wish: str) -> ir.Expr:
        size = ir.Var(self._name(wish), ir.I64)
        if size not in self.shared:
            self.scope.sizes[size] = None
        return self.shared.get(size, size)

    def _buffer(self, name: str, type_: mlir.Type, shape: Sequence[ir.Expr]) -> ir.Buffer:
        known = [build.integer_value(extent) or 1 for extent in shape]
        if len(shape) > views.HIGHEST_RANK or not 0 < prod(known) <= MOST_ELEMENTS or min(known, default=1) < 0:
            message = f"`{name}` must have at most {views.HIGHEST_RANK} axes and from 0 to 2^59 elements"
            raise self.scope.error("unsupported-type", message)
        return build.dense_buffer(name, element_type(type_), shape or [build.ONE], self.scope.loc)

    def _parameter(self, argument: mlir.Value, name: str) -> ir.Var | ir.Buffer:
        scope, type_ = self.scope, argument.type
        if not isinstance(type_, mlir.MemRefType):
            var = ir.Var(name, held_as(element_type(type_)))
            scope.alias(argument, rounded(var, element_type(type_)))
            return var
        shape = self._layout(f"{name}_", type_.shape)
        buffer = self._buffer(name, type_, shape)
        if isinstance(type_.layout, mlir.StridedLayoutAttr) and shape:
            if not all(0 <= (static(stride) or 0) <= views.LARGEST_EXTENT for stride in type_.layout.strides):
                raise scope.error("unsupported-type", f"the strides of `{name}` must be from 0 to 2^47")
            buffer = replace(buffer, strides=tuple(self._layout(f"{name}_stride", type_.layout.strides)))
        elif shape and type_.affine_map != mlir.AffineMap.get_identity(len(shape)):
            raise scope.error("unsupported-type", f"the layout of `{name}` must be the identity or `strided<...>`")
        scope.buffers[argument] = buffer
        return buffer

    def _layout(self, stem: str, values: Sequence[int]) -> list[ir.Expr]:
        return [self._size(f"{stem}{axis}") if static(v) is None else build.const(v) for axis, v in enumerate(values)]

    def _output(self, at: int, name: str, type_: mlir.Type, extents: Sequence[ir.Expr]) -> ir.Buffer:
        """An extent that is no sum or product of sizes becomes a size of its own, which the call checks."""
        shape = []
        for axis, extent in enumerate(extents):
            value = Polynomial.of(extent)
            shape.append(
                value.expr() if all(atom in self.scope.sizes for atom in value.atoms) else self._size(f"{name}_{axis}")
            )
            self.scope.require_equal(shape[-1], extent)
        self.outputs[at] = self._buffer(name, type_, shape)
        return self.outputs[at]

    def _copy_out(self, at: int, name: str, result: mlir.Value) -> None:
        scope = self.scope
        if result in scope.buffers:
            return copy(scope, scope.buffers[result], self._output(at, name, result.type, scope.buffers[result].shape))
        output = self._output(at, name, result.type, ())
        return scope.store(scope.element(output, ()), stored(scope.scalar(result), output.dtype))


def _allocation(value: mlir.Value) -> mlir.Value:
    """What a returned value was before the casts and loops that handed it on."""
    while isinstance(value, mlir.OpResult) and value.owner.name in ("memref.cast", "scf.for"):
        value = value.owner.operands[value.result_number + (3 if value.owner.name == "scf.for" else 0)]
    return value
