"""Translates a kernel, with the functions that it calls, to LLVM IR for one thread."""

from collections.abc import Callable

from lanewise_cuda.ptx.builder import Builder
from lanewise_cuda.ptx.instructions import translation_of
from lanewise_cuda.ptx.instructions.memory import CHECK_GLOBAL
from lanewise_cuda.ptx.layout import Layout
from lanewise_cuda.ptx.syntax import PRED, Function, Instruction, Label, Module, PtxError, Scope


def translate(module: Module, kernel: Function, layout: Layout, locate: Callable[[str], int]) -> str:
    """The kernel becomes `void (Thread*, void** arguments)`. `layout` gets its variables."""
    texts: dict[str, str] = {}

    def add(function: Function, callers: tuple[str, ...]) -> None:
        if function.name in callers:  # a thread has one place for each local variable
            raise PtxError(f"cannot emulate the recursion in {function.name}")
        if function.name not in texts:
            builder = Builder(module, function, layout, locate)
            _scope(builder, module.body(function))
            for callee in builder.callees:
                add(callee, (*callers, function.name))
            texts[function.name] = builder.text("internal" if callers else "")

    add(kernel, ())
    return "\n".join([*texts.values(), CHECK_GLOBAL.format(locate("lw_move_window"))])


def _scope(b: Builder, scope: Scope) -> None:
    with b.inside(scope):
        for statement in scope.statements:
            if isinstance(statement, Scope):
                _scope(b, statement)
            elif isinstance(statement, Label):
                b.end_block(f"br label {b.label(statement.name)}", b.label(statement.name))
            else:
                _instruction(b, statement)


def _instruction(b: Builder, instruction: Instruction) -> None:
    b.instruction = instruction
    if instruction.guard:
        taken, after = b.fresh(), b.fresh()
        b.end_block(f"br i1 {b.read(instruction.guard, PRED)}, label {taken}, label {after}", taken)
    try:
        translation_of(instruction)(b, instruction)
    except (ValueError, IndexError):  # from unpacking them, or from reading a constant
        instruction.refuse(f"its operands are malformed: {', '.join(instruction.operands)}")
    if instruction.modifiers:
        instruction.refuse(f"the modifier .{instruction.modifiers[0]} is unknown here")
    if instruction.guard:
        b.end_block(f"br label {after}", after)
