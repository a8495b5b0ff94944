"""Ways to get PTX for the emulator quickly, and to launch PTX that has no launch description."""

from contextlib import contextmanager

import numpy as np
import pytest
from lanewise_cuda import nvrtc
from lanewise_cuda.ptx import Program

from lanewise.gpu.emulation import Region
from lanewise.gpu.launcher import Launch
from support.gpu_plans import source_only

_BUILD = nvrtc.Nvrtc.build


@contextmanager
def emulable(small=False):
    """As `source_only`, but CUDA's compiles go on to PTX, which the emulator needs. They still skip ptxas."""

    def without_ptxas(self, source, name, architecture, flags):
        return _BUILD(self, source, name, architecture, [*flags, f"-arch={architecture.replace('sm_', 'compute_')}"])

    with source_only(small), pytest.MonkeyPatch.context() as patch:
        patch.setattr(nvrtc.Nvrtc, "build", without_ptxas)
        yield


def launch(program, kernel, groups, threads, *arguments, shared=0, order="forward"):
    """An argument is a NumPy scalar, or a contiguous array, which the kernel may write if NumPy may."""
    arrays = {at: each for at, each in enumerate(arguments) if isinstance(each, np.ndarray)}
    memory = [Region(f"array {at}", each.ctypes.data, each.nbytes, each.flags.writeable) for at, each in arrays.items()]
    values = tuple(np.uint64(each.ctypes.data) if at in arrays else each for at, each in enumerate(arguments))
    program.launch(Launch(kernel, groups, threads, values), memory, shared, order)


def kernel_around(body, declarations=""):
    """A kernel `k` with one pointer, in `%base`. `%thread` is the thread's number, and `%own` its own 128 bytes."""
    return f"""
.version 8.8
.target sm_90
.address_size 64
{declarations}
.visible .entry k(.param .u64 memory) {{
    .reg .pred %p<8>;
    .reg .b16 %h<8>;
    .reg .b32 %thread, %r<16>;
    .reg .b64 %base, %own, %d<8>;
    ld.param.u64 %base, [memory];
    mov.u32 %thread, %tid.x;
    mad.wide.u32 %own, %thread, 128, %base;
    {body}
    ret;
}}"""


def run_body(body, threads=32, memory=None, declarations="", **how):
    """Launches one block of `kernel_around`, and gives each thread's 128 bytes as words."""
    words = aligned(np.zeros((threads, 32)) if memory is None else memory, "u4")
    launch(Program(kernel_around(body, declarations)), "k", 1, threads, words, **how)
    return words


def aligned(values, dtype):
    """A copy whose address is a multiple of 32."""
    size = values.size * np.dtype(dtype).itemsize
    memory = np.empty(size + 32, "u1")
    array = memory[-memory.ctypes.data % 32 :][:size].view(dtype).reshape(values.shape)
    array[...] = values
    return array
