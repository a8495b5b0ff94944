"""Loads a kernel's cubin or PTX on a device, or says what to compile for."""

import re
from collections.abc import Sequence

from lanewise.errors import RequestError
from lanewise.gpu.launcher import Launcher
from lanewise_cuda.driver import Device, DriverError, Function
from lanewise_cuda.nvrtc import SEARCH_VARIABLE, Version

# The CUresults that blame the code: invalid value, image, PTX or source, no binary, and those of the PTX compiler.
_MISFITS = {1, 200, 209, 218, 221, 222, 223, 300}
_FIRST_DRIVERS = {12: 525, 13: 580}  # by CUDA's major version
_OLDEST_ARCHITECTURE = 75  # of CUDA 13


def load_functions(launcher: Launcher, images: Sequence[bytes], device: Device, driver: Version) -> dict[str, Function]:
    """From the first image that fits. `driver` is the newest CUDA that the driver supports."""
    reasons: list[str] = []
    for image in images:
        try:
            return {
                name: device.function(image, name, [each["type"] for each in parameters])
                for name, parameters in launcher.kernels.items()
            }
        except DriverError as error:
            if error.code not in _MISFITS:
                raise
            reasons.append(str(error))
    raise RequestError(
        f"code for {launcher.description['target']} does not load on the {device.name}, whose driver supports"
        f" CUDA {driver} ({'; '.join(dict.fromkeys(reasons))}); {_advice(images[0], device, driver)}"
    )


def _advice(image: bytes, device: Device, driver: Version) -> str:
    advice = f"compile for cuda:sm_{device.architecture}"
    release = re.search(rb"Cuda compilation tools, release (\d+)\.", image)
    if device.architecture < _OLDEST_ARCHITECTURE:
        return f"{advice}, {_with_nvrtc(min(driver, Version(12, 9)))}"
    if release and (major := int(release[1])) > driver.major:
        needed = f"driver {_FIRST_DRIVERS[major]} or newer" if major in _FIRST_DRIVERS else "a newer driver"
        return f"CUDA {major} built it, which needs {needed}: install one, or {advice}, {_with_nvrtc(driver)}"
    return advice


def _with_nvrtc(version: Version) -> str:
    return f"with the option cuda_version={version} and NVRTC {version} named in {SEARCH_VARIABLE}"
