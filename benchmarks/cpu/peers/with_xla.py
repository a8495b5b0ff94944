"""XLA, through jax.jit."""

import jax
import jax.numpy as jnp

from benchmarks.cpu.problem import Prepared, Problem, as_outputs

jax.config.update("jax_cpu_enable_async_dispatch", False)


def prepare(problem: Problem) -> Prepared | None:
    if problem.name not in globals():
        return None
    inputs = [jnp.array(x) for x in problem.inputs]
    compiled = jax.jit(globals()[problem.name]).lower(*inputs).compile()

    def run():
        outputs = as_outputs(compiled(*inputs))
        outputs[0].block_until_ready()
        return outputs

    return Prepared(run, run)


def saxpy(a, x, y):
    return a * x + y


def bias_gelu(x, bias):
    v = x + bias
    return 0.5 * v * (1 + jax.lax.erf(v * 0.7071067811865476))


def polar(r, t):
    return r * jnp.cos(t), r * jnp.sin(t)


def black_scholes(spot, strike, years):
    def cdf(v):
        return 0.5 + 0.5 * jax.lax.erf(v * 0.7071067811865476)

    spread = 0.3 * jnp.sqrt(years)
    d = (jnp.log(spot / strike) + 0.065 * years) / spread
    return spot * cdf(d) - strike * jnp.exp(-0.02 * years) * cdf(d - spread)


dot, matmul, transposed, softmax = jnp.dot, jnp.matmul, jnp.transpose, jax.nn.softmax


def column_sum(x):
    return x.sum(axis=0)


def argmax(x):
    return x.argmax(axis=1)


def rms_norm(x, weight):
    wide = x.astype(jnp.float32)
    scale = jax.lax.rsqrt(jnp.mean(wide * wide, axis=1, keepdims=True) + 1e-6)
    return (wide * scale * weight.astype(jnp.float32)).astype(x.dtype)


def jacobi(x):
    return 0.2 * (x[1:-1, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:] + x[:-2, 1:-1] + x[2:, 1:-1])
