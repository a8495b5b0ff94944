"""Makes the kernels of a scheduled program at each width, and the variants that launch them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from lanewise import ir
from lanewise.analysis.liveness import exposed_in
from lanewise.codegen.cfamily.ranges import Range
from lanewise.gpu import host, plan
from lanewise.gpu.budget import Effort
from lanewise.gpu.lower.builder import Builder, when
from lanewise.gpu.lower.context import Context
from lanewise.gpu.lower.general import SERIAL
from lanewise.gpu.lower.launches import Launches
from lanewise.gpu.lower.prepare import prepared
from lanewise.gpu.lower.recipes import RECIPE, Recipe, Recipes, TileLowering, recipes_in
from lanewise.gpu.nests import loaded_in
from lanewise.gpu.steps.tiles import Tiles
from lanewise.ir import build, walk
from lanewise.program import Program


@dataclass(frozen=True)
class _Made:
    """A recipe at one width."""

    builder: Builder
    steps: ir.Block

    @property
    def width(self) -> int:
        return max((transfer.width for transfer in self.builder.transfers), default=1)


def lower(context: Context, tilings: Mapping[type[Tiles], TileLowering], source: Program, symbol: str) -> plan.Plan:
    """`source` is the program before the GPU's passes. The plan has no decisions yet."""
    program, device = context.program, context.device
    on_host: list[ir.Check] = []
    on_device: list[ir.Check] = []
    for check in source.entry_checks:
        (on_host if context.is_fixed(check.condition) else on_device).append(check)
    body = (*on_device, *prepared(context))
    book = Recipes(context)
    steps = Launches(book, tilings).steps(body)
    recipes = {index: book.all[index] for index in recipes_in(steps)}
    _make_slots(context, list(recipes.values()))

    kernels: list[plan.DeviceKernel] = []
    variants: list[plan.Variant] = []
    made: dict[int, _Made] = {}
    for width in device.widths:
        stale = [
            index
            for index in recipes
            if index not in made or made[index].width > width or (width == 1 and made[index].builder.guards)
        ]
        for index in stale:
            recipe = recipes[index]
            is_wide = recipe.effort is Effort.ALL_WIDTHS or (recipe.effort is Effort.TWO_WIDTHS and index not in made)
            own = width if is_wide else 1
            made[index] = _make(context, recipe, own, f"{symbol}_{recipe.role}", kernels)
        if stale or not variants:
            variants.append(_variant(context, steps, made, kernels))
        if variants[-1].guard == build.TRUE:
            break
    if any(kernel.uses_status for kernel in kernels):
        stop = ir.If(plan.STATUS_IS_SET, (plan.EXIT,))
        kernels = [replace(kernel, body=(stop, *kernel.body), uses_status=True) for kernel in kernels]
    definitions = tuple(context.definitions)
    return plan.Plan(
        source.kernel,
        program,
        device,
        tuple(on_host),
        definitions,
        tuple(variants),
        tuple(kernels),
        context.ranges,
    )


def _make_slots(context: Context, recipes: list[Recipe]) -> None:
    read = set[ir.Var]().union(*(exposed_in(recipe.source) for recipe in recipes))
    read |= walk.variables(*(condition for recipe in recipes for condition in recipe.conditions))
    for recipe in recipes:
        for var in walk.assigned_in(recipe.source) if recipe.role == SERIAL else ():
            if var in read and var not in context.slots:
                slot = build.dense_buffer(context.unique(f"{var.name.partition('.')[0]}_slot"), var.type, [build.ONE])
                context.slots[var] = context.reserve(slot, build.ONE)


def _make(context: Context, recipe: Recipe, width: int, stem: str, kernels: list[plan.DeviceKernel]) -> _Made:
    builder = Builder(context, width, recipe.effort is Effort.LEAN)
    grid = recipe.make(builder)
    body, steps = builder.launches(grid)
    for condition in reversed(recipe.conditions):
        body = when(condition, body)
    needed = exposed_in(body)
    body = (
        *(ir.Assign(var, build.load(slot, build.ZERO)) for var, slot in context.slots.items() if var in needed),
        *body,
    )
    roots = loaded_in(body) | walk.stored_in(body)
    regions = {buffer: offset for buffer, (offset, _) in context.regions.items() if buffer in roots}
    body = (*(ir.Define(buffer, zeroed=False) for buffer in (*builder.shared, *regions)), *body)
    needed = exposed_in(body)
    for var, assignment in reversed(context.recomputed.items()):
        if var in needed:
            body, needed = (assignment, *body), needed | walk.reads(assignment)
    placed = builder.placed | regions
    needed = (needed | walk.variables(*placed.values())) & context.on_host
    source = context.program.kernel
    given = [param for param in (*source.params, *source.sizes) if param in needed or param in roots]
    params = (*given, *sorted(needed.difference(given), key=lambda var: var.name))
    made = _Made(builder, steps(len(kernels)))
    name = f"{stem}{len(kernels)}_x{made.width}"
    checks = any(isinstance(stmt, ir.Check) or stmt is plan.EXIT for stmt in walk.statements(body))
    kernels.append(
        plan.DeviceKernel(
            name=name,
            summary=grid.summary,
            loops=frozenset(loop.label for loop in walk.every_loop(recipe.source)),
            params=params,
            read_only=frozenset(roots.intersection(source.buffers) - context.with_partners(walk.stored_in(body))),
            body=body,
            most_threads=grid.most_threads,
            shared=frozenset(builder.shared),
            overlaid=builder.overlaid,
            in_memory=frozenset(builder.in_memory),
            placed=placed,
            uses_status=checks,
            transfers=tuple(builder.transfers),
            resident_groups=grid.resident_groups,
        )
    )
    return made


def _variant(
    context: Context, steps: ir.Block, made: dict[int, _Made], kernels: Sequence[plan.DeviceKernel]
) -> plan.Variant:
    def filled(block: ir.Block) -> Iterator[ir.Stmt]:
        for stmt in block:
            if isinstance(stmt, ir.Effect) and stmt.name == RECIPE:
                yield from made[recipes_in([stmt])[0]].steps
            else:
                yield walk.map_blocks(stmt, lambda inner: tuple(filled(inner)))

    builders = [each.builder for each in made.values()]
    launching = tuple(filled(steps))
    offsets: list[ir.Stmt] = []
    end: ir.Expr = build.ZERO
    for offset, size in (*context.regions.values(), *(region for builder in builders for region in builder.regions)):
        offsets.append(ir.Assign(offset, end))
        context.ranges[offset] = Range(0, host.MOST_TRIPS)
        users = {at for at, kernel in enumerate(kernels) if offset in walk.variables(*kernel.placed.values())}
        room = host.rounded_up(build.minimum(size, host.MOST_BYTES), plan.WORKSPACE_ALIGNMENT)
        end = build.add(offset, build.select(_may_launch(context, launching, users), room, build.ZERO))
    guard = build.all_of(dict.fromkeys(guard for builder in builders for guard in builder.guards))
    width = max((each.width for each in made.values()), default=1)
    return plan.Variant(width, guard, tuple(offsets), end, launching)


def _may_launch(context: Context, steps: ir.Block, kernels: Collection[int]) -> ir.Expr:
    """A condition on the arguments, without which the steps launch none of these kernels."""
    found: list[ir.Expr] = []
    for step in steps:
        if isinstance(step, ir.Effect):
            found.append(build.const(build.integer_value(step.args[0]) in kernels, ir.BOOL))
            continue
        inner = [_may_launch(context, block, kernels) for block in walk.blocks(step)]
        if isinstance(step, ir.If) and context.is_fixed(step.condition) and inner[0] != inner[1]:
            inner = [build.select(step.condition, *inner)]
        found += inner
    return build.any_of(found)
