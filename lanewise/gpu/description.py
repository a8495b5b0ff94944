"""Writes a plan as the `launch` artifact. docs/gpu.md describes the format."""

import json
from collections.abc import Sequence
from typing import Any

from lanewise import ir
from lanewise.abi import Parameter
from lanewise.gpu import plan
from lanewise.gpu.launcher import FORMAT, Json
from lanewise.ir import Opcode, build, walk

_WRAPPING = {Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.NEG, Opcode.ABS, Opcode.NOT, Opcode.SHL, Opcode.FLOORDIV}


def describe(whole: plan.Plan, symbol: str, target: str, signature: Sequence[Parameter], **more: Json) -> bytes:
    """`more` are a back end's own entries."""
    description = {
        "format": FORMAT,
        "symbol": symbol,
        "target": target,
        **more,
        "arguments": [parameter.to_json() for parameter in signature],
        "checks": [{"require": _expression(check.condition), "status": check.status.value} for check in whole.checks],
        "definitions": _steps(whole, whole.definitions),
        "kernels": {kernel.name: _parameters(kernel) for kernel in whole.kernels},
        "subgroup": whole.device.subgroup,
        "cooperative": [kernel.name for kernel in whole.kernels if _is_cooperative(kernel, whole)],
        "uses_status": whole.uses_status,
        "variants": [
            {
                "width": variant.width,
                "guard": _expression(variant.guard),
                "definitions": _steps(whole, variant.definitions),
                "workspace": _expression(variant.workspace),
                "steps": _steps(whole, variant.steps),
            }
            for variant in whole.variants
        ],
    }
    return _formatted(description, "").encode() + b"\n"


def _formatted(value: Json, indent: str) -> str:
    """JSON in which each expression keeps to one line."""
    inner, flat = indent + "  ", json.dumps(value, allow_nan=False)
    if isinstance(value, dict) and len(flat) > 100:
        items = (f"{inner}{json.dumps(key)}: {_formatted(item, inner)}" for key, item in value.items())
        return "{\n" + ",\n".join(items) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(inner + _formatted(item, inner) for item in value) + f"\n{indent}]"
    return flat


def _is_cooperative(kernel: plan.DeviceKernel, whole: plan.Plan) -> bool:
    """Whether its threads wait for one another: at anything but the intrinsics that all kernels have."""
    alone = (plan.THREAD.name, plan.GROUP.name, plan.STATUS_IS_SET.name, plan.REPORT, plan.EXIT.name)
    nodes = (*walk.statements(kernel.body), *walk.expressions(kernel.body))
    waits = any(isinstance(node, ir.Intrinsic | ir.Effect) and node.name not in alone for node in nodes)
    return waits or (whole.device.interleave > 1 and any(transfer.width > 1 for transfer in kernel.transfers))


def _parameters(kernel: plan.DeviceKernel) -> list[dict[str, str]]:
    given = [
        {"name": param.name, "type": str(param.type) if isinstance(param, ir.Var) else "pointer"}
        for param in kernel.params
    ]
    own = [".workspace"] * bool(kernel.placed) + [".status"] * kernel.uses_status
    return given + [{"name": name, "type": "pointer"} for name in own]


def _steps(whole: plan.Plan, block: ir.Block) -> list[Json]:
    return [_step(whole, stmt) for stmt in block]


def _step(whole: plan.Plan, stmt: ir.Stmt) -> dict[str, Any]:
    match stmt:
        case ir.Assign(target, value):
            return {"let": target.name, "be": _expression(value)}
        case ir.If(condition, then, otherwise):
            return {"if": _expression(condition), "then": _steps(whole, then), "else": _steps(whole, otherwise)}
        case ir.For(var, start, stop, step, body):
            return {"for": var.name, "range": [_expression(start), _expression(stop), step], "do": _steps(whole, body)}
    assert isinstance(stmt, ir.Effect)
    index, groups, threads = stmt.args
    name = whole.kernels[build.integer_value(index) or 0].name
    return {"launch": name, "groups": _expression(groups), "threads": _expression(threads)}


def _expression(expr: ir.Expr) -> Json:
    match expr:
        case ir.Const(value):
            return value
        case ir.Var(name):
            return name
        case ir.Address(buffer):
            return buffer.name
        case ir.Select(condition, then, otherwise):
            return ["select", *map(_expression, (condition, then, otherwise))]
    assert isinstance(expr, ir.Op)
    args = list(map(_expression, expr.args))
    if expr.code is Opcode.CAST:
        return [str(expr.type), *args]
    if expr.code is Opcode.NOT and expr.type.is_integer:
        return [str(expr.type), ["xor", *args, -1]]
    whole = [expr.code.name.lower(), *args]
    return [str(expr.type), whole] if expr.type.is_integer and expr.type != ir.I64 and expr.code in _WRAPPING else whole
