"""The decisions that every GPU back end reports: what became of each loop and of each reduction."""

from collections.abc import Iterator

from lanewise import ir
from lanewise.analysis.facts import source_name
from lanewise.decisions import Decision
from lanewise.gpu.lower.context import Context
from lanewise.ir import walk

# In the order in which they describe a loop best, where the launcher chooses among several.
_SCHEDULES = {
    "subgroup-tiles": "each sub-group takes a tile of two loops, and keeps it in registers",
    "product-tiles": "groups take tiles of the matrix product, and stage its operands in shared memory",
    "transposed-tiles": "groups turn tiles in shared memory, so that loads and stores are both contiguous",
    "registers": "a team of threads shares it, and keeps the row in registers from one loop to the next",
    "teams": "a sub-group or a group of threads takes each iteration",
    "one-group": "the threads of a single group share it, because the host cannot steer the code around it",
    "team": "a team of threads shares it",
    "slices": "slices of it are reduced side by side, and a second launch combines them",
    "grid": "its iterations are dealt out to the threads of a grid",
}
_TILED = ("subgroup-tiles", "product-tiles", "transposed-tiles")


def loop_decisions(context: Context) -> Iterator[Decision]:
    seen: set[str] = set()
    # Loops may have been interchanged since the source.
    loops = [stmt for stmt in walk.statements(context.program.kernel.body) if isinstance(stmt, ir.For)]
    spread_loops = (loop for loop in loops if _schedules(context, loop.var))
    within = {stmt.label for loop in spread_loops for stmt in walk.statements(loop.body) if isinstance(stmt, ir.For)}

    def visit(block: ir.Block, inside: bool) -> Iterator[Decision]:
        for stmt in block:
            spread = isinstance(stmt, ir.For) and bool(_schedules(context, stmt.var))
            if isinstance(stmt, ir.For | ir.While) and stmt.label and stmt.label not in seen:
                seen.add(stmt.label)
                yield from _decided(context, stmt, inside or stmt.label in within)
            for inner in walk.blocks(stmt):
                yield from visit(inner, inside or spread)

    return visit(context.program.source.body, False)


def _schedules(context: Context, var: ir.Var) -> list[str]:
    found = set(context.schedules[var])
    if var in context.sliced and context.schedules[context.sliced[var]]:
        found.add("slices")
    if var in context.merged:
        found.update(_schedules(context, context.merged[var]))
    return [name for name in _SCHEDULES if name in found]


def _decided(context: Context, loop: ir.For | ir.While, inside: bool) -> Iterator[Decision]:
    stem, line = f"{context.program.kernel.name}/{loop.label}", loop.loc.line
    cost = "Each thread runs it in order" if inside else "It runs in order, which is slow on a GPU"
    if isinstance(loop, ir.While):
        if not inside:
            reason = f"Each iteration of a `while` loop decides whether there is another. {cost}"
            yield Decision(f"{stem}:parallelize", "parallelize", "missed", "while", line, "while-loop", reason)
        return
    name, schedules = source_name(loop.var), _schedules(context, loop.var)
    actual = context.source_loop(loop.var)
    if actual is None:
        yield Decision(
            f"{stem}:parallelize", "parallelize", "missed", name, line, "no-effect", "Nothing uses what it computes"
        )
        return
    if not schedules:
        yield _missed(context, loop, actual, f"{stem}:parallelize", cost, inside)
        return
    reason = f"The iterations of `{name}` can run in any order: {_SCHEDULES[schedules[0]]}"
    details: dict[str, object] = {"schedule": schedules[0], "at_other_sizes": schedules[1:]}
    yield Decision(f"{stem}:parallelize", "parallelize", "applied", name, line, schedules[0], reason, details=details)
    if schedules[0] in _TILED:
        yield Decision(f"{stem}:tile", "tile", "applied", name, line, schedules[0], reason)
    for reduction in context.reductions(actual) if actual.var == loop.var else ():
        accumulator, stages = source_name(reduction.var), 1 + ("slices" in schedules)
        how = (
            "in slices, which a second launch combines" if schedules == ["slices"] else "by shuffles and shared memory"
        )
        reason = f"Threads keep their own `{accumulator}` over `{name}`, and merge them {how}, always in one order"
        details = {"operation": reduction.kind, "stages": stages}
        identity = f"{stem}/{reduction.var.name}:reduction"
        yield Decision(identity, "reduction", "applied", accumulator, line, "tree", reason, details=details)


def _missed(context: Context, loop: ir.For, actual: ir.For, identity: str, cost: str, inside: bool) -> Decision:
    name, blocker = source_name(loop.var), context.facts[actual.var].blocker
    if "host" in context.schedules[actual.var]:
        cost = "The host runs it, and launches the loops inside for each iteration"
    elif not inside and not any(
        _schedules(context, stmt.var) for stmt in walk.statements(actual.body) if isinstance(stmt, ir.For)
    ):
        cost = "One thread runs all of it, which is slow on a GPU"
    elif not inside and context.is_parallel(actual):
        cost = "Those threads run it in order"
    if blocker:
        code, reason, fix = blocker.code, f"{blocker.reason}. {cost}", blocker.fix
    elif not context.is_worth_spreading(actual):
        code, reason, fix = "few-iterations", f"`{name}` has fewer iterations than a sub-group has threads", None
    else:
        code, reason, fix = "other-loop", f"Another loop of the nest takes the threads from `{name}`. {cost}", None
    return Decision(identity, "parallelize", "missed", name, loop.loc.line, code, reason, fix)
