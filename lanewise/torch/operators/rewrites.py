"""Decompositions of our own, for operators that PyTorch keeps whole."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn import functional

from lanewise.torch.operators.table import aten


def _convolution(
    x: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Any:
    """A transposed convolution is a plain one with a set of filters for each phase of the stride, then interleaved.

    So it multiplies none of the zeros that spreading out the input would add.
    """
    rank, (channels, filters, *window) = x.ndim - 2, weight.shape
    if not transposed or any(each != 1 for each in dilation) or not all(type(each) is int for each in weight.shape):
        return NotImplemented
    stride, padding, extra = (
        [each[at % len(each)] for at in range(rank)] for each in (stride, padding, output_padding)
    )
    taps = [-(-size // step) for size, step in zip(window, stride, strict=True)]
    phased = aten.constant_pad_nd(
        weight, [n for at in range(rank)[::-1] for n in (0, taps[at] * stride[at] - window[at])]
    )
    phased = phased.reshape(
        groups, channels // groups, filters, *(n for pair in zip(taps, stride, strict=True) for n in pair)
    )
    phased = phased.permute(0, *range(4, 3 + 2 * rank, 2), 2, 1, *range(3, 3 + 2 * rank, 2)).flip(list(range(-rank, 0)))
    phased = phased.reshape(-1, channels // groups, *taps)
    y = aten.convolution(x, phased, None, [1] * rank, [n - 1 for n in taps], [1] * rank, False, [0] * rank, groups)
    image = y.shape[2:]
    y = y.reshape(len(x), groups, *stride, filters, *image)
    y = y.permute(0, 1, 2 + rank, *(axis for at in range(rank) for axis in (3 + rank + at, 2 + at)))
    y = y.reshape(len(x), groups * filters, *(n * step for n, step in zip(image, stride, strict=True)))
    ends = [(-padding[at], window[at] - taps[at] * stride[at] - padding[at] + extra[at]) for at in range(rank)]
    y = aten.constant_pad_nd(y, [n for pair in ends[::-1] for n in pair])
    y = y if bias is None else y + bias.reshape(-1, *[1] * rank)
    return y.contiguous(memory_format=_format(x, weight))


def _format(*operands: torch.Tensor) -> torch.memory_format:
    """PyTorch gives the channels last if either operand has them so."""
    formats = {torch._prims_common.suggest_memory_format(each) for each in operands}
    return next(iter(formats - {torch.contiguous_format}), torch.contiguous_format)


def _attended(q: Any, k: Any, v: Any, heads: int, mask: Any, mask_type: int | None) -> Any:
    """The fused operators take any mask as bools that hide a key. One of type 1 has a row for each sequence."""
    if mask is not None:
        mask = (mask[:, None, None] if mask_type == 1 and mask.ndim == 2 else mask) == 0
    q, k, v = (each.unflatten(-1, (heads, -1)).transpose(1, 2) for each in (q, k, v))
    return functional.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)


def _multi_head_attention(
    query: Any,
    key: Any,
    value: Any,
    width: int,
    heads: int,
    in_weight: Any,
    in_bias: Any,
    out_weight: Any,
    out_bias: Any,
    mask: Any = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> Any:
    if need_weights or query.is_nested:
        return NotImplemented
    q, k, v = map(functional.linear, (query, key, value), in_weight.chunk(3), in_bias.chunk(3))
    return functional.linear(_attended(q, k, v, heads, mask, mask_type), out_weight, out_bias), query.new_empty(0)


def _encoder_layer(x: Any, width: int, heads: int, *rest: Any, mask: Any = None, mask_type: int | None = None) -> Any:
    """What `nn.TransformerEncoderLayer` calls for inference."""
    if x.is_nested:
        return NotImplemented
    in_weight, in_bias, out_weight, out_bias, is_gelu, is_norm_first, eps, *weights = rest
    mask, mask_type = weights[8:] + [mask, mask_type][len(weights[8:]) :]  # given by position, or by name

    def attention(x: Any) -> Any:
        q, k, v = functional.linear(x, in_weight, in_bias).chunk(3, -1)
        return functional.linear(_attended(q, k, v, heads, mask, mask_type), out_weight, out_bias)

    def feed_forward(x: Any) -> Any:
        hidden = functional.linear(x, *weights[4:6])
        return functional.linear(functional.gelu(hidden) if is_gelu else hidden.relu(), *weights[6:8])

    for block, norm in ((attention, weights[0:2]), (feed_forward, weights[2:4])):
        if is_norm_first:
            x = x + block(functional.layer_norm(x, [width], *norm, eps))
        else:
            x = functional.layer_norm(x + block(x), [width], *norm, eps)
    return x


REWRITES: dict[Any, Callable[..., Any]] = {
    aten.convolution.default: _convolution,
    aten._native_multi_head_attention.default: _multi_head_attention,
    aten._transformer_encoder_layer_fwd.default: _encoder_layer,
}
