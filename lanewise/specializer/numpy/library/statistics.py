"""Counts, running totals, moments and histograms."""

from typing import Any

import numpy as np

from lanewise.specializer.numpy.library.registry import defines, unsupported


@defines(np.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None) -> Any:
    return (a != 0).sum(axis=axis)


@defines(np.ptp)
def _ptp(a: Any, axis: Any = None) -> Any:
    return np.subtract(a.max(axis=axis), a.min(axis=axis))


@defines(np.nansum)
def _nansum(a: Any, axis: Any = None) -> Any:
    return np.where(np.isnan(a), 0, a).sum(axis=axis)


@defines(np.nanmean)
def _nanmean(a: Any, axis: Any = None) -> Any:
    total = np.nansum(a, axis) * 1.0
    return total / np.count_nonzero(~np.isnan(a), axis).astype(total.dtype)


@defines(np.diff)
def _diff(a: Any, *, axis: Any = -1) -> Any:
    along = np.swapaxes(a, axis, 0)
    return np.swapaxes(along[1:] != along[:-1] if a.dtype == np.bool_ else along[1:] - along[:-1], axis, 0)


def _accumulated(ufunc: Any, a: Any, axis: Any, dtype: Any) -> Any:
    source = np.ravel(a) if axis is None else np.swapaxes(a, axis, -1)
    result = np.empty_like(source, dtype)
    for row in np.ndindex(source.shape[:-1]):
        values, totals = source[row], result[row]
        total = result.dtype.type(_identity(ufunc, values))
        for i in range(len(values)):
            totals[i] = total = ufunc(total, values[i])
    return result if axis is None else np.swapaxes(result, axis, -1)


def _identity(ufunc: Any, values: Any) -> Any:
    if ufunc is np.add or ufunc is np.multiply:
        return 0 if ufunc is np.add else 1
    return values[0] if len(values) else values.dtype.type(0)


@defines(np.cumsum)
def _cumsum(a: Any, axis: Any = None) -> Any:
    return _accumulated(np.add, a, axis, np.asarray(a)[..., :0].sum().dtype)


@defines(np.cumprod)
def _cumprod(a: Any, axis: Any = None) -> Any:
    return _accumulated(np.multiply, a, axis, np.asarray(a)[..., :0].sum().dtype)


@defines(np.bincount)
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


@defines(np.ufunc.accumulate)
def _accumulate(ufunc: Any, array: Any, /, axis: Any = 0) -> Any:
    if ufunc is np.add or ufunc is np.multiply:
        return (np.cumsum if ufunc is np.add else np.cumprod)(array, axis)
    if ufunc not in (np.maximum, np.minimum, np.fmax, np.fmin):
        unsupported("`accumulate` is supported for sums, products, maxima and minima")
    return _accumulated(ufunc, array, axis, array.dtype)


@defines(np.nanmax)
def _nanmax(a: Any, axis: Any = None) -> Any:
    return _without_nans(np.max, -np.inf, a, axis)


@defines(np.nanmin)
def _nanmin(a: Any, axis: Any = None) -> Any:
    return _without_nans(np.min, np.inf, a, axis)


def _without_nans(extreme: Any, identity: Any, a: Any, axis: Any) -> Any:
    if not np.issubdtype(a.dtype, np.floating):
        return extreme(a, axis)
    return np.where(np.isnan(a).all(axis), np.nan, extreme(np.where(np.isnan(a), identity, a), axis))[()]


@defines(np.nanvar)
def _nanvar(a: Any, axis: Any = None, *, ddof: Any = 0) -> Any:
    mean = np.nanmean(a) if axis is None else np.expand_dims(np.nanmean(a, axis), axis)
    total = np.where(np.isnan(a), 0, np.abs(a - mean) ** 2).sum(axis)
    freedom = np.count_nonzero(~np.isnan(a), axis) - ddof
    return np.where(freedom > 0, total / freedom.astype(total.dtype), np.nan)[()]


@defines(np.nanstd)
def _nanstd(a: Any, axis: Any = None, *, ddof: Any = 0) -> Any:
    return np.sqrt(np.nanvar(a, axis, ddof=ddof))


@defines(np.average)
def _average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return np.mean(a, axis)
    a, weights = np.asarray(a) * 1.0, np.asarray(weights)
    if axis is not None and weights.ndim == 1 and a.ndim > 1:
        a, axis = np.moveaxis(a, axis, -1), -1
    elif a.shape != weights.shape:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    total = weights.astype(np.result_type(a, weights)).sum(axis)
    if np.any(total == 0):
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    return (a * weights).sum(axis) / total


@defines(np.cov)
def _cov(m: Any, y: Any = None, rowvar: Any = True, bias: Any = False, ddof: Any = None) -> Any:
    rows = _variables(m, rowvar) if y is None else np.concatenate((_variables(m, rowvar), _variables(y, rowvar)))
    if len(rows) == 1 and np.ndim(m) > 1:  # the result's rank would depend on an extent
        raise ValueError("the covariance of a matrix with one variable is not supported; pass it as a 1-D array")
    centred = rows - rows.mean(axis=1, keepdims=True)
    result = centred @ np.conj(centred).T / max(rows.shape[1] - (int(not bias) if ddof is None else ddof), 0)
    return np.asarray(result[0, 0]) if y is None and np.ndim(m) == 1 else result


def _variables(a: Any, is_by_rows: Any) -> Any:
    rows = np.atleast_2d(a) if is_by_rows or np.ndim(a) == 1 else a.T
    return rows.astype(np.result_type(rows, np.float64))


@defines(np.corrcoef)
def _corrcoef(x: Any, y: Any, /) -> Any:
    covariance = np.cov(x, y)
    deviations = np.sqrt(np.diag(covariance))
    return np.clip(covariance / deviations[:, None] / deviations, -1, 1)


@defines(np.histogram)
def _histogram(a: Any, bins: Any = 10, range: Any = None) -> Any:
    values = np.ravel(a)
    edges = np.array(bins) if np.ndim(bins) else _edges(values, bins, range)
    if (edges[1:] < edges[:-1]).any():
        raise ValueError("`bins` must increase monotonically, when an array")
    counts = np.zeros(len(edges) - 1, np.int64)
    for value in values:
        if edges[0] <= value <= edges[-1]:
            counts[min(np.searchsorted(edges, value, "right"), len(counts)) - 1] += 1
    return counts, edges


def _edges(values: Any, count: Any, limits: Any) -> Any:
    low, high = limits if limits is not None else (values.min(), values.max()) if len(values) else (0, 1)
    if count < 1 or not (np.isfinite(low) and np.isfinite(high) and low <= high):
        raise ValueError("a histogram needs at least one bin, and a finite range that does not fall")
    margin = 0.5 if low == high else 0.0
    return np.linspace(low - margin, high + margin, count + 1).astype(np.asarray(values[:0] * 1.0 + low + high).dtype)
