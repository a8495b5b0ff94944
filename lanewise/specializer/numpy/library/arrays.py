"""Functions that make, join, rearrange and compare arrays."""

from typing import Any

import numpy as np

from lanewise.specializer.numpy.library.registry import defines


@defines(np.angle)
def _angle(z: Any) -> Any:
    return np.arctan2(z.imag, z.real)


@defines(np.isclose)
def _isclose_arrays(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return (np.abs(a - b * 1.0) <= atol + rtol * np.abs(b)) & np.isfinite(b) | (a == b)


@defines(np.allclose)
def _allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return bool(np.isclose(a, b, rtol, atol).all())


@defines(np.linspace)
def _linspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True) -> Any:
    gaps = num - 1 if endpoint else num
    first, last = start * 1.0, stop * 1.0
    steps = np.arange(num).astype(np.asarray(first + last).dtype)
    points = steps * ((last - first) / max(gaps, 1)) + first
    return np.where(np.arange(num) == (gaps if endpoint and num > 1 else -1), last, points)


@defines(np.eye)
def _eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    return (np.arange(N)[:, None] + k == np.arange(N if M is None else M)).astype(dtype)


@defines(np.identity)
def _identity(n: Any, dtype: Any = float) -> Any:
    return np.eye(n, dtype=dtype)


@defines(np.flatnonzero)
def _flatnonzero(a: Any) -> Any:
    return np.nonzero(np.ravel(a))[0]


@defines(np.roll)
def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    source = np.ravel(a) if axis is None else np.swapaxes(a, axis, 0)
    result, count = np.empty_like(source), len(source)
    cut = int(shift) % max(count, 1)
    result[cut:], result[:cut] = source[: count - cut], source[count - cut :]
    return result.reshape(a.shape) if axis is None else np.swapaxes(result, axis, 0)


@defines(np.stack)
def _stack(arrays: Any, axis: Any = 0) -> Any:
    return np.concatenate(tuple([np.expand_dims(each, axis) for each in arrays]), axis)


@defines(np.atleast_1d)
def _atleast_1d(a: Any, /) -> Any:
    return np.asarray(a) if np.ndim(a) else np.asarray(a)[None]


@defines(np.atleast_2d)
def _atleast_2d(a: Any, /) -> Any:
    return np.asarray(a) if np.ndim(a) > 1 else np.atleast_1d(a)[None]


@defines(np.vstack)
def _vstack(tup: Any) -> Any:
    return np.concatenate(tuple([np.atleast_2d(each) for each in tup]))


@defines(np.hstack)
def _hstack(tup: Any) -> Any:
    return np.concatenate(tuple([np.atleast_1d(each) for each in tup]), min(np.ndim(tup[0]), 2) // 2)


@defines(np.column_stack)
def _column_stack(tup: Any) -> Any:
    return np.concatenate(tuple([each if np.ndim(each) > 1 else np.atleast_2d(each).T for each in tup]), 1)


@defines(np.append)
def _append(arr: Any, values: Any, axis: Any = None) -> Any:
    return np.concatenate((arr, values), axis)


@defines(np.argwhere)
def _argwhere(a: Any) -> Any:
    return np.array(np.nonzero(a)).T


@defines(np.array_equal)
def _array_equal(a1: Any, a2: Any) -> Any:
    return np.shape(a1) == np.shape(a2) and bool((np.ravel(a1) == np.ravel(a2)).all())


@defines(np.ufunc.outer)
def _outer(ufunc: Any, a: Any, b: Any, /) -> Any:
    return ufunc(np.reshape(a, np.shape(a) + (1,) * np.ndim(b)), b)


@defines(np.take)
def _take(a: Any, indices: Any, axis: Any = None) -> Any:
    chosen = np.asarray(indices)
    return np.ravel(a)[chosen] if axis is None else a[(slice(None),) * (axis % a.ndim) + (chosen,)]


@defines(np.repeat)
def _repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    counts = np.zeros(np.size(a) if axis is None else a.shape[axis], np.int64)
    counts[:] = repeats
    if np.any(np.asarray(repeats) < 0):
        raise ValueError("repeats may not contain negative values.")
    origins, at = np.empty(counts.sum() if np.ndim(repeats) else len(counts) * int(repeats), np.int64), 0
    for i, count in enumerate(counts):
        origins[at : at + count] = i
        at += int(count)
    return np.take(a, origins, axis)


@defines(np.tile)
def _tile(A: Any, reps: Any) -> Any:
    counts = tuple(reps) if np.ndim(reps) else (reps,)
    source = np.asarray(A)[(None,) * max(len(counts) - np.ndim(A), 0) + (...,)]
    counts = (1,) * (source.ndim - len(counts)) + counts
    result = np.empty(tuple([extent * count for extent, count in zip(source.shape, counts)]), source.dtype)  # noqa: B905
    for at in np.ndindex(counts):
        result[tuple([slice(i * extent, (i + 1) * extent) for i, extent in zip(at, source.shape)])] = source  # noqa: B905
    return result


@defines(np.diag)
def _diag(v: Any, k: Any = 0) -> Any:
    row, column = max(-k, 0), max(k, 0)
    if v.ndim == 2:
        along = np.arange(min(v.shape[0] - row, v.shape[1] - column))
        return v[along + row, along + column]
    result = np.zeros((len(v) + abs(k), len(v) + abs(k)), v.dtype)
    for i, value in enumerate(v):
        result[i + row, i + column] = value
    return result


@defines(np.triu)
def _triu(m: Any, k: Any = 0) -> Any:
    return np.where(np.arange(m.shape[-2])[:, None] + k <= np.arange(m.shape[-1]), m, m.dtype.type(0))


@defines(np.tril)
def _tril(m: Any, k: Any = 0) -> Any:
    return np.where(np.arange(m.shape[-2])[:, None] + k >= np.arange(m.shape[-1]), m, m.dtype.type(0))


@defines(np.nan_to_num)
def _nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    x = np.array(x)
    if not np.issubdtype(x.dtype, np.inexact):
        return x[()]
    largest = np.finfo(x.dtype).max
    ends = np.where(x > 0, largest if posinf is None else posinf, -largest if neginf is None else neginf)
    return np.where(np.isnan(x), nan, np.where(np.isinf(x), ends, x)).astype(x.dtype)[()]


@defines(np.sinc)
def _sinc(x: Any) -> Any:
    angle = np.multiply(np.pi, x)
    return np.where(angle == 0, 1, np.sin(angle) / angle)[()]
