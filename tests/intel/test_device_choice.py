"""Which GPU a result loads on. The devices are stand-ins, whose driver takes any binary, as Intel's does."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import pytest
from lanewise_intel import IntelBackend, identity, loader, ocloc
from lanewise_intel.devices import DEVICES

import lanewise
from lanewise.errors import RequestError, UnavailableError
from lanewise.plugin import Artifact

SOURCE = "def third(x: f32[N]):\n    for i in range(N):\n        x[i] /= 3\n"
CPU, GPU = 2, 4


@dataclass
class Device:
    name: str
    ip_version: int | None
    vendor_id: int = 0x8086
    type: int = GPU


ARC, MAX, IRIS = Device("Arc A770", 0x030DC008), Device("Max 1550", 0x030F0007), Device("Iris Xe", 0x03000000)


class Driver:
    """What the loader uses of pyopencl."""

    command_queue_properties = SimpleNamespace(OUT_OF_ORDER_EXEC_MODE_ENABLE=1)

    class Error(Exception):
        pass

    def __init__(self):
        self.devices, self.builds, self.fault = [], [], None

    def get_platforms(self):
        return [SimpleNamespace(get_devices=lambda device=device: [device]) for device in self.devices]

    def Context(self, devices):
        return devices

    def CommandQueue(self, context):
        return SimpleNamespace(context=context, device=context[0], properties=0)

    def Program(self, context, devices, binaries):
        def build(options, devices):
            if self.fault:
                raise self.Error(self.fault)
            self.builds.append((devices, options))

        return SimpleNamespace(build=build)

    def Kernel(self, program, name):
        return name


@pytest.fixture
def driver(monkeypatch, no_ocloc):
    driver = Driver()
    monkeypatch.setattr(loader, "_pyopencl", lambda: driver)
    monkeypatch.setattr(identity, "query", lambda device, name: device.ip_version if name == 0x4250 else None)
    return driver


def compiled(target):
    result = lanewise.compile(SOURCE, target=target)
    return replace(result, artifacts=(*result.artifacts, Artifact("zebin", "third.zebin", b"code")))


@pytest.mark.parametrize(("target", "device"), [("intel:tgllp", IRIS), ("intel:dg2", ARC), ("intel", MAX)])
def test_a_saved_result_loads_on_the_gpu_of_its_target(driver, tmp_path, target, device):
    driver.devices = [IRIS, ARC, MAX]
    compiled(target).save(tmp_path)
    assert lanewise.Result.read(tmp_path).load().queue.device is device
    ((devices, options),) = driver.builds
    assert devices == [device]
    assert "-cl-fp32-correctly-rounded-divide-sqrt" in options


def test_other_gpus_are_refused_with_the_targets_to_compile_for(driver):
    driver.devices = [IRIS, ARC]
    with pytest.raises(RequestError, match=r"for intel:pvc, but Iris Xe .* intel:tgllp; Arc A770 .* intel:dg2$"):
        compiled("intel:pvc").load()
    assert not driver.builds


def test_a_given_queue_is_checked_too(driver):
    driver.devices, queue = [MAX], driver.CommandQueue([ARC])
    with pytest.raises(RequestError, match="compiled for intel:dg2"):
        compiled("intel:pvc").load(queue=queue)
    assert compiled("intel:dg2").load(queue=queue).queue is queue


def test_other_devices_count_as_no_gpu(driver):
    driver.devices = [Device("Xeon", MAX.ip_version, type=CPU), Device("Radeon", MAX.ip_version, vendor_id=0x1002)]
    with pytest.raises(UnavailableError, match="no Intel GPU"):
        compiled("intel:pvc").load()


def test_the_driver_can_still_refuse(driver):
    driver.devices, driver.fault = [MAX], "INVALID_BINARY"
    with pytest.raises(RequestError, match=r"does not load on Max 1550 \(INVALID_BINARY"):
        compiled("intel:pvc").load()


@pytest.mark.usefixtures("driver")
@pytest.mark.parametrize(
    ("name", "numbers"),
    {
        "tgllp": [0x03000000, 0x0300C000, 0x03028000, 0x0C0000, 0x0C0001],
        "dg2": [0x030DC008, 0x030E0005, 0x030E4000, 0x0C0701],
        "pvc": [0x030F0003, 0x030F0007, 0x0C0801],
        "mtl": [0x03118004, 0x0311C004, 0x03128004, 0x0C0700],
        "bmg": [0x05004000, 0x05008000],
        "lnl": [0x05010004],
        "ptl-h": [0x07800004, 0x07804000],
    }.items(),
)
def test_each_number_of_old_and_new_drivers_has_one_target(name, numbers):
    for device in (Device("GPU", number) for number in numbers):
        assert identity.choose(f"intel:{name}", [device]) is device
        for other in DEVICES.keys() - {name}:
            with pytest.raises(RequestError, match=f"compiled for intel:{name}$"):
                identity.choose(f"intel:{other}", [device])


@pytest.mark.usefixtures("driver")
@pytest.mark.parametrize(
    ("number", "reason"),
    [
        (0x030F4007, "12.61, which no target"),  # a Ponte Vecchio without DPAS
        (0x090000, "9.0, which no target"),
        (0x0C0501, "12.5, which no target"),
        (None, "cl_intel_device_attribute_query"),
    ],
)
def test_an_unknown_gpu_is_refused(number, reason):
    with pytest.raises(RequestError, match=reason):
        identity.choose("intel:pvc", [Device("GPU", number)])


def test_lunar_lake_is_a_target_under_the_name_that_ocloc_lists(monkeypatch):
    monkeypatch.setattr(ocloc, "find", lambda: ocloc.Ocloc("ocloc", "26.27", frozenset({"lnl-m"})))
    assert "intel:lnl" in IntelBackend().targets()
