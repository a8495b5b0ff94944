"""`load(emulate=True)`: the `ptx` artifact, executed on the CPU."""

from collections.abc import Sequence

from lanewise.gpu.emulation import ALL_MEMORY, Emulator, Order, Region
from lanewise.gpu.launcher import Launch, Launcher
from lanewise.result import Result
from lanewise_cuda.ptx import Program


class PtxEmulator(Emulator):
    """`order` is that of the blocks, the warps and their threads. `flags` go to the C++ compiler of the runtime."""

    def __init__(self, result: Result, order: Order = "forward", flags: Sequence[str] = ()) -> None:
        super().__init__(Launcher(result.artifact("launch")), order)
        self._program = Program(result.artifact("ptx").decode(), self.launcher.description["subgroup"], flags)

    def run(self, launch: Launch, memory: Sequence[Region] = ALL_MEMORY) -> None:
        self._program.launch(launch, memory, self.launcher.shared[launch.kernel], self.order)
