"""Autograd for the convolution kernels."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from newsclf.kernels import convolution
from newsclf.kernels.simd import padded
from newsclf.tuned.products import outer_sum, project

# With this many rows a segment, following the winning windows is cheaper than two dense products.
SPARSE_ROWS_PER_SEGMENT = 6


def conv_relu_max(vectors: Tensor, index: Tensor, segments: np.ndarray, conv: nn.Conv1d, dtype: torch.dtype) -> Tensor:
    """[segment, filter]: the convolution of `vectors[index]`, through ReLU, pooled over each segment."""
    spare_filters = padded(conv.out_channels) - conv.out_channels
    spare_channels = padded(conv.in_channels) - conv.in_channels
    weight = functional.pad(conv.weight, (0, 0, 0, spare_channels, 0, spare_filters))
    maxima = _WindowMax.apply(vectors, weight, index.numpy(), segments, dtype)
    return (maxima[:, : conv.out_channels] + conv.bias).relu()


def _array(tensor: Tensor) -> np.ndarray:
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).contiguous().numpy()


class _WindowMax(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, vectors: Tensor, weight: Tensor, index: np.ndarray, segments: np.ndarray, dtype: torch.dtype
    ) -> Tensor:
        filters, channels, width = weight.shape
        ctx.vector_shape, ctx.dtype = vectors.shape, dtype
        vectors = functional.pad(vectors.to(dtype), (0, channels - vectors.shape[1]))
        weight = weight.to(dtype)
        table = project(vectors, weight.permute(2, 0, 1).flatten(0, 1), dtype).view(-1, width, filters)
        maxima, winners = convolution.pool_windows(_array(table), index, segments)
        ctx.kept = vectors, weight, index, segments, winners
        return torch.from_numpy(maxima)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        vectors, weight, index, segments, winners = ctx.kept
        (row_count, size), (filters, _, width) = ctx.vector_shape, weight.shape
        rows = convolution.winning_rows(_array(gradient), winners, index, segments, width)
        by_filter = _array(gradient.T)
        d_vectors = None
        if row_count >= SPARSE_ROWS_PER_SEGMENT * len(segments):
            d_weight = torch.from_numpy(convolution.filter_gradient(by_filter, rows, _array(vectors))).transpose(1, 2)
            if ctx.needs_input_grad[0]:
                taps = _array(weight.transpose(1, 2).flatten(0, 1))
                d_vectors = torch.from_numpy(convolution.vector_gradient(by_filter, rows, taps, row_count))[:, :size]
        else:
            d_table = torch.zeros(row_count, width, filters)
            convolution.table_gradient(by_filter, rows, d_table.numpy())
            d_table = d_table.flatten(1).to(ctx.dtype)
            d_weight = outer_sum(d_table, vectors, ctx.dtype).view(width, filters, -1).permute(1, 2, 0)
            if ctx.needs_input_grad[0]:
                d_vectors = project(d_table, weight.permute(1, 2, 0).flatten(1), ctx.dtype)[:row_count, :size].float()
        return d_vectors, d_weight, None, None, None
