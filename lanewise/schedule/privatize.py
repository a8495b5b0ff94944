from dataclasses import dataclass, replace

from lanewise.analysis import costs
from lanewise.analysis.access import Access
from lanewise.analysis.reductions import COMBINERS, Kind, identity_of
from lanewise.ir import Assign, Block, Buffer, Check, Expr, For, If, Opcode, Stmt, Store, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.layouts import map_accesses
from lanewise.ir.loops import advanced, made_id, with_steady_bounds
from lanewise.program import Note, Program
from lanewise.schedule.editing import code_for, find, named, require_no_break, require_steady_bounds
from lanewise.schedule.partials import memory_folds
from lanewise.schedule.scratch import each_element
from lanewise.schedule.specialize import guarded
from lanewise.schedule.step import LoopId, Step, Width, require
from lanewise.schedule.unroll import in_groups

_MOST_WRITTEN_OUT = 8  # statements, and copies of them
_WORK_A_BIN = 64  # cycles of the loop that pay for clearing and merging one element of a copy


@dataclass(frozen=True)
class Privatize(Step):
    """Accumulates into copies of an integer histogram, or of a row of totals, for threads to have one each.

        for i: h[x[i]] += 1      ->      own = zeros(copies, B)
                                         for i: own[i % copies, x[i]] += 1
                                         for k: for b: h[b] += own[k, b]

    With several `copies`, a run of equal values does not wait for one element; a short body is written out for each,
    which leaves the last iterations to i@rest. A call with too little work for its bins runs the loop as it was,
    i@shared. Legal if all that the loop carries through memory is such folds.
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
        code.emit(*self._counting((loop,), own, code))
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

    def _counting(self, block: Block, own: dict[Buffer, Buffer], code: Code) -> Block:
        """The innermost loop around an update picks its copy."""
        result: list[Stmt] = []
        for stmt in block:
            stmt = walk.map_blocks(stmt, lambda inner: self._counting(inner, own, code))
            result += self._taking_turns(stmt, own, code) if isinstance(stmt, For) else (stmt,)
        return tuple(result)

    def _taking_turns(self, loop: For, own: dict[Buffer, Buffer], code: Code) -> Block:
        """Working out the copy takes as long as counting does, so a short body is written out for each."""
        stmts = list(walk.statements(loop.body))
        is_short = len(stmts) <= _MOST_WRITTEN_OUT and all(
            isinstance(each, Assign | Store | Check | If) for each in stmts
        )
        if not (1 < self.copies <= _MOST_WRITTEN_OUT and is_short and not own.keys().isdisjoint(walk.stored_in(stmts))):
            copy = build.binary(Opcode.AND, loop.var, self.copies - 1) if self.copies > 1 else build.ZERO
            return (replace(loop, body=_in_copy(loop.body, own, copy)),)
        lead, steady = with_steady_bounds(loop, code.fresh)
        groups, rest = in_groups(steady, self.copies, code)
        body: list[Stmt] = []
        for at in range(self.copies):
            place = advanced(steady, build.add(build.mul(groups.var, self.copies), at))
            body += walk.substitute_block(_in_copy(loop.body, own, build.const(at)), {loop.var: place})
        return *lead, replace(groups, body=tuple(body)), *_in_copy(rest, own, build.ZERO)


def is_scattered(store: Store, loop: For) -> bool:
    computed = walk.assigned_in(loop.body).keys() - {each.var for each in walk.every_loop((loop,))}
    return bool(walk.loads(*store.indices)) or not computed.isdisjoint(walk.variables(*store.indices))


def _in_copy(block: Block, own: dict[Buffer, Buffer], copy: Expr) -> Block:
    def moved(access: Access) -> tuple[Buffer, tuple[Expr, ...]]:
        copies = own.get(access.buffer)
        return (copies, (copy, *access.indices)) if copies else (access.buffer, access.indices)

    return map_accesses(block, moved)


def _merge(code: Code, root: Buffer, copies: Buffer, kind: Kind, id_: str) -> None:
    with each_element(code, copies.shape, id_) as (copy, *place):
        both = build.load(root, *place), build.load(copies, copy, *place)
        code.emit(Store(root, tuple(place), build.op(COMBINERS[kind], *both)))
