"""Assignments to names, elements and slices."""

import ast
from functools import partial

from lanewise.specializer.code.builder import Builder
from lanewise.specializer.code.faults import Raises, Refusal
from lanewise.specializer.numpy import elementwise, indexing
from lanewise.specializer.numpy.values import NONE, Array, List, Static, Value, described, is_none, mapped
from lanewise.specializer.python import objects
from lanewise.specializer.python.expressions import evaluate, in_each_case, in_order, unpack
from lanewise.specializer.python.frame import Frame


def assign(frame: Frame, target: ast.expr, value: Value) -> None:
    unpack(frame, target, value, partial(_assign_one, frame))


def _assign_one(frame: Frame, target: ast.expr, value: Value) -> None:
    builder = frame.builder
    with frame.at(target):
        if isinstance(target, ast.Name):
            frame.bind(target.id, value)
            return
        site, time = builder.reserve(), builder.clock
        owner, key = _place(frame, target)
        if builder.last_write > time:
            with builder.inside(site):
                value = mapped(value, builder.named)
        in_each_case(frame, partial(_put, builder), owner, key, value)


def _place(frame: Frame, target: ast.expr) -> list[Value]:
    """What is assigned to, and the subscript."""
    if isinstance(target, ast.Subscript):
        return in_order(frame, [target.value, target.slice])
    if isinstance(target, ast.Attribute) and target.attr in ("real", "imag"):
        return [evaluate(frame, target), Static(...)]
    raise Refusal("assignment to an attribute is not supported")


def _array(owner: Value) -> Array:
    if is_none(owner):
        raise Raises(TypeError, "'NoneType' object does not support item assignment")
    if not isinstance(owner, Array):
        what = "a list that changes" if isinstance(owner, List) else f"assignment to an item of {described(owner)}"
        raise Refusal(f"{what} is not supported; use an array", "bad-assignment")
    return owner


def _put(builder: Builder, owner: Value, key: Value, value: Value) -> Value:
    indexing.put(builder, _array(owner), key, value)
    return NONE


def update(frame: Frame, node: ast.AugAssign) -> None:
    """`target += value`, which changes an array in place."""
    if not isinstance(node.target, ast.Name):
        in_each_case(frame, partial(_update_item, frame, node), *_place(frame, node.target))
        return
    old, value = in_order(frame, [node.target, node.value])
    new = in_each_case(frame, partial(_updated, frame.builder, node.op, old), value)
    if not isinstance(old, Array):
        frame.bind(node.target.id, new)


def _update_item(frame: Frame, node: ast.AugAssign, owner: Value, key: Value) -> Value:
    builder, array, key = frame.builder, _array(owner), mapped(key, frame.builder.shared)
    old, site, time = indexing.get(builder, array, key), builder.reserve(), builder.clock
    value = evaluate(frame, node.value)
    if builder.last_write > time:
        with builder.inside(site):
            old = mapped(old, builder.named)
    new = in_each_case(frame, partial(_updated, builder, node.op, old), value)
    is_view = isinstance(old, Array) and old.storage is array.storage
    return NONE if is_view else in_each_case(frame, partial(_put, builder, array, key), new)


def _updated(builder: Builder, op: ast.operator, old: Value, value: Value) -> Value:
    if isinstance(old, List):
        raise Refusal("a list that changes is not supported; use an array", "bad-assignment")
    new = objects.binary(builder, op, old, value)
    if not isinstance(old, Array):
        return new
    elementwise.update(builder, old, new)
    return old
