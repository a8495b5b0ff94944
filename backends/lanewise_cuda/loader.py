"""Launches a compiled kernel through CuPy. It needs only the `launch` artifact, a cubin or PTX, NumPy and CuPy."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

from lanewise.errors import KernelError, RequestError, UnavailableError
from lanewise.gpu.launcher import Launch, Launcher
from lanewise.result import Result
from lanewise.runtime import ArrayView, Binder, DeviceType, dlpack_view, refusal
from lanewise.status import Status

_CALLS_KEPT = 256
_LAUNCHES_KEPT = 64  # of one call; a longer one is worked out as it runs
_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8  # a CUfunction_attribute
_LEGACY_STREAM = 1  # DLPack's number for the default stream


class _ForeignStream(NamedTuple):
    handle: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


def load(result: Result, stream: Any = None) -> "CudaKernel":
    images = [artifact.content for kind in ("cubin", "ptx") for artifact in result.artifacts if artifact.kind == kind]
    return CudaKernel(result.artifact("launch"), images or [result.artifact("cubin")], stream)


class CudaKernel:
    """A kernel as a callable. A call enqueues its launches, and waits only if the kernel checks something there.

    `images` are tried in order: a cubin fits one architecture, and the driver compiles PTX for later ones.
    `stream` is a CuPy or PyTorch stream, or a raw handle. Without one, each call uses the current stream of the
    library that its first array belongs to.
    """

    def __init__(self, description: bytes, images: Sequence[bytes], stream: Any = None) -> None:
        try:
            import cupy
        except ImportError as error:
            raise UnavailableError(
                "launching needs CuPy 14 or newer: `pip install cupy-cuda13x`, or use emulate=True or --emulate"
            ) from error
        try:
            cupy.cuda.runtime.getDeviceCount()
        except cupy.cuda.runtime.CUDARuntimeError as error:
            raise UnavailableError(
                f"there is no usable CUDA device ({error}); use emulate=True or --emulate"
            ) from error
        self.launcher, self._cupy, self._images, self._stream = Launcher(description), cupy, images, stream
        self._binder = Binder(self.launcher.signature, self._view)
        self._functions: dict[int, dict[str, Any]] = {}  # by device
        self._workspace_bytes: dict[object, int] = {}
        self._launches: dict[object, Iterable[Launch]] = {}

    def __call__(self, /, *args: Any, **named: Any) -> None:
        cuda, given = self._cupy.cuda, (*args, *named.values())
        arguments = self._binder.bind(args, named)
        devices = {array.device[1] for array in arguments.arrays.values()}
        if len(devices) > 1:
            raise KernelError(f"the arrays are on different devices: {', '.join(map(str, sorted(devices)))}")
        with cuda.Device(device := devices.pop()):
            handle = self._stream_for(given, device)
            # A producer that works on another stream makes this one wait for it.
            for array in given:
                if hasattr(array, "__dlpack__") and self._own_stream(array, device) != handle:
                    dlpack_view(array, handle or _LEGACY_STREAM)
            is_current = handle == cuda.get_current_stream().ptr
            with nullcontext() if is_current else cuda.Stream.from_external(_ForeignStream(handle)):
                self._run(tuple(arguments.values), self._loaded(device))

    def _view(self, array: Any) -> ArrayView:
        if hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] not in (
            DeviceType.CUDA,
            DeviceType.CUDA_MANAGED,
        ):
            raise KernelError(
                "it is not on a CUDA device; move it there, as with cupy.asarray, or load with emulate=True"
            )
        return dlpack_view(array, -1)

    def _own_stream(self, array: Any, device: int) -> int | None:
        """The current stream of the array's library, if that is one that we know."""
        torch = sys.modules.get("torch")
        if torch and isinstance(array, torch.Tensor):
            return int(torch.cuda.current_stream(device).cuda_stream)
        return int(self._cupy.cuda.get_current_stream().ptr) if isinstance(array, self._cupy.ndarray) else None

    def _stream_for(self, given: Sequence[Any], device: int) -> int:
        if self._stream is not None:
            return int(getattr(self._stream, "cuda_stream", getattr(self._stream, "ptr", self._stream)))
        known = (handle for array in given if (handle := self._own_stream(array, device)) is not None)
        return next(known, int(self._cupy.cuda.get_current_stream().ptr))

    def _loaded(self, device: int) -> dict[str, Any]:
        if device not in self._functions:
            cuda, errors = self._cupy.cuda, []
            for image in self._images:
                try:
                    module = cuda.Module()
                    module.load(image + b"\0")
                    functions = {name: module.get_function(name) for name in self.launcher.kernels}
                    for name, size in self.launcher.shared.items():
                        if size:
                            cuda.driver.funcSetAttribute(functions[name].ptr, _MAX_DYNAMIC_SHARED_SIZE_BYTES, size)
                    self._functions[device] = functions
                    break
                except cuda.driver.CUDADriverError as error:
                    errors.append(str(error))
            else:
                target, capability = self.launcher.description["target"], cuda.Device(device).compute_capability
                advice = f"compile for cuda:sm_{capability}"
                raise RequestError(f"code for {target} does not load on this GPU ({'; '.join(errors)}); {advice}")
        return self._functions[device]

    def _run(self, values: tuple[int | float, ...], functions: dict[str, Any]) -> None:
        cupy, launcher = self._cupy, self.launcher
        key = repr(values)  # 0.0 and -0.0 are equal, but not the same argument
        if key not in self._workspace_bytes:
            if len(self._workspace_bytes) >= _CALLS_KEPT or len(self._launches) >= _CALLS_KEPT:
                self._workspace_bytes, self._launches = {}, {}
            self._workspace_bytes[key] = launcher.call(values).workspace_bytes
        try:
            # CuPy's pool hands memory out again only on the same stream, so these may be dropped before they are used.
            workspace = cupy.cuda.alloc(self._workspace_bytes[key])
            status = cupy.zeros((), cupy.int32) if launcher.uses_status else None
        except MemoryError:
            raise refusal(Status.OUT_OF_MEMORY) from None
        places = (workspace.ptr, 0 if status is None else status.data.ptr)
        try:
            for launch in self._launches.get((key, places)) or self._planned(key, values, places):
                shared = launcher.shared[launch.kernel]
                functions[launch.kernel]((launch.groups,), (launch.threads,), launch.arguments, shared)
            refused = 0 if status is None else int(status)
        except (cupy.cuda.driver.CUDADriverError, cupy.cuda.runtime.CUDARuntimeError) as error:
            raise KernelError(f"the device refused a launch: {error}", Status.DEVICE_ERROR) from error
        if refused:
            raise refusal(refused)

    def _planned(self, key: str, values: Sequence[int | float], places: tuple[int, int]) -> Iterable[Launch]:
        kept: list[Launch] = []
        for launch in self.launcher.call(values).launches(*places):
            kept += [launch] if len(kept) <= _LAUNCHES_KEPT else []
            yield launch
        if len(kept) <= _LAUNCHES_KEPT:
            self._launches[key, places] = kept
