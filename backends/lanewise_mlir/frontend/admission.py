"""Checks the parsed module against the operations and types that are allowed, before any pass runs on it."""

from dataclasses import dataclass, field

from mlir import ir
from mlir.dialects.arith import AtomicRMWKind

from lanewise_mlir.frontend import dialects
from lanewise_mlir.frontend.importer import HANDLERS
from lanewise_mlir.frontend.rewrites import c_function, made_by
from lanewise_mlir.frontend.source import Source
from lanewise_mlir.frontend.types import is_supported

# These are gone once the passes have run, or are read with the operation whose region they end.
_REWRITTEN = {
    "tensor": "cast collapse_shape concat dim empty expand_shape extract extract_slice from_elements generate insert"
    " insert_slice pad parallel_insert_slice rank reshape splat yield",
    "bufferization": "alloc_tensor materialize_in_destination to_buffer to_tensor",
    "func": "call return",
    "scf": "condition forall.in_parallel reduce reduce.return yield",
    "affine": "yield",
    "linalg": "pack unpack yield",
    "memref": "alloca_scope.return",
}
_ALLOWED = {f"{dialect}.{name}" for dialect, names in _REWRITTEN.items() for name in names.split()}
_ALLOWED |= set(dialects.REWRITTEN)


@dataclass
class _Function:
    """`operations` and `depth` are its own at first, and then those with its callees inlined."""

    operation: ir.Operation
    operations: int = 0
    depth: int = 0
    calls: list[tuple[ir.Operation, int]] = field(default_factory=list)
    is_totalled: bool = False


def admit(module: ir.Module, entry: str, source: Source) -> ir.Operation:
    """Returns the kernel, which it leaves as the only public function, with read-only tensor arguments."""
    functions: dict[str, _Function] = {}
    for operation in (view.operation for view in module.body.operations):
        if operation.name == "func.func":
            function = functions[operation.attributes["sym_name"].value] = _Function(operation)
            _survey(operation, function, 0, source)
        elif operation.name not in ("memref.global", "ml_program.global"):
            raise source.unsupported(operation, "outside a function")
    kernel = functions[entry]
    _total(kernel, functions, (), source)
    for function in functions.values():
        attributes = function.operation.attributes
        for name in {attributes[at].name for at in range(len(attributes))} - {"sym_name", "function_type"}:
            del attributes[name]
        attributes["sym_visibility"] = ir.StringAttr.get("public" if function is kernel else "private")
    operation = kernel.operation
    read_only = ir.DictAttr.get({"bufferization.writable": ir.BoolAttr.get(False)})
    if arguments := operation.regions[0].blocks[0].arguments:
        operation.attributes["arg_attrs"] = ir.ArrayAttr.get([read_only] * len(arguments))
    return operation


def _survey(outer: ir.Operation, function: _Function, depth: int, source: Source) -> None:
    function.depth = max(function.depth, depth)
    for block in (block for region in outer.regions for block in region.blocks):
        _check_types(outer, [argument.type for argument in block.arguments], source)
        for operation in (view.operation for view in block.operations):
            name = operation.name
            is_structured = name.startswith("linalg.") and len(operation.regions) == 1
            if not (name in _ALLOWED or name in HANDLERS or is_structured):
                raise source.unsupported(operation)
            _check_types(operation, [result.type for result in operation.results], source)
            _check_form(operation, source)
            function.operations += 1
            if name == "func.call":
                function.calls.append((operation, depth))
            _survey(operation, function, depth + 1, source)
    if any(len(region.blocks) > 1 for region in outer.regions):
        raise source.unsupported(outer, "with several blocks")


def _check_form(operation: ir.Operation, source: Source) -> None:
    """What MLIR's verifier lets through, and its passes abort on."""
    if operation.name == "affine.parallel":
        if any(kind.value == AtomicRMWKind.assign for kind in operation.attributes["reductions"]):
            raise source.unsupported(operation, "with an `assign` reduction")
    elif operation.name == "tensor.dim":
        tensor, axis = operation.operands
        if made_by(axis, "arith.constant") and not 0 <= axis.owner.attributes["value"].value < tensor.type.rank:
            raise source.unsupported(operation, "of an axis that is not a constant below the rank")


def _check_types(operation: ir.Operation, types: list[ir.Type], source: Source) -> None:
    for type_ in types:
        if not is_supported(type_):
            message = f"the type `{type_!s:.100}` in `{operation.name}` is not supported"
            raise source.error(operation.location, "unsupported-type", message)


def _has_body(function: _Function) -> bool:
    return len(function.operation.regions[0].blocks) > 0


def _total(
    function: _Function, functions: dict[str, _Function], callers: tuple[_Function, ...], source: Source
) -> None:
    limits, location = source.limits, function.operation.location
    if function.is_totalled:
        return
    if any(caller is function for caller in callers):
        raise source.error(location, "recursion", "this function calls itself, directly or through others")
    for call, depth in function.calls if len(callers) <= limits.nesting_depth else ():
        name = call.attributes["callee"].value
        if not _has_body(callee := functions[name]):
            if c_function(call):
                continue
            raise source.unsupported(call, f"of @{name:.80}, which has no body,")
        if "no_inline" in call.attributes:
            del call.attributes["no_inline"]
        _total(callee, functions, (*callers, function), source)
        function.operations += callee.operations
        function.depth = max(function.depth, depth + callee.depth)
    if max(function.depth, len(callers)) > limits.nesting_depth:
        raise source.error(location, "too-deep", source.too_deep("regions and calls"))
    if function.operations > limits.operations:
        message = f"with its calls inlined it has more operations than the limit, which is {limits.operations}"
        raise source.error(location, "too-many-operations", message)
    function.is_totalled = True
