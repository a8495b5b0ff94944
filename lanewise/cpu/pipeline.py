"""The passes for a CPU, which follow the shared ones."""

from dataclasses import replace
from functools import partial

from lanewise import schedule
from lanewise.cpu import overlaps, scalar
from lanewise.cpu.machine import Machine
from lanewise.cpu.policy.planner import plan
from lanewise.cpu.vectorize import lowering
from lanewise.ir import For, While, walk
from lanewise.ir.builder import Code
from lanewise.ir.layouts import map_every_layout
from lanewise.mathlib import expand, expand_expression
from lanewise.passes import popcount
from lanewise.passes.manager import Pass, run_passes
from lanewise.passes.multiply_add import fuse_products
from lanewise.passes.sums import Summation, Widened
from lanewise.program import Program
from lanewise.schedule.replay import scheduled


def passes(machine: Machine) -> tuple[Pass, ...]:
    return (
        Pass("popcount", popcount.run),
        Pass("multiply-add", _multiply_add),
        Pass("schedule", lambda program: scheduled(program, partial(plan, machine), schedule.STEPS)),
        Pass("accurate-sums", _accurate_sums),
        Pass("widen", partial(lowering.run, machine)),
        Pass("scalar", scalar.run),
        Pass("entry-checks", overlaps.run),
        Pass("math", partial(_math, machine)),
    )


def lower(program: Program, machine: Machine) -> Program:
    """The whole call, entry checks first, in operations that the machine has."""
    return run_passes(passes(machine), program)


def _multiply_add(program: Program) -> Program:
    return program if program.strict else program.with_body(fuse_products(program.kernel.body))


def _accurate_sums(program: Program) -> Program:
    def lanes(loop: For | While) -> int:
        return program.lanes[loop.label].count if isinstance(loop, For) and loop.label in program.lanes else 1

    if program.strict:
        return program
    fresh = Code("a").fresh
    body = walk.map_helpers(program.kernel.body, Summation(Widened, fresh).block)
    return program.with_body(Summation(Widened, fresh, lanes).block(body))


def _math(machine: Machine, program: Program) -> Program:
    kernel = replace(program.kernel, body=expand(program.kernel.body, machine.features))
    kernel = map_every_layout(kernel, lambda expr: expand_expression(expr, machine.features))
    return replace(program, kernel=kernel, known_facts=None)
