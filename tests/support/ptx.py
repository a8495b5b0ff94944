"""Ways to get PTX for the emulator quickly, and to launch PTX that has no launch description."""

from contextlib import contextmanager

import numpy as np
import pytest
from lanewise_cuda import nvrtc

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
