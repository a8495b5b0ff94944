"""Our view algebra against MLIR's expand-strided-metadata, and views in the back end's artifacts."""

import random
from math import prod

import pytest
from lanewise_mlir.passes import new_context, run_passes
from mlir import ir
from support.agree import agree, parsed

from lanewise.ir.views import view_decisions


class Chain:
    """Random views of `x: f32[N, ...]`, in both languages. MLIR's layouts are all `?`: it must work them out."""

    def __init__(self, seed, shape=None):
        self.chance = random.Random(seed)
        self.shape = shape or [self.chance.choice([2, 4, 6, 12]) for _ in range(self.chance.randint(1, 3))]
        self.size, self.count = self.shape[0], 0
        self.strides = [prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        self.lines = [f"def kernel(v0: f32[{', '.join(map(str, ['N', *self.shape[1:]]))}], y: f32[M]):"]
        self.spelled = ["?", *self.shape[1:]]
        dense = self.type(layout=False)
        self.mlir = [
            f"%root = memref.alloc({self.constant(self.size)}) : {dense}",
            f"%v0 = memref.cast %root : {dense} to {self.type()}",
        ]

    def constant(self, value):
        return f"%c{value}"

    def type(self, layout=True):
        strided = f", strided<[{', '.join('?' * len(self.shape))}], offset: ?>" if layout else ""
        return f"memref<{''.join(f'{extent}x' for extent in self.spelled)}f32{strided}>"

    def add(self, written, operation, shape, spelled, strides, word):
        source, before = f"v{self.count}", self.type()
        self.count += 1
        self.shape, self.spelled, self.strides = shape, spelled, strides
        self.lines.append(f"    v{self.count} = {written.format(source)}")
        self.mlir.append(f"%v{self.count} = memref.{operation.format('%' + source)} : {before} {word} {self.type()}")

    def expand(self, parts):
        """For each axis, its extents. An axis that MLIR does not know has a None: the one that the others leave."""
        axes = iter(range(99))
        groups = [[next(axes) for _ in part] for part in parts]
        known = [
            [e or whole // prod(filter(None, part)) for e in part]
            for part, whole in zip(parts, self.shape, strict=True)
        ]
        shape, given = [e for part in known for e in part], [e for part in parts for e in part]
        strides = [
            s * prod(part[at + 1 :]) for part, s in zip(known, self.strides, strict=True) for at in range(len(part))
        ]
        sizes = ", ".join(str(e) if e else self.constant(value) for e, value in zip(given, shape, strict=True))
        written = f"expand_shape({{}}, {groups}, {[e or -1 for e in given]})"
        operation = f"expand_shape {{}} {groups} output_shape [{sizes}]"
        self.add(written, operation, shape, [e or "?" for e in given], strides, "into")

    def random_expand(self):
        parts = []
        for extent, spelled in zip(self.shape, self.spelled, strict=True):
            first = self.chance.choice([d for d in range(1, extent + 1) if extent % d == 0])
            part = [first, extent // first] if len(self.shape) < 4 and self.chance.random() < 0.6 else [extent]
            if spelled == "?":
                part[self.chance.randrange(len(part))] = None
            parts.append(part)
        self.expand(parts)

    def random_collapse(self):
        groups = [[0]]
        for axis in range(1, len(self.shape)):
            fits = self.strides[axis - 1] == self.strides[axis] * self.shape[axis] and self.shape[axis] > 1
            groups[-1].append(axis) if fits and self.chance.random() < 0.7 else groups.append([axis])
        shape = [prod(self.shape[axis] for axis in group) for group in groups]
        spelled = [
            "?" if any(self.spelled[a] == "?" for a in group) else e for group, e in zip(groups, shape, strict=True)
        ]
        strides = [self.strides[group[-1]] for group in groups]
        self.add(f"collapse_shape({{}}, {groups})", f"collapse_shape {{}} {groups}", shape, spelled, strides, "into")

    def random_slice(self):
        starts = [self.chance.choice([0, 0, self.chance.randrange(extent)]) for extent in self.shape]
        steps = [self.chance.choice([1, 1, 2, 3]) for _ in self.shape]
        shape = [len(range(start, extent, step)) for start, extent, step in zip(starts, self.shape, steps, strict=True)]
        spelled = ["?" if old == "?" else extent for old, extent in zip(self.spelled, shape, strict=True)]
        sizes = ", ".join(
            self.constant(extent) if old == "?" else str(extent) for old, extent in zip(spelled, shape, strict=True)
        )
        written = "{}[" + ", ".join(f"{start}::{step}" for start, step in zip(starts, steps, strict=True)) + "]"
        strides = [stride * step for stride, step in zip(self.strides, steps, strict=True)]
        self.add(written, f"subview {{}}{starts} [{sizes}] {steps}", shape, spelled, strides, "to")

    def grown(self):
        for _ in range(self.chance.randint(1, 4)):
            self.chance.choice([self.random_expand, self.random_collapse, self.random_slice])()
        return self

    @property
    def source(self):
        """It copies the last view into `y`."""
        view, axes = f"v{self.count}", range(len(self.shape))
        loops = [f"{'    ' * (axis + 1)}for i{axis} in range({view}.shape[{axis}]):" for axis in axes]
        flat = " + ".join(f"i{axis} * {prod(self.shape[axis + 1 :])}" for axis in axes)
        copy = f"{'    ' * (len(loops) + 1)}y[{flat}] = {view}[{', '.join(f'i{axis}' for axis in axes)}]"
        return "\n".join([*self.lines, *loops, copy]) + "\n"

    def ours(self):
        details = view_decisions(parsed(self.source))[-1].details
        layout = [details["offset"], *details["sizes"], *details["strides"]]
        return [eval(str(value), {"N": self.size}) for value in layout]

    def theirs(self):
        count = 1 + 2 * len(self.shape)
        results, types = ", ".join(f"%layout#{at + 1}" for at in range(count)), ", ".join(["index"] * count)
        body = "\n".join(self.mlir)
        constants = "".join(f"%c{n} = arith.constant {n} : index\n" for n in range(1729) if f"%c{n}" in body)
        text = f"""func.func @layout() -> ({types}) {{ {constants} {body}
          %layout:{count + 1} = memref.extract_strided_metadata %v{self.count} : {self.type()} -> memref<f32>, {types}
          return {results} : {types} }}"""
        module = ir.Module.parse(text, new_context())
        run_passes(module, "expand-strided-metadata", "canonicalize", "expand-strided-metadata", "canonicalize")
        *_, end = module.body.operations[0].regions[0].blocks[0].operations
        return [value.owner.attributes["value"].value for value in end.operands]


def split_rows():
    chain = Chain(0, [30, 4])
    chain.expand([[2, None, 3], [4]])
    return chain


def test_the_rows_of_a_dynamic_matrix_split_in_three():
    chain = split_rows()
    assert "memref<?x4xf32" in chain.mlir[-1] and "into memref<2x?x3x4xf32" in chain.mlir[-1]
    assert chain.ours() == chain.theirs() == [0, 2, 5, 3, 4, 60, 12, 4, 1]


def test_view_decisions_are_what_mlir_computes():
    for seed in range(200):
        chain = split_rows() if seed % 10 == 0 else Chain(seed)
        chain.chance.seed(seed)
        ours, theirs, rank = chain.grown().ours(), chain.theirs(), len(chain.shape)
        for axis in range(rank):  # the stride of an axis of extent 1 means nothing
            if ours[1 + axis] == 1:
                ours[1 + rank + axis] = theirs[1 + rank + axis]
        assert ours == theirs, chain.source


@pytest.mark.parametrize("seed", range(12))
def test_random_views_run(seed):
    chain = Chain(seed).grown()
    options = {"bind": {"N": chain.size}} if seed % 4 == 0 else {}
    agree(chain.source, "mlir", options=options, sizes=[{"N": chain.size, "M": prod(chain.shape)}], values="whole")


def test_views_are_kept_and_then_simplified():
    source = """
def kernel(x: f32[N, 4], y: f32[M]):
    v = expand_shape(x, [[0, 1, 2], [3]], (2, -1, 3, 4))
    w = collapse_shape(v, [[0, 1], [2, 3]])
    s = w[1:, 2:10]
    for i in range(s.shape[0]):
        for j in range(8):
            y[i * 8 + j] = s[i, j]
"""
    result = agree(source, "mlir", emit=["library", "mlir", "mlir-lowered"], sizes=[{"N": 30, "M": 72}])
    written, lowered = (result.artifact(kind).decode() for kind in ("mlir", "mlir-lowered"))
    assert "into memref<2x?x3x4xf32>" in written
    for operation in ("memref.expand_shape", "memref.collapse_shape", "memref.subview"):
        assert operation in written
        assert operation not in lowered
    assert "offset: [14], sizes: [%" in lowered and "strides: [12, 1]" in lowered


def test_a_collapse_that_is_not_contiguous_is_refused():
    source = """
def kernel(x: f32[R, C].strides(LD, 1), y: f32[M]):
    v = collapse_shape(x, [[0, 1]])
    for i in range(v.shape[0]):
        y[i] = v[i]
"""
    agree(source, "mlir", sizes=[{"R": 3, "C": 4, "LD": 5, "M": 12}], refused=True)
    agree(source, "mlir", sizes=[{"R": 3, "C": 4, "LD": 4, "M": 12}, {"R": 3, "C": 1, "LD": 5, "M": 3}])
