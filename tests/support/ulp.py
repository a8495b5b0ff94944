"""Measures the math functions of compiled kernels against wider arithmetic."""

import math
from functools import partial

import mpmath
import numpy as np

import lanewise

REALS = {"f32": np.float32, "f64": np.float64}
WIDER = {np.dtype(np.float32): np.float64, np.dtype(np.float64): np.longdouble}


def _error_function(name, x):
    exact = np.frompyfunc(getattr(math, name), 1, 1)(x.astype(np.float64)).astype(x.dtype)
    if x.dtype == np.float64:
        return exact
    inside = (x != 0) & (np.abs(x) < 30)
    with mpmath.workprec(80):
        exact[inside] = [x.dtype.type(str(getattr(mpmath, name)(float(one)))) for one in x[inside]]
    return exact


_IN_NUMPY = "exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh cbrt"
REFERENCES = {name: getattr(np, name) for name in _IN_NUMPY.split()}
REFERENCES |= {name: partial(_error_function, name) for name in ("erf", "erfc")}
REFERENCES["rsqrt"] = lambda x: 1 / np.sqrt(x)


def elementwise(formula, inputs, output, target):
    """Compiles a formula of `a`, `b` and `c`, whose types `inputs` names, to a function of arrays."""
    names = "abc"[: len(inputs)]
    params = "".join(f"{name}_in: {type_}[N], " for name, type_ in zip(names, inputs, strict=True))
    loads = "".join(f"        {name} = {name}_in[i]\n" for name in names)
    source = f"def k({params}out: {output}[N]):\n    for i in range(N):\n{loads}        out[i] = {formula}\n"
    kernel = lanewise.compile(source, target=target, options={"threads": False}).load()

    def run(*arrays):
        out = np.empty(len(arrays[0]), dtype_named(output))
        kernel(*arrays, out)
        return out

    return run


def dtype_named(name):
    from lanewise import interpreter, ir

    return interpreter.dtype_of(ir.TYPES[name])


@np.errstate(all="ignore")
def ulp_errors(found, exact):
    """In units of the last place of `exact`, which is wider. A wrong NaN, infinity or sign is infinitely far."""
    limits = np.finfo(found.dtype)
    beyond = np.ldexp(exact.dtype.type(1), limits.maxexp)
    wanted, got = np.clip(exact, -beyond, beyond), np.clip(found.astype(exact.dtype), -beyond, beyond)
    exponents = np.where(wanted == 0, limits.minexp, np.clip(np.frexp(wanted)[1] - 1, limits.minexp, limits.maxexp - 1))
    errors = np.ldexp(np.abs(got - wanted), limits.nmant - exponents)
    wrong = np.isnan(found) | (np.signbit(found) != np.signbit(exact))
    wrong |= (np.isinf(exact) | (exact == 0)) & (found != exact)
    return np.where(np.isnan(exact), np.where(np.isnan(found), 0, np.inf), np.where(wrong, np.inf, errors))


def edge_values(dtype):
    limits = np.finfo(dtype)
    sizes = [
        0,
        limits.smallest_subnormal,
        limits.tiny,
        limits.eps,
        0.5,
        1 - limits.epsneg,
        1,
        1 + limits.eps,
        1.5,
        2,
        3,
    ]
    sizes += [2.0**limits.nmant + 1, 2.0 ** (limits.nmant + 1), 1e10, limits.max, np.inf, np.nan]
    return np.array(sizes + [-size for size in np.array(sizes, dtype)], dtype)


def random_bits(rng, dtype, count):
    """Every bit pattern is as likely as any other, save that NaNs are quiet."""
    values = rng.integers(0, 256, count * np.dtype(dtype).itemsize, np.uint8).view(dtype)
    with np.errstate(invalid="ignore"):
        return np.where(values != values, dtype(np.nan), values) if values.dtype.kind not in "iu" else values


def unary_inputs(rng, dtype, count):
    """The whole range, each scale at which a routine changes its course, and the neighbours of multiples of pi / 2."""
    limits = np.finfo(dtype)
    spans = [rng.uniform(-end, end, count) for end in (1, 2, 7, 30, 110, 160, 750, 1100, 3e6)]
    multiples = np.round(2 ** rng.uniform(0, 22, count)).astype(np.longdouble) * np.arccos(np.longdouble(0))
    near_one = 1 + rng.normal(size=count) * 2 ** rng.uniform(-limits.nmant, 0, count)
    small = rng.normal(size=count) * 2 ** rng.uniform(-limits.nmant - 3, 0, count)
    subnormal = rng.uniform(-2, 2, count) * limits.tiny
    hardest = [7.729179e28] if dtype == np.float32 else [math.ldexp(6381956970095103, 797), 45.553093477052]
    parts = [edge_values(dtype), random_bits(rng, dtype, 2 * count), *spans, multiples, near_one, -near_one]
    parts += [small, subnormal, hardest]
    return np.concatenate([np.asarray(part, dtype) for part in parts])


@np.errstate(all="ignore")
def power_inputs(rng, dtype, count):
    """Every pair of edge values, and pairs whose results cover the whole range."""
    limits, edges = np.finfo(dtype), edge_values(dtype)
    bases = np.concatenate([np.abs(random_bits(rng, dtype, count)), rng.uniform(0.5, 2, 2 * count).astype(dtype)])
    exponents = rng.uniform(limits.minexp - limits.nmant - 4, limits.maxexp + 2, len(bases)) / np.log2(bases)
    x = [np.repeat(edges, len(edges)), bases, rng.uniform(-9, 9, count)]
    y = [np.tile(edges, len(edges)), exponents, rng.integers(-60, 60, count) / 2]
    return np.concatenate(x).astype(dtype), np.concatenate(y).astype(dtype)


@np.errstate(all="ignore")
def point_inputs(rng, dtype, count):
    """Every pair of edge values, unrelated pairs, and pairs of like size over the whole range."""
    edges, anywhere = edge_values(dtype), random_bits(rng, dtype, count)
    x = [np.repeat(edges, len(edges)), anywhere, anywhere, rng.normal(size=count)]
    y = [np.tile(edges, len(edges)), anywhere[::-1], anywhere * rng.normal(size=count), rng.normal(size=count)]
    return np.concatenate(x).astype(dtype), np.concatenate(y).astype(dtype)


BINARY_INPUTS = {"pow": power_inputs, "atan2": point_inputs, "hypot": point_inputs}
