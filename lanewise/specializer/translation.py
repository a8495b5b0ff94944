"""Turns a Python function and one call's arguments into a kernel's source and the Python that calls it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from lanewise.decorator.bindings import Bindings
from lanewise.errors import CompileError, Diagnostic, RequestError
from lanewise.ir import Intrinsic
from lanewise.ir import walk as expressions
from lanewise.specializer.code import printer, tree
from lanewise.specializer.code.builder import Builder, Care
from lanewise.specializer.code.faults import Abandoned, Refusal
from lanewise.specializer.code.structure import structured
from lanewise.specializer.code.tree import Block, Check, Group, If, Place
from lanewise.specializer.host.arguments import Arguments, Parameter
from lanewise.specializer.host.results import Results
from lanewise.specializer.host.sharing import Sharing
from lanewise.specializer.host.wrapper import note
from lanewise.specializer.numpy import memory
from lanewise.specializer.numpy.values import NONE, Static, Value, arrays_in
from lanewise.specializer.python import calls, source, statements
from lanewise.specializer.python.frame import Program
from lanewise.specializer.python.joins import REFUSED
from lanewise.specializer.subscripts import wrapping


@dataclass(frozen=True)
class Translation:
    source: str
    places: list[Place]  # of each of its lines
    arguments: Arguments
    results: Results
    must_fail_early: bool  # a negative index fails the call, which then has to be made again on the same arguments

    @property
    def options(self) -> dict[str, object]:
        """For its compile."""
        return {"sizes": self.arguments.short_sizes(), "look_ahead": self.must_fail_early}


@dataclass(frozen=True)
class PlacedDiagnostic(Diagnostic):
    place: Place  # which has its file


def error(faults: Iterable[tuple[Place, str, str]]) -> CompileError:
    """Of places with their codes and messages."""
    faults = sorted(set(faults))
    result = CompileError(*(PlacedDiagnostic(at.line, at.column, code, message, at) for at, code, message in faults))
    for text in dict.fromkeys(note(place) for place, _, _ in faults):
        result.add_note(text)
    return result


def translate(function: FunctionType, values: Sequence[Any], care: Care, sharing: Sharing) -> Translation:
    """`values` has one argument for each parameter."""
    try:
        definition = source.read(function)
    except Refusal as refusal:
        raise RequestError(refusal.message) from None
    heading = definition.place(definition.node)
    builder = Builder(heading, care)
    arguments, body = Arguments(builder, Bindings(), sharing), Group(heading)
    program = Program(builder, arguments.bindings, arguments.outside, statements.run, body, calls=[definition.node])
    results = Results(arguments, body)
    try:
        with builder.inside(body.body):
            _run(program, function, arguments, values)
        if not program.refusals:
            if care is Care.EXACT:
                _raise_at_checks(program)
            block = structured(builder, [body, *results.write(program.exits)])
    except Refusal as refusal:
        program.refusals.append(refusal)
    except RecursionError:
        program.refusals.append(Refusal("this function is nested too deeply", "too-deep"))
    if program.refusals:
        raise error((each.place or heading, each.code, each.message) for each in program.refusals)
    wraps = wrapping(arguments, block)
    lines = _lines(function, arguments, results, block, printer.Printer(wraps))
    parts = expressions.subexpressions(*(operand for statement in tree.walk(block) for operand in statement.operands))
    indices = (part.args[0] for part in parts if isinstance(part, Intrinsic) and part.name == printer.INDEX)
    must_fail_early = arguments.are_written and not all(map(wraps, indices))
    text = "".join(f"{text}\n" for text, _ in lines)
    return Translation(text, [place for _, place in lines], arguments, results, must_fail_early)


def _run(program: Program, function: FunctionType, arguments: Arguments, values: Sequence[Any]) -> None:
    given = source.read(function).node.args
    names = [each.arg for each in (*given.posonlyargs, *given.args, *filter(None, [given.vararg]), *given.kwonlyargs)]
    bound: dict[str, Value] = {}
    for at, (name, value) in enumerate(zip(names, values, strict=False)):
        try:
            bound[name] = arguments.argument(value, f"a{at}", name)
        except Refusal as refusal:
            program.refusals.append(refusal)
            bound[name] = REFUSED
    named = {each.arg: bound.pop(each.arg) for each in given.kwonlyargs}
    rest = bound.pop(given.vararg.arg) if given.vararg else ()
    frame = calls.entered(program, function, [*bound.values(), *(rest if isinstance(rest, tuple) else ())], named)
    frame.on_return = program.leave
    with suppress(Abandoned):
        statements.run(frame, frame.source.node.body)
    if frame.is_reached:
        program.leave(NONE)


def _raise_at_checks(program: Program) -> None:
    builder = program.builder
    for array in arrays_in(tuple(each.value for each in program.exits)):
        memory.force(builder, array.storage)
    for block in [block for statement in tree.walk([program.body]) for block in statement.blocks]:
        for at, check in enumerate(block):
            if isinstance(check, Check):
                block[at] = branch = If(check.place, check.condition)
                with builder.inside(branch.otherwise, place=check.place):
                    program.leave((Static(check.message),), check.error)


def _lines(
    function: FunctionType, arguments: Arguments, results: Results, block: Block, writer: printer.Printer
) -> list[tuple[str, Place]]:
    builder, heading = arguments.builder, arguments.builder.place
    if not any("[" in parameter.annotation for parameter in arguments.parameters):  # a kernel has a buffer
        arguments.parameters.append(Parameter("_nothing", "u8[1]", "np.empty(1, np.uint8)"))
    used = printer.used_buffers(block)
    storages = dict.fromkeys([*(given.value.storage for given in arguments.arrays), *results.outputs])
    name = builder.name(function.__name__).removesuffix("_1") + "_kernel"
    listed = ", ".join(f"{parameter.name}: {parameter.annotation}" for parameter in arguments.parameters)
    return [
        (f"def {name}({listed}):", heading),
        *((f"    {printer.flattening(each.buffer, each.flat)}", heading) for each in storages if each.flat in used),
        *(list(writer.lines(block, "    ", used)) or [("    pass", heading)]),
    ]
