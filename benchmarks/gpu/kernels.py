"""The kernels of the race. This needs no PyTorch, so that their artifacts can be built on any machine."""

from typing import NamedTuple

from benchmarks.cpu.sets import TWELVE, source_of


class Kernel(NamedTuple):
    source: str
    tolerance: float
    streams: bool = True  # memory bounds it, so a copy is the measure of it


def _matmul(operands: str, tolerance: float) -> Kernel:
    return Kernel(source_of("matmul").replace("f32", operands), tolerance, streams=False)


KERNELS = {name: Kernel(source_of(name), case.tolerance, name != "matmul") for name, case in TWELVE.items()} | {
    "matmul_bf16": _matmul("bf16", 2**-7),
    "matmul_f16": _matmul("f16", 2**-10),
    "matmul_deep": _matmul("bf16", 2**-7),
    "bf16_linear": Kernel(source_of("bf16_linear"), 2**-7, streams=False),
    "int8_matmul": Kernel(source_of("int8_matmul"), 0, streams=False),
    "softmax_long": Kernel(source_of("softmax"), TWELVE["softmax"].tolerance),
    "byte_histogram": Kernel(source_of("byte_histogram"), 0),
    "prefix_sum": Kernel(source_of("prefix_sum"), 0),
}
