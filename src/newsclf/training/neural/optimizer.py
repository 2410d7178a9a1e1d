"""AdamW for dense layers, and for embedding tables an update that touches only the rows that a batch used."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import TrainerCallback

from newsclf.kernels.rows import update_rows
from newsclf.packed.sequences import use_torch_thread_count

LEAST_HEAD_RATE = 1e-3


class RowwiseAdam(torch.optim.AdamW):
    """AdamW, but embedding tables get row-wise RMSprop with Adam's bias correction (Kingma and Ba, 2015).

    A row moves by -rate * g / sqrt(v / (1 - beta2^t)), where v is the running mean of mean(g^2) over the t steps that
    used the row. That keeps two numbers a row instead of two tables, and v does not decay while a rare word is absent.
    """

    def __init__(self, model: nn.Module, table_rate: float, head: Sequence[Tensor] = (), **dense: Any) -> None:
        """The weights in `head` are new layers on a pretrained encoder, so they get a higher learning rate."""
        tables = [module.weight for module in model.modules() if isinstance(module, nn.Embedding)]
        others = [weight for weight in model.parameters() if all(weight is not apart for apart in (*tables, *head))]
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in others if weight.dim() > 1]},
            {"params": [weight for weight in others if weight.dim() == 1], "weight_decay": 0.0},
            {"params": head, "lr": max(LEAST_HEAD_RATE, dense["lr"])},
            {"params": [table for table in tables if table.requires_grad], "lr": table_rate},
        ]
        super().__init__(groups, fused=True, **dense)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        group = self.param_groups[-1]
        for table in group["params"]:
            state = self.state[table]
            if not state:  # torch expects a `step` in every state that it loads
                state.update(step=torch.zeros(()), averages=table.new_zeros(len(table), 2))
            gradient, table.grad = table.grad, None
            if gradient is None:
                continue
            update = _update_on_cpu if table.is_cpu else update_rows_in_torch
            update(table, state["averages"], *rows_of(gradient), group["lr"], group["betas"][1])
        super().step()


class DenseGradients(TrainerCallback):
    """For an optimiser named by `training.optim`, which cannot take sparse gradients."""

    def on_pre_optimizer_step(self, *_: Any, model: nn.Module, **__: Any) -> None:
        for weight in model.parameters():
            weight.grad = None if weight.grad is None else weight.grad.to_dense()


def rows_of(gradient: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct rows that have a gradient, and that gradient."""
    if not gradient.is_sparse:
        gradient = gradient.to_sparse(1)
    elif not (gradient._indices()[0].diff() > 0).all():  # one batch's rows come sorted; only sums of batches repeat
        gradient = gradient.coalesce()
    return gradient._indices()[0], gradient._values()


def update_rows_in_torch(
    table: Tensor, averages: Tensor, rows: Tensor, gradient: Tensor, rate: float, decay: float
) -> None:
    """`averages` holds each row's v and its bias correction, 1 - beta2^t, which is the running mean of 1."""
    squares = gradient.square().mean(1)
    moved = averages[rows].lerp(torch.stack([squares, torch.ones_like(squares)], 1), 1 - decay)
    averages[rows] = moved = torch.where(squares[:, None] > 0, moved, averages[rows])
    scale = rate / ((moved[:, 0] / moved[:, 1].clamp(min=1e-12)).sqrt() + 1e-8)
    table.index_add_(0, rows, gradient * -scale[:, None])


def _update_on_cpu(table: Tensor, averages: Tensor, rows: Tensor, gradient: Tensor, rate: float, decay: float) -> None:
    use_torch_thread_count()
    update_rows(table.detach().numpy(), averages.numpy(), rows.numpy(), gradient.contiguous().numpy(), rate, decay)
