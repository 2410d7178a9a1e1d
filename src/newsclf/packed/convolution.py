"""Autograd for the convolution kernels."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from newsclf.kernels import convolution
from newsclf.kernels.simd import padded
from newsclf.packed.products import rounded_count

# With this many rows a segment, following the winning windows is cheaper than two dense products.
SPARSE_ROWS_PER_SEGMENT = 6


def conv_relu_max(
    vectors: Tensor, scale: Tensor | None, index: Tensor, segments: np.ndarray, conv: nn.Conv1d, dtype: torch.dtype
) -> Tensor:
    """[segment, filter]: the convolution of `(vectors * scale)[index]`, through ReLU, pooled over each segment."""
    weight, channels = conv.weight, torch.arange(conv.in_channels)
    if scale is not None:  # channels that dropout removed are left out of every product
        channels = scale.nonzero()[:, 0]
        weight = weight.index_select(1, channels) * scale[channels, None]
    spare_filters, spare_channels = padded(len(weight)) - len(weight), padded(len(channels) or 1) - len(channels)
    weight = functional.pad(weight, (0, 0, 0, spare_channels, 0, spare_filters))
    maxima = _WindowMax.apply(vectors, weight, channels.int().numpy(), index.numpy(), segments, dtype)
    return (maxima[:, : conv.out_channels] + conv.bias).relu()


def _array(tensor: Tensor) -> np.ndarray:
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).contiguous().numpy()


class _WindowMax(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        vectors: Tensor,
        weight: Tensor,
        channels: np.ndarray,
        index: np.ndarray,
        segments: np.ndarray,
        dtype: torch.dtype,
    ) -> Tensor:
        filters, size, width = weight.shape
        taken = torch.empty(rounded_count(len(vectors), dtype), size, dtype=dtype)
        convolution.take_channels(_array(vectors.detach()), channels, _array(taken))
        taps = weight.permute(2, 0, 1).to(dtype, memory_format=torch.contiguous_format)
        table = functional.linear(taken, taps.flatten(0, 1)).view(-1, width, filters)
        maxima, winners = convolution.pool_windows(_array(table), index, segments)
        ctx.kept = vectors.shape, taken, taps, channels, index, segments, winners
        return torch.from_numpy(maxima)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (row_count, size), taken, taps, channels, index, segments, winners = ctx.kept
        width, filters, _ = taps.shape
        rows = convolution.winning_rows(_array(gradient), winners, index, segments, width)
        by_filter, d_taken, d_weight = _array(gradient.T), None, None
        if row_count >= SPARSE_ROWS_PER_SEGMENT * len(segments):
            if ctx.needs_input_grad[1]:
                d_weight = torch.from_numpy(convolution.filter_gradient(by_filter, rows, _array(taken))).transpose(1, 2)
            if ctx.needs_input_grad[0]:
                d_taken = convolution.vector_gradient(by_filter, rows, _array(taps.flatten(0, 1)), row_count)
        else:
            d_table = torch.zeros(len(taken), width, filters)
            convolution.table_gradient(by_filter, rows, d_table.numpy())
            d_table = d_table.flatten(1).to(taps.dtype)
            if ctx.needs_input_grad[1]:
                d_weight = (d_table.T @ taken).float().view(width, filters, -1).permute(1, 2, 0)
            if ctx.needs_input_grad[0]:
                d_taken = (d_table @ taps.flatten(0, 1))[:row_count].float().numpy()
        d_vectors = None if d_taken is None else torch.from_numpy(convolution.put_channels(d_taken, channels, size))
        return d_vectors, d_weight, *[None] * 4
