"""A call with many buffers checks their pairs in a loop over a table: written out, the code would be quadratic."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from math import comb

from lanewise.ir import I64, Address, Buffer, Check, Expr, For, Opcode, Store, build
from lanewise.ir.builder import Code
from lanewise.program import Program
from lanewise.safety.entry import dense_buffers, end_of
from lanewise.status import Status

_MOST_WRITTEN_OUT = 24
_WORD = 64


def run(program: Program) -> Program:
    """Starts the kernel with its entry checks."""
    _check_table(code := Code("t"), program)
    body = (*written_out(program), *code.statements, *program.kernel.body)
    return replace(program, kernel=replace(program.kernel, body=body), known_facts=None)


def written_out(program: Program) -> tuple[Check, ...]:
    """The entry checks that the lowered kernel starts with. A table has the others."""
    return program.first_checks if _tabled(program) else program.entry_checks


def _tabled(program: Program) -> list[Buffer]:
    """The buffers of the table, outputs first, if there is one."""
    buffers = sorted(dense_buffers(program.kernel), key=lambda buffer: buffer not in program.outputs)
    pairs = comb(len(buffers), 2) - comb(len(set(buffers) - program.outputs), 2)
    return buffers if pairs > _MOST_WRITTEN_OUT else []


def _check_table(code: Code, program: Program) -> None:
    """A buffer's row has its start, its end, its kin, and its extents but the first.

    Its kin is a row of a second table, with a bit for each buffer that may be the same array. Most buffers share one.
    """
    if not (buffers := _tabled(program)):
        return
    masks = _kin(buffers, program)
    distinct = {mask: at for at, mask in enumerate(dict.fromkeys(masks))}
    words = [[build.const(mask >> start) for start in range(0, len(buffers), _WORD)] for mask in distinct]
    rows = [
        [Address(buffer), end_of(buffer), build.const(distinct[mask]), *buffer.shape[1:]]
        for buffer, mask in zip(buffers, masks, strict=True)
    ]
    table, kin = _filled(code, "buffers", rows), _filled(code, "kin", words)
    a, b = code.fresh("output"), code.fresh("other")

    def both(place: int) -> tuple[Expr, Expr]:
        return build.load(table, a, build.const(place)), build.load(table, b, build.const(place))

    apart = build.le(build.minimum(*both(1)), build.maximum(*both(0)))
    alike = (build.eq(*both(place)) for place in (0, *range(3, max(map(len, rows)))))
    bits = build.binary(Opcode.SHR, build.load(kin, both(2)[0], build.floordiv(b, _WORD)), build.mod(b, _WORD))
    same = build.all_of([*alike, build.ne(build.mod(bits, 2), 0)])
    check, loc = Check(build.select(apart, build.TRUE, same), Status.OVERLAP), program.kernel.loc
    others = For(b, build.add(a, 1), build.const(len(rows)), 1, (check,), loc=loc)
    code.emit(For(a, build.ZERO, build.const(len(program.outputs.intersection(buffers))), 1, (others,), loc=loc))


def _kin(buffers: list[Buffer], program: Program) -> list[int]:
    bits = {buffer: 1 << at for at, buffer in enumerate(buffers)}
    families = [program.in_place.family(buffer) if buffer in program.outputs else frozenset() for buffer in buffers]
    masks = {family: sum(bits.get(buffer, 0) for buffer in family) for family in set(families)}
    return [masks[family] for family in families]


def _filled(code: Code, name: str, rows: Sequence[Sequence[Expr]]) -> Buffer:
    """Short rows end in zeros."""
    table = code.scratch(name, I64, len(rows), length := max(map(len, rows)))
    for at, row in enumerate(rows):
        for place, value in zip_longest(range(length), row):
            code.emit(Store(table, (build.const(at), build.const(place)), value or build.ZERO))
    return table
