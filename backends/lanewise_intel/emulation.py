"""`load(emulate=True)`: the `opencl` artifact, built for the CPU."""

import ctypes
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from lanewise.errors import KernelError
from lanewise.gpu import emulation
from lanewise.gpu.launcher import Launcher
from lanewise.result import Result
from lanewise.runtime.tracing import is_traced, traced_call
from lanewise.status import Status


class StrictEmulator(emulation.SourceEmulator):
    """It refuses a call in which a message broke a rule of the hardware."""

    def __call__(self, /, *args: Any, **named: Any) -> None:
        if is_traced():
            traced_call(self, *args, **named)
            return
        broken_rule = self._library["lw_broken_rule"]
        broken_rule.restype = ctypes.c_char_p
        try:
            super().__call__(*args, **named)
        finally:
            if rule := broken_rule():
                raise KernelError(f"the device would fault: {rule.decode()}", Status.DEVICE_ERROR)


def emulated(result: Result, order: emulation.Order = "forward", flags: Sequence[str] = ("-O1",)) -> StrictEmulator:
    """`order` is that of the sub-groups and of the groups. `flags` go to the C++ compiler."""
    launcher, dialect = Launcher(result.artifact("launch")), files(__package__).joinpath("emulation.h").read_text()
    unit = emulation.translation_unit(launcher, dialect, result.artifact("opencl").decode())
    return StrictEmulator(launcher, emulation.build(unit, ("-fsigned-char", *flags)), order)
