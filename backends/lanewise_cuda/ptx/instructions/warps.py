"""The instructions that a warp executes together. runtime/collectives.h says what their words mean."""

from lanewise_cuda.ptx.builder import Builder, Translation
from lanewise_cuda.ptx.instructions.memory import address
from lanewise_cuda.ptx.syntax import B32, B64, PRED, Instruction, items

# As the runtime numbers them.
_SHUFFLES = ("up", "down", "bfly", "idx")
_ELEMENTS = ("f16", "bf16", "tf32", "s8", "u8")

# For each product's types of A and B: the type of C and D, and by shape the registers that hold B.
_PRODUCTS = {
    **{(name, name): ("f32", {"m16n8k8": 1, "m16n8k16": 2}) for name in ("f16", "bf16")},
    ("tf32", "tf32"): ("f32", {"m16n8k4": 1, "m16n8k8": 2}),
    **{(a, b): ("s32", {"m16n8k16": 1, "m16n8k32": 2}) for a in ("s8", "u8") for b in ("s8", "u8")},
}


def _shuffle(b: Builder, instruction: Instruction) -> None:
    instruction.need("sync")
    instruction.need("b32")
    mode = _SHUFFLES.index(instruction.need(*_SHUFFLES))
    value, in_bounds = b.collective("lw_shuffle", [mode, *b.sources(B32, B32, B32, B32)], 2)
    target, _, flag = instruction.operands[0].partition("|")
    b.write(target, value, B32)
    b.write(flag or "_", b.resize(in_bounds, B32, 1), PRED)


def _vote(b: Builder, instruction: Instruction) -> None:
    instruction.need("sync")
    mode = instruction.need("ballot", "any", "all", "uni")
    type_ = instruction.type(["b32" if mode == "ballot" else "pred"])
    vote, mask = b.sources(PRED, B32)
    votes, members = b.collective("lw_ballot", [b.resize(vote, PRED, 32), mask], 2)
    some, every = b.binary("icmp ne", B32, votes, 0), b.binary("icmp eq", B32, votes, members)
    b.result({"ballot": votes, "any": some, "all": every, "uni": b.binary("icmp eq", PRED, some, every)}[mode], type_)


def _registers(instruction: Instruction, at: int, count: int) -> list[str]:
    if len(registers := items(instruction.operands[at])) != count:
        instruction.refuse(f"{instruction.operands[at]} must have {count} registers")
    return registers


def _load_matrices(b: Builder, instruction: Instruction) -> None:
    for modifier in ("sync", "aligned", "m8n8", "b16"):
        instruction.need(modifier)
    instruction.need("shared", "shared::cta")
    count, transposes = int(instruction.need("x1", "x2", "x4")[1]), bool(instruction.take("trans"))
    row = b.resize(address(b, instruction.operands[1]), B64, 32)
    values = b.collective("lw_load_matrices", [count, int(transposes), row], count)
    for target, value in zip(_registers(instruction, 0, count), values, strict=True):
        b.write(target, value, B32)


def _multiply_matrices(b: Builder, instruction: Instruction) -> None:
    for modifier in ("sync", "aligned"):
        instruction.need(modifier)
    if (instruction.need("row", "col"), instruction.need("row", "col")) != ("row", "col"):
        instruction.refuse("its layouts must be .row.col")
    total = instruction.need("f32", "s32")
    types = instruction.need(*_ELEMENTS), instruction.need(*_ELEMENTS)
    accumulator, shapes = _PRODUCTS.get(types) or instruction.refuse("A and B cannot have these types")
    if (total, instruction.need("f32", "s32")) != (accumulator, accumulator):
        instruction.refuse(f"C and D must be .{accumulator}")
    count, saturates = shapes[instruction.need(*shapes)], total == "s32" and bool(instruction.take("satfinite"))
    sources = (each for at, size in enumerate((2 * count, count, 4), 1) for each in _registers(instruction, at, size))
    words: list[str | int] = [
        *map(_ELEMENTS.index, types),
        count,
        int(saturates),
        *(b.read(source, B32) for source in sources),
    ]
    for target, value in zip(
        _registers(instruction, 0, 4), b.collective("lw_multiply_matrices", words, 4), strict=True
    ):
        b.write(target, value, B32)


TABLE: dict[str, Translation] = {"shfl": _shuffle, "vote": _vote, "ldmatrix": _load_matrices, "mma": _multiply_matrices}
