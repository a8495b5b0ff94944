"""Launches a compiled kernel. It needs only the `launch` artifact, a cubin or PTX, NumPy and NVIDIA's driver."""

from collections.abc import Sequence
from typing import Any

from lanewise.errors import KernelError
from lanewise.gpu.launch_code import Launches
from lanewise.gpu.launcher import Launcher
from lanewise.result import Reloadable, Result
from lanewise.runtime import dlpack_view, refusal
from lanewise.runtime.tracing import is_traced, traced_call
from lanewise.status import Status
from lanewise_cuda.binding import DeviceBinder, Layout
from lanewise_cuda.driver import LEGACY_STREAM, OUT_OF_MEMORY, Device, DriverError, Function, open_driver
from lanewise_cuda.images import load_functions

_STATUS_BYTES = 256  # the status word stands before the workspace, which stays aligned


def load(result: Result, stream: Any = None) -> "CudaKernel":
    images = [artifact.content for kind in ("cubin", "ptx") for artifact in result.artifacts if artifact.kind == kind]
    return CudaKernel(result.artifact("launch"), images or [result.artifact("cubin")], stream)


class CudaKernel(Reloadable):
    """A kernel as a callable. A call enqueues its launches, and docs/cuda.md says when it waits for them.

    `images` are tried in order: a cubin fits one architecture, and the driver compiles PTX for later ones.
    `stream` is a CuPy or PyTorch stream, or a raw handle. Without one, each call uses the current stream of the
    library that its first array belongs to.
    """

    def __init__(self, description: bytes, images: Sequence[bytes], stream: Any = None) -> None:
        self.launcher, self._images, self._driver = Launcher(description), images, open_driver()
        self._binder = DeviceBinder(self.launcher, self._driver)
        self._functions: dict[Device, dict[str, Function]] = {}
        self._stream_owner = stream  # dropping it could destroy the stream
        self._stream = None
        if stream is not None:
            self._stream = int(getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))) or LEGACY_STREAM

    def __call__(self, /, *args: Any, **named: Any) -> None:
        if is_traced():
            traced_call(self, *args, **named)
            return
        try:
            layout, values = self._binder.bind(args, named)
            _, workspace_bytes, launches = layout.choose(*values)
            device = layout.device
            streams = [self._stream] if self._stream else []
            for library in layout.libraries:
                if (stream := library.current_stream(device.ordinal) or LEGACY_STREAM) not in streams:
                    streams.append(stream)
            with device:
                if len(streams) == 1 and not layout.foreign:
                    self._enqueue(layout, workspace_bytes, launches, streams[0])
                else:
                    self._enqueue_in_order(layout, workspace_bytes, launches, streams or [LEGACY_STREAM])
        except DriverError as error:
            if error.code == OUT_OF_MEMORY:
                raise refusal(Status.OUT_OF_MEMORY) from error
            raise KernelError(f"the device refused a launch: {error}", Status.DEVICE_ERROR) from error

    def _enqueue_in_order(self, layout: Layout, workspace_bytes: int, launches: Launches, streams: list[int]) -> None:
        """On the first stream, after what the others hold and before what they are given next.

        That goes for inputs too: their library may overwrite them, or free them and use the memory again.
        """
        device = layout.device
        # A graph can have no order with the work outside it.
        captured = [each for each in streams if device.is_capturing(each)]
        stream = self._stream or (captured or streams)[0]
        others = [each for each in captured or streams if each != stream]
        foreign = () if captured else layout.foreign
        for array, _ in foreign:
            dlpack_view(array, stream)  # its library makes the stream wait
        for other in others:
            device.order(other, stream)
        try:
            self._enqueue(layout, workspace_bytes, launches, stream)
        finally:
            for other in others:
                device.order(stream, other)
            if foreign:  # DLPack has no way to make their libraries wait
                device.synchronize(stream)

    def _enqueue(self, layout: Layout, workspace_bytes: int, launches: Launches, stream: int) -> None:
        device = layout.device
        if (functions := self._functions.get(device)) is None:
            functions = load_functions(self.launcher, self._images, device, self._driver.version)
            self._functions[device] = functions
        status_bytes = _STATUS_BYTES if self.launcher.uses_status else 0
        if status_bytes and device.is_capturing(stream):
            raise KernelError(
                "a CUDA graph cannot capture this kernel: it checks something on the device, such as an index from"
                " data, and a replay could not report a failure"
            )
        memory = _allocate(layout, size, stream) if (size := status_bytes + workspace_bytes) else 0
        try:
            if status_bytes:
                device.clear_word(memory, stream)
            for name, groups, threads, arguments in launches(memory + status_bytes, memory):
                functions[name].launch(groups, threads, arguments, stream)
            if status_bytes and (status := device.read_word(memory, stream)):
                raise refusal(status)
        finally:
            if memory:
                device.free(memory, stream)


def _allocate(layout: Layout, size: int, stream: int) -> int:
    device = layout.device
    if not device.has_pools and device.is_capturing(stream):
        raise KernelError(f"a CUDA graph cannot own this call's workspace: the {device.name} has no memory pools")
    try:
        return device.allocate(size, stream)
    except DriverError as error:
        if error.code != OUT_OF_MEMORY or device.is_capturing(stream):
            raise
    for library in layout.libraries:  # their caches tend to grow until they hold all the memory
        library.empty_cache()
    return device.allocate(size, stream)
