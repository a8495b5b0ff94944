"""Runs in the clean environment of test_package.py, which has only the package and NumPy."""

import importlib.util
import sys
import threading

import numpy as np
from blend import KernelError, blend

assert importlib.util.find_spec("lanewise") is None


def arrays(rows, columns):
    width = 2 * columns - columns % 2  # not linear, so C has to come from y
    x = np.arange((rows + 2) * (2 * columns + 3), dtype=np.float32).reshape(rows + 2, -1)[:, :width] % 8
    padded = np.zeros((rows + 2, 2 * columns + 3), np.float32)[:, :width]
    padded[:] = x
    return {
        "x": padded,
        "at": np.arange(rows)[::-1].copy(),
        "y": np.empty((rows, columns), np.float32),
        "z": np.ones(1),
    }


def refused(message, status=None, scalars=(2, -1, True), rows=3, **changes):
    try:
        blend(*scalars, **arrays(rows, 5) | changes)
    except KernelError as error:
        assert message in str(error), error
        assert error.status == status
    else:
        raise AssertionError(f"accepted, though: {message}")


class Foreign:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


for shape in ((0, 4), (1, 1), (3, 0), (9, 33), (300, 500)):
    given = arrays(*shape)
    blend(größe=np.float32(2), shift=np.int64(-1), on=np.True_, **given | {"y": Foreign(given["y"])})
    expected = 2 * given["x"][given["at"], ::2] - 1
    assert (given["y"] == expected).all() and given["z"][0] == expected.sum(dtype=np.float64)
blend(2, 0, False, *arrays(3, 5).values(), R=3, LD=13)
blend(1, 1, True, **arrays(1, 1) | {"z": (total := np.zeros(()))})
assert total == 1

read_only = np.empty((3, 5), np.float32)
read_only.flags.writeable = False
refused("y must hold float32, not float64", y=np.empty((3, 5)))
refused("y must hold float32, not >f4", y=np.empty((3, 5), ">f4"))
refused("y must have shape [R, C], not [15]", y=np.empty(15, np.float32))
refused("y must have shape [R, C], where R = 3, C = 5, LD = 13, but has [4, 5]", y=np.empty((4, 5), np.float32))
refused("y must have element strides [C, 1]", y=np.empty((5, 3), np.float32).T)
refused("y is not aligned", y=np.empty(61, np.uint8)[1:].view(np.float32).reshape(3, 5))
refused("read-only", y=read_only)
refused("at must be a NumPy array", at=[0, 1, 2])
refused("x must have shape", R=4)
refused("shift = 128 does not fit i8", scalars=(2, 128, True))
refused("shift = 1.5 does not fit i8", scalars=(2, 1.5, True))
refused("on = 2 does not fit bool", scalars=(2, 1, 2))
refused("größe = '2' does not fit f32", scalars=("2", 1, True))
refused("ASSERTION_FAILED", 3, rows=7)
refused("BAD_INDEX", 7, at=np.array([0, 1, 5]))

# With no timed switches, the other thread gets to run only if a call lets go of the GIL.
sys.setswitchinterval(1000)
given, gate, ran = arrays(300, 500), threading.Lock(), []
gate.acquire()
threading.Thread(target=lambda: ran.append(gate.acquire()), daemon=True).start()
gate.release()
for _ in range(20_000):
    if not ran:
        blend(2, 0, False, *given.values())
assert ran
print("ok")
