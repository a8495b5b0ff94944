from dataclasses import dataclass, replace

from lanewise.analysis import costs
from lanewise.analysis.access import Access
from lanewise.analysis.reductions import COMBINERS, Kind, identity_of
from lanewise.ir import Buffer, Expr, For, Opcode, Stmt, Store, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.layouts import map_accesses
from lanewise.ir.loops import made_id
from lanewise.program import Note, Program
from lanewise.schedule.editing import code_for, find, named, require_no_break, require_steady_bounds
from lanewise.schedule.partials import memory_folds
from lanewise.schedule.scratch import each_element
from lanewise.schedule.specialize import guarded
from lanewise.schedule.step import LoopId, Step, Width, require

_WORK_A_BIN = 64  # cycles of the loop that pay for clearing and merging one element of a copy


@dataclass(frozen=True)
class Privatize(Step):
    """Accumulates into copies of an integer histogram, or of a row of totals, for threads to have one each.

        for i: h[x[i]] += 1      ->      own = zeros(copies, B)
                                         for i: own[i % copies, x[i]] += 1
                                         for k: for b: h[b] += own[k, b]

    With several `copies`, a run of equal values does not wait for one element. A call with too little work for its bins
    runs the loop as it was, i@shared. Legal if all that the loop carries through memory is such folds.
    """

    loop: LoopId
    copies: Width = 1

    def rewrite(self, program: Program) -> Program:
        loop, code = find(program, self.loop), code_for(program)
        kinds = memory_folds(loop, program)
        require(kinds, "no-reduction", f"{named(loop)} does not just accumulate into elements")
        rounds = any(root.dtype.is_float for root in kinds)
        stores = [stmt for stmt in walk.statements(loop.body) if isinstance(stmt, Store) and stmt.buffer in kinds]
        is_binned = any(is_scattered(store, loop) for store in stores)
        reason = "a floating-point total that data picks, or one of 16 bits, keeps the order of its terms"
        is_narrow = any(root.dtype.is_storage for root in kinds)
        require(not (rounds and (is_binned or is_narrow)), "no-reduction", reason)
        require_no_break(loop)
        require_steady_bounds(loop, program.facts.memory(loop.var))
        own = {root: code.scratch(root.name, root.dtype, self.copies, *root.shape) for root in kinds}
        for at, (root, copies) in enumerate(own.items()):
            with each_element(code, copies.shape, made_id(loop.label, f"clear{at}")) as place:
                code.emit(Store(copies, place, identity_of(kinds[root], root.dtype)))
        code.emit(self._counting(loop, own))
        for at, (root, copies) in enumerate(own.items()):
            _merge(code, root, copies, kinds[root], made_id(loop.label, f"total{at}"))
        bins = build.total(build.product(each.shape) for each in own.values())
        guard = build.le(bins, build.floordiv(costs.work(loop, program.facts, {}, program.typical), _WORK_A_BIN))
        require(guard != build.FALSE, "too-short", f"{named(loop)} has too few iterations for its bins")
        program = guarded(program, loop, guard, tuple(code.statements), "shared")
        name = next(root.name for root in own if root not in program.compensation)
        code_, verb = ("histogram", "counted") if is_binned else ("totals", "summed")
        reason = f"`{name}` is {verb} in copies, which are added up at the end"
        note = Note(loop.label, "privatize", code_, reason, {"copies": self.copies}, guard=guard)
        pairs = {own[lost]: own[total] for lost, total in program.compensation.items() if {lost, total} <= own.keys()}
        program = program.changed(compensation={**program.compensation, **pairs})
        return program.changed(scratch={**program.scratch, **{each: each.shape for each in own.values()}}).noting(note)

    def _counting(self, stmt: Stmt, own: dict[Buffer, Buffer]) -> Stmt:
        """The innermost loop around an update picks its copy."""
        stmt = walk.map_blocks(stmt, lambda block: tuple(self._counting(each, own) for each in block))
        if not isinstance(stmt, For):
            return stmt
        copy = build.binary(Opcode.AND, stmt.var, self.copies - 1) if self.copies > 1 else build.ZERO

        def in_copy(access: Access) -> tuple[Buffer, tuple[Expr, ...]]:
            copies = own.get(access.buffer)
            return (copies, (copy, *access.indices)) if copies else (access.buffer, access.indices)

        return replace(stmt, body=map_accesses(stmt.body, in_copy))


def is_scattered(store: Store, loop: For) -> bool:
    computed = walk.assigned_in(loop.body).keys() - {each.var for each in walk.every_loop((loop,))}
    return bool(walk.loads(*store.indices)) or not computed.isdisjoint(walk.variables(*store.indices))


def _merge(code: Code, root: Buffer, copies: Buffer, kind: Kind, id_: str) -> None:
    with each_element(code, copies.shape, id_) as (copy, *place):
        both = build.load(root, *place), build.load(copies, copy, *place)
        code.emit(Store(root, tuple(place), build.op(COMBINERS[kind], *both)))
