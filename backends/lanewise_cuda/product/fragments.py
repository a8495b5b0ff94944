"""An operand's panel as `mma` reads it: swizzled in shared memory, and loaded as fragments.

A *block* is 16 rows or columns by one instruction's terms. A thread holds a word of each quarter of it. In the quarter
for a half of the side and a half of the terms, lane n has the word at (n / 4, n % 4).
"""

from lanewise import ir
from lanewise.gpu import host, plan
from lanewise.gpu.instructions import MatrixInstruction
from lanewise.gpu.lower.builder import Builder
from lanewise.ir import Opcode, build
from lanewise_cuda.product.intrinsics import LOAD_MATRICES, LOAD_TRANSPOSED, PERMUTE, TO_TF32, opaque
from lanewise_cuda.product.panels import CHUNK_BYTES, Operand, Point

BLOCK = 16
WARP = 32
WORDS = ir.U32.widened(4)
LANE = host.rem(plan.THREAD, WARP)
QUAD, IN_QUAD = build.quot(LANE, 4), host.rem(LANE, 4)
QUARTERS = (0, 0), (1, 0), (0, 1), (1, 1)  # in the order of `mma`'s left operand

_BANK_CHUNKS = 8  # so many chunks span all banks
_EVEN_BYTES, _ODD_BYTES = 0x6420, 0x7531


def _bits(value: ir.Expr, first: int, count: int) -> ir.Expr:
    return host.rem(build.quot(value, 1 << first), 1 << count)


class Fragments:
    """The panel lies `offset` bytes into the group's memory. `mma` wants the right operand's halves side by side."""

    def __init__(
        self,
        builder: Builder,
        instruction: MatrixInstruction,
        operand: Operand,
        shape: tuple[int, int],
        offset: int,
        is_right: bool,
    ) -> None:
        """`shape` has the stages, and the terms of each."""
        stages, depth = shape
        self._instruction, self._runs_deep, self._is_right = instruction, operand.runs_deep, is_right
        type_, side = operand.value.type, operand.side.length
        lines, length = (side, depth) if operand.runs_deep else (depth, side)
        self._array = builder.overlaid_array("right" if is_right else "left", type_, offset, stages, lines * length)
        self._size, self._chunks = type_.itemsize, length * type_.itemsize // CHUNK_BYTES
        self.bytes = stages * lines * length * type_.itemsize
        # `ldmatrix` transposes pairs of bytes, so a thread gets its terms for two neighbours on the side.
        self._is_paired = not operand.runs_deep and self._size == 1
        self._is_gathered = not operand.runs_deep and self._size == 4  # and it cannot transpose words at all

    def element(self, stage: ir.Expr, own: Point, step: Point) -> ir.Load:
        """The swizzle is linear in the bits, so most of a step is a constant to add, which costs no instruction."""
        mixed = (min(self._chunks, _BANK_CHUNKS) - 1) * CHUNK_BYTES // self._size
        moved = self._swizzled(*step)
        start: ir.Expr = build.op(Opcode.XOR, self._swizzled(*own), build.binary(Opcode.AND, moved, mixed))
        start = opaque(build.cast(start, ir.I32))
        return build.load(
            self._array, stage, build.add(build.cast(start, ir.I64), build.binary(Opcode.AND, moved, ~mixed))
        )

    def _swizzled(self, line: ir.Expr, place: ir.Expr) -> ir.Expr:
        """Each line has its chunks in an order of its own, so that the lines that are read together share no bank."""
        if self._is_gathered:
            key = build.mul(_bits(line, 0, 2), 2)
        else:
            among = build.add(build.mul(_bits(line, 2, 2), 2), _bits(line, 0, 1)) if self._is_paired else line
            key = build.quot(_bits(among, 0, 3), max(_BANK_CHUNKS // self._chunks, 1))
        chunk = CHUNK_BYTES // self._size
        return build.add(build.mul(line, self._chunks * chunk), build.op(Opcode.XOR, place, build.mul(key, chunk)))

    def place(self, half: ir.Expr, index: ir.Expr) -> ir.Expr:
        """Where in a block's side the instruction's row or column of a half lies."""
        return build.add(build.mul(index, 2), half) if self._is_paired else build.add(build.mul(half, 8), index)

    def load(self, words: ir.Load, stage: ir.Expr, first: ir.Expr, side: ir.Expr, term: ir.Expr) -> ir.Block:
        """Sets `words` to the thread's part of the block that starts at `term`, and `side` past the warp's first."""
        if self._is_gathered:
            return tuple(self._gather(words, stage, first, (term, side), *quarter) for quarter in QUARTERS)
        row, low, high = _bits(LANE, 0, 3), _bits(LANE, 3, 1), _bits(LANE, 4, 1)
        half, late = (high, low) if self._is_right and not self._is_paired else (low, high)
        own_term, own_side = build.mul(late, self._instruction.depth // 2), build.add(first, build.mul(half, 8))
        if self._runs_deep:
            element = self.element(stage, (build.add(own_side, row), own_term), (side, term))
        elif self._is_paired:  # two matrices hold the first and the last two of each thread's four terms
            line = build.total((own_term, build.mul(_bits(LANE, 1, 2), 4), build.mul(low, 2), _bits(LANE, 0, 1)))
            element = self.element(stage, (line, first), (term, side))
        else:
            element = self.element(stage, (build.add(own_term, row), own_side), (term, side))
        loaded = ir.Intrinsic(LOAD_MATRICES if self._runs_deep else LOAD_TRANSPOSED, (element,), WORDS)
        return (ir.Store(words.buffer, words.indices, loaded),)

    def _gather(self, words: ir.Load, stage: ir.Expr, first: ir.Expr, step: Point, half: int, late: int) -> ir.Stmt:
        step = build.add(step[0], 4 * late), build.add(step[1], 8 * half)
        word = ir.Op(Opcode.BITCAST, (self.element(stage, (IN_QUAD, build.add(first, QUAD)), step),), ir.U32)
        return ir.Store(words.buffer, words.indices, build.op(Opcode.INSERT, words, self._index(half, late), word))

    def _index(self, half: int, late: int) -> ir.Expr:
        return build.const(2 * half + late if self._is_right else half + 2 * late)

    def word(self, words: ir.Expr, half: int, late: int) -> ir.Expr:
        """The quarter for a half of the side, and the early or the `late` half of the terms."""
        if self._is_paired:
            pair = (ir.Op(Opcode.EXTRACT, (words, build.const(2 * late + at)), ir.U32) for at in (0, 1))
            return ir.Intrinsic(PERMUTE, (*pair, build.const(_ODD_BYTES if half else _EVEN_BYTES, ir.U32)), ir.U32)
        word = ir.Op(Opcode.EXTRACT, (words, self._index(half, late)), ir.U32)
        return ir.Intrinsic(TO_TF32, (word,), ir.U32) if self._instruction.rounds else word
