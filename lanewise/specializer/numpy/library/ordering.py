"""Sorting, searching and order statistics."""

from typing import Any

import numpy as np

from lanewise.specializer.numpy.library.registry import defines


@defines(np.unique)
def _unique(ar: Any) -> Any:
    ordered = np.sort(ar, None)
    is_new = np.ones(len(ordered), np.bool_)
    is_new[1:] = (ordered[1:] != ordered[:-1]) & (ordered[:-1] == ordered[:-1])
    return ordered[is_new]


def _is_before(a: Any, b: Any) -> Any:
    """NumPy's order, in which NaN is last."""
    return a < b or (b != b and a == a)


@defines(np.searchsorted)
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


@defines(np.argsort)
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


@defines(np.sort)
def _sort(a: Any, axis: Any = -1, kind: Any = None) -> Any:
    return _sorted(np.asarray(a), axis, gives_order=False)


@defines(np.ndarray.sort)
def _sort_in_place(a: Any, axis: Any = -1, kind: Any = None) -> Any:
    a[:] = np.sort(a, axis)


@defines(np.median)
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


@defines(np.quantile)
def _quantile(a: Any, q: Any) -> Any:
    ordered, fractions = np.sort(a, None), np.asarray(q) * 1.0
    if not ((fractions >= 0) & (fractions <= 1)).all():
        raise ValueError("a quantile must be from 0 to 1, and a percentile from 0 to 100")
    places = fractions * (len(ordered) - 1)
    below = np.floor(places).astype(np.int64)
    low, high = ordered[below] * 1.0, ordered[np.minimum(below + 1, len(ordered) - 1)] * 1.0
    weight = (places - below).astype(np.asarray(low * np.multiply(q, 1) if np.ndim(q) else low * q).dtype)
    between = np.where(weight < 0.5, low + (high - low) * weight, high - (high - low) * (1 - weight))
    return np.where(np.isnan(ordered[-1]), np.nan, between)[()]


@defines(np.percentile)
def _percentile(a: Any, q: Any) -> Any:
    return np.quantile(a, np.divide(q, 100) if np.ndim(q) else q / 100)


@defines(np.digitize)
def _digitize(x: Any, bins: Any, right: Any = False) -> Any:
    bins = np.asarray(bins)
    side: Any = "left" if right else "right"
    if (bins[1:] >= bins[:-1]).all():
        return np.searchsorted(bins, x, side)
    if not (bins[1:] <= bins[:-1]).all():
        raise ValueError("bins must be monotonically increasing or decreasing")
    return len(bins) - np.searchsorted(bins[::-1], x, side)


@defines(np.interp)
def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    xp, fp = np.asarray(xp, np.float64), np.asarray(fp, np.result_type(np.asarray(fp), np.float64))
    if len(xp) != len(fp) or not len(xp):
        raise ValueError("xp and fp must have the same length, and not be empty")
    result = np.empty(np.size(x), fp.dtype)
    for i, value in enumerate(np.ravel(x)):
        at = _bisected(xp, value, "right") - 1
        if value != value:
            result[i] = value
        elif at < 0:
            result[i] = fp[0] if left is None else left
        elif value == xp[at]:
            result[i] = fp[at]
        elif at == len(xp) - 1:
            result[i] = fp[-1] if right is None else right
        else:
            result[i] = (fp[at + 1] - fp[at]) / (xp[at + 1] - xp[at]) * (value - xp[at]) + fp[at]
    return result.reshape(np.shape(x)) if np.ndim(x) else result[0]
