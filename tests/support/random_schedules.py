"""Random legal schedules, for any kernel."""

from dataclasses import fields, replace
from functools import partial
from itertools import takewhile

from lanewise import schedule as steps
from lanewise.analysis.facts import Blocker
from lanewise.cpu import pipeline
from lanewise.cpu.machine import Machine
from lanewise.cpu.policy.planner import plan
from lanewise.ir import For, walk
from lanewise.options import Options
from lanewise.passes.manager import run_passes
from lanewise.passes.shared import analyse
from lanewise.schedule.dot import OPERATIONS
from lanewise.schedule.replay import Draft, parsed_step, scheduled
from support.agree import parsed

AVX2 = Machine(vector_bytes=32, registers=16, has_fma=True, has_f16=True, smallest_masked=4)

_MOST_COPIED = 1500  # operations; more would only wait for LLVM
_TRIES = 12
# The steps that end the rewriting of a loop are taken late, and those that are seldom legal are tried more.
_WEIGHTS = {"vectorize": 0.3, "parallelize": 0.7, "tensorize": 0.5, "fuse": 2, "lift": 2, "stage": 2, "reorder": 2}
_WEIGHTS |= {"pin": 0.3, "permute": 0.5}
_LEADING_UP = {
    "delinearize": ["coalesce", "split"],
    "promote": ["separate"],
    "extract": ["split"],
    "separate": ["split"],
}


def unscheduled(source, **options):
    """The program as the first step finds it."""
    earlier = takewhile(lambda each: each.name != "schedule", pipeline.passes(AVX2))
    program = run_passes(tuple(earlier), analyse(parsed(source), Options(**options)))
    return scheduled(program, lambda draft: None, steps.STEPS)


def random_schedule(source, math, rng, first=None):
    """As JSON. It starts with a step of the kind `first`, with nothing, or with the policy's, mutated and cut short."""
    draft = Draft(unscheduled(source, math=math))
    if first:
        for kind in (*_LEADING_UP.get(first, ()), first):
            _take_some(draft, kind, rng)
    elif rng.random() < 0.4:
        chosen = scheduled(draft.program, partial(plan, AVX2), steps.STEPS).steps
        for given in chosen[: rng.randint(0, 2 * len(chosen))]:
            if rng.random() < 0.1:
                _take_any(draft, rng)
            if rng.random() < 0.9:
                _take(draft, _mutated(parsed_step(given, 1, steps.STEPS), rng))
    for _ in range(rng.choice([1, 2, 4, 6, 10])):
        _take_any(draft, rng)
    for kind in rng.choice([[], ["vectorize"] * 4, ["tensorize", "parallelize", "vectorize", "vectorize"]]):
        _take_some(draft, kind, rng)
    return list(draft.program.steps)


def grid_schedule(source, math, rng, kind):
    """A step of this kind on a grid, then the threads and the lanes that it is meant for. Empty if it is not legal."""
    draft = Draft(unscheduled(source, math=math))
    if rng.random() < 0.3:
        _take_some(draft, "peel", rng)
    if not _take_some(draft, kind, rng):
        return []
    made = draft.program.steps[-1]
    for loop in walk.every_loop(draft.program.kernel.body):
        if loop.label.endswith(("@part", "@strip")) and rng.random() < 0.7:
            _take(draft, steps.Parallelize((loop.label,)))
    if kind == "skew" and made["rows"].bit_count() == 1 and rng.random() < 0.85:
        _take(draft, steps.Tensorize(tuple(made["loops"][::-1]), "wavefront", made["rows"]))
    for each in rng.choice([[], ["vectorize"] * 3, ["parallelize", "vectorize"]]):
        _take_some(draft, each, rng)
    for _ in range(rng.choice([0, 0, 2])):
        _take_any(draft, rng)
    return list(draft.program.steps)


def _take(draft, step):
    result = step.apply(draft.program)
    if isinstance(result, Blocker) or result.copied > _MOST_COPIED:
        return False
    draft.program = result
    return True


def _take_any(draft, rng):
    kinds = [kind.kind() for kind in steps.STEPS]
    any(_take_some(draft, kind, rng) for kind in rng.choices(kinds, [_WEIGHTS.get(kind, 1) for kind in kinds], k=4))


def _take_some(draft, kind, rng):
    loops = walk.every_loop(draft.program.kernel.body)
    return bool(loops) and any(_take(draft, _aimed(kind, rng.choice(loops), draft.program, rng)) for _ in range(_TRIES))


def _mutated(step, rng):
    """Small factors make small sizes span several blocks."""
    values = {"factor": [2, 3, 4, 5, 8], "width": [2, 4, 8, 16], "interleave": [1, 2], "stream_above": [None, 0]}
    changes = {each.name: rng.choice(values[each.name]) for each in fields(step) if each.name in values}
    return replace(step, **changes) if rng.random() < 0.6 else step


def _aimed(kind, loop, program, rng):
    """A step of this kind whose loops are `loop` and its relatives."""

    def inside(outer):
        return rng.choice(walk.outermost(outer.body) or [outer])

    def ids(loops):
        return tuple(each.label for each in loops)

    def shuffled(loops):
        return ids(rng.sample(loops, len(loops)))

    def lengths():
        bound = rng.choice(["at_least", "at_most"])
        return (steps.Length(rng.choice(path).label, **{bound: rng.choice([1, 3, 8, 20])}),)

    path, nest = [loop], [loop]
    while walk.outermost(path[-1].body) and len(path) < 4 and (len(path) < 2 or rng.random() < 0.7):
        path.append(inside(path[-1]))
    while len(nest[-1].body) == 1 and isinstance(nest[-1].body[0], For) and len(nest) < 4 and rng.random() < 0.6:
        nest.append(nest[-1].body[0])
    id_, name, factor = loop.label, f"n{len(program.steps)}", rng.choice([1, 2, 2, 3, 4, 5])
    match kind:
        case "split":
            return steps.Split(id_, rng.choice([1, 2, 3, 4, 7, 8, 16, 100]), name, rng.choice([0, 0, 20]))
        case "reorder":
            return steps.Reorder(shuffled(path))
        case "fuse":
            around = program.facts.around(loop.var)
            siblings = ids(walk.outermost(around[-1].body if around else program.kernel.body))
            return steps.Fuse(id_, into=siblings[siblings.index(id_) - 1])
        case "distribute":
            return steps.Distribute(ids(nest), rng.randint(1, max(len(nest[-1].body) - 1, 1)), name, rng.random() < 0.3)
        case "lift":
            return steps.Lift(inside(nest[-1]).label, ids(nest))
        case "expand":
            return steps.Expand(id_, inside(loop).label)
        case "stage":
            axes = rng.sample(path, rng.randint(1, len(path)))
            return steps.Stage(id_, rng.choice(axes).label, ids(axes), shuffled(axes), name, rng.choice([0, 0, 1, 8]))
        case "rfactor":
            return steps.Rfactor(id_)
        case "dot":
            around = ids(program.facts.around(path[-1].var))
            return steps.Dot(path[-1].label, rng.choice([*OPERATIONS]), rng.choice(["", *around]))
        case "extract":
            return steps.Extract(path[-1].label, ids(path[-3:-1]), name)
        case "hoist":
            return steps.Hoist(path[-1].label, id_, ids(rng.sample(path, min(len(path), rng.choice([1, 1, 2])))), name)
        case "separate":
            return steps.Separate(ids(path[:3]), rng.choice(["before", "after"]), name)
        case "promote" | "pad":
            return getattr(steps, kind.title())(id_)
        case "coalesce":
            return steps.Coalesce(ids(path[:2]))
        case "delinearize":
            return steps.Delinearize(id_, name)
        case "unroll":
            return steps.Unroll(id_, rng.choice([None, factor]), spread=rng.random() < 0.4)
        case "jam":
            return steps.Jam(id_, factor, rng.choice(["loop", "repeat"]))
        case "specialize":
            return steps.Specialize(id_, lengths(), name)
        case "pin":
            integers = [var.name for var in (*program.kernel.scalars, *program.kernel.sizes) if var.type.is_integer]
            return steps.Pin(id_, tuple(rng.sample(integers, min(len(integers), rng.choice([1, 2])))), name)
        case "peel" | "cut" | "preload" | "forward":
            return getattr(steps, kind.title())(id_)
        case "guess":
            return steps.Guess(id_, rng.choice([2, 3, 4]), rng.choice([1, 1, 2, 16]))
        case "timetile":
            sizes = rng.choice([0, 0, 64, 400]), rng.choice([1, 1, 40, 300])
            return steps.Timetile(
                id_, rng.choice([1, 2, 3, 8]), *sizes, rng.choice([1, 1, 2, 3]), rng.choice([1, 2, 2])
            )
        case "recompute":
            around = program.facts.around(loop.var)
            siblings = ids(walk.outermost(around[-1].body if around else program.kernel.body))
            producers = siblings[: siblings.index(id_)][-rng.choice([1, 2, 8, 8]) :]
            return steps.Recompute(id_, producers, rng.choice([0, 0, 200]), rng.choice([1, 1, 3]))
        case "skew":
            rows, lag = rng.choice([2, 3, 4, 4, 8, 16]), rng.choice([0, 0, 1, 1, 2, 3])
            return steps.Skew(ids(path[:2]), rows, lag, rng.choice([1, 1, 9]))
        case "merge":
            return steps.Merge(ids(path[:2]), rng.choice([2, 8, 256]))
        case "permute":
            return steps.Permute(id_, tuple(rng.sample(range(len(loop.body)), len(loop.body))), name)
        case "speculate":
            return steps.Speculate(id_, rng.choice([1, 2, 4, 8, 64]))
        case "privatize":
            return steps.Privatize(id_, rng.choice([1, 2, 4]))
        case "prefetch":
            along, distance = rng.choice(path), rng.choice([1, 8, 1 << 20])
            over = path[0].label if along is not path[0] and distance == 1 else ""
            return steps.Prefetch(path[-1].label, along.label, distance, over)
        case "parallelize" if len(path) > 1 and rng.random() < 0.3:
            return steps.Parallelize((path[1].label,), (rng.choice([1, 3]),), around=id_)
        case "parallelize":
            granules = tuple(rng.choice([1, 3, 16]) for _ in nest)
            return steps.Parallelize(ids(nest), granules, rng.choice([1, 1, 3]), {}, rng.choice([(), (), lengths()]))
        case "vectorize":
            shape = rng.choice([2, 4, 8, 16]), rng.choice([1, 1, 2])
            return steps.Vectorize(id_, *shape, rng.choice([None, None, 0]), align=rng.random() < 0.25)
    operation = rng.choice(["transpose", "transpose", "wavefront"])
    return steps.Tensorize(ids(path[:2]), operation, rng.choice([2, 4, 8, 16]), rng.choice([0, 16]))
