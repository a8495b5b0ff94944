"""A PTX module whose kernels can be launched on the CPU."""

import ctypes
from collections.abc import Sequence

import numpy as np

from lanewise.errors import KernelError
from lanewise.forks import delaying_forks
from lanewise.gpu.emulation import Order, Region
from lanewise.gpu.launcher import Launch
from lanewise.status import Status
from lanewise_cuda.ptx import runtime
from lanewise_cuda.ptx.jit import Compiled
from lanewise_cuda.ptx.layout import SPACES, Layout
from lanewise_cuda.ptx.syntax import Function, Module, PtxError
from lanewise_cuda.ptx.translate import translate

# Optimizing takes about as long as it saves so many threads, since both grow with the length of the code.
_MANY_THREADS = 1 << 16


class _Kernel:
    def __init__(self, module: Module, function: Function, support: runtime.Runtime) -> None:
        self.function, self.layout = function, Layout()
        self._text, self._code = translate(module, function, self.layout, support.locate), dict[bool, Compiled]()
        self.stack_bytes = (128 << 10) + 16 * self._text.count("\n")  # the runtime's frames, and a slot for each value

    def entry(self, threads: int) -> int:
        """The address of the code for a launch of so many threads in all."""
        if (optimizes := threads >= _MANY_THREADS) not in self._code:
            with delaying_forks():
                self._code.setdefault(optimizes, Compiled(self._text, self.function.name, optimizes))
        return self._code[optimizes].address

    def variables(self, dynamic_bytes: int) -> list[runtime.Region]:
        regions = []
        for variable, address, offset in self.layout.placed:
            size = variable.size
            size, offset = (dynamic_bytes, self.layout.bytes["shared"]) if size is None else (size, offset)
            regions.append(runtime.Region(variable.name.encode(), address, size, SPACES[variable.space], True, offset))
        return regions


class Program:
    """Each kernel is translated at its first launch. `flags` go to the C++ compiler that builds the runtime."""

    def __init__(self, text: str, warp_size: int = 32, flags: Sequence[str] = ()) -> None:
        self._module, self._warp_size, self._runtime = Module(text), warp_size, runtime.load(tuple(flags))
        self._kernels: dict[str, _Kernel] = {}

    def launch(self, launch: Launch, memory: Sequence[Region], shared_bytes: int = 0, order: Order = "forward") -> None:
        """`memory` is all the global memory there is, and `shared_bytes` the dynamic shared memory of a block."""
        kernel = self._kernel(launch.kernel)
        values, layout = [np.array(argument) for argument in launch.arguments], kernel.layout
        if [value.itemsize for value in values] != [each.size for each in kernel.function.parameters]:
            raise _fault(launch, "the arguments do not fit its parameters")
        if launch.threads not in kernel.function.threads:
            raise _fault(launch, f"it was not built for blocks of {launch.threads} threads")
        buffers = [
            runtime.Region(name.encode(), start, size, SPACES["global"], writable)
            for name, start, size, writable in (*memory, *layout.constants)
        ]
        variables = kernel.variables(shared_bytes)
        state = runtime.Launch(
            entry=kernel.entry(launch.groups * launch.threads),
            arguments=(ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values)),
            buffers=(runtime.Region * len(buffers))(*buffers),
            variables=(runtime.Region * len(variables))(*variables),
            buffer_count=len(buffers),
            variable_count=len(variables),
            blocks=launch.groups,
            threads=launch.threads,
            warp_size=self._warp_size,
            backwards=order == "backward",
            shared_bytes=layout.bytes["shared"] + shared_bytes,
            local_bytes=layout.bytes["local"],
            stack_bytes=kernel.stack_bytes,
            grain=layout.grain.bit_length() - 1,
            windows=layout.windows,
        )
        self._runtime.launch(state)
        if state.fault:
            line = state.fault_line
            where = f" (line {line} of the PTX: {self._module.line(line)})" if line else ""
            raise _fault(launch, state.fault.decode(errors="replace") + where)

    def _kernel(self, name: str) -> _Kernel:
        if name not in self._kernels:
            if name not in self._module.functions:
                raise PtxError(f"the PTX has no kernel {name}")
            self._kernels[name] = _Kernel(self._module, self._module.functions[name], self._runtime)
        return self._kernels[name]


def _fault(launch: Launch, why: str) -> KernelError:
    return KernelError(f"{launch.kernel} cannot run: {why}", Status.DEVICE_ERROR)
