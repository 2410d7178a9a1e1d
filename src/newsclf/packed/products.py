"""Matrix products, in bfloat16 where that is faster and training can bear it."""

import torch
from torch import Tensor
from torch.nn import functional


def rounded_count(rows: int, dtype: torch.dtype) -> int:
    """A bfloat16 product compiles a routine for each new shape, so zero rows bring the shapes down to a few."""
    step = 1 if dtype == torch.float32 else max(64, 1 << max(0, rows.bit_length() - 5))
    return rows + -rows % step


def rounded_length(length: int) -> int:
    """The same for the padded length of a batch of texts."""
    return max(1, length) + -max(1, length) % max(4, 1 << max(0, length.bit_length() - 4))


def rounded_rows(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    spare = rounded_count(len(matrix), dtype) - len(matrix)
    return functional.pad(matrix.to(dtype), (0, 0, 0, spare)) if spare else matrix.to(dtype)


def project(vectors: Tensor, weight: Tensor, dtype: torch.dtype) -> Tensor:
    """`vectors @ weight.T` in `dtype`, perhaps with spare rows at the end."""
    return functional.linear(rounded_rows(vectors, dtype), weight.to(dtype))


def outer_sum(left: Tensor, right: Tensor, dtype: torch.dtype) -> Tensor:
    """`left.T @ right`."""
    return (rounded_rows(left, dtype).T @ rounded_rows(right, dtype)).float()
