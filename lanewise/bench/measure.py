"""Times a user's kernel on made-up data."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

import lanewise
from lanewise import interpreter, ir, registry
from lanewise.abi.parameters import Parameter
from lanewise.bench import machine, work
from lanewise.bench.timing import CACHE_LINE, aligned_bytes, median_seconds
from lanewise.errors import RequestError, unknown
from lanewise.limits import Limits
from lanewise.plugin import DirectFrontend
from lanewise.request import prepare
from lanewise.runtime.extents import evaluate


class Measurement(NamedTuple):
    kernel: str
    target: str
    cores: int
    seconds: float
    bytes: int
    bandwidth: float  # the machine's, in bytes a second, over that many bytes
    flops: int | None
    flop_rate: float  # the machine's, a second
    precision: str


def measure(
    source: str,
    values: Mapping[str, int | float],
    language: str,
    entry: str | None,
    target: str,
    options: Mapping[str, object],
    duration: float,
    compiler: Callable[..., lanewise.Result] = lanewise.compile,
) -> Measurement:
    """`values` has the kernel's sizes and scalars. The sizes reach it at the call, as they would in use."""
    frontend = registry.frontend(language)
    if isinstance(frontend, DirectFrontend):
        raise RequestError(f"bench cannot make data for {language} source, whose buffers have no shapes")
    # Resolved here, so that `cpu` is this machine's wherever it is compiled.
    result = compiler(**prepare(source, language=language, entry=entry, target=target, options=options).to_json())
    if all(artifact.kind != "library" for artifact in result.artifacts):
        raise RequestError(f"bench times code on this machine's CPU, which {result.target} is not for")
    values = completed(values, result.signature)
    sizes = {size.name: int(values[size.name]) for size in result.signature if size.kind == "size"}
    arguments = [
        _array(param, sizes) if param.kind == "buffer" else values[param.name]
        for param in result.signature
        if param.kind != "size"
    ]
    kernel, _ = frontend.parse(source, entry, Limits())
    needs = work.estimate(kernel, values)
    # The limits come first: once the kernel has run, its threads spin for a while.
    bandwidth, flop_rate = machine.bandwidth(needs.read, needs.written), machine.flop_rate(needs.precision)
    return Measurement(
        kernel=result.kernel,
        target=result.target,
        cores=machine.cores(),
        seconds=median_seconds(partial(result.load(), *arguments, **sizes), duration),
        bytes=needs.read + needs.written,
        bandwidth=bandwidth,
        flops=needs.flops,
        flop_rate=flop_rate,
        precision=str(needs.precision),
    )


def completed(given: Mapping[str, int | float], signature: tuple[Parameter, ...]) -> dict[str, int | float]:
    """A checked value for each size and scalar. Floats default to 1."""
    given = {normalize("NFKC", name): value for name, value in given.items()}
    params = {param.name: param for param in signature if param.kind != "buffer"}
    for name, value in given.items():
        if name not in params:
            raise unknown("size or scalar", name, params)
        type_ = ir.TYPES[params[name].dtype]
        if not isinstance(value, int | float) or (isinstance(value, float) and not type_.is_float):
            raise RequestError(f"{name} must be {'a number' if type_.is_float else 'an integer'}, not {value!r}")
        if params[name].kind == "size" and not 0 <= value <= type_.highest:
            raise RequestError(f"the size {name} must be from 0 to 2**63 - 1")
    values: dict[str, int | float] = {name: 1.0 for name, param in params.items() if param.dtype.startswith("f")}
    values |= {name: param.bound for name, param in params.items() if param.bound is not None} | dict(given)
    if missing := [name for name in params if name not in values]:
        raise RequestError(f"give {', '.join(missing)} a value, as in --size {missing[0]}=1000")
    return values


def _array(param: Parameter, sizes: Mapping[str, int]) -> NDArray[np.generic]:
    """Floats are 0.5 to 1.5, where no function has a slow path. Integers are 0 or 1, as they may be indices."""
    type_ = ir.TYPES[param.dtype]
    shape, strides = ([evaluate(extent, sizes) for extent in extents] for extents in (param.shape, param.strides))
    if min(*shape, *strides) < 0:
        raise RequestError(f"at these sizes {param.name} has a negative extent or stride")
    span = all(shape) * (1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)))
    try:
        memory = aligned_bytes(span * type_.itemsize, max(param.align, CACHE_LINE)).view(interpreter.dtype_of(type_))
        draws = np.random.default_rng(0).random(span, np.float32)
    except (MemoryError, ValueError) as error:
        raise RequestError(f"at these sizes {param.name} does not fit in memory") from error
    draws += 0.5
    memory[...] = draws if type_.is_float else draws > 1
    return np.ndarray(shape, memory.dtype, memory, strides=[stride * type_.itemsize for stride in strides])
