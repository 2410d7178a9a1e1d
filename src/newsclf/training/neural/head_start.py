"""For few rows: a BERT classifier that starts as linear discriminant analysis of its encoder's mean states.

A few steps cannot teach a random head, and spoil the encoder while they try (Kumar et al. 2022, "Fine-Tuning can
Distort Pretrained Features").
"""

from typing import Any

import numpy as np
import torch
from scipy import linalg
from torch import nn
from transformers.models.bert.modeling_bert import BertLayer

from newsclf.packed.bert import embed_tokens
from newsclf.text.ragged import Ragged

SHRINKAGE = 2
NAME_ROWS, MOST_NAME_ROWS = 12, 3  # that the names count as, shared among the classes: they help few, broad ones
MEAN_GAIN = 256  # by which the mean outweighs [CLS]'s own state, which the layer adds to it


def give_head_start(model: Any, tokens: Ragged, targets: np.ndarray, names: Ragged) -> None:
    """Change `model` in place. `names` are the tokens of each class's name or description."""
    rows, named = (_features(model.eval(), each) for each in (tokens, names))
    weights, biases = _discriminant(rows, targets, named)
    logits = rows @ weights.T + biases
    # The best class leads by enough to be likely, which leaves fine-tuning a margin to widen.
    scale = (1.7 * np.log(len(named)) + 0.6) / max(1e-9, (logits.max(1) - logits.mean(1)).mean())
    _add_mean_pooling(model)
    with torch.no_grad():
        model.classifier.weight.copy_(torch.from_numpy(scale * weights))
        model.classifier.bias.copy_(torch.from_numpy(scale * biases))


def _features(model: Any, tokens: Ragged) -> np.ndarray:
    """What the pooler will give: the mean state, centred and of length 1, through tanh."""
    means = embed_tokens(model.bert, tokens, torch.float32).astype(float)
    means -= means.mean(1, keepdims=True)
    return np.tanh(means / np.linalg.norm(means, axis=1, keepdims=True))


def _discriminant(rows: np.ndarray, targets: np.ndarray, names: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights [class, size] and biases, with the covariance shrunk towards the identity and means towards the names."""
    members = (targets == np.arange(len(names))[:, None]).astype(float)
    counts, size = members.sum(1, keepdims=True), rows.shape[1]
    means = members @ rows / counts.clip(min=1)
    residuals, origin = rows - means[targets], means.mean(0)
    covariance = residuals.T @ residuals
    covariance *= size / max(1e-9, np.trace(covariance))
    means, names = means - origin, names - names.mean(0)
    names *= np.linalg.norm(means) / np.maximum(1e-9, np.linalg.norm(names))
    name_rows = min(MOST_NAME_ROWS, NAME_ROWS / len(names))
    means = (counts * means + name_rows * names) / (counts + name_rows)
    weights = linalg.solve(covariance + SHRINKAGE * (1 + size / len(rows)) * np.eye(size), means.T, assume_a="pos").T
    return weights, -weights @ origin - (weights * means).sum(1) / 2


def _add_mean_pooling(model: Any) -> None:
    """Stock BERT reads [CLS] alone, so it gets one more layer, whose even attention puts the mean state there."""
    config, layers = model.config, model.bert.encoder.layer
    layer, identity = BertLayer(config, layer_idx=len(layers)).requires_grad_(False), torch.eye(config.hidden_size)
    pooler = model.bert.pooler.dense.requires_grad_(False)
    for linear in (module for module in (*layer.modules(), pooler) if isinstance(module, nn.Linear)):
        linear.weight.zero_()
        linear.bias.zero_()
    layer.attention.self.value.weight.copy_(identity)
    layer.attention.output.dense.weight.copy_(MEAN_GAIN * identity)
    pooler.weight.copy_(identity / config.hidden_size**0.5)
    layers.append(layer)
    config.num_hidden_layers = len(layers)
