"""The GPU mapping with no device compiler after it, which is quick."""

import os
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import pytest
from lanewise_cuda import nvrtc
from lanewise_cuda.product.methods import PRODUCTS
from lanewise_cuda.widths import CudaDevice
from lanewise_intel import ocloc

import lanewise
from lanewise.gpu.device import Device
from lanewise.gpu.pipeline import map_program, passes
from lanewise.gpu.policy.tilings import TRANSPOSES
from lanewise.options import Options
from lanewise.passes.manager import run_passes
from lanewise.passes.shared import analyse
from support.agree import parsed

CUDA, INTEL = "cuda:sm_90", "intel:pvc"

_SMALL = {"subgroup": 2, "group": 4, "largest_group": 8, "threads": 64, "matrix_instructions": ()}


def planned(source, **options):
    return map_program(analyse(parsed(source), Options(**options)), Device(), (TRANSPOSES, PRODUCTS), "k")


def unscheduled(source, **options):
    """The program as the first step finds it."""
    return run_passes(passes(Device(), ()), analyse(parsed(source), Options(schedule=[], **options)))


def as_json(steps):
    return [{"step": step.kind(), **step.to_json()} for step in steps]


@contextmanager
def source_only(small=False):
    """Compiles stop at the source. `small` gives CUDA tiny groups, which no real device could run."""
    real = CudaDevice.of
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CudaDevice, "of", lambda *target: replace(real(*target), **_SMALL if small else {}))
        patch.setattr(nvrtc.Nvrtc, "build", lambda *_: nvrtc.Built("", b"", ""))
        patch.setenv(ocloc.VARIABLE, os.path.join(os.devnull, "absent"))
        patch.setattr(lanewise, "compile", partial(lanewise.compile, cache=False))
        yield
