"""The main path: the kernels that a call with large, round sizes and aligned arrays launches."""

from collections.abc import Iterator
from typing import NamedTuple

from lanewise import ir
from lanewise.gpu.plan import DeviceKernel, Plan, Transfer
from lanewise.interpreter import evaluate
from lanewise.ir import build, walk

_LARGE = 4096
_LARGE_ALONE = _LARGE * _LARGE  # in a kernel with no nested loops


class Stop(NamedTuple):
    kernel: DeviceKernel
    is_main: bool
    transfers: tuple[Transfer, ...]  # those of the kernel's that it does not skip


def first_variant(whole: Plan) -> list[Stop]:
    """Every kernel of the widest variant, in the order of launch."""
    source, variant = whole.source, whole.variants[0]
    is_nested = any(walk.outermost(loop.body) for loop in walk.every_loop(source.body))
    values: dict[ir.Var, ir.Expr] = dict.fromkeys(source.sizes, build.const(_LARGE if is_nested else _LARGE_ALONE))
    values |= {var: build.const(_LARGE if var.type.bits > 8 else 1, var.type) for var in source.scalars}
    addresses = {ir.Address(buffer): build.const(at + 1 << 40) for at, buffer in enumerate(source.buffers)}

    def value(expr: ir.Expr) -> ir.Const:
        placed = walk.rewrite(expr, lambda part: addresses[part] if isinstance(part, ir.Address) else part)
        found = evaluate(walk.substitute(placed, values), {})
        assert isinstance(found, int | float)
        return build.const(found, expr.type)

    def visit(steps: ir.Block, is_main: bool) -> Iterator[Stop]:
        for step in steps:
            match step:
                case ir.Assign():
                    values[step.target] = value(step.value)
                case ir.If():
                    holds = bool(value(step.condition).value)
                    yield from visit(step.then, is_main and holds)
                    yield from visit(step.otherwise, is_main and not holds)
                case ir.For():
                    values[step.var] = value(build.quot(build.add(step.start, step.stop), 2))
                    yield from visit(step.body, is_main)
                case ir.Effect():
                    kernel = whole.kernels[build.integer_value(step.args[0]) or 0]
                    made = tuple(each for each in kernel.transfers if not value(each.skipped).value)
                    yield Stop(kernel, is_main, made)

    return list(visit((*whole.definitions, *variant.definitions, *variant.steps), True))
