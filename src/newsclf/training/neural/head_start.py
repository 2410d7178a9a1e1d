"""For few rows: a BERT classifier that starts as linear discriminant analysis of its encoder's mean states.

A few steps cannot teach a random head, and spoil the encoder while they try (Kumar et al. 2022, "Fine-Tuning can
Distort Pretrained Features").
"""

from typing import Any

import numpy as np
import torch
from torch import nn
from transformers.models.bert.modeling_bert import BertLayer

from newsclf.inference.transformer import encode
from newsclf.packed.bert import embed_tokens
from newsclf.text.ragged import Ragged, pack_strings
from newsclf.training.few_labels.discriminant import class_means, discriminant
from newsclf.training.few_labels.sentences import embed_in_templates
from newsclf.training.preprocessing import MANY_CLASSES

MEAN_GAIN = 256  # by which the mean outweighs [CLS]'s own state, which the layer adds to it


def give_head_start(model: Any, tokenizer: Any, tokens: Ragged, targets: np.ndarray, names: list[str]) -> None:
    """Change `model` in place. `names` has each class's name or description."""

    def embed(texts: list[str]) -> np.ndarray:
        return _features(model, encode(tokenizer, pack_strings(texts))[0])

    rows = _features(model.eval(), tokens)
    # Among many classes the names have too little say to be worth embedding several times.
    named = embed_in_templates(embed, names) if len(names) < MANY_CLASSES else embed(names)
    weights = discriminant(rows, targets, named)
    biases = -weights @ class_means(rows, targets, len(named)).mean(0)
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
