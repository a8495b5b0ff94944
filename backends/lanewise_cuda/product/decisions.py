"""The `tensor-core` decision of each matrix product, checked against the PTX of the kernel that ordinary sizes run."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from lanewise import ir
from lanewise.analysis.contraction import Contraction, find_contraction, has_operands_with_reuse, has_product_form
from lanewise.analysis.facts import Blocker, Facts, source_name
from lanewise.decisions import Decision
from lanewise.gpu.instructions import Match, matching
from lanewise.gpu.lower.products import without_signs
from lanewise.gpu.nests import has, known_trips, views_folded
from lanewise.gpu.paths import first_variant
from lanewise.gpu.plan import DeviceKernel, Plan
from lanewise.gpu.steps.placement import placement
from lanewise.gpu.steps.tiles import Product
from lanewise.ir import Opcode, walk
from lanewise.ir.loops import source_id
from lanewise_cuda.evidence import first_instruction
from lanewise_cuda.product.intrinsics import FIRST_ARCHITECTURE, TENSOR_CORES
from lanewise_cuda.product.methods import FEWEST_ON_TENSOR_CORES

_KIND = "tensor-core"
_MULTIPLIES = Opcode.MUL, Opcode.MULADD, Opcode.FMA


def tensor_core_decisions(whole: Plan, ptx: str) -> Iterator[Decision]:
    seen = set[str]()
    for nest, depth in _products(views_folded(whole.scheduled.kernel.body)):
        if not (label := source_id(depth.label)) or label in seen:
            continue
        seen.add(label)
        identity, name, line = f"{whole.source.name}/{label}:{_KIND}", source_name(depth.var), depth.loc.line
        found = _outcome(whole, nest, depth)
        if isinstance(found, Blocker):
            yield Decision(identity, _KIND, "missed", name, line, found.code, found.reason, found.fix)
            continue
        row, kernel = found[0].instruction, found[1]
        types = ["tf32" if row.rounds else str(each) for each in (row.left, row.right)]
        shape = [row.rows, row.columns, row.depth]
        reason = f"Tensor cores multiply {' by '.join(types)}, {row.depth} terms of `{name}` at a time"
        reason += ". `fast` math lets them round each factor to 11 bits" if row.rounds else ""
        details = {"types": types, "shape": shape, "kernel": kernel.name}
        planned = Decision(identity, _KIND, "applied", name, line, "mma", reason, None, details)
        yield planned.confirmed_by(first_instruction(ptx, kernel.name, row.name), "mma")


def _products(block: ir.Block, around: Sequence[ir.For] = ()) -> Iterator[tuple[ir.For, ir.For]]:
    """Each nest that has the form of one, with the innermost loop of its sum. A sum among other work stands alone."""
    for loop in walk.outermost(block):
        sums = (each for each in walk.every_loop(loop.body) if not walk.outermost(each.body) and _has_terms(each))
        if has_product_form(loop) and (depth := next(sums, None)):
            yield loop, depth
        elif walk.outermost(loop.body):
            yield from _products(loop.body, (*around, loop))
        elif _is_sum(loop) and any(has_operands_with_reuse(*pair, loop) for pair in combinations(around, 2)):
            yield loop, loop


def _is_sum(loop: ir.For) -> bool:
    return _has_terms(loop) and not walk.stored_in(loop.body)


def _has_terms(loop: ir.For) -> bool:
    return _multiplies(loop.body) or any(_multiplies(helper.body) for helper in walk.callees(loop.body))


def _multiplies(block: ir.Block) -> bool:
    """Values, that is, and not only subscripts."""
    products = (each for each in walk.expressions(block) if isinstance(each, ir.Op) and each.code in _MULTIPLIES)
    return any(each.type.is_float or walk.loads(each) or each.type != ir.I64 for each in products)


def _outcome(whole: Plan, nest: ir.For, depth: ir.For) -> tuple[Match, DeviceKernel] | Blocker:
    program = whole.scheduled
    found = next(filter(None, (find_contraction(each, program.facts) for each in walk.every_loop((nest,)))), None)
    if found is None:
        return _no_contraction(program.facts, depth)
    product, _ = without_signs(found)
    match = matching(product, TENSOR_CORES, program.options.math == "fast")
    if not matching(product, TENSOR_CORES, may_round=True):
        reason = (
            "Tensor cores need an f32 sum of f16, bf16 or f32 factors, or an integer sum of factors that fit 8 bits"
        )
        return Blocker("operand-type", reason)
    if untiled := _untiled(whole, product):
        return untiled
    if not whole.device.matrix_instructions:
        fix = f"Compile for cuda:sm_{FIRST_ARCHITECTURE} or later" + ("" if match else ', with `math: "fast"`')
        return Blocker("architecture", f"Tensor cores are used from sm_{FIRST_ARCHITECTURE} on", fix)
    if not match:
        fix = 'Cast both factors to f16 or both to bf16, or set `math: "fast"`, which rounds them to TF32'
        return Blocker("precision", "Tensor cores would round its factors", fix)
    stops = sorted(first_variant(whole), key=lambda stop: not stop.is_main)
    own = (stop.kernel for stop in stops if product.depth.label in stop.kernel.loops)
    return match, next(kernel for kernel in own if _uses(kernel, match))


def _no_contraction(facts: Facts, depth: ir.For) -> Blocker:
    blocker = facts[depth.var].blocker
    if blocker and blocker.code == "strict-math":
        return Blocker(blocker.code, "Tensor cores regroup a sum, which `strict` math forbids")
    *_, outer, inner = facts.around(depth.var)
    if has_operands_with_reuse(outer, inner, depth) and not facts[inner.var].reductions:
        rows, columns = (f"`{source_name(each.var)}`" for each in (outer, inner))
        if has((*depth.body, *(stmt for stmt in outer.body if not walk.outermost((stmt,)))), ir.Check):
            fix = "Gather its operands, or check them, in a nest of their own"
            return Blocker("imperfect-nest", "A check, such as that of an index from data, guards its operands", fix)
        if len(walk.outermost(inner.body)) > 1:
            fix = "Store the sums, and do the rest in a nest of its own"
            return Blocker("imperfect-nest", f"Another loop stands beside its sum in {columns}", fix)
        if len(outer.body) > 1:
            fix = f"Move that code into {columns}, or to a nest of its own"
            return Blocker("imperfect-nest", f"{rows} holds other code beside {columns}", fix)
    if not _multiplies(depth.body):
        return Blocker("no-product", "A helper multiplies its factors", "Write the product in the loop itself")
    reason = "It is not one loop that only sums one product, for independent rows and columns, with fixed bounds and"
    return Blocker("no-product", f"{reason} steps of 1")


def _untiled(whole: Plan, product: Contraction) -> Blocker | None:
    for loop in (product.rows, product.columns):
        if (trips := known_trips(loop)) is not None and trips < FEWEST_ON_TENSOR_CORES:
            return Blocker("too-small", f"`{source_name(loop.var)}` has fewer than {FEWEST_ON_TENSOR_CORES} iterations")
    if placement(whole.scheduled, product.rows, Product):
        return None
    if whole.scheduled.options.schedule is not None:
        return Blocker("not-scheduled", "No `product` step of the schedule tiles it")
    if (terms := known_trips(product.depth)) is not None and terms < whole.device.subgroup:
        return Blocker("too-small", f"Its sum has fewer than {whole.device.subgroup} terms")
    reason = "It has no tiles: the host cannot tell its bounds, or the code around its sum is too large or has a buffer"
    return Blocker("no-tiles", reason)


def _uses(kernel: DeviceKernel, match: Match) -> bool:
    intrinsics = (each for each in walk.expressions(kernel.body) if isinstance(each, ir.Intrinsic))
    return any(each.name == match.instruction.name for each in intrinsics)
