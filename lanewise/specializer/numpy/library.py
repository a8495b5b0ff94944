"""Functions of NumPy and Python that are simplest as plain Python. They are never run, but compiled as a user's are."""

import cmath
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

Written = TypeVar("Written", bound=Callable[..., Any])

DEFINITIONS: dict[object, Callable[..., Any]] = {}


def _defines(*functions: object) -> Callable[[Written], Written]:
    def register(definition: Written) -> Written:
        DEFINITIONS.update(dict.fromkeys(functions, definition))
        return definition

    return register


@_defines(sum)
def _sum(iterable: Any, /, start: Any = 0) -> Any:
    for item in iterable:
        start = start + item
    return start


@_defines(any)
def _any(iterable: Any, /) -> Any:
    for item in iterable:  # noqa: SIM110 (this is its definition)
        if item:
            return True
    return False


@_defines(all)
def _all(iterable: Any, /) -> Any:
    for item in iterable:  # noqa: SIM110 (this is its definition)
        if not item:
            return False
    return True


@_defines(math.gcd)
def _gcd(a: Any, b: Any, /) -> Any:
    a, b = abs(int(a)), abs(int(b))
    while b:
        a, b = b, a % b
    return a


@_defines(math.isclose)
def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    a, b = float(a), float(b)
    return a == b or (math.isfinite(a - b) and abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


@_defines(cmath.phase)
def _phase(z: Any, /) -> Any:
    return math.atan2(z.imag, z.real)


@_defines(np.angle)
def _angle(z: Any) -> Any:
    return np.arctan2(z.imag, z.real)


@_defines(np.isclose)
def _isclose_arrays(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return (np.abs(a - b * 1.0) <= atol + rtol * np.abs(b)) & np.isfinite(b) | (a == b)


@_defines(np.allclose)
def _allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return bool(np.isclose(a, b, rtol, atol).all())


@_defines(np.linspace)
def _linspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True) -> Any:
    gaps = num - 1 if endpoint else num
    first, last = start * 1.0, stop * 1.0
    steps = np.arange(num).astype(np.asarray(first + last).dtype)
    points = steps * ((last - first) / max(gaps, 1)) + first
    return np.where(np.arange(num) == (gaps if endpoint and num > 1 else -1), last, points)


@_defines(np.eye)
def _eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    return (np.arange(N)[:, None] + k == np.arange(N if M is None else M)).astype(dtype)


@_defines(np.identity)
def _identity(n: Any, dtype: Any = float) -> Any:
    return np.eye(n, dtype=dtype)


@_defines(np.outer)
def _outer(a: Any, b: Any) -> Any:
    return np.ravel(a)[:, None] * np.ravel(b)


@_defines(np.cross)
def _cross(a: Any, b: Any) -> Any:
    (x, y, z), (u, v, w) = a.T, b.T
    products = (np.multiply(y, w) - np.multiply(z, v), np.multiply(z, u) - np.multiply(x, w))
    return np.array((*products, np.multiply(x, v) - np.multiply(y, u))).T


@_defines(np.trace)
def _trace(a: Any) -> Any:
    along = np.arange(min(a.shape[0], a.shape[1]))
    return a[along, along].sum(axis=0)


@_defines(np.linalg.norm)
def _norm(x: Any, *, axis: Any = None, keepdims: Any = False) -> Any:
    return np.sqrt((np.abs(np.asarray(x) * 1.0) ** 2).sum(axis=axis, keepdims=keepdims))


@_defines(np.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None) -> Any:
    return (a != 0).sum(axis=axis)


@_defines(np.flatnonzero)
def _flatnonzero(a: Any) -> Any:
    return np.nonzero(np.ravel(a))[0]


@_defines(np.ptp)
def _ptp(a: Any, axis: Any = None) -> Any:
    return np.subtract(a.max(axis=axis), a.min(axis=axis))


@_defines(np.nansum)
def _nansum(a: Any, axis: Any = None) -> Any:
    return np.where(np.isnan(a), 0, a).sum(axis=axis)


@_defines(np.nanmean)
def _nanmean(a: Any, axis: Any = None) -> Any:
    total = np.nansum(a, axis) * 1.0
    return total / np.count_nonzero(~np.isnan(a), axis).astype(total.dtype)


@_defines(np.diff)
def _diff(a: Any, *, axis: Any = -1) -> Any:
    along = np.swapaxes(a, axis, 0)
    return np.swapaxes(along[1:] != along[:-1] if a.dtype == np.bool_ else along[1:] - along[:-1], axis, 0)


def _accumulated(ufunc: Any, first: Any, a: Any, axis: Any) -> Any:
    source = np.ravel(a) if axis is None else np.swapaxes(a, axis, -1)
    result = np.empty_like(source, source[..., :0].sum().dtype)
    for row in np.ndindex(source.shape[:-1]):
        values, totals, total = source[row], result[row], result.dtype.type(first)
        for i in range(len(values)):
            totals[i] = total = ufunc(total, values[i])
    return result if axis is None else np.swapaxes(result, axis, -1)


@_defines(np.cumsum)
def _cumsum(a: Any, axis: Any = None) -> Any:
    return _accumulated(np.add, 0, a, axis)


@_defines(np.cumprod)
def _cumprod(a: Any, axis: Any = None) -> Any:
    return _accumulated(np.multiply, 1, a, axis)


@_defines(np.roll)
def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    source = np.ravel(a) if axis is None else np.swapaxes(a, axis, 0)
    result, count = np.empty_like(source), len(source)
    cut = int(shift) % max(count, 1)
    result[cut:], result[:cut] = source[: count - cut], source[count - cut :]
    return result.reshape(a.shape) if axis is None else np.swapaxes(result, axis, 0)


@_defines(np.stack)
def _stack(arrays: Any, axis: Any = 0) -> Any:
    return np.concatenate(tuple([np.expand_dims(each, axis) for each in arrays]), axis)


@_defines(np.atleast_1d)
def _atleast_1d(a: Any, /) -> Any:
    return np.asarray(a) if np.ndim(a) else np.asarray(a)[None]


@_defines(np.atleast_2d)
def _atleast_2d(a: Any, /) -> Any:
    return np.asarray(a) if np.ndim(a) > 1 else np.atleast_1d(a)[None]


@_defines(np.vstack)
def _vstack(tup: Any) -> Any:
    return np.concatenate(tuple([np.atleast_2d(each) for each in tup]))


@_defines(np.hstack)
def _hstack(tup: Any) -> Any:
    return np.concatenate(tuple([np.atleast_1d(each) for each in tup]), min(np.ndim(tup[0]), 2) // 2)


@_defines(np.column_stack)
def _column_stack(tup: Any) -> Any:
    return np.concatenate(tuple([each if np.ndim(each) > 1 else np.atleast_2d(each).T for each in tup]), 1)


@_defines(np.append)
def _append(arr: Any, values: Any, axis: Any = None) -> Any:
    return np.concatenate((arr, values), axis)


@_defines(np.inner)
def _inner(a: Any, b: Any, /) -> Any:
    return np.dot(a, np.swapaxes(b, -1, -2) if np.ndim(a) and np.ndim(b) > 1 else b)


@_defines(np.vdot)
def _vdot(a: Any, b: Any, /) -> Any:
    return np.dot(np.conj(np.ravel(a)), np.ravel(b))


@_defines(np.argwhere)
def _argwhere(a: Any) -> Any:
    return np.array(np.nonzero(a)).T


@_defines(np.array_equal)
def _array_equal(a1: Any, a2: Any) -> Any:
    return np.shape(a1) == np.shape(a2) and bool((np.ravel(a1) == np.ravel(a2)).all())


@_defines(np.unique)
def _unique(ar: Any) -> Any:
    ordered = np.sort(ar, None)
    is_new = np.ones(len(ordered), np.bool_)
    is_new[1:] = (ordered[1:] != ordered[:-1]) & (ordered[:-1] == ordered[:-1])
    return ordered[is_new]


@_defines(np.bincount)
def _bincount(x: Any, weights: Any = None, minlength: Any = 0) -> Any:
    count = int(minlength)
    for value in x:
        if value < 0:
            raise ValueError("'list' argument must have no negative elements")
        count = max(count, int(value) + 1)
    if weights is not None and len(weights) != len(x):
        raise ValueError("The weights and list don't have the same length.")
    totals = np.zeros(count, np.int64 if weights is None else np.float64)
    for i, value in enumerate(x):
        totals[value] += 1 if weights is None else weights[i]
    return totals


def _is_before(a: Any, b: Any) -> Any:
    """NumPy's order, in which NaN is last."""
    return a < b or (b != b and a == a)


@_defines(np.searchsorted)
def _searchsorted(a: Any, v: Any, side: Any = "left") -> Any:
    if np.ndim(v):
        found = np.empty(np.size(v), np.int64)
        for i, value in enumerate(np.ravel(v)):
            found[i] = _bisected(a, value, side)
        return found.reshape(np.shape(v))
    return np.int64(_bisected(a, v, side))


def _bisected(a: Any, v: Any, side: Any) -> Any:
    low, high = 0, len(a)
    while low < high:
        middle = (low + high) >> 1
        if _is_before(a[middle], v) if side == "left" else not _is_before(v, a[middle]):
            low = middle + 1
        else:
            high = middle
    return low


@_defines(np.argsort)
def _argsort(a: Any, axis: Any = -1, kind: Any = None) -> Any:
    return _sorted(np.asarray(a), axis, gives_order=True)


def _sorted(a: Any, axis: Any, gives_order: Any) -> Any:
    source = np.ravel(a) if axis is None else np.swapaxes(a, axis, -1)
    result: Any = np.empty_like(source, np.int64 if gives_order else source.dtype)
    for row in np.ndindex(source.shape[:-1]):
        keys, order = source[row].copy(), np.arange(source.shape[-1]) if gives_order else None
        _merge_sort(keys, order)
        result[row] = order if gives_order else keys
    return result if axis is None else np.swapaxes(result, axis, -1)


def _merge_sort(keys: Any, order: Any) -> None:
    """It is stable, whatever `kind` asks for. `order`, if there is one, moves with the keys."""
    count, width = len(keys), 1
    merged, moved = np.empty_like(keys), None if order is None else np.empty_like(order)
    while width < count:
        for start in range(0, count, 2 * width):
            middle, stop = min(start + width, count), min(start + 2 * width, count)
            left, right = start, middle
            for at in range(start, stop):
                # Random keys would foil a branch, so both are read and the choice is arithmetic.
                a, b = keys[left], keys[min(right, stop - 1)]
                is_right = (left >= middle) | ((right < stop) & ((b < a) | ((a != a) & (b == b))))
                merged[at] = b if is_right else a
                if moved is not None:
                    moved[at] = order[right if is_right else left]
                left, right = left + 1 - int(is_right), right + int(is_right)
        keys[:] = merged
        if moved is not None:
            order[:] = moved
        width *= 2


@_defines(np.sort)
def _sort(a: Any, axis: Any = -1, kind: Any = None) -> Any:
    return _sorted(np.asarray(a), axis, gives_order=False)


@_defines(np.ndarray.sort)
def _sort_in_place(a: Any, axis: Any = -1, kind: Any = None) -> Any:
    a[:] = np.sort(a, axis)


@_defines(np.median)
def _median(a: Any, axis: Any = None) -> Any:
    source = np.ravel(a) if axis is None else np.moveaxis(a, axis, -1)
    if source.ndim == 1:
        return _middle(source.copy())
    result = np.empty(source.shape[:-1], np.float32 if source.dtype == np.float32 else np.float64)
    for row in np.ndindex(result.shape):
        result[row] = _middle(source[row].copy())
    return result


def _middle(a: Any) -> Any:
    """Quickselect. Each round keeps only the side that holds the upper middle element, without a branch on data."""
    kind = np.float32 if a.dtype == np.float32 else np.float64
    count, rank, seed = len(a), len(a) // 2, 1
    if count == 0 or np.count_nonzero(a != a):
        return kind(np.nan)
    lower = a[0]
    while True:
        seed = (seed * 69069 + 1) & 0xFFFF_FFFF
        pivot, kept = a[seed % count], 0
        below, through = np.count_nonzero(a[:count] < pivot), np.count_nonzero(a[:count] <= pivot)
        if below <= rank < through:
            break
        for i in range(count):
            value = a[i]
            a[kept] = value
            kept += int(value < pivot if rank < below else value > pivot)
        if rank >= through:
            lower, rank = pivot, rank - int(through)
        count = kept
    if len(a) % 2:
        return kind(pivot)
    if rank > below:
        lower = pivot
    elif below:
        lower = np.where(a[:count] < pivot, a[:count], a[:count].min()).max()
    return (kind(lower) + kind(pivot)) / kind(2)


def first_extreme(choose: Any, iterable: Any) -> Any:
    """`min` or `max` of one argument."""
    is_empty = True
    for item in iterable:
        best = item if is_empty else choose(best, item)  # type: ignore[has-type] # noqa: F821 (the last item set it)
        is_empty = False
    if is_empty:
        raise ValueError("the argument of min() or max() is empty")
    return best
