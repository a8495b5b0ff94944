"""A call with many buffers checks their pairs in a loop over a table: written out, the code would be quadratic."""

from lanewise.analysis import Program
from lanewise.analysis.entry import dense_pairs, end_of
from lanewise.ir import I64, Address, Buffer, Check, Expr, For, Opcode, Store, Var, build
from lanewise.status import Status
from lanewise.vector.code import Code

_MOST_WRITTEN_OUT = 24
_WORD = 64


def written_out(program: Program) -> tuple[Check, ...]:
    """The entry checks that the lowered kernel starts with. `check_table` does the others."""
    count = len(dense_pairs(program.kernel, program.outputs))
    return program.entry_checks[:-count] if count > _MOST_WRITTEN_OUT else program.entry_checks


def check_table(code: Code, program: Program) -> None:
    """A buffer's row has its start, its end, its extents but the first, and a bit for each that it may be."""
    pairs = dense_pairs(program.kernel, program.outputs)
    if len(pairs) <= _MOST_WRITTEN_OUT:
        return
    involved = {buffer for pair in pairs for buffer in pair}
    buffers = sorted(
        (each for each in program.kernel.buffers if each in involved), key=lambda b: b not in program.outputs
    )
    extents = max(len(buffer.shape[1:]) for buffer in buffers)
    rows = [_row(buffer, extents, buffers, program.in_place) for buffer in buffers]
    table = code.scratch("buffers", I64, len(rows), len(rows[0]))
    for at, row in enumerate(rows):
        code.emit(*(Store(table, (build.const(at), build.const(place)), value) for place, value in enumerate(row)))

    a, b = code.fresh("output"), code.fresh("other")

    def both(place: int) -> tuple[Expr, Expr]:
        return build.load(table, a, build.const(place)), build.load(table, b, build.const(place))

    apart = build.le(build.minimum(*both(1)), build.maximum(*both(0)))
    alike = (build.eq(*both(place)) for place in (0, *range(2, 2 + extents)))
    same = build.all_of([*alike, _bit(table, a, b, 2 + extents)])
    check = Check(build.select(apart, build.TRUE, same), Status.OVERLAP)
    others = For(b, build.add(a, 1), build.const(len(rows)), 1, (check,), loc=program.kernel.loc)
    code.emit(For(a, build.ZERO, build.const(len(involved & program.outputs)), 1, (others,), loc=program.kernel.loc))


def _row(buffer: Buffer, extents: int, buffers: list[Buffer], in_place: frozenset[frozenset[Buffer]]) -> list[Expr]:
    bits = sum(1 << at for at, other in enumerate(buffers) if frozenset((buffer, other)) in in_place)
    words = (build.const(bits >> start) for start in range(0, len(buffers), _WORD))
    padding = [build.ZERO] * (extents - len(buffer.shape[1:]))
    return [Address(buffer), end_of(buffer), *buffer.shape[1:], *padding, *words]


def _bit(table: Buffer, row: Var, number: Var, first_word: int) -> Expr:
    word = build.load(table, row, build.add(build.floordiv(number, _WORD), first_word))
    return build.ne(build.binary(Opcode.AND, build.binary(Opcode.SHR, word, build.mod(number, _WORD)), 1), 0)
