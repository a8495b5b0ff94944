"""Assignments to names, elements and slices."""

import ast
from functools import partial

from lanewise.specializer.code.faults import Refusal
from lanewise.specializer.numpy import elementwise, indexing
from lanewise.specializer.numpy.values import Array, List, Value, described, mapped
from lanewise.specializer.python import objects
from lanewise.specializer.python.expressions import evaluate, in_order, unpack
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
        array, key = _place(frame, target)
        if builder.last_write > time:
            with builder.inside(site):
                value = mapped(value, builder.named)
        indexing.put(builder, array, key, value)


def _place(frame: Frame, target: ast.expr) -> tuple[Array, Value]:
    if not isinstance(target, ast.Subscript):
        raise Refusal("assignment to an attribute is not supported")
    owner, key = in_order(frame, [target.value, target.slice])
    if not isinstance(owner, Array):
        what = "a list that changes" if isinstance(owner, List) else f"assignment to an item of {described(owner)}"
        raise Refusal(f"{what} is not supported; use an array", "bad-assignment")
    return owner, key


def update(frame: Frame, node: ast.AugAssign) -> None:
    """`target += value`, which changes an array in place."""
    builder, target = frame.builder, node.target
    if isinstance(target, ast.Name):
        old, value = in_order(frame, [target, node.value])
    else:
        array, key = _place(frame, target)
        key = mapped(key, builder.shared)
        old, site, time = indexing.get(builder, array, key), builder.reserve(), builder.clock
        value = evaluate(frame, node.value)
        if builder.last_write > time:
            with builder.inside(site):
                old = mapped(old, builder.named)
    if isinstance(old, List):
        raise Refusal("a list that changes is not supported; use an array", "bad-assignment")
    new = objects.binary(builder, node.op, old, value)
    if isinstance(old, Array):
        elementwise.update(builder, old, new)
        if not isinstance(target, ast.Name) and old.storage is not array.storage:
            indexing.put(builder, array, key, old)
    elif isinstance(target, ast.Name):
        frame.bind(target.id, new)
    else:
        indexing.put(builder, array, key, new)
