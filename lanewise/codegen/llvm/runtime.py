"""What emitted code needs at run time: local buffers from the C library, and thread teams from libgomp."""

from __future__ import annotations

from functools import reduce

from lanewise import ir
from lanewise.codegen.llvm.interfaces import OpenFunction
from lanewise.codegen.llvm.memory import in_memory
from lanewise.codegen.llvm.support import Support
from lanewise.codegen.llvm.syntax import value_type
from lanewise.codegen.llvm.teams import PACED_TEAM
from lanewise.ir import build, walk
from lanewise.status import Status

# OpenMP's threads and embedders' may have small stacks.
_MOST_ON_STACK = 48 * 1024
_LARGEST_ALLOCATION = 2.0**47
_ALIGNMENT = 64
_WITH_BUFFER = (ir.Load, ir.Store, ir.Address, ir.Define)


def allocate(function: OpenFunction, define: ir.Define) -> None:
    body, buffer = function.body, define.buffer
    size = build.mul(build.product(buffer.shape), in_memory(buffer.dtype).itemsize)
    known = [build.integer_value(extent) for extent in buffer.shape]
    exact = reduce(lambda total, extent: total * (extent or 0), known, buffer.dtype.itemsize)
    if None not in known and function.stack_bytes + exact <= _MOST_ON_STACK:
        function.stack_bytes += exact
        pointer = body.alloca(f"[{exact} x i8]", _ALIGNMENT)
    else:
        pointer = _on_heap(function, buffer, size)
    function.pointers[buffer] = pointer
    if define.zeroed:
        length = ("i64", function.value(size))
        body.call("void", "llvm.memset.p0.i64", ("ptr", pointer), ("i8", "0"), length, ("i1", "false"))


def _on_heap(function: OpenFunction, buffer: ir.Buffer, size: ir.Expr) -> str:
    """One block for each place in the code: it is kept from one iteration to the next, and freed at the exit."""
    body = function.body
    unwrapped = reduce(build.mul, (build.cast(extent, ir.F64) for extent in buffer.shape))
    slot = body.alloca("{ptr, i64}", 8)
    body.allocas.append(f"  store {{ptr, i64}} zeroinitializer, ptr {slot}")
    function.heap_slots.append(slot)
    body.support[_RESERVE] = None
    pointer = body.value(f"call ptr @lw.reserve(ptr {slot}, {function.typed(size)}, {function.typed(unwrapped)})")
    function.fail_unless(body.value(f"icmp ne ptr {pointer}, null"), str(int(Status.OUT_OF_MEMORY)))
    return pointer


# `slot` holds a block and its size. `elements` has not wrapped, as `bytes` may have. Gives null if there is no room.
_RESERVE = Support(
    "declare dso_local ptr @lw.reserve(ptr, i64, double) nounwind",
    f"""define internal ptr @lw.reserve(ptr %slot, i64 %bytes, double %elements) noinline #0 {{
entry:
  %held = load ptr, ptr %slot
  %size.at = getelementptr {{ptr, i64}}, ptr %slot, i32 0, i32 1
  %size = load i64, ptr %size.at
  %needed = add i64 %bytes, {_ALIGNMENT}
  %is.possible = fcmp olt double %elements, {_LARGEST_ALLOCATION}
  br i1 %is.possible, label %compare, label %align
compare:
  %is.short = icmp ugt i64 %needed, %size
  br i1 %is.short, label %grow, label %align
grow:
  call void @free(ptr %held)
  %fresh = call ptr @malloc(i64 %needed)
  store ptr %fresh, ptr %slot
  store i64 %needed, ptr %size.at
  br label %align
align:
  %block = phi ptr [null, %entry], [%held, %compare], [%fresh, %grow]
  %address = ptrtoint ptr %block to i64
  %negated = sub i64 0, %address
  %gap = and i64 %negated, {_ALIGNMENT - 1}
  %aligned = getelementptr i8, ptr %block, i64 %gap
  ret ptr %aligned
}}""",
    ("declare void @free(ptr)", "declare ptr @malloc(i64)"),
)


def fork(function: OpenFunction, region: ir.Parallel) -> None:
    """The region becomes a function of its own. A team of one just calls it, at no cost from OpenMP."""
    body, module = function.body, function.module
    read, touched = _needs(region.body)
    # Inside a loop, the team's own variables are known here too. No vector is ever passed to it.
    known = (var for var in read - {*walk.writes(region)} if var in function.values and var.type.lanes == 1)
    variables = sorted(known, key=lambda var: var.name)
    buffers = [buffer for buffer in function.pointers if buffer in touched]
    types = [*(value_type(var.type) for var in variables), *("ptr" for _ in buffers)]
    fields = [*_TEAM_FIELDS, *types]
    context_type = "{" + ", ".join(fields) + "}"

    def field(emitter: OpenFunction, context: str, at: int) -> str:
        return emitter.body.value(f"getelementptr {context_type}, ptr {context}, i32 0, i32 {at}")

    name, share = module.start_function("share")
    places = enumerate(types, len(_TEAM_FIELDS))
    loaded = [share.body.value(f"load {type_}, ptr {field(share, '%context', at)}") for at, type_ in places]
    share.values.update(zip([region.thread, region.team, *variables], ["%thread", "%team", *loaded], strict=False))
    share.pointers = dict(zip(buffers, loaded[len(variables) :], strict=True))
    share.block(region.body)
    module.define(f"internal i32 @{name}(ptr %context, i64 %thread, i64 %team) noinline", share)
    body.support |= {_TEAM_MEMBER: None, PACED_TEAM: None}

    context = body.alloca(context_type, 16)
    threads = function.value(region.threads)
    values = [
        "0",
        f"@{name}",
        threads,
        *map(function.value, variables),
        *(function.pointers[buffer] for buffer in buffers),
    ]
    for at, (type_, value) in enumerate(zip(fields, values, strict=True)):
        body.do(f"store {type_} {value}, ptr {field(function, context, at)}")
    alone, together, joined = (body.name(hint) for hint in ("alone", "together", "joined"))
    body.do(f"br i1 {body.value(f'icmp sgt i64 {threads}, 1')}, label %{together}, label %{alone}")
    body.start(together)
    count = body.value(f"trunc i64 {threads} to i32")
    body.do(f"call void @lw.paced_GOMP_parallel(ptr @lw.team_member, ptr {context}, i32 {count})")
    of_team = body.value(f"load i32, ptr {context}")
    body.do(f"br label %{joined}")
    body.start(alone)
    of_one = body.value(f"call i32 @{name}(ptr {context}, i64 0, i64 1)")
    body.do(f"br label %{joined}")
    body.start(joined)
    status = body.value(f"phi i32 [{of_team}, %{together}], [{of_one}, %{alone}]")
    function.fail_unless(body.value(f"icmp eq i32 {status}, 0"), status)


# A team's context starts with its status, the function that runs a share, and the number of shares.
_TEAM_FIELDS = ("i32", "ptr", "i64")
# The team may be smaller than was asked for, so its members take the shares in turns.
_TEAM_MEMBER = Support(
    "declare dso_local void @lw.team_member(ptr)",
    """define internal void @lw.team_member(ptr %context) #0 {
entry:
  %thread = call i32 @omp_get_thread_num()
  %team = call i32 @omp_get_num_threads()
  %first = sext i32 %thread to i64
  %step = sext i32 %team to i64
  %share.at = getelementptr {i32, ptr, i64}, ptr %context, i32 0, i32 1
  %shares.at = getelementptr {i32, ptr, i64}, ptr %context, i32 0, i32 2
  %share = load ptr, ptr %share.at
  %shares = load i64, ptr %shares.at
  br label %test
test:
  %index = phi i64 [%first, %entry], [%next, %run]
  %is.left = icmp slt i64 %index, %shares
  br i1 %is.left, label %run, label %done
run:
  %status = call i32 %share(ptr %context, i64 %index, i64 %shares)
  %next = add i64 %index, %step
  %failed = icmp ne i32 %status, 0
  br i1 %failed, label %report, label %test
report:
  store atomic i32 %status, ptr %context monotonic, align 4
  br label %done
done:
  ret void
}""",
    ("declare i32 @omp_get_thread_num()", "declare i32 @omp_get_num_threads()"),
)


def _needs(block: ir.Block) -> tuple[set[ir.Var], set[ir.Buffer]]:
    """The variables that a block reads, and the roots of the buffers that it reaches."""
    stmts = list(walk.statements(block))
    parts = walk.subexpressions(*(operand for stmt in stmts for operand in walk.operands(stmt)))
    buffers = {node.buffer for node in (*parts, *stmts) if isinstance(node, _WITH_BUFFER)}
    layouts = [value for buffer in buffers for value in (buffer.offset, *buffer.strides)]
    layouts += [extent for stmt in stmts if isinstance(stmt, ir.Define) for extent in stmt.buffer.shape]
    variables = {part for part in parts if isinstance(part, ir.Var)} | walk.variables(*layouts)
    return variables, {buffer.root for buffer in buffers}
