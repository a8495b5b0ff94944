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


def layer_norm(x, gain, bias):
    return jax.nn.standardize(x, epsilon=1e-5) * gain + bias


def rope(x, cosine, sine):
    even, odd, cosine, sine = x[..., 0::2], x[..., 1::2], cosine[:, None], sine[:, None]
    return jnp.stack([even * cosine - odd * sine, even * sine + odd * cosine], axis=-1).reshape(x.shape)


def int8_dot(rows, query):
    return jnp.dot(rows, query, preferred_element_type=jnp.int32)


def blur(image):
    wide = image.astype(jnp.uint16)
    across = wide[:, :-2] + 2 * wide[:, 1:-1] + wide[:, 2:]
    return ((across[:-2] + 2 * across[1:-1] + across[2:] + 8) >> 4).astype(jnp.uint8)


def nbody(position, mass):
    dx, dy, dz = (axis[None, :] - axis[:, None] for axis in position)
    pull = mass * jax.lax.rsqrt(dx * dx + dy * dy + dz * dz + 0.01) ** 3
    return jnp.stack([(apart * pull).sum(axis=1) for apart in (dx, dy, dz)])


def attention_row(query, keys, values):
    weights = jax.nn.softmax(jnp.einsum("hd,htd->ht", query, keys) * query.shape[1] ** -0.5)
    return jnp.einsum("ht,htd->hd", weights, values)
