"""The widening transform: scalar code in, code that runs several iterations in the lanes of vectors out.

What all lanes share stays scalar. A branch that they disagree on becomes masks, a loop that they leave at different
times runs until the last has left, and a helper gets a vector twin that returns a struct of vectors.
"""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial, reduce

from lanewise.analysis import costs
from lanewise.analysis.liveness import exposed_in, without_dead_assignments
from lanewise.analysis.lockstep import LONGEST_GROUP, never_meet
from lanewise.cpu.machine import Machine
from lanewise.cpu.vectorize.groups import Origins, StoreGroup
from lanewise.cpu.vectorize.jumps import exit_test, single_exit
from lanewise.cpu.vectorize.memory import strided_load, strided_store
from lanewise.cpu.vectorize.uniformity import Uniformity
from lanewise.cpu.vectorize.words import run_of
from lanewise.ir import (
    BOOL,
    F64,
    I32,
    I64,
    Assign,
    Block,
    Break,
    Buffer,
    Call,
    Check,
    Effect,
    Expr,
    For,
    Function,
    If,
    Load,
    Op,
    Opcode,
    Return,
    Select,
    Stmt,
    Store,
    Unpack,
    Var,
    While,
    build,
    walk,
)
from lanewise.ir.builder import Code
from lanewise.ir.dots import WORD, bitcast, by_shifts
from lanewise.ir.layouts import AnyAccess
from lanewise.ir.vectors import any_lane, extract, insert, leading_lanes, ramp, splat

# A side of a branch that stores, or costs more than this, is skipped when no lane takes it.
_WORTH_SKIPPING = 24
_WIDEST_MASK = 64


@dataclass(frozen=True)
class Active:
    """The lanes that run (all, if `mask` is None), and the variables that the others must keep."""

    mask: Expr | None
    kept: set[Var]
    maybe_none: bool = False


@dataclass(frozen=True)
class Tail:
    """The mask of a loop's last iterations, and how many lanes it has, as an i32."""

    mask: Expr
    count: Expr
    machine: Machine


def wide(var: Var, lanes: int) -> Var:
    """The variable that holds all lanes of `var`."""
    return Var(f"{var.name}.x{lanes}", var.type.widened(lanes))


def widen(
    code: Code,
    block: Block,
    lanes: int,
    steps: Mapping[Var, int],
    state: Iterable[Var] = (),
    mask: Expr | None = None,
    aliases: Container[frozenset[Buffer]] = (),
    small: Iterable[Var] = (),
    tail: Tail | None = None,
) -> None:
    """Emits `block`, which has no jumps and defines no buffer, for the lanes of `mask`, of which there is one at least.

    A variable in `steps` has its first lane's value and grows by its step a lane; if `small`, it is below 2**53.
    One in `state` lives in its `wide` twin before and after. `aliases` are buffers that may be one array.
    """
    state = list(state)
    uniformity = Uniformity(block, steps, state, state, masked=mask is not None)
    _Widener(code, lanes, uniformity, aliases, set(small), tail).block(block, Active(mask, uniformity.kept))


@lru_cache(maxsize=512)
def _vector_twin(function: Function, lanes: int, varying: tuple[bool, ...], masked: bool) -> Function:
    body, results = single_exit(function)
    body = without_dead_assignments(body, frozenset(results))
    inputs = [param for param, is_varying in zip(function.params, varying, strict=True) if is_varying]
    uniformity = Uniformity(body, {}, inputs, results, masked=False)
    code, mask = Code(), Var("mask.lanes", BOOL.widened(lanes)) if masked else None
    widener = _Widener(code, lanes, uniformity, set(), set())
    for param in function.params:
        if param in uniformity.varying and param not in inputs:
            code.emit(Assign(wide(param, lanes), splat(param, lanes)))
    widener.block(body, Active(mask, set(), maybe_none=masked))
    code.emit(Return(tuple(widener.vector(result, Active(mask, set())) for result in results)))
    params = tuple(wide(param, lanes) if param in inputs else param for param in function.params)
    types = tuple(type_.widened(lanes) for type_ in function.results)
    return replace(function, params=params + ((mask,) if mask else ()), results=types, body=tuple(code.statements))


@lru_cache(maxsize=512)
def _lane_by_lane(function: Function, lanes: int, varying: tuple[bool, ...], masked: bool) -> Function:
    """The twin of a cold function: a loop that calls it. That is cold too, and so stays out of the kernel's code."""
    code, mask = Code(), Var("mask.lanes", BOOL.widened(lanes)) if masked else None
    params = [wide(param, lanes) if is_wide else param for param, is_wide in zip(function.params, varying, strict=True)]
    results = tuple(code.variable("result", build.const(0, type_.widened(lanes))) for type_ in function.results)
    with code.loop("lane", build.ZERO, build.const(lanes)) as lane:
        values = tuple(code.fresh("value", type_) for type_ in function.results)
        call = Call(function, tuple(extract(param, lane) if param.type.lanes > 1 else param for param in params))
        inserts = (Assign(result, insert(result, lane, value)) for result, value in zip(results, values, strict=True))
        code.emit(If(extract(mask, lane) if mask else build.TRUE, (Unpack(values, call), *inserts)))
    params += [mask] if mask else []
    types = tuple(result.type for result in results)
    return replace(function, params=tuple(params), results=types, body=(*code.statements, Return(results)))


@lru_cache(maxsize=512)
def _needs_mask(function: Function) -> bool:
    """Whether the values in idle lanes could keep it in a loop, or send it down a slow path."""
    is_slow = any(_is_slow(stmt) for stmt in walk.statements(function.body))
    calls = (part for part in walk.expressions(function.body) if isinstance(part, Call))
    return function.cold or is_slow or any(_needs_mask(call.callee) for call in calls)


def _is_slow(stmt: Stmt) -> bool:
    return isinstance(stmt, For | While) or (isinstance(stmt, If) and stmt.rare)


def _is_worth_skipping(side: Block) -> bool:
    total = 0.0
    for stmt in walk.statements(side):
        total += costs.statement_cost(stmt)
        if total > _WORTH_SKIPPING or isinstance(stmt, For | While | Store):
            return True
    return False


def _is_long_and_pure(side: Block) -> bool:
    stmts = list(walk.statements(side))
    return any(isinstance(stmt, For) for stmt in stmts) and all(isinstance(stmt, Assign | If | For) for stmt in stmts)


def _is_only_choices(side: Block) -> bool:
    """Whether it has branches, and otherwise just arithmetic that any lane may do."""
    stmts = list(walk.statements(side))
    is_plain = all(isinstance(stmt, Assign | If) and not _is_slow(stmt) for stmt in stmts)
    is_safe = is_plain and not any(_can_go_wrong(operand) for stmt in stmts for operand in walk.operands(stmt))
    return is_safe and any(isinstance(stmt, If) for stmt in stmts)


def _can_go_wrong(expr: Expr) -> bool:
    """Whether evaluating it where no lane asked for it could fault or never end."""
    parts = walk.subexpressions(expr)
    return any(isinstance(part, Load) or (isinstance(part, Call) and _needs_mask(part.callee)) for part in parts)


class _Widener:
    def __init__(
        self,
        code: Code,
        lanes: int,
        uniformity: Uniformity,
        aliases: Container[frozenset[Buffer]],
        small: set[Var],
        tail: Tail | None = None,
    ) -> None:
        self.code, self.lanes, self.uniformity, self.aliases, self.small = code, lanes, uniformity, aliases, small
        self.tail = tail
        self.group: StoreGroup | None = None
        self.origins: Origins | None = None

    def block(self, block: Block, active: Active) -> None:
        stores = [stmt.buffer for stmt in block if isinstance(stmt, Store)]
        outer, self.origins = self.origins, Origins() if len(set(stores)) < len(stores) else None
        for stmt in block:
            if self.group and not self._can_pass(stmt, self.group):
                self._write_group()
            self._statement(stmt, active)
            if self.origins and not self.group and not isinstance(stmt, Assign | Unpack):
                self.origins.forget()
        self._write_group()
        self.origins = outer

    def _capture(self, block: Block, active: Active) -> Block:
        return self.code.capture(lambda: self.block(block, active))

    def _statement(self, stmt: Stmt, active: Active) -> None:
        match stmt:
            case Assign(target, value) if target in self.uniformity.varying:
                self._assign(target, self.vector(value, active), active)
            case Assign(target, value):
                self._set(target, self._scalar(value, active))
            case Unpack(targets, call):
                for target, value in zip(targets, self._results(call, active), strict=True):
                    self._assign(target, value, active)
            case Store():
                self._store(stmt, active)
            case If():
                self._branch(stmt, active)
            case For() | While():
                self._loop(stmt, active)
            case Check(condition):
                failing = self._restricted(active, self.vector(build.negation(condition), active))
                self.code.emit(replace(stmt, condition=build.negation(any_lane(failing))))
            case Effect("prefetch") if not walk.reads(stmt).isdisjoint(self.uniformity.varying):
                pass  # a hint has one address, and these lanes have no first one in scalar code
            case _:
                self.code.emit(stmt)

    def _assign(self, target: Var, value: Expr, active: Active) -> None:
        if target not in self.uniformity.varying:
            self._set(target, value)
            return
        twin, value = wide(target, self.lanes), splat(value, self.lanes)
        if active.mask and target in active.kept:
            value = Select(active.mask, value, twin, twin.type)
        self._set(twin, value)

    def _set(self, var: Var, value: Expr) -> None:
        self.code.emit(Assign(var, value))
        if self.origins:
            self.origins.assign(var, value)

    def _restricted(self, active: Active, condition: Expr) -> Expr:
        return self.code.let("mask", build.op(Opcode.AND, active.mask, condition) if active.mask else condition)

    def _branch(self, branch: If, active: Active) -> None:
        if self.uniformity.is_uniform(branch.condition):
            then, otherwise = (self._capture(side, active) for side in walk.blocks(branch))
            self.code.emit(
                replace(branch, condition=self._scalar(branch.condition, active), then=then, otherwise=otherwise)
            )
            return
        condition = self.code.let("condition", self.vector(branch.condition, active))
        sides = zip(walk.blocks(branch), self.uniformity.kept_in(branch, active.kept), (True, False), strict=True)
        for side, kept, taken in sides:
            if not side:
                continue
            mask = self._restricted(active, condition if taken else build.negation(condition))
            rare = branch.rare and taken
            if rare and _is_long_and_pure(side):
                self.code.emit(
                    If(any_lane(mask), self.code.capture(partial(self._in_turn, side, mask, kept)), rare=True)
                )
            elif rare or _is_worth_skipping(side):
                self.code.emit(If(any_lane(mask), self._capture(side, Active(mask, kept)), rare=rare))
            elif _is_only_choices(side):
                self._blended(side, mask, kept)
            else:
                self.block(side, Active(mask, kept, maybe_none=True))

    def _in_turn(self, side: Block, mask: Expr, kept: set[Var]) -> None:
        """Runs it as scalar code for each lane of the mask, which is far shorter than its masked form."""
        code, known = self.code, self.uniformity
        results = [var for var in walk.assigned_in(side) if var in kept]
        inputs = sorted({*exposed_in(side), *results}, key=lambda var: var.name)
        names = {var: code.fresh(var.name, var.type) for var in (*inputs, *walk.assigned_in(side))}
        with code.loop("lane", build.ZERO, build.const(self.lanes)) as lane:
            values = (
                extract(wide(var, self.lanes), lane)
                if var in known.varying
                else build.add(var, build.mul(lane, known.steps[var]))
                if var in known.steps
                else var
                for var in inputs
            )
            twins = {var: wide(var, self.lanes) for var in results}
            end = (Assign(twin, insert(twin, lane, names[var])) for var, twin in twins.items())
            body = *map(Assign, map(names.__getitem__, inputs), values), *walk.renamed(side, names), *end
            code.emit(If(extract(mask, lane), body))

    def _blended(self, side: Block, mask: Expr, kept: set[Var]) -> None:
        """Runs it in all lanes and then picks, so that the branches inside need not combine their masks with this."""
        twins = [wide(var, self.lanes) for var in walk.assigned_in(side) if var in kept]
        before = [self.code.let("before", twin) for twin in twins]
        self.block(side, Active(None, set()))
        for twin, old in zip(twins, before, strict=True):
            self._set(twin, Select(mask, twin, old, twin.type))

    def _loop(self, loop: For | While, active: Active) -> None:
        if active.maybe_none and active.mask:
            with self.code.nested(lambda body: If(any_lane(active.mask or build.TRUE), body)):
                return self._loop(loop, replace(active, maybe_none=False))
        if not self.uniformity.diverges(loop):
            self.code.emit(replace(loop, body=self._capture(loop.body, active)))
            return None
        (kept,) = self.uniformity.kept_in(loop, active.kept)
        running = self.code.variable("running", active.mask or splat(build.TRUE, self.lanes))
        inside, test = Active(running, kept), exit_test(loop)
        stop = self.code.let("stop", self.vector(loop.stop, active)) if isinstance(loop, For) else None
        if isinstance(loop, For):
            self._statement(Assign(loop.var, loop.start), Active(active.mask, set()))
        with self.code.nested(lambda body: While(build.TRUE, body, loop.label)):
            if isinstance(loop, While):
                going = self.vector(loop.condition, inside)
            else:
                assert stop
                going = build.op(Opcode.LT if loop.step > 0 else Opcode.GT, self.vector(loop.var, inside), stop)
            if test:
                going = build.op(Opcode.AND, going, self.vector(build.negation(test.condition), inside))
            self.code.emit(Assign(running, build.op(Opcode.AND, running, going)))
            self.code.emit(If(build.negation(any_lane(running)), (Break(),)))
            self.block(loop.body[1:] if test else loop.body, inside)
            if isinstance(loop, For):
                self._statement(Assign(loop.var, build.add(loop.var, loop.step)), Active(running, set()))
        return None

    def _scalar(self, expr: Expr, active: Active) -> Expr:
        """The value in the first lane, of an expression that is uniform or grows by a fixed step."""
        if not (active.maybe_none and active.mask and _can_go_wrong(expr)):
            return expr
        # Only the part that needs it is guarded: what is computed from it may have made a divisor safe.
        if isinstance(expr, Load) or (isinstance(expr, Call) and _needs_mask(expr.callee)):
            return Select(any_lane(active.mask), expr, build.const(0, expr.type), expr.type)
        return walk.map_operands(expr, lambda operand: self._scalar(operand, active))

    def vector(self, expr: Expr, active: Active) -> Expr:
        return splat(self._value(expr, active), self.lanes)

    def _value(self, expr: Expr, active: Active) -> Expr:
        """A scalar if all lanes share the value."""
        if self.uniformity.is_uniform(expr):
            return self._scalar(expr, active)
        type_ = expr.type.widened(self.lanes)
        match expr:
            case Var() if expr in self.uniformity.steps:
                return build.add(splat(expr, self.lanes), ramp(self.lanes, self.uniformity.steps[expr]))
            case Var():
                return wide(expr, self.lanes)
            case Op(Opcode.CAST, (Var() as index,)) if index in self.small and type_.is_float:
                # Few CPUs convert vectors of i64, and f64 counts exactly this far.
                steps = build.cast(ramp(self.lanes, self.uniformity.steps[index]), F64)
                return build.cast(build.add(splat(build.cast(index, F64), self.lanes), steps), type_)
            case Op(Opcode.WORD, elements):
                return self._run(elements, active) or self._value(by_shifts(elements), active)
            case Op(code, args):
                return Op(code, tuple(self.vector(arg, active) for arg in args), type_)
            case Select():
                return self._select(expr, active)
            case Load():
                return self._load(expr, active)
        assert isinstance(expr, Call)
        return self._results(expr, active)[0]

    def _run(self, elements: tuple[Expr, ...], active: Active) -> Expr | None:
        """Words whose elements all lie in a row are worked out in a lane for each element."""
        code, lanes, run = self.code, self.lanes * len(elements), run_of(elements, self.uniformity)
        tail = self.tail if self.tail and active.mask == self.tail.mask else None
        if not run or (active.mask and not tail) or ((tail or run.length) and lanes > _WIDEST_MASK):
            return None
        result = code.fresh("run", elements[0].type)

        def read(count: Expr | None) -> None:
            mask = count and code.let("mask", leading_lanes(code.let("count", build.cast(count, I32)), lanes))
            values = {load: code.fresh("element", load.type) for load in run.loads}
            for load, var in values.items():
                code.emit(Assign(wide(var, lanes), replace(load, type=load.type.widened(lanes), mask=mask)))
            code.emit(Assign(wide(result, lanes), build.const(0, result.type.widened(lanes))))
            body = walk.with_loads([Assign(result, elements[0])], values)
            widen(code, body, lanes, {}, [*values.values(), result], mask)

        limits = [run.length] if run.length else []
        limits += [build.mul(build.cast(tail.count, I64), len(elements))] if tail else []
        if limits:
            count = code.let("count", reduce(build.minimum, limits))
            code.emit(If(build.ge(count, lanes), code.capture(lambda: read(None)), code.capture(lambda: read(count))))
        else:
            read(None)
        return bitcast(wide(result, lanes), WORD)

    def _select(self, select: Select, active: Active) -> Expr:
        type_, sides = select.type.widened(self.lanes), (select.then, select.otherwise)
        condition = self._value(select.condition, active)
        if not any(map(_can_go_wrong, sides)):
            then, otherwise = (self.vector(side, active) for side in sides)
            return Select(splat(condition, self.lanes), then, otherwise, type_)
        if condition.type.lanes == 1:
            result = self.code.fresh("chosen", type_)

            def computed(side: Expr) -> Block:
                return self.code.capture(lambda: self.code.emit(Assign(result, self.vector(side, active))))

            self.code.emit(If(condition, computed(select.then), computed(select.otherwise)))
            return result
        condition = self.code.let("condition", condition)
        then, otherwise = (
            self.vector(
                side, Active(self._restricted(active, test), active.kept, True) if _can_go_wrong(side) else active
            )
            for side, test in zip(sides, (condition, build.negation(condition)), strict=True)
        )
        return Select(condition, then, otherwise, type_)

    def _results(self, call: Call, active: Active) -> list[Expr]:
        args = [self._value(arg, active) for arg in call.args]
        varying = tuple(arg.type.lanes > 1 for arg in args)
        callee, mask = call.callee, active.mask if _needs_mask(call.callee) else None
        if any(varying):
            callee = (_lane_by_lane if callee.cold else _vector_twin)(callee, self.lanes, varying, mask is not None)
            args += [mask] if mask else []
        invocation = Call(callee, tuple(args), call.loc)
        if len(callee.results) == 1:
            return [invocation]
        results = tuple(self.code.fresh("result", type_) for type_ in callee.results)
        unpack = Unpack(results, invocation)
        self.code.emit(If(any_lane(mask), (unpack,)) if mask and active.maybe_none and not any(varying) else unpack)
        return list(results)

    def _first_lane(self, access: AnyAccess, active: Active) -> AnyAccess:
        indices = tuple(self._scalar(index, active) for index in access.indices)
        return replace(access, indices=indices, offset=access.offset and self._scalar(access.offset, active))

    def _gathered(self, access: AnyAccess, active: Active) -> AnyAccess:
        """The access with its shared subscripts in place, and the others in a vector of offsets."""
        indices, offset = [], access.offset or build.ZERO
        for index, stride in zip(access.indices, access.buffer.strides, strict=True):
            is_shared = self.uniformity.is_uniform(index)
            indices.append(self._scalar(index, active) if is_shared else build.ZERO)
            offset = offset if is_shared else build.add(offset, build.mul(index, stride))
        return replace(access, indices=tuple(indices), offset=self.vector(offset, active), mask=active.mask)

    def _load(self, load: Load, active: Active) -> Expr:
        stride = self.uniformity.stride(load)
        if stride is None:
            return replace(self._gathered(load, active), type=load.type.widened(self.lanes))
        tail = self.tail
        leading = tail.count if tail and active.mask == tail.mask and tail.machine.can_mask(load.type) else None
        first = self._first_lane(load, active)
        vector = strided_load(self.code, first, stride, self.lanes, active.mask, leading)
        if self.origins and not active.mask and (stride.constant or 0) > 1:
            self.origins.load(vector, first, stride.constant or 0)
        return vector

    def _store(self, store: Store, active: Active) -> None:
        stride, value = self.uniformity.stride(store), self.vector(store.value, active)
        step = stride.constant if stride else None
        if stride is None:
            self.code.emit(replace(self._gathered(store, active), value=value))
        elif step is None or not 1 < step <= LONGEST_GROUP:
            strided_store(self.code, replace(self._first_lane(store, active), value=value, mask=active.mask), stride)
        else:
            self._set(held := self.code.fresh("value", value.type), value)
            self.group = self.group or StoreGroup(step, [])
            self.group.stores.append(replace(self._first_lane(store, active), value=held, mask=active.mask))
            if len(self.group.stores) == step:
                self._write_group()

    def _can_pass(self, stmt: Stmt, group: StoreGroup) -> bool:
        """Whether the stores that are held back can wait until after this statement."""
        if not isinstance(stmt, Assign | Unpack | Store):
            return False
        root = group.stores[0].buffer.root
        for load in walk.loads(*walk.operands(stmt)):
            is_shared = load.buffer.root is root or frozenset((root, load.buffer.root)) in self.aliases
            if is_shared and not all(never_meet(store, load, group.step) for store in group.stores):
                return False
        addresses = [part for store in group.stores for part in (*store.indices, store.offset or build.ZERO)]
        if any(map(_can_go_wrong, addresses)) or not walk.variables(*addresses).isdisjoint(walk.writes(stmt)):
            return False
        if not isinstance(stmt, Store):
            return True
        stride = self.uniformity.stride(stmt)
        return stride is not None and stride.constant == group.step and group.takes(stmt)

    def _write_group(self) -> None:
        group, self.group = self.group, None
        if group:
            group.write(self.code, self.origins or Origins())
            self.origins = self.origins and Origins()
