"""Seeded functions of tensors. Each step is tried in eager PyTorch as it is drawn, and kept if it runs."""

import math
import random

import torch
import torch.nn.functional as F

_EXTENTS = [1, 2, 3, 4, 6, 8, 12, 17, 35]
_LARGEST = 20_000


def _axis(rng, x):
    return rng.randrange(-x.ndim, x.ndim)


def _pointwise(rng, x, weight):
    unary = [torch.tanh, torch.relu, torch.sigmoid, F.gelu, F.silu, torch.neg, torch.abs, torch.sin, torch.clone]
    function = rng.choice([*unary, lambda a: a * 0.5 + 1, lambda a: a.clamp(-1, 1), lambda a: a.contiguous()])
    return lambda x, y, w: function(x)


def _binary(rng, x, weight):
    function = rng.choice([torch.add, torch.sub, torch.mul, torch.maximum, lambda a, b: torch.where(a > b, a, b)])
    if rng.random() < 0.3:
        at = weight(*(rng.choice([1, extent]) for extent in x.shape[rng.randrange(x.ndim) :]))
        return lambda x, y, w: function(x, w[at].tanh())
    return lambda x, y, w: function(x, y)


def _view(rng, x, weight):
    a, b, order = _axis(rng, x), _axis(rng, x), rng.sample(range(x.ndim), x.ndim)
    start, stop, step, factor = rng.randrange(-3, 3), rng.choice([None, -1, 5]), rng.choice([1, 2]), rng.choice([2, 3])
    return rng.choice(
        [
            lambda x, y, w: x.permute(order),
            lambda x, y, w: x.flatten(min(a, b), max(a, b)),
            lambda x, y, w: x.unflatten(a, (factor, -1)),
            lambda x, y, w: x.reshape(-1, factor),
            lambda x, y, w: x.reshape(y.shape),
            lambda x, y, w: x.transpose(a, -1)[..., start:stop:step],
            lambda x, y, w: x.select(a, start),
            lambda x, y, w: x.unsqueeze(a),
            lambda x, y, w: x.expand(factor, *x.shape),
            lambda x, y, w: x.flip(a),
            lambda x, y, w: x.chunk(2, a)[-1],
            lambda x, y, w: x.diagonal(start, a, b),
        ]
    )


def _reduction(rng, x, weight):
    a, b, keeps = _axis(rng, x), _axis(rng, x), rng.random() < 0.5
    return rng.choice(
        [
            lambda x, y, w: x.sum(a, keeps),
            lambda x, y, w: x - x.mean((a, b), True),
            lambda x, y, w: x.amax(a, keeps),
            lambda x, y, w: x.var(a, correction=0, keepdim=keeps),
            lambda x, y, w: x.softmax(a),
            lambda x, y, w: x.log_softmax(a),
            lambda x, y, w: x.cumsum(a),
            lambda x, y, w: x.gather(a, x.argmax(a, True)),
            lambda x, y, w: F.layer_norm(x, x.shape[a:], eps=0.1),
            lambda x, y, w: F.group_norm(x, 2, eps=0.1),
        ]
    )


def _movement(rng, x, weight):
    a, pads = _axis(rng, x), [rng.randrange(-1, 3) for _ in range(rng.choice([2, 4]))]

    def rows(x):
        return torch.arange(3) * 5 % x.shape[a]

    def overwritten(x, y, w):
        result = x.clone()
        result.transpose(a, 0)[1::2] *= 2
        return result

    return rng.choice(
        [
            lambda x, y, w: torch.cat([x, y, x.sin()], a),
            lambda x, y, w: F.pad(x, pads, value=0.5),
            lambda x, y, w: F.pad(x, pads, mode="reflect"),
            lambda x, y, w: x.index_select(a, rows(x)),
            lambda x, y, w: x.index_add(a, rows(x), x.index_select(a, rows(x))),
            lambda x, y, w: x.roll(2, a),
            lambda x, y, w: x.tril(),
            lambda x, y, w: x.sort(a).values,
            lambda x, y, w: F.interpolate(x, scale_factor=2),
            lambda x, y, w: F.interpolate(x, scale_factor=1.5, mode="bilinear"),
            overwritten,
        ]
    )


def _product(rng, x, weight):
    columns, is_causal = rng.choice([3, 8, 40, 64, 70]), rng.random() < 0.5
    if rng.random() < 0.6:
        matrix, bias = weight(columns, x.shape[-1]), weight(columns)
        return lambda x, y, w: F.linear(x, w[matrix], w[bias])
    return rng.choice(
        [lambda x, y, w: x @ y.mT, lambda x, y, w: F.scaled_dot_product_attention(x, y, y.sin(), is_causal=is_causal)]
    )


def _window(rng, x, weight):
    rank, size, stride, padding = x.ndim - 2, rng.choice([1, 2, 3]), rng.choice([1, 1, 2]), rng.choice([0, 1])
    if rng.random() < 0.3:
        pool = getattr(F, f"{rng.choice(['max', 'avg'])}_pool{rank}d")
        return lambda x, y, w: pool(x, size, stride, padding)
    groups, dilation = rng.choice([1, 1, 2, x.shape[1]]), rng.choice([1, 1, 2])
    if rng.random() < 0.2:
        at = weight(x.shape[1], rng.choice([1, 9]), *[size] * rank)
        function = getattr(F, f"conv_transpose{rank}d")
        return lambda x, y, w: function(x, w[at], None, stride, padding, stride - 1, groups, dilation)
    at, function = (
        weight(groups * rng.choice([1, 2, 9]), x.shape[1] // groups, *[size] * rank),
        getattr(F, f"conv{rank}d"),
    )
    return lambda x, y, w: function(x, w[at], None, stride, padding, dilation, groups)


_DRAWS = [_pointwise, _binary, _binary, _view, _view, _reduction, _movement, _product, _window]


def random_graph(seed):
    """A function of an input and some weights, and those. It is in f64, so that rounding hides no fault."""
    rng, generator = random.Random(seed), torch.Generator().manual_seed(seed)
    shape = [rng.choice(_EXTENTS[: 7 if axis < 2 else None]) for axis in range(rng.choice([2, 3, 4, 4]))]
    order = rng.sample(range(len(shape)), len(shape)) if rng.random() < 0.3 else range(len(shape))
    values, steps, weights = [torch.randn(shape, generator=generator, dtype=torch.float64).permute(*order)], [], []

    def weight(*shape):
        weights.append(torch.randn(shape, generator=generator, dtype=torch.float64) / math.prod(shape[1:]) ** 0.5)
        return len(weights) - 1

    length = rng.randrange(3, 12)
    while len(steps) < length:
        first, second, count = max(rng.choices(range(len(values)), k=3)), rng.randrange(len(values)), len(weights)
        try:
            step = rng.choice(_DRAWS)(rng, values[first], weight)
            value = step(values[first], values[second], weights)
        except (RuntimeError, ValueError, IndexError, AttributeError, ZeroDivisionError):
            value = None
        if value is None or not 0 < value.numel() < _LARGEST or not value.isfinite().all():
            del weights[count:]
            continue
        steps.append((step, first, second))
        values.append(value)
    kept = sorted({len(steps), *rng.choices(range(len(values)), k=rng.randrange(3))})

    def function(x, *weights):
        values = [x]
        for step, first, second in steps:
            values.append(step(values[first], values[second], weights))
        return [values[at] for at in kept]

    return function, [values[0], *weights]
