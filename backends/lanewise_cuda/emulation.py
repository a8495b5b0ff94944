"""`load(emulate=True)`: the `cuda` artifact, built for the CPU."""

from collections.abc import Sequence
from importlib.resources import files

from lanewise.gpu import emulation
from lanewise.gpu.launcher import Launcher
from lanewise.result import Result

_HOST_PART = "#ifndef __CUDACC_RTC__\n"


def translation_unit(result: Result, *, with_host: bool = False) -> str:
    """`with_host` keeps the source's host function, which then launches on the CPU."""
    source = result.artifact("cuda").decode()
    source = f"#pragma GCC visibility push(default)\n{source}" if with_host else source.rpartition(_HOST_PART)[0]
    dialect = files(__package__).joinpath("emulation.h").read_text()
    return emulation.translation_unit(Launcher(result.artifact("launch")), dialect, source)


def emulated(result: Result, order: emulation.Order = "forward", flags: Sequence[str] = ("-O1",)) -> emulation.Emulator:
    """`order` is that of the warps and of the blocks. `flags` go to the C++ compiler."""
    library = emulation.build(translation_unit(result), flags)
    return emulation.Emulator(Launcher(result.artifact("launch")), library, order)
