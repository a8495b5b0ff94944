"""Halide, scheduled by Adams2019. Its axes run innermost first. Its Python bindings have no bf16."""

import os
from functools import partial
from pathlib import Path

import halide as hl

from benchmarks.cpu.problem import Prepared, Problem, as_outputs

hl.load_plugin(str(next(Path(hl.__file__).parent.rglob("libautoschedule_adams2019.*"))))
i, j, k = hl.Var("i"), hl.Var("j"), hl.Var("k")


def prepare(problem: Problem) -> Prepared | None:
    if problem.name not in globals():
        return None
    outputs = problem.new_outputs()
    inputs = [hl.Buffer(x) for x in problem.inputs if x.ndim]
    params = [hl.ImageParam(buffer.type(), buffer.dimensions()) for buffer in inputs]
    scalars = [hl.f32(float(x)) for x in problem.inputs if not x.ndim]
    funcs = as_outputs(globals()[problem.name](*scalars, *params, **problem.sizes))
    for node, array in zip([*params, *funcs], [*problem.inputs[len(scalars) :], *outputs], strict=True):
        node.set_estimates([(0, extent) for extent in reversed(array.shape)])
    pipeline, target = hl.Pipeline(funcs), hl.get_host_target()
    parallelism = {"parallelism": str(len(os.sched_getaffinity(0)))}
    pipeline.apply_autoscheduler(target, hl.AutoschedulerParams("Adams2019", parallelism))
    compiled = pipeline.compile_to_callable(params, target)
    return problem.in_place(partial(compiled, *inputs, *map(hl.Buffer, outputs)), outputs)


def func(axes, value):
    result = hl.Func()
    result[axes] = value
    return result


def summed(axes, term):
    result = func(axes, hl.cast(term.type(), 0))
    result[axes] += term
    return result


def highest(axes, term):
    result = func(axes, hl.Float(32).min())
    result[axes] = hl.max(result[axes], term)
    return result


def over(extent):
    return hl.RDom([(0, extent)]).x


def cdf(v):
    return 0.5 + 0.5 * hl.erf(v * hl.f32(0.7071067811865476))


def saxpy(a, x, y, N):
    return func(i, a * x[i] + y[i])


def bias_gelu(x, bias, R, C):
    v = x[i, j] + bias[i]
    return func((i, j), v * cdf(v))


def polar(r, t, N):
    return func(i, r[i] * hl.cos(t[i])), func(i, r[i] * hl.sin(t[i]))


def black_scholes(spot, strike, years, N):
    spread = hl.f32(0.3) * hl.sqrt(years[i])
    d = (hl.log(spot[i] / strike[i]) + hl.f32(0.065) * years[i]) / spread
    return func(i, spot[i] * cdf(d) - strike[i] * hl.exp(hl.f32(-0.02) * years[i]) * cdf(d - spread))


def dot(x, y, N):
    n = over(N)
    return summed(i, x[n] * y[n])


def column_sum(x, R, C):
    return summed(i, x[i, over(R)])


def argmax(x, R, C):
    c = over(C)
    best = func(i, (hl.Float(32).min(), 0))
    higher = x[c, i] > best[i][0]
    best[i] = (hl.select(higher, x[c, i], best[i][0]), hl.select(higher, c, best[i][1]))
    return func(i, hl.cast(hl.Int(64), best[i][1]))


def softmax(x, R, C):
    weight = func((i, j), hl.exp(x[i, j] - highest(j, x[over(C), j])[j]))
    scale = func(j, 1 / summed(j, hl.Expr(weight[over(C), j]))[j])
    return func((i, j), weight[i, j] * scale[j])


def transposed(x, R, C):
    return func((i, j), x[j, i])


def jacobi(x, R, C):
    return func((i, j), hl.f32(0.2) * (x[i + 1, j + 1] + x[i, j + 1] + x[i + 2, j + 1] + x[i + 1, j] + x[i + 1, j + 2]))


def matmul(a, b, M, K, N):
    n = over(K)
    return func((i, j), summed((i, j), a[n, j] * b[i, n])[i, j])
