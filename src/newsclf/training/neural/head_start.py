"""A BERT classifier that starts as a linear model of its encoder's mean states.

A few rows of each class cannot teach a random head, and spoil the encoder while they try (Kumar et al. 2022,
"Fine-Tuning can Distort Pretrained Features").
"""

from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from transformers.models.bert.modeling_bert import BertLayer

from newsclf.data.split import Split
from newsclf.data.splitting import ranks_in_class
from newsclf.inference.transformer import encode
from newsclf.packed.bert import embed_tokens
from newsclf.text.ragged import Ragged, pack_strings
from newsclf.training.few_labels.discriminant import class_means, discriminant
from newsclf.training.few_labels.sentences import embed_in_templates
from newsclf.training.preprocessing import MANY_CLASSES, Examples

MEAN_GAIN = 256  # by which the mean outweighs [CLS]'s own state, which the layer adds to it
EMBEDDED_ROWS, FEWEST_OF_A_CLASS = 5000, 8  # fine-tuning learns from the rest
PENALTY = 0.05  # on the squares of a logistic head's weights


def give_head_start(model: Any, tokenizer: Any, train: Examples, names: list[str]) -> None:
    """Change `model` in place. `names` has each class's name or description."""
    sample = _even_sample(train.split)
    rows, targets = _features(model.eval(), train.tokens.take(sample)), train.split.targets[sample]

    def embed(texts: list[str]) -> np.ndarray:
        return _features(model, encode(tokenizer, pack_strings(texts))[0])

    if train.split.multi_label:
        weights, biases = _logistic_head(rows, targets)
    else:
        # Among many classes the names have too little say to be worth embedding several times.
        named = embed_in_templates(embed, names) if len(names) < MANY_CLASSES else embed(names)
        weights, biases = _discriminant_head(rows, targets, named)
    _add_mean_pooling(model)
    with torch.no_grad():
        model.classifier.weight.copy_(torch.from_numpy(weights))
        model.classifier.bias.copy_(torch.from_numpy(biases))


def _even_sample(split: Split) -> np.ndarray:
    """The first rows of each class. Rows with no label count as one more class."""
    members, labels = split.memberships()
    most = max(FEWEST_OF_A_CLASS, EMBEDDED_ROWS // len(split.labels))
    return np.union1d(members[ranks_in_class(labels) < most], np.setdiff1d(np.arange(len(split)), members)[:most])


def _discriminant_head(rows: np.ndarray, targets: np.ndarray, named: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    weights = discriminant(rows, targets, named)
    biases = -weights @ class_means(rows, targets, len(named)).mean(0)
    logits = rows @ weights.T + biases
    # The best class leads by enough to be likely, which leaves fine-tuning a margin to widen.
    scale = (1.7 * np.log(len(named)) + 0.6) / max(1e-9, (logits.max(1) - logits.mean(1)).mean())
    return scale * weights, scale * biases


def _logistic_head(rows: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A logistic regression for each label, all fitted at once."""
    mean = rows.mean(0)
    spread = max(1e-9, np.linalg.norm(rows - mean) / len(rows) ** 0.5)
    inputs, wanted = torch.from_numpy((rows - mean) / spread).float(), torch.from_numpy(targets).float()
    weights = torch.zeros(targets.shape[1], rows.shape[1], requires_grad=True)
    biases = torch.logit((wanted.sum(0) + 0.5) / (len(rows) + 1)).requires_grad_()
    optimizer = torch.optim.LBFGS([weights, biases], max_iter=60, history_size=10, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        total = functional.binary_cross_entropy_with_logits(inputs @ weights.T + biases, wanted, reduction="sum")
        total = total + PENALTY * weights.square().sum()
        total.backward()
        return total

    optimizer.step(loss)
    found = weights.detach().numpy() / spread
    return found, biases.detach().numpy() - found @ mean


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
