"""The few calls of NVIDIA's driver API that a launch needs, through ctypes."""

import ctypes
import struct
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from functools import cache, cached_property
from typing import Any

from lanewise.errors import UnavailableError
from lanewise_cuda.nvrtc import Version

LEGACY_STREAM = 1  # the default stream, as the driver and DLPack both number it
OUT_OF_MEMORY = 2  # a CUresult

_LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_POOL_KEEPS = 1 << 30  # bytes; the driver takes back what is over that at each synchronization

# From the enumerations of cuda.h.
_CAPABILITY_MAJOR, _CAPABILITY_MINOR, _MEMORY_POOLS_SUPPORTED = 75, 76, 115
_ALLOCATION_TYPE_PINNED, _LOCATION_TYPE_DEVICE, _RELEASE_THRESHOLD = 1, 1, 4
_CAPTURE_MODE_RELAXED = 2
_EVENT_DISABLE_TIMING = 2

_POOL_PROPERTIES = struct.Struct("4i72x")  # CUmemPoolProps
_LAUNCH_CONFIG = "7IPPI0P"  # CUlaunchConfig
_CODES = {"pointer": "Q", "bool": "B", "f32": "f", "f64": "d"} | {
    f"{sign}{bits}": code if sign == "i" else code.upper()
    for sign in "iu"
    for bits, code in ((8, "b"), (16, "h"), (32, "i"), (64, "q"))
}

PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "cuCtxPopCurrent_v2": (c_void_p,),
    "cuCtxPushCurrent_v2": (c_void_p,),
    "cuDeviceGet": (c_void_p, c_int),
    "cuDeviceGetAttribute": (c_void_p, c_int, c_int),
    "cuDeviceGetName": (c_void_p, c_int, c_int),
    "cuDevicePrimaryCtxRetain": (c_void_p, c_int),
    "cuDriverGetVersion": (c_void_p,),
    "cuEventCreate": (c_void_p, c_uint),
    "cuEventDestroy_v2": (c_void_p,),
    "cuEventRecord": (c_void_p, c_void_p),
    "cuGetErrorName": (c_int, c_void_p),
    "cuInit": (c_uint,),
    "cuLaunchKernelEx": (c_void_p, c_void_p, c_void_p, c_void_p),
    "cuMemAllocFromPoolAsync": (c_void_p, c_size_t, c_void_p, c_void_p),
    "cuMemAlloc_v2": (c_void_p, c_size_t),
    "cuMemFree_v2": (c_uint64,),
    "cuMemFreeAsync": (c_uint64, c_void_p),
    "cuMemPoolCreate": (c_void_p, c_void_p),
    "cuMemPoolSetAttribute": (c_void_p, c_int, c_void_p),
    "cuMemcpyDtoHAsync_v2": (c_void_p, c_uint64, c_size_t, c_void_p),
    "cuMemsetD32Async": (c_uint64, c_uint, c_size_t, c_void_p),
    "cuModuleGetFunction": (c_void_p, c_void_p, c_char_p),
    "cuModuleLoadData": (c_void_p, c_char_p),
    "cuStreamIsCapturing": (c_void_p, c_void_p),
    "cuStreamSynchronize": (c_void_p,),
    "cuStreamWaitEvent": (c_void_p, c_void_p, c_uint),
    "cuThreadExchangeStreamCaptureMode": (c_void_p,),
}


class DriverError(Exception):
    def __init__(self, code: int, name: str) -> None:
        super().__init__(name)
        self.code = code


class Driver:
    """`api` has the functions of PROTOTYPES. Each raises DriverError in place of returning a failure."""

    def __init__(self, library: Any) -> None:
        self.api = library
        for name, arguments in PROTOTYPES.items():
            function = getattr(library, name)
            function.argtypes = arguments
            if name != "cuGetErrorName":
                function.errcheck = self._check
        library.cuInit(0)
        number = _returned(c_int, library.cuDriverGetVersion)
        self.version = Version(number // 1000, number % 1000 // 10)  # the newest CUDA that it supports
        self._devices: dict[int, Device] = {}

    def _check(self, code: int, function: object, arguments: object) -> None:
        if code:
            name = c_char_p()
            self.api.cuGetErrorName(code, byref(name))
            raise DriverError(code, name.value.decode() if name.value else f"error {code}")

    def device(self, ordinal: int) -> "Device":
        return self._devices.get(ordinal) or self._devices.setdefault(ordinal, Device(self.api, ordinal))


@cache
def open_driver() -> Driver:
    try:
        return Driver(ctypes.CDLL(_LIBRARY))
    except (OSError, AttributeError, DriverError) as error:  # no driver; one that lacks a function; no device
        raise UnavailableError(
            f"there is no usable CUDA device ({error}); launching needs one, with NVIDIA's driver 580 or newer;"
            " use emulate=True or --emulate"
        ) from error


def _returned(kind: Any, function: Any, *arguments: object) -> int:
    """What a function stores through its first parameter."""
    function(byref(value := kind()), *arguments)
    return value.value or 0


class Device:
    """A GPU's primary context, which is the one that the array libraries use. Call the methods inside `with device`."""

    def __init__(self, api: Any, ordinal: int) -> None:
        self._api, self.ordinal, handle = api, ordinal, _returned(c_int, api.cuDeviceGet, ordinal)
        major, minor, self.has_pools = (
            _returned(c_int, api.cuDeviceGetAttribute, attribute, handle)
            for attribute in (_CAPABILITY_MAJOR, _CAPABILITY_MINOR, _MEMORY_POOLS_SUPPORTED)
        )
        api.cuDeviceGetName(name := ctypes.create_string_buffer(256), len(name), handle)
        self.name, self.architecture = name.value.decode(), 10 * major + minor
        self._context = c_void_p(_returned(c_void_p, api.cuDevicePrimaryCtxRetain, handle))
        self._popped = byref(c_void_p())
        self._modules: dict[bytes, int] = {}  # never unloaded: a graph may outlive the kernel that it captured

    def __enter__(self) -> None:
        self._api.cuCtxPushCurrent_v2(self._context)

    def __exit__(self, *failure: object) -> None:
        self._api.cuCtxPopCurrent_v2(self._popped)

    @contextmanager
    def _outside_capture(self) -> Iterator[None]:
        """For setting up, which the driver may otherwise forbid while any stream is being captured."""
        mode = c_int(_CAPTURE_MODE_RELAXED)
        self._api.cuThreadExchangeStreamCaptureMode(byref(mode))
        try:
            yield
        finally:
            self._api.cuThreadExchangeStreamCaptureMode(byref(mode))

    def function(self, image: bytes, name: str, types: Sequence[str]) -> "Function":
        """A kernel of a cubin or of PTX, with its parameters' types."""
        with self._outside_capture():
            if image not in self._modules:
                self._modules[image] = _returned(c_void_p, self._api.cuModuleLoadData, image)
            handle = _returned(c_void_p, self._api.cuModuleGetFunction, self._modules[image], name.encode())
        return Function(self._api, handle, types)

    @cached_property
    def _pool(self) -> int:
        """One of our own: the default pool gives all back at each synchronization, and its settings are not ours."""
        properties = _POOL_PROPERTIES.pack(_ALLOCATION_TYPE_PINNED, 0, _LOCATION_TYPE_DEVICE, self.ordinal)
        with self._outside_capture():
            pool = _returned(c_void_p, self._api.cuMemPoolCreate, properties)
            self._api.cuMemPoolSetAttribute(pool, _RELEASE_THRESHOLD, byref(c_uint64(_POOL_KEEPS)))
        return pool

    def allocate(self, size: int, stream: int) -> int:
        """In the stream's order. Under capture it becomes a node of the graph, and each replay has the memory anew."""
        if not self.has_pools:  # as on some virtual GPUs
            return _returned(c_uint64, self._api.cuMemAlloc_v2, size)
        return _returned(c_uint64, self._api.cuMemAllocFromPoolAsync, size, self._pool, stream)

    def free(self, address: int, stream: int) -> None:
        if self.has_pools:
            self._api.cuMemFreeAsync(address, stream)
        else:
            self.synchronize(stream)
            self._api.cuMemFree_v2(address)

    def clear_word(self, address: int, stream: int) -> None:
        self._api.cuMemsetD32Async(address, 0, 1, stream)

    def read_word(self, address: int, stream: int) -> int:
        """Waits for the stream."""
        self._api.cuMemcpyDtoHAsync_v2(byref(word := c_int()), address, 4, stream)
        self.synchronize(stream)
        return word.value

    def synchronize(self, stream: int) -> None:
        self._api.cuStreamSynchronize(stream)

    def is_capturing(self, stream: int) -> bool:
        # The default stream never is, and asking about it is an error while a blocking stream is being captured.
        if stream == LEGACY_STREAM:
            return False
        self._api.cuStreamIsCapturing(stream, byref(status := c_int()))
        return bool(status.value)

    def order(self, first: int, then: int) -> None:
        """Makes the stream `then` wait for all that `first` holds now."""
        event = _returned(c_void_p, self._api.cuEventCreate, _EVENT_DISABLE_TIMING)
        try:
            self._api.cuEventRecord(event, first)
            self._api.cuStreamWaitEvent(then, event, 0)
        finally:
            self._api.cuEventDestroy_v2(event)


class Function:
    """One buffer holds a launch's configuration and then its arguments, so that one call fills it."""

    def __init__(self, api: Any, handle: int, types: Sequence[str]) -> None:
        codes = "".join(_CODES[name] for name in types)
        layout = struct.Struct(_LAUNCH_CONFIG + codes)
        self._buffer = (c_uint64 * -(-layout.size // 8))()
        start = ctypes.addressof(self._buffer)
        places = [start + struct.calcsize(f"{_LAUNCH_CONFIG}{codes[:at]}0{code}") for at, code in enumerate(codes)]
        self._arguments = c_void_p(start), c_void_p(handle), (c_void_p * len(places))(*places), None
        self._fill, self._launch = layout.pack_into, api.cuLaunchKernelEx
        self._lock = threading.Lock()

    def launch(self, groups: int, threads: int, arguments: Sequence[int | float], stream: int) -> None:
        with self._lock:
            self._fill(self._buffer, 0, groups, 1, 1, threads, 1, 1, 0, stream, 0, 0, *arguments)
            self._launch(*self._arguments)
