"""Python's built-in functions, and those of `math` and `cmath`."""

import cmath
import math
from typing import Any

import numpy as np

from lanewise.specializer.numpy.library.registry import defines


@defines(sum)
def _sum(iterable: Any, /, start: Any = 0) -> Any:
    for item in iterable:
        start = start + item
    return start


@defines(any)
def _any(iterable: Any, /) -> Any:
    for item in iterable:  # noqa: SIM110 (this is its definition)
        if item:
            return True
    return False


@defines(all)
def _all(iterable: Any, /) -> Any:
    for item in iterable:  # noqa: SIM110 (this is its definition)
        if not item:
            return False
    return True


def first_extreme(choose: Any, iterable: Any) -> Any:
    """`min` or `max` of one argument."""
    is_empty = True
    for item in iterable:
        best = item if is_empty else choose(best, item)  # type: ignore[has-type] # noqa: F821 (the last item set it)
        is_empty = False
    if is_empty:
        raise ValueError("the argument of min() or max() is empty")
    return best


@defines(math.gcd)
def _gcd(a: Any, b: Any, /) -> Any:
    a, b = abs(int(a)), abs(int(b))
    while b:
        a, b = b, a % b
    return a


@defines(math.isclose)
def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    a, b = float(a), float(b)
    return a == b or (math.isfinite(a - b) and abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


@defines(cmath.phase)
def _phase(z: Any, /) -> Any:
    return math.atan2(z.imag, z.real)


@defines(pow)
def _pow(base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        return base**exp
    if exp < 0 or mod <= 0:
        raise ValueError("pow() with a modulus is supported only for exp >= 0 and mod > 0")
    result, base = 1 % int(mod), int(base) % int(mod)
    while exp:
        if exp & 1:
            result = _modular_product(result, base, int(mod))
        base, exp = _modular_product(base, base, int(mod)), exp >> 1
    return result


def _modular_product(a: Any, b: Any, mod: Any) -> Any:
    """By doubling where the product could pass 64 bits."""
    if mod <= 1 << 31:
        return a * b % mod
    total = 0
    while b:
        if b & 1:
            total = (total - (mod - a)) % mod
        a, b = (a - (mod - a)) % mod, b >> 1
    return total


@defines(math.isqrt)
def _isqrt(n: Any, /) -> Any:
    if n < 0:
        raise ValueError("isqrt() argument must be nonnegative")
    root = int(math.sqrt(n))  # one too large if `n` was rounded up to a square
    return root - 1 if root * root > n else root


@defines(int.bit_length)
def _bit_length(n: Any, /) -> Any:
    rest, count = np.uint64(abs(int(n))), 0
    while rest:
        rest, count = rest >> 1, count + 1
    return count


@defines(math.lgamma)
def _lgamma(x: Any, /) -> Any:
    """Stirling's series, after stepping up to 16, and by reflection below 0. Near a zero the error is absolute."""
    x = float(x)
    if math.isinf(x) or (x <= 0 and x == np.floor(x)):
        return math.inf
    if x == 1 or x == 2:
        return 0.0
    z, product = x if x > 0 else 1 - x, 1.0
    while z < 16:
        z, product = z + 1, product * z
    w = 1 / (z * z)
    series = (1 / 12 + w * (-1 / 360 + w * (1 / 1260 + w * (-1 / 1680 + w * (1 / 1188 - w * 691 / 360360))))) / z
    result = (z - 0.5) * math.log(z) - z + 0.5 * math.log(2 * math.pi) + series - math.log(product)
    return result if x > 0 else math.log(math.pi / abs(math.sin(math.pi * float(x - np.rint(x))))) - result
