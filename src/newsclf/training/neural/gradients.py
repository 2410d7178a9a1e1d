"""Averaging gradients over the processes of a run, without making an embedding table's sparse gradient dense."""

import torch
from torch import Tensor, distributed, nn


def average_gradients(model: nn.Module) -> None:
    """One all-reduce carries the dense gradients, and of each table the rows that any process used."""
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights]
    rows, parts = zip(*(_used_rows(each) if each.is_sparse else (None, each) for each in gradients), strict=True)
    total = torch.cat([part.reshape(-1) for part in parts]).div_(distributed.get_world_size())
    distributed.all_reduce(total)
    for weight, used, mean in zip(weights, rows, total.split([part.numel() for part in parts]), strict=True):
        if used is None:
            weight.grad = mean.view_as(weight)
        else:
            values = mean.view(len(used), weight.shape[1])
            weight.grad = torch.sparse_coo_tensor(used[None], values, weight.shape, check_invariants=False)


def _used_rows(gradient: Tensor) -> tuple[Tensor, Tensor]:
    """The rows that have a gradient in any process, and this process's gradient for them."""
    own, values = gradient._indices()[0], gradient._values()
    used = torch.zeros(len(gradient), dtype=torch.uint8, device=gradient.device).index_fill_(0, own, 1)
    distributed.all_reduce(used, distributed.ReduceOp.MAX)
    rows = used.nonzero()[:, 0]
    return rows, values.new_zeros(len(rows), values.shape[1]).index_add_(0, torch.searchsorted(rows, own), values)
