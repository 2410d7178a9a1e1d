"""Autograd for the GRU and LSTM kernels."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from newsclf.kernels import recurrence
from newsclf.kernels.simd import padded
from newsclf.packed.products import outer_sum, project


def recurrent_states(
    vectors: Tensor, index: Tensor, offsets: np.ndarray, layer: nn.GRU | nn.LSTM, reverse: bool, dtype: torch.dtype
) -> Tensor:
    """[position, unit]: a one-way layer's states over `vectors[index]`."""
    units = layer.hidden_size
    spare = padded(units) - units  # units with zero weights stay at zero

    def widened(parameter: Tensor) -> Tensor:
        gates = parameter.view(len(parameter) // units, units, -1)
        return functional.pad(gates, (0, 0, 0, spare)).flatten(0, 1)

    input_weight, hidden_weight, input_bias, hidden_bias = (widened(weight) for weight in layer.parameters())
    inputs = project(vectors, input_weight, dtype).float() + input_bias[:, 0]
    hidden_weight = functional.pad(hidden_weight, (0, spare))
    groups = _groups(offsets, reverse)
    states = _Recurrence.apply(inputs, hidden_weight, hidden_bias[:, 0], index, groups, -1 if reverse else 1, dtype)
    return states[:, :units]


def _groups(offsets: np.ndarray, reverse: bool) -> np.ndarray:
    sequences = np.stack([offsets[1:] - 1 if reverse else offsets[:-1], np.diff(offsets)], 1)
    sequences = sequences[np.argsort(-sequences[:, 1], kind="stable")]
    groups = np.pad(sequences, ((0, -len(sequences) % recurrence.GROUP), (0, 0))).reshape(-1, recurrence.GROUP, 2)
    threads = numba.get_num_threads()  # each thread takes a run of groups, so deal the long ones out evenly
    return groups[np.argsort(np.arange(len(groups)) % threads, kind="stable")]


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        inputs: Tensor,
        weight: Tensor,
        bias: Tensor,
        index: Tensor,
        groups: np.ndarray,
        direction: int,
        dtype: torch.dtype,
    ) -> Tensor:
        weights = weight.detach().T.contiguous().numpy()
        states, previous, saved = recurrence.run_forward(
            inputs.detach().numpy(), index.numpy(), groups, direction, weights, bias.detach().contiguous().numpy()
        )
        ctx.kept = inputs.shape, weight.detach().contiguous(), index, groups, direction, dtype, previous, saved
        return torch.from_numpy(states)

    @staticmethod
    def backward(ctx: Any, d_states: Tensor) -> tuple[Tensor | None, ...]:
        shape, weight, index, groups, direction, dtype, previous, saved = ctx.kept
        gradients = recurrence.run_backward(d_states.contiguous().numpy(), saved, groups, direction, weight.numpy())
        d_given, d_hidden = map(torch.from_numpy, gradients)
        d_inputs = torch.zeros(shape).index_add_(0, index, d_given)
        return d_inputs, outer_sum(d_hidden, torch.from_numpy(previous), dtype), d_hidden.sum(0), *[None] * 4
