"""Products, norms and linear systems."""

from typing import Any

import numpy as np

from lanewise.specializer.numpy.library.registry import defines, unsupported


@defines(np.outer)
def _outer(a: Any, b: Any) -> Any:
    return np.ravel(a)[:, None] * np.ravel(b)


@defines(np.cross)
def _cross(a: Any, b: Any) -> Any:
    (x, y, z), (u, v, w) = a.T, b.T
    products = (np.multiply(y, w) - np.multiply(z, v), np.multiply(z, u) - np.multiply(x, w))
    return np.array((*products, np.multiply(x, v) - np.multiply(y, u))).T


@defines(np.trace)
def _trace(a: Any) -> Any:
    along = np.arange(min(a.shape[0], a.shape[1]))
    return a[along, along].sum(axis=0)


@defines(np.inner)
def _inner(a: Any, b: Any, /) -> Any:
    return np.dot(a, np.swapaxes(b, -1, -2) if np.ndim(a) and np.ndim(b) > 1 else b)


@defines(np.vdot)
def _vdot(a: Any, b: Any, /) -> Any:
    return np.dot(np.conj(np.ravel(a)), np.ravel(b))


@defines(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    sizes = np.abs(np.asarray(x) * 1.0)
    if ord is None or ord == "fro":
        return np.sqrt((sizes**2).sum(axis=axis, keepdims=keepdims))
    if (sizes.ndim if axis is None else np.size(axis)) != 1:
        unsupported('of the norms of a matrix, only "fro" is supported')
    if ord == np.inf:
        return sizes.max(axis=axis, keepdims=keepdims)
    if ord == -np.inf:
        return sizes.min(axis=axis, keepdims=keepdims)
    if ord == 0:
        return (sizes != 0).astype(sizes.dtype).sum(axis=axis, keepdims=keepdims)
    return (sizes**ord).sum(axis=axis, keepdims=keepdims) ** (1 / ord)


@defines(np.linalg.solve)
def _solve(a: Any, b: Any) -> Any:
    """Gaussian elimination with partial pivoting."""
    if a.ndim != 2 or b.ndim > 2:
        unsupported("`solve` is supported for one matrix, not for a stack")
    if a.shape[0] != a.shape[1]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    if len(b) != len(a):
        raise ValueError("the matrix and the right side have different lengths")
    dtype = np.result_type(a[:0] * 1.0, b[:0] * 1.0)
    upper, x = np.array(a, dtype, order="C"), np.array(b if b.ndim == 2 else b[:, None], dtype, order="C")
    for k in range(len(a)):
        pivot = k + np.abs(upper[k:, k]).argmax()
        if upper[pivot, k] == 0:
            raise np.linalg.LinAlgError("Singular matrix")
        for rows in (upper, x):
            for j in range(rows.shape[1]):
                rows[k, j], rows[pivot, j] = rows[pivot, j], rows[k, j]
        for i in range(k + 1, len(a)):
            factor = upper[i, k] / upper[k, k]
            for j in range(k + 1, len(a)):
                upper[i, j] -= factor * upper[k, j]
            for j in range(x.shape[1]):
                x[i, j] -= factor * x[k, j]
    for i in range(len(a) - 1, -1, -1):
        for j in range(x.shape[1]):
            x[i, j] = (x[i, j] - upper[i, i + 1 :] @ x[i + 1 :, j]) / upper[i, i]
    return x if b.ndim == 2 else x[:, 0]


@defines(np.convolve)
def _convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    a, v = np.asarray(a), np.asarray(v)
    shorter = min(len(a), len(v))
    if not shorter or mode not in ("full", "same", "valid"):
        raise ValueError('convolve takes arrays that are not empty, and the mode "full", "same" or "valid"')
    dropped = 0 if mode == "full" else shorter - 1 if mode == "same" else 2 * (shorter - 1)
    result = np.empty(len(a) + len(v) - 1 - dropped, np.result_type(a, v))
    for i in range(len(result)):
        at, total = i + dropped // 2, result.dtype.type(0)
        for j in range(max(0, at - len(a) + 1), min(len(v), at + 1)):
            total = np.add(total, np.multiply(a[at - j], v[j]))
        result[i] = total
    return result
