"""Binds a call's arguments on a CUDA device, and remembers each layout that has passed: most calls repeat one."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from lanewise.errors import KernelError
from lanewise.gpu.launch_code import Choose, Number
from lanewise.gpu.launcher import Launcher
from lanewise.runtime import ArrayView, Binder, DeviceType, dlpack_view
from lanewise.runtime.binding import about, make_room, scalar
from lanewise.runtime.meaning import Unfit, announce_write
from lanewise_cuda.driver import Device, Driver
from lanewise_cuda.libraries import CuPy, Library, PyTorch, imported, library_of

_WIDEST_ELEMENT = 8


class Layout(NamedTuple):
    """What calls have in common when they differ only in their addresses and scalars."""

    device: Device
    choose: Choose
    libraries: tuple[Library, ...]  # those whose streams matter, the first array's first
    tensors_written: tuple[tuple[str, int], ...]  # the name and position of each output of PyTorch's
    foreign: tuple[tuple[Any, ArrayView], ...]  # the arrays of other libraries; such a layout serves one call


class DeviceBinder:
    def __init__(self, launcher: Launcher, driver: Driver) -> None:
        self._sized, self._driver = launcher.sized, driver
        self._binder = Binder(launcher.signature, self._view)
        self._scalars = [entry if entry.kind == "scalar" else None for entry in self._binder.parameters]
        self._describers: dict[type, Callable[[Any], tuple[int, Hashable]]] = {}
        self._layouts: dict[Hashable, Layout] = {}

    def bind(self, args: Sequence[Any], named: Mapping[str, Any]) -> tuple[Layout, Sequence[Number]]:
        """The layout, and the scalars and addresses for its `choose`. Raises KernelError."""
        if named or len(args) != len(self._scalars):
            args, named = self._binder.in_order(args, named)
        key, values = self._described(args, named)
        if (layout := self._layouts.get(key)) is None:
            return self._checked(args, named)
        for name, at in layout.tensors_written:
            about(name, announce_write, args[at])
        return layout, values

    def _described(self, args: Sequence[Any], stated: Mapping[str, int]) -> tuple[Hashable, list[Number]]:
        """A key that is equal for calls that the binder treats alike, or None if only the binder can tell."""
        key: list[Hashable] = [*stated.items()]
        values: list[Number] = []
        try:
            for entry, argument in zip(self._scalars, args, strict=False):
                if entry:
                    values.append(scalar(entry, argument))
                else:
                    address, layout = self._describers[type(argument)](argument)
                    key += layout, address % _WIDEST_ELEMENT if address else None
                    values.append(address)
        except (KeyError, RuntimeError, Unfit):
            return None, values
        return tuple(key), values

    def _checked(self, args: Sequence[Any], stated: Mapping[str, int]) -> tuple[Layout, Sequence[Number]]:
        bound = self._binder.bind(args, stated)
        ordinals = sorted({view.device[1] for view in bound.arrays.values()})
        if len(ordinals) > 1:
            raise KernelError(f"the arrays are on different devices: {', '.join(map(str, ordinals))}")
        libraries, written, foreign = list[Library](), list[tuple[str, int]](), list[tuple[Any, ArrayView]]()
        for at, (entry, array) in enumerate(zip(self._binder.parameters, args, strict=True)):
            if entry.kind != "buffer":
                continue
            if (library := library_of(array)) is None:
                foreign.append((array, bound.arrays[entry.name]))
                continue
            libraries.append(library)
            self._describers |= dict.fromkeys(library.plain, library.describe)
            if entry.is_output and isinstance(library, PyTorch):
                written.append((entry.name, at))
        layout = Layout(
            self._driver.device(min(ordinals, default=0)),
            self._sized(*bound.sizes.values()),
            tuple(dict.fromkeys(libraries or filter(None, [imported(CuPy)]))),
            tuple(written),
            tuple(foreign),
        )
        if (key := self._described(args, stated)[0]) is not None:
            make_room(self._layouts)
            self._layouts[key] = layout
        return layout, bound.values[: len(args)]

    def _view(self, array: Any) -> ArrayView:
        if not hasattr(array, "__dlpack_device__"):
            raise KernelError(f"it must be a CUDA array with DLPack, but is a {type(array).__name__}")
        kind, ordinal = array.__dlpack_device__()
        if kind not in (DeviceType.CUDA, DeviceType.CUDA_MANAGED):
            raise KernelError(
                "it is not on a CUDA device; move it there, as with cupy.asarray, or load with emulate=True"
            )
        # A library exports only from its current device, which PyTorch does not always take from the context.
        library = library_of(array)
        with library.selecting(ordinal) if library else self._driver.device(ordinal):
            return dlpack_view(array, -1)._replace(device=(kind, ordinal))
