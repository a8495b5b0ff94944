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


def layer_norm(x, gain, bias, R, C):
    centred = func((i, j), x[i, j] - summed(j, x[over(C), j])[j] / C)
    c = over(C)
    scale = func(j, 1 / hl.sqrt(summed(j, centred[c, j] * centred[c, j])[j] / C + hl.f32(1e-5)))
    return func((i, j), centred[i, j] * scale[j] * gain[i] + bias[i])


def rope(x, cosine, sine, T, H, D):
    even, odd, c, s = x[i // 2 * 2, j, k], x[i // 2 * 2 + 1, j, k], cosine[i // 2, k], sine[i // 2, k]
    return func((i, j, k), hl.select(i % 2 == 0, even * c - odd * s, even * s + odd * c))


def int8_dot(rows, query, R, K):
    n = over(K)
    return summed(i, hl.cast(hl.Int(32), rows[n, i]) * query[n])


def blur(image, R, C):
    wide = func((i, j), hl.cast(hl.UInt(16), image[i, j]))
    across = func((i, j), wide[i, j] + 2 * wide[i + 1, j] + wide[i + 2, j])
    return func((i, j), hl.cast(hl.UInt(8), (across[i, j] + 2 * across[i, j + 1] + across[i, j + 2] + 8) >> 4))


def nbody(position, mass, N):
    n = over(N)
    dx, dy, dz = apart = [position[n, axis] - position[i, axis] for axis in range(3)]
    squared = dx * dx + dy * dy + dz * dz + hl.f32(0.01)
    pull = mass[n] / (squared * hl.sqrt(squared))
    total = func(i, (hl.f32(0),) * 3)
    total[i] = tuple(total[i][axis] + apart[axis] * pull for axis in range(3))
    return func((i, j), hl.mux(j, [hl.Expr(total[i][axis]) for axis in range(3)]))


def attention_row(query, keys, values, H, T, D):
    d, t = over(D), over(T)
    scores = func((i, j), summed((i, j), query[d, j] * keys[d, i, j])[i, j] * hl.f32(D**-0.5))
    return summed((i, j), softmax(scores, H, T)[t, j] * values[i, t, j])
