"""Mocks of NVIDIA's driver and of CuPy. The driver runs nothing: it logs the work on each stream, and its order."""

import ctypes
import itertools
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from lanewise_cuda.driver import PROTOTYPES

INVALID_VALUE, OUT_OF_MEMORY, NO_DEVICE, INVALID_CONTEXT, NO_BINARY_FOR_GPU = 1, 2, 100, 201, 209
UNSUPPORTED_PTX_VERSION, ILLEGAL_ADDRESS, CAPTURE_UNSUPPORTED, CAPTURE_ISOLATION = 222, 700, 900, 905
NOT_SUPPORTED = 801
_NAMES = {code: f"CUDA_ERROR_{name}".encode() for name, code in globals().items() if type(code) is int}
_TYPES = {"pointer": "u8", "bool": "u1"} | {f"{kind}{8 * n}": f"{kind}{n}" for kind in "iuf" for n in (1, 2, 4, 8)}
_CONTEXTS = 0x7000_0000_0000  # handles and addresses are large, so that one cut to 32 bits shows


class Failure(Exception):
    pass


@dataclass(eq=False)
class Work:
    kind: str
    stream: int
    details: tuple
    device: int | None
    after: frozenset  # all that must have finished before it starts
    captured: bool


def _store(address, kind, value):
    kind.from_address(address).value = value


class MockDriver:
    def __init__(self):
        self.version, self.capability, self.has_pools = 13000, (9, 0), True
        self.kernels = {}  # each one's parameters, which a real driver reads from the image
        self.refuses = lambda image: 0
        self.failures = {}  # by function: the codes that its next calls return
        self.status = 0  # what the kernels leave in the status word
        self.log, self.contexts, self.capturing, self.loaded, self.allocated = [], [], set(), [], {}
        self._seen, self._objects, self._mode = {}, {}, 0
        self._handles = itertools.count(_CONTEXTS + (1 << 32), 1 << 32)

    def library(self):
        """As ctypes.CDLL would give it."""
        return SimpleNamespace(
            **{name: ctypes.CFUNCTYPE(ctypes.c_int, *types)(self._entry(name)) for name, types in PROTOTYPES.items()}
        )

    def _entry(self, name):
        def entry(*arguments):
            if self.failures.get(name):
                return self.failures[name].pop(0)
            try:
                getattr(self, name)(*arguments)
            except Failure as failure:
                return failure.args[0]
            return 0

        return entry

    def enqueue(self, kind, stream, *details):
        before = self._seen.get(stream := stream or 1, frozenset())
        device = self.contexts[-1] if self.contexts else None
        self.log.append(work := Work(kind, stream, details, device, before, stream in self.capturing))
        self._seen[stream] = before | {work}
        return work

    def all(self, kind):
        return [work for work in self.log if work.kind == kind]

    def _create(self, address, value):
        if not self.contexts:
            raise Failure(INVALID_CONTEXT)
        self._objects[handle := next(self._handles)] = value
        _store(address, ctypes.c_uint64, handle)
        return handle

    def _unsafe_in_capture(self):
        if self.capturing and self._mode != 2:
            raise Failure(CAPTURE_UNSUPPORTED)

    def cuInit(self, flags): ...

    def cuDriverGetVersion(self, to):
        _store(to, ctypes.c_int, self.version)

    def cuGetErrorName(self, code, to):
        _store(to, ctypes.c_char_p, _NAMES.get(code))

    def cuDeviceGet(self, to, ordinal):
        _store(to, ctypes.c_int, ordinal)

    def cuDeviceGetAttribute(self, to, attribute, device):
        _store(to, ctypes.c_int, {75: self.capability[0], 76: self.capability[1], 115: self.has_pools}[attribute])

    def cuDeviceGetName(self, to, size, device):
        ctypes.memmove(to, b"Mock GPU\0", 9)

    def cuDevicePrimaryCtxRetain(self, to, device):
        _store(to, ctypes.c_uint64, _CONTEXTS + device)

    def cuCtxPushCurrent_v2(self, context):
        self.contexts.append(context - _CONTEXTS)

    def cuCtxPopCurrent_v2(self, to):
        self.contexts.pop()

    def cuThreadExchangeStreamCaptureMode(self, address):
        mode = ctypes.c_int.from_address(address)
        self._mode, mode.value = mode.value, self._mode

    def cuModuleLoadData(self, to, image):
        self._unsafe_in_capture()
        if code := self.refuses(image):
            raise Failure(code)
        self.loaded.append(image)
        self._create(to, self.contexts[-1])

    def cuModuleGetFunction(self, to, module, name):
        self._create(to, (name.decode(), self._objects[module]))

    def cuLaunchKernelEx(self, config, function, pointers, extra):
        (name, device), words = self._objects[function], list((ctypes.c_uint * 13).from_address(config))
        groups, threads, shared = words[0], words[3], words[6]
        if self.contexts[-1:] != [device]:
            raise Failure(INVALID_CONTEXT)
        if words[1:3] + words[4:6] != [1] * 4 or words[12] or shared:
            raise Failure(INVALID_VALUE)
        types = [np.dtype(_TYPES[each["type"]]) for each in self.kernels[name]]
        places = (ctypes.c_uint64 * len(types)).from_address(pointers)
        values = (np.frombuffer(ctypes.string_at(at, 8), kind)[0] for at, kind in zip(places, types, strict=True))
        self.enqueue("launch", words[8] | words[9] << 32, name, groups, threads, tuple(values))

    def cuMemPoolCreate(self, to, properties):
        self._unsafe_in_capture()
        if not self.has_pools:
            raise Failure(NOT_SUPPORTED)
        self._create(to, ctypes.c_int.from_address(properties + 12).value)

    def cuMemPoolSetAttribute(self, pool, attribute, value): ...

    def cuMemAllocFromPoolAsync(self, to, size, pool, stream):
        if not size or self.contexts[-1:] != [self._objects[pool]]:
            raise Failure(INVALID_VALUE)
        self.allocated[address := self._create(to, None)] = size
        self.enqueue("allocate", stream, address, size)

    def cuMemFreeAsync(self, address, stream):
        self.enqueue("free", stream, address, self.allocated.pop(address))

    def cuMemAlloc_v2(self, to, size):
        self._unsafe_in_capture()
        self.allocated[self._create(to, None)] = size

    def cuMemFree_v2(self, address):
        self.enqueue("free", 0, address, self.allocated.pop(address))

    def cuMemsetD32Async(self, address, value, count, stream):
        self.enqueue("set", stream, address, value, count)

    def cuMemcpyDtoHAsync_v2(self, to, address, size, stream):
        self.enqueue("read", stream, address, size)
        _store(to, ctypes.c_int, self.status)

    def cuStreamSynchronize(self, stream):
        if stream in self.capturing:
            raise Failure(CAPTURE_UNSUPPORTED)
        self.enqueue("synchronize", stream)

    def cuStreamIsCapturing(self, stream, to):
        _store(to, ctypes.c_int, stream in self.capturing)

    def cuEventCreate(self, to, flags):
        self._create(to, None)

    def cuEventRecord(self, event, stream):
        self._objects[event] = self._seen.get(stream, frozenset()), stream in self.capturing

    def cuStreamWaitEvent(self, stream, event, flags):
        seen, captured = self._objects[event]
        if (stream in self.capturing and not captured) or (captured and stream == 1):
            raise Failure(CAPTURE_ISOLATION)
        if captured:
            self.capturing.add(stream)
        self._seen[stream] = self._seen.get(stream, frozenset()) | seen

    def cuEventDestroy_v2(self, event):
        del self._objects[event]


class DeviceArray:
    """Host memory that claims to be on a device. Like PyTorch's tensors, it is exported only from the current one."""

    def __init__(self, driver, values, device=0):
        self.driver, self.values, self.exports = driver, values, []
        self.dtype, self.shape, self.strides = values.dtype, values.shape, values.strides
        self.data = SimpleNamespace(ptr=values.ctypes.data, device_id=device)

    def __dlpack_device__(self):
        return 2, self.data.device_id

    def __dlpack__(self, stream, max_version):
        if (self.driver.contexts or [0])[-1] != self.data.device_id:
            raise BufferError("it is not on the current device")
        self.exports.append(stream)
        return self.values.__dlpack__(max_version=max_version)


class MockCuPy:
    def __init__(self, driver):
        self.driver, self.streams, self.emptied = driver, {}, 0
        self.ndarray = type("ndarray", (DeviceArray,), {})
        self.cuda = SimpleNamespace(
            Device=self._device, get_current_stream=lambda device: SimpleNamespace(ptr=self.streams.get(device, 0))
        )

    def asarray(self, values, device=0):
        return self.ndarray(self.driver, values, device)

    @contextmanager
    def _device(self, ordinal):
        self.driver.contexts.append(ordinal)
        try:
            yield
        finally:
            self.driver.contexts.pop()

    def get_default_memory_pool(self):
        return self

    def free_all_blocks(self):
        self.emptied += 1
