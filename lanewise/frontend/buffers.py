"""Lowers subscripts, views and local buffers."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from lanewise.errors import CompileError
from lanewise.frontend import tables
from lanewise.frontend.arithmetic import widened
from lanewise.frontend.lowering import Lowering, Result
from lanewise.frontend.scope import Scope
from lanewise.frontend.source import counted, elements, suggestion
from lanewise.frontend.values import Value, literal
from lanewise.ir import TYPES, Buffer, Check, Define, Expr, Load, Type, build, views
from lanewise.status import Status


def subscript(lower: Lowering, node: ast.Subscript, name: str | None) -> Value | Buffer:
    """An element, a slice or an extent."""
    if isinstance(node.value, ast.Attribute) and node.value.attr == "shape":
        return _extent(lower, node, _with_axes(lower, node.value.value))
    buffer, items = _subscripted(lower, node)
    if len(items) == len(buffer.shape) and not _has_slice(items):
        return loaded(lower, node, _load(lower, node, buffer, items))
    parts = [_part(lower, item) for item in items] + [views.Range()] * (len(buffer.shape) - len(items))
    with _faults_at(lower, node):
        return _define(lower, node, views.sliced(buffer, parts), name)


def attribute(lower: Lowering, node: ast.Attribute, name: str | None) -> Result:
    if node.attr not in ("shape", "size", "ndim", "T"):
        raise lower.source.unsupported(node, f"the attribute `{lower.source.quote(node)}`")
    buffer = buffer_of(lower, node.value)
    if node.attr == "shape":
        return [Value(extent) for extent in buffer.shape]
    if node.attr == "T":
        return _reversed(lower, node, buffer, name)
    return Value(build.product(buffer.shape)) if node.attr == "size" else literal(len(buffer.shape))


def length(lower: Lowering, node: ast.Call) -> Value:
    return Value(_with_axes(lower, node.args[0]).shape[0])


def loaded(lower: Lowering, node: ast.Subscript, load: Load) -> Value:
    """The value of an element, as it is now."""
    buffer, is_literal = load.buffer, load.buffer in lower.scope.literal_buffers
    if buffer.root.contents and all(build.integer_value(index) is not None for index in load.indices):
        place = build.integer_value(build.flat_index(buffer, load.indices))
        if place is not None and build.all_of(map(build.within, load.indices, buffer.shape)) == build.TRUE:
            return tables.entry(buffer, buffer.root.contents[place], is_literal)
    value = widened(load).expr
    return Value(lower.builder.snapshot(value) if node in lower.scope.read_early else value, is_literal)


def element(lower: Lowering, node: ast.Subscript) -> Load:
    """The element that a statement assigns."""
    buffer, items = _subscripted(lower, node)
    if buffer.root.contents:
        message = f"`{lower.source.quote(node)}` is in the table `{buffer.root.name}`, which is a constant"
        raise lower.source.error(node, "bad-assignment", message)
    if _has_slice(items):
        raise lower.source.unsupported(node, "assignment to a slice (write the loop)")
    if len(items) < len(buffer.shape):
        raise _rank_mismatch(lower, node, buffer, items)
    return _load(lower, node, buffer, items)


def make(lower: Lowering, node: ast.Call, function: str, name: str | None) -> Buffer:
    """The buffer that `zeros` or a view function gives."""
    first, second, *others = node.args
    with _faults_at(lower, node):
        if function == "zeros":
            if isinstance(second, ast.Tuple | ast.List):
                raise lower.source.unsupported(second, "a tuple of extents (write `zeros(f32, R, C)`)")
            dtype, shape = type_argument(lower, first), [_layout(lower, item, "an extent") for item in node.args[1:]]
            return _define(lower, node, views.local(dtype, shape), name)
        source = _with_axes(lower, first)
        if function == "transpose":
            return _define(lower, node, views.transposed(source, _axes(lower, second)), name)
        groups = [_axes(lower, group) for group in _listed(lower, second)]
        if function == "collapse_shape":
            return _define(lower, node, views.collapsed(source, groups), name)
        shape = [_layout(lower, item, "an extent") for item in _listed(lower, others[0])]
        extents = [None if build.integer_value(extent) == -1 else extent for extent in shape]
        return _define(lower, node, views.expanded(source, groups, extents), name)


def named_type(scope: Scope, node: ast.Name) -> Type:
    if scope.hides(node.id):
        raise scope.source.error(node, "unknown-type", f"your own `{node.id}` hides the type here; rename it")
    return TYPES[node.id]


def type_argument(lower: Lowering, node: ast.expr) -> Type:
    if isinstance(node, ast.Name) and node.id in TYPES:
        return named_type(lower.scope, node)
    text = lower.source.quote(node)
    raise lower.source.error(node, "unknown-type", f"`{text}` is not a type{suggestion(text, TYPES)}")


@contextmanager
def _faults_at(lower: Lowering, node: ast.expr) -> Iterator[None]:
    try:
        yield
    except views.ViewError as error:
        raise lower.source.error(node, "bad-view", f"in `{lower.source.quote(node)}`, {error}") from None


def buffer_of(lower: Lowering, node: ast.expr) -> Buffer:
    result = lower.result(node)
    if not isinstance(result, Buffer):
        what = "a number" if isinstance(result, Value) else "a tuple, which can only be unpacked"
        raise lower.source.error(node, "not-a-buffer", f"`{lower.source.quote(node)}` is not a buffer but {what}")
    return result


def _with_axes(lower: Lowering, node: ast.expr) -> Buffer:
    if not (buffer := buffer_of(lower, node)).shape:
        raise lower.source.error(node, "bad-axis", f"`{lower.source.quote(node)}` has rank 0, so it has no axes")
    return buffer


def _subscripted(lower: Lowering, node: ast.Subscript) -> tuple[Buffer, list[ast.expr]]:
    """The buffer and its subscripts. `x[r][c]` and `x.T[c, r]` are read as `x[r, c]`, which needs no view."""
    base, items = node.value, elements(node.slice)
    while isinstance(base, ast.Subscript) and (earlier := elements(base.slice)) and not _has_slice(earlier):
        base, items = base.value, earlier + items
    if isinstance(base, ast.Attribute) and base.attr == "T":
        buffer = buffer_of(lower, base.value)
        if len(items) == len(buffer.shape) and not _has_slice(items):
            return buffer, items[::-1]
        buffer = _reversed(lower, base, buffer, None)
    else:
        buffer = buffer_of(lower, base)
    if len(items) > len(buffer.shape) or (buffer.shape and not items):
        raise _rank_mismatch(lower, node, buffer, items)
    return buffer, items


def _reversed(lower: Lowering, node: ast.expr, buffer: Buffer, name: str | None) -> Buffer:
    order = range(len(buffer.shape))[::-1]
    return _define(lower, node, views.transposed(buffer, order), name) if len(order) > 1 else buffer


def _rank_mismatch(lower: Lowering, node: ast.Subscript, buffer: Buffer, items: list[ast.expr]) -> CompileError:
    text, given = lower.source.quote(node), counted(len(items), "subscript")
    return lower.source.error(
        node, "subscript-count", f"`{text}` has {given}, for a buffer of rank {len(buffer.shape)}"
    )


def _has_slice(items: list[ast.expr]) -> bool:
    return any(isinstance(item, ast.Slice) for item in items)


def _load(lower: Lowering, node: ast.Subscript, buffer: Buffer, items: list[ast.expr]) -> Load:
    indices = tuple(lower.index(item, "a subscript") for item in items)
    return Load(buffer, indices, buffer.dtype, lower.source.quoted_loc(node))


def _extent(lower: Lowering, node: ast.Subscript, buffer: Buffer) -> Value:
    axis, rank = lower.constant(node.slice, "an axis"), len(buffer.shape)
    if not -rank <= axis < rank:
        raise lower.source.error(node, "bad-axis", f"there is no axis {axis}: this buffer's are 0 to {rank - 1}")
    return Value(buffer.shape[axis])


def _layout(lower: Lowering, node: ast.expr, role: str) -> Expr:
    return lower.scope.steady(lower.index(node, role))


def _part(lower: Lowering, node: ast.expr) -> views.Range | Expr:
    if not isinstance(node, ast.Slice):
        return _layout(lower, node, "a subscript")
    start, stop = (_layout(lower, bound, "a slice's bound") if bound else None for bound in (node.lower, node.upper))
    return views.Range(start or build.ZERO, stop, lower.constant(node.step, "a slice's step") if node.step else 1)


def _listed(lower: Lowering, node: ast.expr) -> list[ast.expr]:
    if not isinstance(node, ast.Tuple | ast.List):
        raise lower.source.error(node, "bad-view", f"expected a list or a tuple, not `{lower.source.quote(node)}`")
    return node.elts


def _axes(lower: Lowering, node: ast.expr) -> list[int]:
    return [lower.constant(item, "an axis") for item in _listed(lower, node)]


def _define(lower: Lowering, node: ast.expr, view: views.View, name: str | None) -> Buffer:
    buffer, loc, scope = view.buffer, lower.source.quoted_loc(node), lower.scope
    if views.depth(buffer) > lower.source.limits.nesting_depth:
        raise lower.source.error(node, "too-deep", lower.source.too_deep("views of views are nested"))
    status = Status.BAD_VIEW if buffer.origin else Status.BAD_SIZE
    lower.builder.emit(*(Check(condition, status, loc) for condition in view.conditions))
    buffer = replace(
        buffer,
        name=name or lower.builder.unique(".view" if buffer.origin else ".zeros"),
        shape=tuple(map(scope.small, buffer.shape)),
        strides=tuple(map(scope.small, buffer.strides)),
        offset=scope.small(buffer.offset),
        loc=loc,
    )
    lower.builder.emit(Define(buffer, loc))
    if buffer.origin and buffer.origin.source in scope.literal_buffers:
        scope.literal_buffers.add(buffer)
    return buffer
