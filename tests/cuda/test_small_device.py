"""Random kernels on a device with tiny groups, where sizes that the interpreter can afford reach every schedule."""

from dataclasses import replace

import pytest
from lanewise_cuda import nvrtc
from lanewise_cuda.widths import CudaDevice
from support.random_kernels import check_random_kernel, for_random_kernels
from support.sanitized import in_both_orders
from support.tools import need

from lanewise import api


@for_random_kernels(25)
def test_random_kernels(case):
    need("g++")
    real = CudaDevice.of
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            CudaDevice, "of", lambda *target: replace(real(*target), subgroup=2, group=4, largest_group=8, threads=64)
        )
        patch.setattr(nvrtc.Nvrtc, "build", lambda *_: nvrtc.Built("", b"", ""))
        patch.setattr("lanewise.compile", lambda source, **request: api.compile(source, **request, cache=False))
        check_random_kernel(
            case, "cuda:sm_90", load=lambda result: in_both_orders(result.load(emulate=True, flags=["-O0"]))
        )
