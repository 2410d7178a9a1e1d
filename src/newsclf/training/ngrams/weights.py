"""A linear model's weights. With very many labels, each keeps only its largest (as in DiSMEC, Babbar 2017)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from newsclf.saved.folder import Arrays
from newsclf.text.features import Featuriser, sparse_weights
from newsclf.training.ngrams.features import DENSE_LABELS, MOST_WEIGHTS, feature_matrix
from newsclf.training.preprocessing import Examples


class LinearModel(NamedTuple):
    featuriser: Featuriser
    weights: np.ndarray  # [column, label], or beside `columns`, [kept, label]
    bias: np.ndarray
    columns: np.ndarray | None = None  # [kept, label]

    def scores(self, examples: Examples) -> np.ndarray:
        rows = feature_matrix(self.featuriser, examples)
        if self.columns is None:
            return rows @ self.weights + self.bias
        return (rows @ sparse_weights(self.weights, self.columns, rows.shape[1])).toarray() + self.bias

    def saved(self) -> tuple[Featuriser, Arrays]:
        arrays = {"ngrams.embedding.weight": self.weights, "ngrams.bias": self.bias}
        if self.columns is None:
            return self.featuriser, arrays
        settings = self.featuriser.settings | {"kept": len(self.columns)}
        return replace(self.featuriser, settings=settings), arrays | {"ngrams.columns": self.columns}


def kept_weights(columns: int, labels: int) -> int | None:
    """How many weights a label keeps, or None for all. A kept weight takes three times the room, with its column."""
    return None if labels <= DENSE_LABELS or columns * labels <= MOST_WEIGHTS else MOST_WEIGHTS // 3 // labels


def pruned(featuriser: Featuriser, weights: np.ndarray, kept: int | None) -> LinearModel:
    """From [column, label] weights with the bias as their last row."""
    weights, bias = np.asarray(weights[:-1], np.float32), weights[-1].astype(np.float32)
    if kept is None:
        return LinearModel(featuriser, weights, bias)
    columns = np.sort(np.argpartition(-np.abs(weights), kept, 0)[:kept], 0).astype(np.int32)
    return LinearModel(featuriser, np.take_along_axis(weights, columns, 0), bias, columns)


def joined(models: Sequence[LinearModel], labels: int) -> LinearModel:
    """The first `labels` labels of models on the same features."""
    featuriser, *parts = zip(*models, strict=True)
    return LinearModel(featuriser[0], *(np.hstack(part)[..., :labels] for part in parts if part[0] is not None))
