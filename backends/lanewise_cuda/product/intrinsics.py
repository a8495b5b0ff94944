"""The instructions that only products use. Each is a function around a line of PTX."""

from typing import NamedTuple

from lanewise import ir
from lanewise.gpu.instructions import MatrixInstruction

# Effect(to, from, bytes): starts to copy a vector to shared memory. It reads so many bytes; the rest are zeros.
COPY = "copy"
COMMIT = ir.Effect("commit")  # closes a batch of the thread's copies
WAIT = "wait"  # Effect(n): until no more than the last n batches are under way
# Intrinsic(first element of the thread's row): a word of each of four matrices of 8 rows of 16 bytes.
LOAD_MATRICES, LOAD_TRANSPOSED = "ldmatrix", "ldmatrix.trans"
PERMUTE = "permute"  # Intrinsic(low word, high word, selector): four of their eight bytes
TO_TF32 = "tf32"  # Intrinsic(word): the bits of an f32, rounded to 10 bits of fraction


def opaque(value: ir.Expr) -> ir.Expr:
    """The same i32. The compiler keeps it whole, and adds constants to it, rather than hold a register for each sum."""
    return ir.Intrinsic("opaque", (value,), ir.I32)


def _row(spelled: str, left: ir.Type, right: ir.Type, rounds: bool = False) -> MatrixInstruction:
    depth, total = 32 // left.itemsize, "f32" if left.is_float else "s32"
    name = f"mma.sync.aligned.m16n8k{depth}.row.col.{total}.{spelled}.{total}"
    return MatrixInstruction(name, left, right, ir.F32 if left.is_float else ir.I32, 16, 8, depth, rounds)


FIRST_ARCHITECTURE = 80  # with these, and with asynchronous copies
# Intrinsic(four words of the left, two of the right, four sums as a vector)
TENSOR_CORES = (
    _row("f16.f16", ir.F16, ir.F16),
    _row("bf16.bf16", ir.BF16, ir.BF16),
    _row("s8.s8", ir.I8, ir.I8),
    _row("u8.s8", ir.U8, ir.I8),
    _row("s8.u8", ir.I8, ir.U8),
    _row("u8.u8", ir.U8, ir.U8),
    _row("tf32.tf32", ir.F32, ir.F32, rounds=True),
)


class Wrapper(NamedTuple):
    name: str
    text: str
    addresses: int = 0  # so many of its first arguments are elements, which it takes by address


_COPY = """\
static __device__ inline void {name}(void* to, const void* from, int32_t bytes) {{
    asm volatile("cp.async.{cache}.shared.global [%0], [%1], {size}, %2;"
                 : : "r"((uint32_t)__cvta_generic_to_shared(to)), "l"(from), "r"(bytes) : "memory");
}}"""
_LOAD = """\
static __device__ inline lw_u32x4 {name}(const void* row) {{
    lw_u32x4 r;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4{transposed}.shared.b16 {{%0, %1, %2, %3}}, [%4];"
                 : "=r"(r.words[0]), "=r"(r.words[1]), "=r"(r.words[2]), "=r"(r.words[3])
                 : "r"((uint32_t)__cvta_generic_to_shared(row)) : "memory");
    return r;
}}"""
_MULTIPLY = """\
static __device__ inline {sums} {name}(
        uint32_t a0, uint32_t a1, uint32_t a2, uint32_t a3, uint32_t b0, uint32_t b1, {sums} c) {{
    asm volatile("{spelling} {{%0, %1, %2, %3}}, {{%4, %5, %6, %7}}, {{%8, %9}}, {{%0, %1, %2, %3}};"
                 : "+{kind}"(c.words[0]), "+{kind}"(c.words[1]), "+{kind}"(c.words[2]), "+{kind}"(c.words[3])
                 : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
    return c;
}}"""
_OPAQUE = """\
static __device__ inline int32_t {name}(int32_t a) {{
    asm("" : "+r"(a));
    return a;
}}"""
_ROUND = """\
static __device__ inline uint32_t {name}(uint32_t a) {{
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(a) : "f"(__uint_as_float(a)));
    return a;
}}"""


def _wrapper(template: str, name: str, addresses: int = 0, **fields: object) -> Wrapper:
    return Wrapper(name, template.format(name=name, **fields), addresses)


def copier(vector: ir.Type) -> Wrapper:
    """Only a copy of 16 bytes can pass by the first cache, where nothing would read it again."""
    size = vector.itemsize * vector.lanes
    return _wrapper(_COPY, f"lw_copy_{size}", 2, size=size, cache="cg" if size == 16 else "ca")


def _multiplier(row: MatrixInstruction) -> Wrapper:
    name, kind = f"lw_mma_{row.left}_{row.right}", "f" if row.sum.is_float else "r"
    return _wrapper(_MULTIPLY, name, sums=f"lw_{row.sum.widened(4)}", spelling=row.name, kind=kind)


WRAPPERS = {
    LOAD_MATRICES: _wrapper(_LOAD, "lw_ldmatrix", 1, transposed=""),
    LOAD_TRANSPOSED: _wrapper(_LOAD, "lw_ldmatrix_transposed", 1, transposed=".trans"),
    "opaque": _wrapper(_OPAQUE, "lw_opaque"),
    TO_TF32: _wrapper(_ROUND, "lw_tf32"),
    **{row.name: _multiplier(row) for row in TENSOR_CORES},
}
