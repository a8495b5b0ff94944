"""A lowered kernel as the function that callers reach, which checks the CPU before anything depends on it."""

from collections.abc import Sequence
from dataclasses import replace

from lanewise import ir
from lanewise.abi import Names
from lanewise.codegen.llvm import cpu_check
from lanewise.codegen.llvm.function import FunctionEmitter
from lanewise.codegen.llvm.module import Module
from lanewise.codegen.llvm.syntax import value_type
from lanewise.codegen.llvm.targets import Target
from lanewise.ir import walk
from lanewise.status import Status


def emit_module(variants: Sequence[tuple[Target, ir.Kernel]], symbol: str) -> Module:
    """`symbol` runs the first of the variants that the CPU can."""
    module, kernels = Module(), []
    for target, kernel in variants:
        module.support |= dict.fromkeys(cpu_check.checks(target))
        module.targets.append(target)
        name, function = module.start_function("kernel")
        parameters, is_brief = _parameters(function, kernel), _is_brief(kernel.body)
        heading = f"({', '.join(parameters)}) noinline{' optnone' * is_brief}"
        if len(variants) == 1 and target.is_x86 and is_brief and _suits_any_cpu(kernel.body):
            function.fail_unless(cpu_check.can_run(function.body, target), str(int(Status.UNSUPPORTED_CPU)))
            function.block(kernel.body)
            module.define(f"i32 @{symbol}{heading}", function, replace(target, cpu=cpu_check.BASELINE, extensions=()))
            return module
        function.block(kernel.body)
        module.define(f"internal i32 @{name}{heading}", function)
        kernels.append((target, name))
    module.definitions.append(cpu_check.dispatcher(symbol, parameters, kernels))
    return module


def _parameters(function: FunctionEmitter, kernel: ir.Kernel) -> list[str]:
    names, parameters = Names(), []
    for param in (*kernel.params, *kernel.sizes):
        value = f"%{names.of(param, param.name)}.in"
        if isinstance(param, ir.Buffer):
            function.pointers[param] = value
            parameters.append(f"ptr {value}")
        else:
            # C callers differ in what they leave in the upper bits of a narrow argument, so none are relied on.
            function.values[param] = function.body.value(f"icmp ne i8 {value}, 0") if param.type.is_bool else value
            parameters.append(f"{'i8' if param.type.is_bool else value_type(param.type)} {value}")
    return parameters


def _is_brief(block: ir.Block) -> bool:
    """Whether, its teams aside, it has only checks, set-up and the merging of their results: too little to optimize."""
    own = _outside_teams(block)
    called = [stmt for helper in walk.callees(own) if not helper.cold for stmt in helper.body]
    loops = [stmt for stmt in walk.statements([*own, *called]) if isinstance(stmt, ir.For | ir.While | ir.Region)]
    return len(own) < len(block) and all(loop.loc == ir.NOWHERE and not isinstance(loop, ir.Region) for loop in loops)


def _suits_any_cpu(block: ir.Block) -> bool:
    """Whether, its teams aside, it computes only integers. It can then check the CPU itself, and save a function."""
    parts = walk.expressions(_outside_teams(block))
    return not any(part.type.is_float or isinstance(part, ir.Call) for part in parts)


def _outside_teams(block: ir.Block) -> ir.Block:
    def is_team(stmt: ir.Stmt) -> bool:
        return isinstance(stmt, ir.Region) and all(isinstance(inner, ir.Parallel) for inner in stmt.body)

    return tuple(stmt for stmt in block if not is_team(stmt))
