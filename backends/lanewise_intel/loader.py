"""Launches a compiled kernel through pyopencl. It needs only the `launch` and `zebin` artifacts, NumPy and pyopencl.

The launch description tests addresses, so every array lies in shared virtual memory, where a buffer has one.
"""

import ctypes
import math
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from lanewise.errors import KernelError, RequestError, UnavailableError, how_to_install
from lanewise.gpu.launcher import Call, Launcher
from lanewise.result import Reloadable, Result
from lanewise.runtime import ArrayView, Binder, DeviceType, host_view, refusal
from lanewise.runtime.tracing import is_traced, traced_call
from lanewise.status import Status
from lanewise_intel.identity import choose, is_intel_gpu

_ALIGNMENT = 256  # of the workspace, and more than any message needs


def _pyopencl() -> ModuleType:
    try:
        import pyopencl.array
    except ImportError as error:
        advice = f"{how_to_install('intel')}; or use emulate=True or --emulate"
        raise UnavailableError(f"launching needs pyopencl: {advice}") from error
    return pyopencl


def load(result: Result, queue: Any = None) -> "IntelKernel":
    """`queue` is an in-order pyopencl queue. Without one, the first GPU of the result's target is used.

    The driver would take a binary for any other GPU too, and rebuild it without the instructions that that one lacks.
    """
    cl, launcher = _pyopencl(), Launcher(result.artifact("launch"))
    device = choose(result.target, [queue.device] if queue else _intel_gpus())
    # The driver also rebuilds a binary for another stepping, and then needs the options that keep it exact.
    options = launcher.description["build_options"]
    try:
        queue = queue or cl.CommandQueue(cl.Context([device]))
        program = cl.Program(queue.context, [device], [result.artifact("zebin")]).build(options, devices=[device])
    except cl.Error as error:
        raise RequestError(f"code for {result.target} does not load on {device.name} ({error})") from error
    return IntelKernel(launcher, program, queue)


def _intel_gpus() -> list[Any]:
    cl = _pyopencl()
    try:
        devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    except cl.Error:  # no driver is installed
        devices = []
    if gpus := list(filter(is_intel_gpu, devices)):
        return gpus
    raise UnavailableError("there is no Intel GPU with an OpenCL driver; use emulate=True or --emulate")


@dataclass
class _Span:
    """Host arrays that overlap. They are copied together, so that they overlap on the device in the same way."""

    start: int
    end: int
    names: list[str]
    alignment: int


def _bounds(array: ArrayView) -> tuple[int, int]:
    reach = sum((extent - 1) * stride for extent, stride in zip(array.shape, array.strides, strict=True))
    return array.address, array.address + (0 if 0 in array.shape else reach + array.itemsize)


def _spans(arrays: Mapping[str, ArrayView], promises: Mapping[str, int]) -> list[_Span]:
    spans: list[_Span] = []
    for (start, end), name in sorted((_bounds(array), name) for name, array in arrays.items()):
        if not spans or start >= spans[-1].end:
            spans.append(_Span(start, end, [], _ALIGNMENT))
        last = spans[-1]
        last.end, last.alignment = max(last.end, end), max(last.alignment, promises[name])
        last.names.append(name)
    return spans


def _bytes_at(address: int, count: int) -> np.ndarray[Any, Any]:
    return np.ctypeslib.as_array((ctypes.c_uint8 * count).from_address(address))


class IntelKernel(Reloadable):
    """A kernel as a callable; a call returns once it has run. Host arrays are copied to the device and back."""

    def __init__(self, launcher: Launcher, program: Any, queue: Any) -> None:
        self.launcher, self.queue, self._cl = launcher, queue, _pyopencl()
        if queue.properties & self._cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE:
            raise RequestError("the queue must run its commands in order")
        self._kernels = {name: self._cl.Kernel(program, name) for name in launcher.kernels}
        self._binder, self._lock = Binder(launcher.signature, self._view), threading.Lock()

    def __call__(self, /, *args: Any, **named: Any) -> None:
        if is_traced():
            traced_call(self, *args, **named)
            return
        arguments = self._binder.bind(args, named)
        try:
            with self._lock:  # a kernel object holds its arguments
                self._run(arguments.values, arguments.arrays)
        except (MemoryError, self._cl.MemoryError):
            raise refusal(Status.OUT_OF_MEMORY) from None
        except self._cl.Error as error:
            raise KernelError(f"the device refused a launch: {error}", Status.DEVICE_ERROR) from error

    def _view(self, array: Any) -> ArrayView:
        if not isinstance(array, self._cl.array.Array):
            return host_view(array)
        if array.size and not (
            isinstance(array.base_data, self._cl.SVMPointer) and array.context == self.queue.context
        ):
            raise KernelError("it must come from a pyopencl.tools.SVMAllocator on the context of the kernel's queue")
        array.finish()
        address = array.base_data.svm_ptr + array.offset if array.size else 0
        like = host_view(np.empty(0, array.dtype))
        device = (DeviceType.OPENCL, 0)
        return like._replace(address=address, shape=array.shape, strides=array.strides, device=device, owner=array)

    def _run(self, values: Sequence[int | float], arrays: Mapping[str, ArrayView]) -> None:
        signature, held = self.launcher.signature, list[Any]()
        on_host = {name: array for name, array in arrays.items() if array.device[0] != DeviceType.OPENCL}
        spans = _spans(on_host, {entry.name: entry.align or 1 for entry in signature})
        shifts: dict[str, int] = {}
        try:
            for span in spans:
                # An array alone gets the best alignment; several keep theirs.
                skew = span.start % span.alignment if len(span.names) > 1 else 0
                first = self._allocate(skew + span.end - span.start, span.alignment, held) + skew
                self._copy(first, span.start, span.end - span.start, to_device=True)
                shifts |= dict.fromkeys(span.names, first - span.start)
            moved = [
                value + shifts[e.name] if e.name in shifts else value
                for e, value in zip(signature, values, strict=True)
            ]
            status = self._launch(self.launcher.call(moved), held)
            for entry in signature:
                if entry.name in on_host and entry.role != "in":
                    self._fetch(on_host[entry.name], shifts[entry.name])
        finally:
            self.queue.finish()  # before `held` is freed
        if status:
            raise refusal(status)

    def _fetch(self, array: ArrayView, shift: int) -> None:
        """Copies back only the array's own elements: another thread may have changed what lies between them."""
        start, end = _bounds(array)
        if end - start == math.prod(array.shape) * array.itemsize:
            self._copy(start + shift, start, end - start, to_device=False)
            return
        staged = np.empty(end - start, np.uint8)
        self._copy(start + shift, staged.ctypes.data, staged.size, to_device=False)
        to, source = (
            np.ndarray(array.shape, f"u{array.itemsize}", memory, strides=array.strides)
            for memory in (_bytes_at(start, staged.size), staged)
        )
        to[...] = source

    def _launch(self, call: Call, held: list[Any]) -> int:
        """Returns the status word."""
        status, (workspace, word) = (
            np.zeros(1, np.int32),
            (self._allocate(size, _ALIGNMENT, held) for size in (call.workspace_bytes, 4)),
        )
        self._copy(word, status.ctypes.data, 4, to_device=True)
        for launch in call.launches(workspace, word):
            kernel = self._kernels[launch.kernel]
            for at, (parameter, value) in enumerate(
                zip(self.launcher.kernels[launch.kernel], launch.arguments, strict=True)
            ):
                is_pointer = parameter["type"] == "pointer"
                kernel.set_arg(
                    at,
                    self._cl.SVM(_bytes_at(int(value), 1)) if is_pointer and value else None if is_pointer else value,
                )
            self._cl.enqueue_nd_range_kernel(self.queue, kernel, (launch.groups * launch.threads,), (launch.threads,))
        self._copy(word, status.ctypes.data, 4, to_device=False)
        return int(status[0])

    def _allocate(self, size: int, alignment: int, held: list[Any]) -> int:
        held.append(self._cl.SVMAllocation(self.queue.context, size + alignment, 0, self._cl.svm_mem_flags.READ_WRITE))
        return -(-int(held[-1].svm_ptr) // alignment) * alignment

    def _copy(self, device: int, host: int, count: int, to_device: bool) -> None:
        if count:
            there, here = self._cl.SVM(_bytes_at(device, count)), _bytes_at(host, count)
            self._cl.enqueue_copy(self.queue, *((there, here) if to_device else (here, there)), is_blocking=True)
