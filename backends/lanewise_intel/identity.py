"""Which target an OpenCL device is, by the IP version that `cl_intel_device_attribute_query` reports."""

import ctypes
import sys
from collections.abc import Sequence
from typing import Any

from lanewise.errors import RequestError
from lanewise_intel.devices import DEVICES, IpVersion

_INTEL, _GPU = 0x8086, 1 << 2  # CL_DEVICE_VENDOR_ID, and a bit of CL_DEVICE_TYPE
_IP_VERSION = 0x4250  # CL_DEVICE_IP_VERSION_INTEL

# Older drivers number the GPUs in another way: a byte each for the generation, the core, and whether it is discrete.
_OLD_NUMBERS = {0x0C0000: (12, 0), 0x0C0001: (12, 10), 0x0C0701: (12, 55), 0x0C0801: (12, 60), 0x0C0700: (12, 70)}


def choose(target: str, devices: Sequence[Any]) -> Any:
    """The first of some pyopencl devices that the target's code is for."""
    for device in devices:
        if _target_of(device) == target:
            return device
    raise RequestError(f"this code is for {target}, but {'; '.join(map(_described, devices))}")


def is_intel_gpu(device: Any) -> bool:
    return bool(device.vendor_id == _INTEL and device.type & _GPU)


def _target_of(device: Any) -> str | None:
    version = _ip_version(device) if is_intel_gpu(device) else None
    return next((f"intel:{xe.name}" for xe in DEVICES.values() if version in xe.ip_versions), None)


def _described(device: Any) -> str:
    if target := _target_of(device):
        return f"{device.name} needs code compiled for {target}"
    if not is_intel_gpu(device):
        return f"{device.name} is no Intel GPU"
    if version := _ip_version(device):
        return f"{device.name} has IP version {version[0]}.{version[1]}, which no target is for"
    return f"the driver does not say which GPU {device.name} is (it needs cl_intel_device_attribute_query)"


def _ip_version(device: Any) -> IpVersion | None:
    number = query(device, _IP_VERSION)
    if not number:
        return None
    if number >> 22:
        return number >> 22, number >> 14 & 0xFF
    return _OLD_NUMBERS.get(number, (number >> 16, number >> 8 & 0xFF))


def query(device: Any, name: int) -> int | None:
    """A 32-bit property, if the device has it. pyopencl passes on only the names that it knows."""
    # Its extension module leads to the copy of the OpenCL library that the device came from.
    get_info = ctypes.CDLL(sys.modules[type(device).__module__].__file__).clGetDeviceInfo
    get_info.argtypes = ctypes.c_void_p, ctypes.c_uint32, ctypes.c_size_t, ctypes.c_void_p, ctypes.c_void_p
    value = ctypes.c_uint32()
    failed = get_info(device.int_ptr, name, ctypes.sizeof(value), ctypes.byref(value), None)
    return None if failed else value.value
