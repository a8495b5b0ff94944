"""Checks what `nodes` promises, in one walk over a kernel and each helper that it calls.

Lowered IR, which a schedule has been applied to, may also hold vectors and the nodes marked "lowered". It may assign a
loop's variable or read it outside the loop, and copies of a loop may share the variable and the label.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, NoReturn

from lanewise import ir
from lanewise.ir import BOOL, I64, Type, build, signatures, walk


class InvalidIR(Exception):
    """A fault in the front end or the pass that made the IR. `rule` is a stable word."""

    def __init__(self, rule: str, message: str, function: str, loc: ir.Loc) -> None:
        super().__init__(rule, message, function, loc)
        self.rule, self.message, self.function, self.loc = rule, message, function, loc

    def __str__(self) -> str:
        place = f" at {self.loc.line}:{self.loc.column}" if self.loc.line else ""
        return f"in {self.function}{place}: {self.message} [{self.rule}]"


def verify(kernel: ir.Kernel, *, lowered: bool = False) -> None:
    """Raises InvalidIR at the first fault."""
    verifier = _Verifier(kernel, lowered, {})
    try:
        verifier.kernel(kernel)
    except RecursionError:
        raise InvalidIR("depth", "expressions or blocks are nested too deeply", kernel.name, verifier.loc) from None


@lru_cache(maxsize=1024)
def _verify_builtin(helper: ir.Function, lowered: bool) -> None:
    """Many kernels share these."""
    _Verifier(helper, lowered, {}).helper(helper)


class _Verifier:
    """Of one function. `helpers` says of each helper that has been met whether its check has finished."""

    def __init__(self, owner: ir.Kernel | ir.Function, lowered: bool, helpers: dict[ir.Function, bool]) -> None:
        self.owner, self.lowered, self.helpers, self.loc = owner, lowered, helpers, owner.loc
        self.types: dict[str, Type] = {}
        self.parameters: set[str] = set()  # a kernel's; a helper's are ordinary variables
        self.counters: set[str] = set()  # the variables of loops
        self.labels: set[str] = set()
        self.may_be_set: dict[str, None] = {}  # in the order of setting
        self.awaited: dict[str, ir.Loc] = {}  # read in a loop that has yet to set them
        self.loops = 0
        self.can_jump = False
        self.can_wait = False  # whether the first iteration of a loop around may pass this place by
        self.has_continued = False
        self.uses = 0  # of buffers, so far
        self.buffers: dict[ir.Buffer, int] = {}  # those in scope, each with the number of its latest use
        self.in_layouts: dict[str, list[ir.Buffer]] = {}
        self.stale: dict[ir.Buffer, str] = {}  # with the variable of the layout that has been set since

    def fail(self, rule: str, message: str) -> NoReturn:
        raise InvalidIR(rule, message, self.owner.name, self.loc)

    def only_lowered(self, what: str) -> None:
        if not self.lowered:
            self.fail("lowered", f"{what} belongs only in lowered IR")

    def only_in_kernel(self, what: str) -> None:
        if isinstance(self.owner, ir.Function):
            self.fail("pure", f"a helper is pure, and cannot hold {what}")

    def kernel(self, kernel: ir.Kernel) -> None:
        self.signature((*kernel.params, *kernel.sizes))
        self.parameters = set(self.types)
        for size in kernel.sizes:
            self.expect(size, I64, f"the size `{size.name}`")
        if not 0 <= kernel.results <= len(kernel.params):
            self.fail("parameter", f"{kernel.results} of {len(kernel.params)} parameters cannot be results")
        for buffer in kernel.buffers:
            if buffer.origin:
                self.fail("parameter", f"the parameter `{buffer.name}` is a view")
            self.buffer(buffer)
        self.block(kernel.body)

    def helper(self, helper: ir.Function) -> None:
        self.helpers[helper] = False
        self.signature(helper.params)
        self.block(helper.body)
        if not _returns(helper.body):
            self.loc = helper.loc
            self.fail("return", "a path reaches the helper's end with no `return`")
        self.helpers[helper] = True

    def signature(self, params: Iterable[ir.Var | ir.Buffer]) -> None:
        names: set[str] = set()
        for param in params:
            if param.name in names:
                self.fail("parameter", f"two parameters are named `{param.name}`")
            names.add(param.name)
            if isinstance(param, ir.Var):
                self.write(param)

    # Variables

    def declare(self, var: ir.Var) -> None:
        known = self.types.get(var.name)
        if known is None:
            if not signatures.is_known(var.type):
                self.fail("type", f"`{var.name}` has the unknown type {var.type}")
            if var.type.lanes != 1:
                self.only_lowered(f"the type {var.type}")
            self.types[var.name] = var.type
        elif known != var.type:
            self.fail("variable-type", f"`{var.name}` is {known} in one place and {var.type} in another")

    def write(self, var: ir.Var) -> None:
        name = var.name
        self.declare(var)
        if name in self.parameters:
            self.fail("parameter", f"the parameter `{name}` is assigned")
        if name in self.counters:
            self.fail("loop-variable", f"`{name}` is a loop's variable, and is also set elsewhere")
        if name in self.in_layouts:
            self.stale.update({buffer: name for buffer in self.in_layouts.pop(name) if buffer in self.buffers})
        self.may_be_set[name] = None

    def read(self, var: ir.Var) -> None:
        name = var.name
        if self.types.get(name) != var.type:
            self.declare(var)
        if name in self.may_be_set:
            return
        if name in self.counters:
            self.fail("loop-variable", f"`{name}` is read outside its loop")
        if not self.can_wait:
            self.fail("unset", f"`{name}` is read before it is set")
        self.awaited.setdefault(name, self.loc)

    def forget_since(self, count: int) -> list[tuple[str, None]]:
        """Takes out of `may_be_set` all but its first `count`."""
        return [self.may_be_set.popitem() for _ in range(len(self.may_be_set) - count)]

    # Expressions

    def type_of(self, expr: ir.Expr) -> Type:
        check = _EXPRESSIONS.get(type(expr))
        if check is None:
            self.fail("node", f"a {type(expr).__name__} is not an expression")
        check(self, expr)
        if (type_ := expr.type).lanes != 1:
            self.only_lowered(f"the type {type_}")
        return type_

    def expect(self, expr: ir.Expr, wanted: Type, role: str) -> None:
        if (found := self.type_of(expr)) != wanted:
            self.fail("type", f"{role} must be {wanted}, not {found}")

    def match(self, found: Sequence[Type], wanted: Sequence[Type], role: str) -> None:
        if tuple(found) != tuple(wanted):
            self.fail("type", f"{role} must be {_listed(wanted)}, not {_listed(found)}")

    def constant(self, const: ir.Const) -> None:
        if not signatures.is_exact(const):
            self.fail("constant", f"{const.type} does not hold {const.value!r:.40}")

    def operation(self, op: ir.Op) -> None:
        if op.code in signatures.VECTOR_OPCODES:
            self.only_lowered(op.code.name)
        operands = [self.type_of(arg) for arg in op.args]
        if not signatures.is_typed(op.code, op.type, *operands):
            self.fail("type", f"there is no {op.code.name} from {_listed(operands)} to {op.type}")

    def select(self, select: ir.Select) -> None:
        if (condition := self.type_of(select.condition)) not in (BOOL, BOOL.widened(select.type.lanes)):
            self.fail("type", f"a select of {select.type} cannot have a condition of {condition}")
        outer, self.can_wait = self.can_wait, self.loops > 0
        self.expect(select.then, select.type, "each side of the select")
        self.expect(select.otherwise, select.type, "each side of the select")
        self.can_wait = outer

    def load(self, load: ir.Load) -> None:
        self.access(load, load.type)

    def address(self, address: ir.Address) -> None:
        self.use(address.buffer)
        self.match([address.type], [I64], "an address")

    def shuffle(self, shuffle: ir.Shuffle) -> None:
        self.only_lowered("a Shuffle")
        source = self.type_of(shuffle.first)
        self.expect(shuffle.second, source, "a shuffle's second vector")
        self.match([shuffle.type], [source.widened(len(shuffle.picks))], "the shuffle")
        if not all(0 <= pick < 2 * source.lanes for pick in shuffle.picks):
            self.fail("type", f"a shuffle of two {source} picks a lane that they lack")

    def intrinsic(self, node: ir.Intrinsic | ir.Effect) -> None:
        self.only_lowered(f"the intrinsic `{node.name}`")
        if isinstance(node, ir.Effect):
            self.only_in_kernel("an effect")
        for arg in node.args:
            self.type_of(arg)

    def call(self, call: ir.Call) -> None:
        if (count := len(call.callee.results)) != 1:
            self.fail("type", f"`{call.callee.name}` has {count} results, so it stands only in an Unpack")
        self.arguments(call)

    def arguments(self, call: ir.Call) -> None:
        callee = call.callee
        found = [self.type_of(arg) for arg in call.args]
        self.match(found, [param.type for param in callee.params], f"the arguments of `{callee.name}`")
        if callee in self.helpers:
            if not self.helpers[callee]:
                self.fail("recursion", f"`{callee.name}` calls itself")
        elif callee.builtin:
            _verify_builtin(callee, self.lowered)
        else:
            _Verifier(callee, self.lowered, self.helpers).helper(callee)

    # Buffers

    def use(self, buffer: ir.Buffer) -> None:
        if buffer.contents:
            self.table(buffer)
            return
        if buffer not in self.buffers:
            self.only_in_kernel("an access to memory")
            self.fail("scope", f"the buffer `{buffer.name}` is not in scope")
        if buffer in self.stale:
            self.fail_stale(buffer)
        self.buffers[buffer] = self.uses = self.uses + 1

    def table(self, table: ir.Buffer) -> None:
        self.only_in_kernel("an access to memory")
        is_dense = (
            not table.origin and table.offset == build.ZERO and table.strides == build.suffix_products(table.shape)
        )
        if not is_dense or build.product(table.shape) != build.const(len(table.contents)):
            self.fail("layout", f"the table `{table.name}` is not a dense buffer of its {len(table.contents)} elements")

    def fail_stale(self, buffer: ir.Buffer) -> NoReturn:
        self.fail("layout", f"`{self.stale[buffer]}` is set while `{buffer.name}`, whose layout reads it, is in use")

    def access(self, access: ir.Load | ir.Store, type_: Type) -> None:
        buffer = access.buffer
        self.use(buffer)
        if len(access.indices) != len(buffer.shape):
            self.fail("rank", f"`{buffer.name}` has rank {len(buffer.shape)}, not {len(access.indices)}")
        for index in access.indices:
            self.expect(index, I64, "a subscript")
        if type_.element != buffer.dtype:
            self.fail("type", f"`{buffer.name}` holds {buffer.dtype}, not {type_.element}")
        if access.offset is not None:
            self.only_lowered("an access with an offset")
            offset = self.type_of(access.offset)
            if not offset.is_integer or offset.lanes not in (1, type_.lanes):
                self.fail("type", f"an access of {type_} cannot have an offset of {offset}")
        if access.mask is not None:
            self.only_lowered("an access with a mask")
            self.expect(access.mask, BOOL.widened(type_.lanes), "the mask")

    def buffer(self, buffer: ir.Buffer) -> None:
        """Brings it into scope."""
        name = buffer.name
        if buffer in self.buffers or buffer.contents:
            self.fail("scope", f"the buffer `{name}` is defined again while it is in scope")
        if buffer.dtype not in ir.TYPES.values():
            self.fail("type", f"the buffer `{name}` cannot hold {buffer.dtype}")
        if len(buffer.strides) != len(buffer.shape):
            self.fail("rank", f"`{name}` has rank {len(buffer.shape)}, and strides for rank {len(buffer.strides)}")
        if buffer.origin:
            self.use(source := buffer.origin.source)
            self.match([buffer.dtype], [source.dtype], f"the elements of the view `{name}`")
            if not _has_axes(buffer.origin, len(source.shape), len(buffer.shape)):
                self.fail("rank", f"the axes of the view `{name}` do not fit those of `{source.name}`")
        layout = walk.layout(buffer)
        for expr in layout:
            self.expect(expr, I64, "each part of a layout")
        parts = walk.subexpressions(*layout)
        if any(type(part) is ir.Load for part in parts):
            self.fail("layout", f"the layout of `{name}` holds a load")
        self.buffers[buffer] = 0
        self.stale.pop(buffer, None)
        for part in parts:
            if type(part) is ir.Var:
                self.in_layouts.setdefault(part.name, []).append(buffer)

    # Statements

    def block(self, block: ir.Block) -> None:
        outer = len(self.buffers)
        for stmt in block:
            check = _STATEMENTS.get(type(stmt))
            if check is None:
                self.fail("node", f"a {type(stmt).__name__} is not a statement")
            if stmt.loc.line:  # otherwise the nearest place before it is the best guide
                self.loc = stmt.loc
            check(self, stmt)
        while len(self.buffers) > outer:
            self.stale.pop(self.buffers.popitem()[0], None)

    def assign(self, assign: ir.Assign) -> None:
        if (found := self.type_of(assign.value)) != assign.target.type:
            self.fail("type", f"the value of `{assign.target.name}` must be {assign.target.type}, not {found}")
        self.write(assign.target)

    def unpack(self, unpack: ir.Unpack) -> None:
        callee = unpack.call.callee
        self.arguments(unpack.call)
        self.match([target.type for target in unpack.targets], callee.results, f"the targets of `{callee.name}`")
        for target in unpack.targets:
            self.write(target)

    def store(self, store: ir.Store) -> None:
        if store.streaming:
            self.only_lowered("a streaming store")
        if store.buffer.root.contents:
            self.fail("constant", f"the table `{store.buffer.root.name}` is written")
        self.access(store, self.type_of(store.value))

    def define(self, define: ir.Define) -> None:
        self.only_in_kernel("a buffer")
        self.buffer(define.buffer)

    def check(self, check: ir.Check) -> None:
        self.only_in_kernel("a check")
        self.expect(check.condition, BOOL, "a condition")

    def branch(self, branch: ir.If) -> None:
        self.expect(branch.condition, BOOL, "a condition")
        outer, self.can_wait, before = self.can_wait, self.loops > 0, len(self.may_be_set)
        self.block(branch.then)
        if branch.otherwise:
            hidden = self.forget_since(before)
            self.block(branch.otherwise)
            self.may_be_set.update(hidden)
        self.can_wait = outer or self.has_continued

    def counted_loop(self, loop: ir.For) -> None:
        name = loop.var.name
        self.expect(loop.start, I64, "a loop's bound")
        self.expect(loop.stop, I64, "a loop's bound")
        self.match([loop.var.type], [I64], "a loop's variable")
        if type(loop.step) is not int or loop.step == 0:
            self.fail("step", f"the loop over `{name}` has the step {loop.step!r:.40}")
        is_new = name not in self.types
        self.write(loop.var)
        if self.lowered:
            self.loop(loop)
            return
        if not is_new:
            self.fail("loop-variable", f"`{name}` is a loop's variable, and is also used before the loop")
        self.counters.add(name)
        self.loop(loop)
        del self.may_be_set[name]

    def while_loop(self, loop: ir.While) -> None:
        self.expect(loop.condition, BOOL, "a condition")
        self.loop(loop)

    def loop(self, loop: ir.For | ir.While) -> None:
        if loop.label and not self.lowered:
            if loop.label in self.labels:
                self.fail("label", f"two loops have the label `{loop.label}`")
            self.labels.add(loop.label)
        outer = self.can_jump, self.can_wait, self.has_continued
        self.can_jump, self.can_wait, self.has_continued = True, self.loops > 0, False
        self.loops, uses = self.loops + 1, self.uses
        self.block(loop.body)
        self.loops -= 1
        for buffer in self.stale:
            if self.buffers[buffer] > uses:  # the next iteration uses it again
                self.fail_stale(buffer)
        self.can_jump, self.can_wait, self.has_continued = outer
        while self.awaited and not self.loops:
            name, loc = self.awaited.popitem()
            if name not in self.may_be_set:
                self.loc = loc
                self.fail("unset", f"`{name}` is read before it is set")

    def jump(self, jump: ir.Break | ir.Continue) -> None:
        if not self.can_jump:
            self.fail("jump", f"`{type(jump).__name__.lower()}` is outside a loop")
        self.has_continued |= isinstance(jump, ir.Continue)

    def leave(self, stmt: ir.Return) -> None:
        if isinstance(self.owner, ir.Kernel):
            self.fail("return", "`return` is outside a helper")
        self.match([self.type_of(value) for value in stmt.values], self.owner.results, "the results")

    def parallel(self, team: ir.Parallel) -> None:
        self.only_lowered("a Parallel")
        self.only_in_kernel("a Parallel")
        self.expect(team.threads, I64, "the number of threads")
        self.match([team.thread.type, team.team.type], [I64, I64], "a thread's number and its team's size")
        before = len(self.may_be_set)
        self.write(team.thread)
        self.write(team.team)
        outer, self.can_jump = self.can_jump, False
        self.block(team.body)
        self.can_jump = outer
        # Threads set only their own copies.
        for name, _ in self.forget_since(before):
            self.awaited.pop(name, None)

    def region(self, region: ir.Region) -> None:
        self.only_lowered("a Region")
        self.block(region.body)


_EXPRESSIONS: dict[type, Callable[[_Verifier, Any], None]] = {
    ir.Const: _Verifier.constant,
    ir.Var: _Verifier.read,
    ir.Op: _Verifier.operation,
    ir.Select: _Verifier.select,
    ir.Load: _Verifier.load,
    ir.Call: _Verifier.call,
    ir.Address: _Verifier.address,
    ir.Shuffle: _Verifier.shuffle,
    ir.Intrinsic: _Verifier.intrinsic,
}
_STATEMENTS: dict[type, Callable[[_Verifier, Any], None]] = {
    ir.Assign: _Verifier.assign,
    ir.Unpack: _Verifier.unpack,
    ir.Store: _Verifier.store,
    ir.For: _Verifier.counted_loop,
    ir.While: _Verifier.while_loop,
    ir.If: _Verifier.branch,
    ir.Break: _Verifier.jump,
    ir.Continue: _Verifier.jump,
    ir.Return: _Verifier.leave,
    ir.Define: _Verifier.define,
    ir.Check: _Verifier.check,
    ir.Effect: _Verifier.intrinsic,
    ir.Parallel: _Verifier.parallel,
    ir.Region: _Verifier.region,
}


def _listed(types: Iterable[Type]) -> str:
    return f"({', '.join(map(str, types))})"


def _has_axes(origin: ir.Origin, source_rank: int, rank: int) -> bool:
    match origin:
        case ir.Transpose(order=order):
            return rank == source_rank and sorted(order) == list(range(rank))
        case ir.Slice(starts=starts, steps=steps):
            return len(starts) == len(steps) == source_rank == rank + steps.count(None)
    grouped, whole = (rank, source_rank) if isinstance(origin, ir.Expand) else (source_rank, rank)
    axes = sorted(axis for group in origin.groups for axis in group)
    return not origin.groups or (len(origin.groups) == whole and axes == list(range(grouped)))


def _returns(block: ir.Block) -> bool:
    """Whether no path that stays in the block reaches its end."""
    return any(map(_ends, block))


def _ends(stmt: ir.Stmt) -> bool:
    match stmt:
        case ir.If():
            known = build.integer_value(stmt.condition)
            sides = walk.blocks(stmt) if known is None else [stmt.then if known else stmt.otherwise]
            return all(map(_returns, sides))
        case ir.While():
            return stmt.condition == build.TRUE and not walk.exits(stmt.body, ir.Break)
        case ir.For():
            first, last = build.integer_value(stmt.start), build.integer_value(stmt.stop)
            runs = first is not None and last is not None and bool(range(first, last, stmt.step))
            return runs and _returns(stmt.body) and not any(walk.exits(stmt.body, k) for k in (ir.Break, ir.Continue))
        case ir.Region():
            return _returns(stmt.body)
    return isinstance(stmt, ir.Return)
