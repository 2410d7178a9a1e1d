"""A stock BERT, with less work: no padding outside attention, and for logits, a last layer for [CLS] alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import BertForSequenceClassification

from newsclf.packed.products import rounded_count, rounded_length
from newsclf.text.ragged import Ragged, concatenate

BATCH_TOKENS = 1024
GROUP_TOKENS = 768  # attention pads texts of like length to one width, about this many tokens at a time


def is_plain_bert(model: Any) -> bool:
    return type(model) is BertForSequenceClassification and not model.config.is_decoder


def score_bert(model: Any, tokens: Ragged, dtype: torch.dtype) -> Tensor:
    """[text, label]. No text is empty."""
    firsts = _last_states(model.bert, tokens, dtype, firsts_only=True)
    return model.classifier(model.dropout(model.bert.pooler(firsts[:, None])))


def embed_tokens(bert: Any, tokens: Ragged, dtype: torch.dtype) -> np.ndarray:
    """[text, hidden] sentence embeddings of length 1, for any number of texts."""
    order = tokens.lengths.argsort(kind="stable")
    with torch.inference_mode():
        means = [mean_states(bert, concatenate([batch]), dtype) for batch in tokens.take(order).blocks(BATCH_TOKENS)]
    return functional.normalize(torch.cat(means)).numpy()[order.argsort()]


def mean_states(bert: Any, tokens: Ragged, dtype: torch.dtype) -> Tensor:
    """[text, hidden]: the mean of each text's last states, which is a sentence encoder's embedding."""
    states = _last_states(bert, tokens, dtype, firsts_only=False)
    starts = torch.from_numpy(tokens.offsets[:-1])
    return functional.embedding_bag(torch.arange(len(tokens.values)), states, starts, mode="mean")


def _last_states(bert: Any, tokens: Ragged, dtype: torch.dtype, firsts_only: bool) -> Tensor:
    """A row for each text's [CLS], or else for each token and then perhaps some spare rows."""
    layout = _Layout.of(tokens.offsets, dtype)
    positions = np.arange(len(tokens.values)) - np.repeat(tokens.offsets[:-1], tokens.lengths)
    ids, places = (torch.from_numpy(np.resize(each, len(layout.unpadding))) for each in (tokens.values, positions))
    tables = bert.embeddings
    values = tables.word_embeddings(ids) + tables.position_embeddings(places) + tables.token_type_embeddings.weight[0]
    values = tables.dropout(tables.LayerNorm(values))
    for layer in bert.encoder.layer:
        is_last, narrow = firsts_only and layer is bert.encoder.layer[-1], values.to(dtype)
        values = values[layout.firsts] if is_last else values
        values = _added(layer.attention.output, layout.attend(layer.attention.self, narrow, is_last), values)
        inner = layer.intermediate.intermediate_act_fn(_dense(layer.intermediate.dense, values.to(dtype)))
        values = _added(layer.output, inner, values)
    return values[layout.text_order] if firsts_only else values


def _dense(layer: nn.Linear, values: Tensor) -> Tensor:
    return functional.linear(values, layer.weight.to(values.dtype), layer.bias.to(values.dtype))


def _added(output: Any, values: Tensor, residual: Tensor) -> Tensor:
    return output.LayerNorm(output.dropout(_dense(output.dense, values)) + residual)


@dataclass(frozen=True)
class _Layout:
    """How tokens that lie end to end map to padded groups of texts, longest first."""

    masks: list[Tensor]  # for each group, [text, 1, 1, position] to add to attention's scores
    padding: Tensor  # the token at each padded position
    unpadding: Tensor  # the padded position of each token, and of the spare rows that round their count
    firsts: Tensor  # each text's first token, in the groups' order
    text_order: Tensor  # each text's place in that order

    @classmethod
    def of(cls, offsets: np.ndarray, dtype: torch.dtype) -> "_Layout":
        lengths = np.diff(offsets)
        order = waiting = np.argsort(-lengths, kind="stable")
        masks, groups = [], []
        while len(waiting):
            width = rounded_length(int(lengths[waiting[0]]))
            texts, waiting = np.split(waiting, [max(1, GROUP_TOKENS // width)])
            real = np.arange(width) < lengths[texts, None]
            masks.append(torch.from_numpy(np.where(real, 0, -np.inf)[:, None, None]).to(dtype))
            groups.append(np.where(real, offsets[texts, None] + np.arange(width), -1).ravel())
        padding = np.concatenate(groups)
        unpadding = np.zeros(rounded_count(int(offsets[-1]), dtype), np.int64)
        unpadding[padding[padding >= 0]] = np.flatnonzero(padding >= 0)
        return cls(masks, *map(torch.from_numpy, (padding.clip(min=0), unpadding, offsets[order], order.argsort())))

    def attend(self, attention: Any, values: Tensor, firsts_only: bool) -> Tensor:
        def by_group(rows: Tensor, padded: bool) -> list[Tensor]:
            rows = functional.embedding(self.padding, rows) if padded else rows
            parts = rows.split([mask.numel() if padded else len(mask) for mask in self.masks])
            heads = attention.num_attention_heads, attention.attention_head_size
            return [
                part.view(len(mask), -1, *heads).transpose(1, 2) for part, mask in zip(parts, self.masks, strict=True)
            ]

        def attended(query: Tensor, key: Tensor, content: Tensor, mask: Tensor) -> Tensor:
            shares = attention.dropout((query @ key.mT + mask).softmax(-1)).to(content.dtype)
            return (shares @ content).transpose(1, 2).flatten(2).flatten(0, 1)

        # Training does not mind rounded attention scores, but they would move a prediction by up to 0.04.
        exact = values.dtype if attention.training else torch.float32
        queries = _dense(attention.query, values[self.firsts] if firsts_only else values).to(exact) * attention.scaling
        keys, contents = _dense(attention.key, values).to(exact), _dense(attention.value, values)
        groups = by_group(queries, not firsts_only), by_group(keys, True), by_group(contents, True)
        results = list(map(attended, *groups, self.masks, strict=True))
        return torch.cat(results) if firsts_only else functional.embedding(self.unpadding, torch.cat(results))
