"""Each instruction of the emulator against the PTX ISA's definition, at the edges that kernels seldom reach."""

import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from lanewise_cuda.ptx import PtxError
from ml_dtypes import bfloat16
from support.ptx import run_body

INF, NAN, ONES, TOP = math.inf, math.nan, 2**32 - 1, 2**31
TYPES = {"h": "u2", "r": "u4", "d": "u8", "f": "f4", "F": "f8"}
REGISTERS = {"h": "%h", "r": "%r", "d": "%d", "f": "%r", "F": "%d"}


def as_array(values, kind):
    dtype = np.dtype(TYPES[kind])
    return np.array([value % 256**dtype.itemsize if dtype.kind == "u" else value for value in values], dtype)


def evaluate(code, kinds, rows):
    """Runs `code` in a thread for each row. `kinds` has a letter of TYPES for the result, then for each operand."""
    names = [f"{REGISTERS[kind]}{at}" for at, kind in enumerate(kinds)]
    bits = [8 * np.dtype(TYPES[kind]).itemsize for kind in kinds]
    memory = np.zeros((len(rows), 32), "u4")
    for at, (kind, column) in enumerate(zip(kinds[1:], zip(*rows, strict=True), strict=True), 1):
        memory.view(TYPES[kind])[:, 64 * at // bits[at]] = as_array(column, kind)
    loads = (f"ld.global.b{bits[at]} {names[at]}, [%own+{8 * at}];" for at in range(1, len(kinds)))
    code = code.format(*names) if " " in code else f"{code} {', '.join(names)};"
    body = "\n".join([*loads, code, f"st.global.b{bits[0]} [%own], {names[0]};"])
    return run_body(body, len(rows), memory).view(TYPES[kinds[0]])[:, 0]


def assert_same(got, expected):
    np.testing.assert_array_equal(got, expected)
    if got.dtype.kind == "f":
        np.testing.assert_array_equal(*(np.signbit(each) & (got == 0) for each in (got, expected)))


# An instruction, the kinds of its result and operands, and rows of the result and the operands.
EXAMPLES = [
    ("mul.hi.s32", "rrr", [(-1, -1, 1), (2**30, TOP, TOP)]),
    ("mul.hi.u64", "ddd", [(2**64 - 2, -1, -1)]),
    ("mul.wide.s16", "rhh", [(-32767, -1, 32767)]),
    ("mad.wide.u32", "drrd", [(ONES**2 + 5, -1, -1, 5)]),
    ("div.s32", "rrr", [(-2, -7, 3), (TOP, TOP, -1)]),
    ("rem.s64", "ddd", [(-1, -7, 3), (0, 2**63, -1)]),
    ("div.u32 %r7, {1}, {2}; and.b32 {0}, %r7, 0;", "rrr", [(0, 7, 0)]),  # any value, but no trap
    ("add.cc.u32 %r7, {1}, {2}; addc.u32 {0}, 10, 0;", "rrr", [(11, -1, 1), (10, -2, 1)]),
    ("sub.cc.u32 %r7, {1}, {2}; subc.u32 {0}, 10, 0;", "rrr", [(9, 0, 1), (10, 1, 1)]),
    ("mad.lo.cc.u32 %r7, {1}, {1}, {2}; madc.hi.u32 {0}, {1}, {1}, 0;", "rrr", [(-1, -1, -1), (-2, -1, -2)]),
    ("dp4a.s32.u32", "rrrr", [(1000 - 255 + 2 * 3, 0xFF000002, 0xFF000003, 1000)]),
    ("dp2a.hi.s32.s32", "rrrr", [(1000 + 2 * 3 + 1, 0xFFFF0002, 0xFF030909, 1000)]),
    ("abs.s32", "rr", [(5, -5), (TOP, TOP)]),
    ("min.u16", "hhh", [(1, -1, 1)]),
    ("max.s64", "ddd", [(1, -1, 1)]),
    ("shl.b32", "rrr", [(TOP, 1, 31), (0, 1, 32), (0, 1, 256)]),
    ("shr.s64", "ddr", [(-1, 2**63, 64), (-2, 2**63, 62)]),
    ("shr.u16", "hhr", [(1, -1, 15), (0, -1, 2**16)]),
    ("shf.l.wrap.b32", "rrrr", [(0x2F, 0xF0000000, 2, 36), (2, 1, 2, 32)]),
    ("shf.r.clamp.b32", "rrrr", [(0x2000000F, 0xF0, 2, 4), (2, 1, 2, 40)]),
    ("popc.b64", "rd", [(64, -1)]),
    ("clz.b64", "rd", [(64, 0), (63, 1)]),
    ("brev.b32", "rr", [(0xB0000000, 13)]),
    ("bfind.s32", "rr", [(-1, 0), (-1, -1), (2, -5), (2, 5)]),
    ("bfind.shiftamt.u64", "rd", [(-1, 0), (61, 5)]),
    ("bfe.u32", "rrrr", [(0xB, 0xABC, 4, 4), (0, -1, 4, 0), (3, -1, 30, 9), (0, -1, 32, 1), (0xB, 0xABC, 260, 260)]),
    ("bfe.s32", "rrrr", [(-5, 0xABC, 4, 4), (0, -1, 4, 0), (-2, TOP, 30, 9), (-1, TOP, 40, 1), (-7, -7, 0, 99)]),
    ("bfi.b32", "rrrrr", [(0xA5C, 0x15, 0xABC, 4, 4), (0xC0000001, -1, 1, 30, 9), (1, -1, 1, 32, 4), (1, -1, 1, 3, 0)]),
    ("prmt.b32", "rrrr", [(0x77440033, 0x33221100, 0x77665544, 0x7403), (0x00FF8000, 0x8000, 0, 0xFFFF8910)]),
    ("mov.b32 {0}, {{{1}, {2}}};", "rhh", [(0x00020001, 1, 2)]),
    ("mov.b64 {{_, {0}}}, {1};", "rd", [(7, 7 << 32 | 5)]),
    ("setp.lo.u32 %p0, {1}, {2}; selp.b32 {0}, 1, 0, %p0;", "rrr", [(1, 1, -1), (0, 1, 1)]),
    ("setp.eq.u32 %p1, {2}, 0; set.lt.and.u32.s32 {0}, {1}, 0, !%p1;", "rrr", [(-1, -1, 1), (0, -1, 0), (0, 1, 1)]),
    ("set.ne.f32.f32", "fff", [(0, NAN, 1), (1, 2, 1)]),
    ("set.geu.u32.f64", "rFF", [(-1, NAN, 1), (0, 0, 1)]),
    ("set.eq.ftz.u32.f32", "rff", [(-1, 1e-40, 0)]),
    ("min.f32", "fff", [(1, NAN, 1), (1, 1, NAN), (NAN, NAN, NAN), (-0.0, 0.0, -0.0), (-0.0, -0.0, 0.0)]),
    ("max.NaN.f32", "fff", [(NAN, NAN, 1), (NAN, 1, NAN), (0.0, 0.0, -0.0), (0.0, -0.0, 0.0)]),
    ("max.f32", "ffff", [(3, 1, NAN, 3)]),
    ("copysign.f64", "FFF", [(-2, -0.0, 2)]),
    ("mul.ftz.f32", "fff", [(-0.0, -1e-30, 1e-10), (0, 1e-40, 1e10)]),
    ("add.sat.f32", "fff", [(1, 1, 1), (0, -1, 0), (0, NAN, 0), (0.75, 0.5, 0.25)]),
    ("div.approx.f32", "fff", [(0.75, 3, 4), (0, 3e38, 1e38), (NAN, INF, 1e38)]),
    ("ex2.approx.ftz.f32", "ff", [(8, 3), (0, -130)]),
    ("rsqrt.approx.f32", "ff", [(0.5, 4), (-INF, -0.0)]),
    ("rcp.approx.ftz.f64", "FF", [(float.fromhex("0x1.55555p-2"), 3 + 1e-9), (-INF, -1e-310)]),
    ("cvt.rzi.s32.f32", "rf", [(-1, -1.9), (TOP - 1, 1e10), (TOP, -INF), (0, NAN)]),
    ("cvt.rni.u32.f64", "rF", [(2, 2.5), (4, 3.5), (0, -3), (TOP, NAN)]),
    ("cvt.rmi.s64.f32", "df", [(-2, -1.1), (2**63, NAN)]),
    ("cvt.rpi.f32.f32", "ff", [(-0.0, -0.5), (2, 1.1)]),
    ("cvt.s32.s8", "rh", [(-128, 0x180)]),
    ("cvt.s8.s32", "rr", [(-128, 0x180)]),
    ("cvt.u64.s32", "dr", [(-1, -1)]),
    ("cvt.rp.f32.s32", "fr", [(2**24 + 2, 2**24 + 1), (-(2**24), -(2**24) - 1)]),
    ("cvt.rz.f64.u64", "Fd", [(2**64 - 2048, -1)]),
    ("cvt.rm.f32.f64", "fF", [(1, 1 + 2**-23 - 2**-50), (-INF, -1e300)]),
    ("cvt.rz.f16.f32", "hf", [(0x7BFF, 1e9), (0x7C00, INF), (0x3C00, 1 + 2**-10 - 2**-20)]),
    ("cvt.rp.f16.f32", "hf", [(1, 1e-30), (0x8000, -1e-30), (0x7C00, 65505), (0xFBFF, -1e9)]),
    ("cvt.rn.f16.f64", "hF", [(0x3C01, 1 + 2**-11 + 2**-40), (0x7C00, 1e300)]),
    ("cvt.rn.f16x2.f32", "rff", [(0x3C00C000, 1, -2)]),
    ("cvt.rn.bf16x2.f32", "rff", [(0x3F80C000, 1, -2)]),
    ("cvt.rna.tf32.f32", "ff", [(1 + 2**-10, 1 + 2**-11), (-1, -1 - 2**-12), (INF, 3.4028e38), (NAN, NAN)]),
]


@pytest.mark.parametrize(("code", "kinds", "rows"), EXAMPLES, ids=[each[0].split()[0] for each in EXAMPLES])
def test_examples(code, kinds, rows):
    assert_same(evaluate(code, kinds, [row[1:] for row in rows]), as_array([row[0] for row in rows], kinds[0]))


@pytest.mark.parametrize("rounding", ["rz", "rm", "rp"])
@pytest.mark.parametrize(("name", "kind"), [("f32", "f"), ("f64", "F")])
def test_a_directed_rounding_gives_the_neighbour_on_its_side(rounding, name, kind):
    rows = np.random.default_rng(0).normal(size=(64, 3)).astype(TYPES[kind]).tolist()
    for got, (a, b, c) in zip(evaluate(f"fma.{rounding}.{name}", 4 * kind, rows), rows, strict=True):
        exact = Fraction(a) * Fraction(b) + Fraction(c)
        is_down = rounding == "rm" or (rounding == "rz" and exact > 0)
        own, beyond = Fraction(float(got)), Fraction(float(np.nextafter(got, INF if is_down else -INF)))
        assert own <= exact < beyond if is_down else beyond < exact <= own


@pytest.mark.parametrize("rounding", ["rz", "rm", "rp"])
def test_a_directed_fma_at_the_edges(rounding):
    """The host's own rounding gives the sum in f64, and rounding twice in one direction is as good as once."""
    sizes = [0.0, 2.0**-149, 2.0**-100, 1 - 2.0**-24, 1.0, 1 + 2.0**-23, 2.0**100, float(np.finfo("f4").max), INF]
    signed = [*sizes, *(-each for each in sizes)]
    rows = list(product(sizes, signed, signed))
    widened = "".join(f"cvt.f64.f32 %d{at}, {{{at}}};" for at in (1, 2, 3))
    twice = f"{widened} fma.{rounding}.f64 %d0, %d1, %d2, %d3; cvt.{rounding}.f32.f64 {{0}}, %d0;"
    for part in (rows[at : at + 1024] for at in range(0, len(rows), 1024)):
        assert_same(evaluate(f"fma.{rounding}.f32", "ffff", part), evaluate(twice, "ffff", part))


@pytest.mark.parametrize(("name", "dtype"), [("f16", np.float16), ("bf16", bfloat16)])
def test_halves_convert_as_numpy_does(name, dtype):
    bits = np.random.default_rng(0).integers(0, 2**16, 330).astype("u2")
    bits[:8] = 0, 1, 0x8000, 0x03FF, 0x7BFF, 0x7C00, 0x7F7F, 0x7F80
    with np.errstate(all="ignore"):
        wide, above = (each.view(dtype).astype("f4") for each in (bits, bits + 1))
        ties = wide / 2 + above / 2
        values = np.concatenate([ties, np.nextafter(ties, INF), np.nextafter(ties, -INF)])
        assert_same(evaluate(f"cvt.f32.{name}", "fh", [(int(each),) for each in bits]), wide)
        narrowed = evaluate(f"cvt.rn.{name}.f32", "hf", values[:, None].tolist())
        assert_same(narrowed.view(dtype).astype("f4"), values.astype(dtype).astype("f4"))


SHUFFLES = {
    "up.b32 %r0|%p0, %thread, 3, 0x1800": lambda lane: lane - 3 if lane % 8 >= 3 else None,
    "down.b32 %r0|%p0, %thread, 3, 0x181f": lambda lane: lane + 3 if lane % 8 < 5 else None,
    "bfly.b32 %r0|%p0, %thread, 5, 31": lambda lane: lane ^ 5,
    "idx.b32 %r0|%p0, %thread, 43, 0x181f": lambda lane: lane // 8 * 8 + 3,
}


@pytest.mark.parametrize("form", SHUFFLES)
def test_shuffles(form):
    words = run_body(f"shfl.sync.{form}, -1; selp.b32 %r1, 1, 0, %p0; st.global.v2.b32 [%own], {{%r0, %r1}};", 64)
    sources = [(thread, SHUFFLES[form](thread % 32)) for thread in range(64)]
    assert words[:, :2].tolist() == [[own, 0] if lane is None else [own // 32 * 32 + lane, 1] for own, lane in sources]


def test_each_half_of_a_warp_votes_under_its_own_mask():
    body = """
    setp.lt.u32 %p0, %thread, 16; selp.b32 %r7, 0xffff, 0xffff0000, %p0;
    setp.lt.u32 %p1, %thread, 18;
    vote.sync.ballot.b32 %r0, %p1, %r7;
    vote.sync.all.pred %p2, %p1, %r7; selp.b32 %r1, 1, 0, %p2;
    vote.sync.any.pred %p2, !%p1, %r7; selp.b32 %r2, 1, 0, %p2;
    vote.sync.uni.pred %p2, !%p1, %r7; selp.b32 %r3, 1, 0, %p2;
    st.global.v4.b32 [%own], {%r0, %r1, %r2, %r3};"""
    assert run_body(body)[:, :4].tolist() == [[0xFFFF, 1, 0, 1]] * 16 + [[0x30000, 0, 1, 0]] * 16


@pytest.mark.parametrize(("voters", "expected"), [(0, [0, 0, 0]), (40, [40, 0, 1]), (70, [70, 1, 1])])
def test_a_barrier_reduces_its_votes(voters, expected):
    body = f"""
    setp.lt.u32 %p0, %thread, {voters};
    bar.red.popc.u32 %r0, 0, %p0;
    bar.red.and.pred %p1, 0, %p0; selp.b32 %r1, 1, 0, %p1;
    barrier.red.or.aligned.pred %p1, 0, %p0; selp.b32 %r2, 1, 0, %p1;
    st.global.v4.b32 [%own], {{%r0, %r1, %r2, %r2}};"""
    assert run_body(body, 70)[:, :3].tolist() == [expected] * 70


ATOMICS = {
    "add.u32": (-3, 5, 2),
    "min.s32": (-3, 5, -3),
    "min.u32": (-3, 5, 5),
    "max.s32": (-3, 5, 5),
    "and.b32": (6, 3, 2),
    "or.b32": (6, 3, 7),
    "xor.b32": (6, 3, 5),
    "exch.b32": (6, 3, 3),
    "cas.b32": (6, "6, 9", 9),
    "inc.u32": (5, 5, 0),
    "dec.u32": (0, 5, 5),
}


@pytest.mark.parametrize("form", ATOMICS)
def test_an_atomic_gives_the_old_value_and_leaves_the_new(form):
    old, operand, new = ATOMICS[form]
    body = f"st.global.b32 [%own], {old}; atom.global.{form} %r0, [%own], {operand}; st.global.b32 [%own+4], %r0;"
    assert run_body(body, 1)[0, :2].tolist() == [new % 2**32, old % 2**32]


def test_a_generic_address_reaches_each_space():
    body = """
    .shared .align 8 .b8 total[8];
    .local .align 4 .b8 own[4];
    cvta.shared.u64 %d0, total; cvta.local.u64 %d1, own; cvta.global.u64 %d2, %own;
    st.u64 [%d0], 0; st.u32 [%d1], %thread; bar.sync 0;
    red.add.u64 [%d0], 3; bar.sync 0;
    cvta.to.shared.u64 %d3, %d0; ld.shared.u32 %r0, [%d3]; ld.local.u32 %r1, [own];
    st.v2.b32 [%d2], {%r0, %r1};"""
    assert run_body(body, 64)[:, :2].tolist() == [[192, thread] for thread in range(64)]


@pytest.mark.parametrize(("size", "given", "kept"), [(4, "", 4), (8, ", 3", 3), (16, ", %r1", 0), (16, ", %p0", 0)])
def test_an_asynchronous_copy_fills_the_rest_with_zeros(size, given, kept):
    body = f"""
    .shared .align 16 .b8 tile[16];
    mov.b32 %r1, 0; setp.eq.u32 %p0, %r1, 0; st.shared.v4.b32 [tile], {{-1, -1, -1, -1}};
    cp.async.ca.shared.global [tile], [%own], {size}{given};
    cp.async.wait_all;
    ld.shared.v4.b32 {{%r0, %r1, %r2, %r3}}, [tile]; st.global.v4.b32 [%own], {{%r0, %r1, %r2, %r3}};"""
    got = run_body(body, 1, np.full((1, 32), 0x07070707)).view("u1")[0, :16]
    assert got.tolist() == [7] * kept + [0] * (size - kept) + [255] * (16 - size)


@pytest.mark.parametrize(("count", "trans"), list(product([1, 2, 4], ["", ".trans"])))
def test_ldmatrix_deals_each_matrix_out_by_rows(count, trans):
    matrices, memory = np.arange(256, dtype="u2").reshape(4, 8, 8), np.zeros((32, 32), "u4")
    memory[:, :4] = matrices.reshape(32, 8).view("u4")
    body = f"""
    mov.u32 %r8, tiles; mad.lo.u32 %r8, %thread, 48, %r8;
    ld.global.v4.b32 {{%r0, %r1, %r2, %r3}}, [%own]; st.shared.v4.b32 [%r8], {{%r0, %r1, %r2, %r3}};
    bar.warp.sync -1;
    ldmatrix.sync.aligned.m8n8.x{count}{trans}.shared.b16 {{{", ".join(f"%r{at}" for at in range(count))}}}, [%r8];
    st.global.v4.b32 [%own], {{%r0, %r1, %r2, %r3}};"""
    words = run_body(body, 32, memory, ".extern .shared .align 16 .b8 tiles[];", shared=32 * 48)
    for at, matrix in enumerate(matrices[:count]):
        assert words[:, at].copy().view("u2").tolist() == (matrix.T if trans else matrix).ravel().tolist()


@pytest.mark.parametrize(("left", "right", "saturates"), list(product(["s8", "u8"], ["s8", "u8"], ["", ".satfinite"])))
def test_an_integer_product_reads_each_sign_and_wraps_or_saturates(left, right, saturates):
    """Triton's products check where the elements lie."""
    body = f"""
    mov.b32 %r4, 0xfefefefe; mov.b32 %r5, 0xfdfdfdfd; mov.b32 %r6, {TOP - 100};
    mma.sync.aligned.m16n8k32.row.col{saturates}.s32.{left}.{right}.s32
        {{%r0, %r1, %r2, %r3}}, {{%r4, %r4, %r4, %r4}}, {{%r5, %r5}}, {{%r6, %r6, %r6, %r6}};
    st.global.v4.b32 [%own], {{%r0, %r1, %r2, %r3}};"""
    exact = TOP - 100 + 32 * {"s8": -2, "u8": 254}[left] * {"s8": -3, "u8": 253}[right]
    assert (run_body(body)[:, :4] == (min(exact, TOP - 1) if saturates else exact)).all()


def test_a_tf32_product_ignores_the_low_bits():
    body = """
    mov.b32 %r4, 0x3f803fff; mov.b32 %r5, 0f3f800000; mov.b32 %r6, 0;
    mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32
        {%r0, %r1, %r2, %r3}, {%r4, %r4, %r4, %r4}, {%r5, %r5}, {%r6, %r6, %r6, %r6};
    st.global.v4.b32 [%own], {%r0, %r1, %r2, %r3};"""
    assert (run_body(body).view("f4")[:, :4] == 8 * (1 + 2**-10)).all()


def test_an_inner_scope_has_its_own_registers_and_labels():
    inner = "{ .reg .b32 %r1; mov.b32 %r1, 0; again: add.u32 %r1, %r1, 1; add.u32 %r0, %r0, %r1;"
    inner += " setp.lt.u32 %p0, %r1, 3; @%p0 bra again; }"
    body = f"mov.b32 %r0, 0; mov.b32 %r1, 50; {inner} {inner} st.global.v2.b32 [%own], {{%r0, %r1}};"
    assert run_body(body, 1)[0, :2].tolist() == [12, 50]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("wgmma.fence.sync.aligned;", r"wgmma.fence.sync.aligned at line 14 of the PTX: the opcode wgmma is unknown"),
        ("add.sat.s32 %r0, %r1, %r2;", r"the modifier \.sat is unknown"),
        ("prmt.b32.f4e %r0, %r1, %r2, %r3;", r"the modifier \.f4e is unknown"),
        ("add.f16x2 %r0, %r1, %r2;", r"but has \.f16x2"),
        ("mov.u32 %r0, %clock;", "%clock is unknown"),
        ("mov.u32 %r16, 0;", "%r16 is unknown"),
        ("add.u64 %d0, %r0, 1;", "%r0 has only 32 bits"),
        ("add.u32 %r0, %r1;", "it must have 3 operands"),
        ("bar.sync 1, 64;", "only barriers of the whole block"),
        ("ld.param.u32 %r0, [memory+8];", "4 bytes at byte 8 of memory are out of bounds"),
        ("cp.async.cg.shared.global [%r0], [%own], 8;", "it cannot copy 8 bytes"),
        (".reg .v4 .f32 %four;", "the declaration .reg .v4"),
    ],
)
def test_what_is_not_known_is_named(code, message):
    with pytest.raises(PtxError, match=message):
        run_body(code)
