"""`load(emulate=True)`: the `ptx` artifact, executed on the CPU."""

from collections.abc import Sequence

from lanewise.gpu.emulation import ALL_MEMORY, Emulator, Order, Region
from lanewise.gpu.launcher import Launch, Launcher
from lanewise.result import Result
from lanewise_cuda import nvrtc
from lanewise_cuda.ptx import Program


class PtxEmulator(Emulator):
    """`order` is that of the blocks, the warps and their threads. `flags` go to the C++ compiler of the runtime."""

    def __init__(self, result: Result, order: Order = "forward", flags: Sequence[str] = ()) -> None:
        super().__init__(Launcher(result.artifact("launch")), order)
        self._program = Program(_ptx(result), self.launcher.description["subgroup"], flags)

    def run(self, launch: Launch, memory: Sequence[Region] = ALL_MEMORY) -> None:
        self._program.launch(launch, memory, order=self.order)


def _ptx(result: Result) -> str:
    kinds = {artifact.kind for artifact in result.artifacts}
    if "ptx" in kinds or "cuda" not in kinds or not nvrtc.versions():
        return result.artifact("ptx").decode()
    source, architecture = result.artifact("cuda").decode(), result.target.partition(":")[2]
    return nvrtc.choose(None).build(source, f"{result.symbol}.cu", architecture, ["--std=c++17", "--fmad=false"]).ptx
