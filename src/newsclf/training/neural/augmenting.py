"""How a network's training batches are varied, so that it learns more than the rows themselves."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from newsclf.models.modeling import row_losses
from newsclf.models.parts import UNKNOWN_ID, Network
from newsclf.training.neural.batches import Batch
from newsclf.training.neural.optimizer import rows_of


def cropped(batch: Batch, size: int) -> Batch:
    """A random stretch of each text that is longer than `size`. Its start and its end get more than their share."""
    starts, lengths = batch["offsets"][:-1], batch["offsets"].diff()
    if lengths.max() <= size:
        return batch
    skipped = (torch.rand(len(lengths), device=lengths.device) * (lengths + size / 2) - size * 0.75).long()
    starts, lengths = starts + skipped.clamp(min=0).minimum((lengths - size).clamp(min=0)), lengths.clamp(max=size)
    offsets = nn.functional.pad(lengths.cumsum(0), (1, 0))
    positions = (starts - offsets[:-1]).repeat_interleave(lengths) + torch.arange(
        int(offsets[-1]), device=lengths.device
    )
    return batch | {"ids": batch["ids"][positions], "offsets": offsets}


def with_words_dropped(batch: Batch, share: float) -> Batch:
    ids = batch["ids"]
    return batch | {"ids": ids.masked_fill(torch.rand(ids.shape, device=ids.device) < share, UNKNOWN_ID)}


def with_words_left_out(batch: Batch, share: float) -> Batch:
    """For a transformer, which then has less to read. The tokens that open and close each text stay."""
    ids, offsets = batch["ids"], batch["offsets"]
    kept = torch.rand(ids.shape, device=ids.device) >= share
    kept[offsets[:-1]] = kept[offsets[1:] - 1] = True
    return batch | {"ids": ids[kept], "offsets": nn.functional.pad(kept.cumsum(0), (1, 0))[offsets]}


@contextmanager
def worsened_vectors(network: Network, logits: Callable[[], Tensor], batch: Batch, size: float) -> Iterator[None]:
    """Adversarial training (Miyato et al. 2017): meanwhile, each word's vector is moved the way that hurts most."""
    table = network.embedding.weight
    layers = nn.ModuleList([network.encoder, network.head]).requires_grad_(False)  # their gradients are not wanted yet
    loss = row_losses(logits(), batch["labels"], soft=batch.get("soft")).mean()
    rows, gradient = rows_of(torch.autograd.grad(loss, table)[0])
    layers.requires_grad_(True)
    original = table.data.index_select(0, rows)
    lengths = torch.linalg.vector_norm(gradient, dim=1, keepdim=True) / table.shape[1] ** 0.5
    table.data.index_copy_(0, rows, original.addcmul(gradient, size / (lengths + 1e-12)))
    yield
    table.data.index_copy_(0, rows, original)
