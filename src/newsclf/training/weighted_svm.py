"""The `fast` preset's model: a linear SVM on TF-IDF that gives more room to the n-grams that tell classes apart."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from scipy import sparse

from newsclf.inference.batching import usable_cores
from newsclf.kernels.rows import NARROW, rescale_rows
from newsclf.kernels.svm import fit_svms
from newsclf.recipe.kinds import WeightedSvm
from newsclf.text.features import Featuriser, SparseRows
from newsclf.training.materials import Examples

LEAST_INFORMATION = 0.01  # so that no n-gram is weighted out altogether
MOST_PASSES = 8
TOLERANCE = 0.1


def fit_weighted_svm(
    spec: WeightedSvm, featuriser: Featuriser, train: Examples, class_weights: np.ndarray, seed: int
) -> tuple[Featuriser, dict[str, np.ndarray]]:
    """The featuriser with the emphasis folded into its idf, and the weights."""
    rows = train.features(featuriser)
    indicators = train.indicators()
    emphasis = (information(rows, featuriser.width, indicators) + LEAST_INFORMATION) ** spec.emphasis
    emphasis = (emphasis / emphasis.max()).astype(np.float32)
    rescale_rows(*rows, emphasis, spec.features == "tfidf")
    if train.targets.ndim == 1:
        costs = np.broadcast_to(class_weights[train.targets, None], indicators.shape)
    else:
        costs = np.where(indicators, class_weights.clip(min=1), np.float32(1))
    weights = fit_one_against_rest(rows, featuriser.width, indicators, spec.c * costs, seed)
    arrays = {"ngrams.embedding.weight": weights[:-1], "ngrams.bias": weights[-1]}
    return replace(featuriser, idf=featuriser.idf * emphasis), arrays


def information(rows: SparseRows, width: int, indicators: np.ndarray) -> np.ndarray:
    """For each n-gram, the KL divergence of its texts' labels (plus one average text) from those of all n-grams."""
    present = sparse.csr_matrix((np.ones_like(rows.values), rows.columns, rows.offsets), (len(indicators), width))
    counts = present.T @ indicators.astype(np.float32)
    usual = (counts.sum(0) + 1) / (counts.sum() + counts.shape[1])
    shares = (counts + usual) / (counts.sum(1, keepdims=True) + 1)
    return (shares * np.log(shares / usual)).sum(1).clip(min=0)


def fit_one_against_rest(
    rows: SparseRows, width: int, indicators: np.ndarray, costs: np.ndarray, seed: int
) -> np.ndarray:
    """Weights [feature, label], with the bias as the last row."""
    random = np.random.default_rng(seed)
    orders = np.array([random.permutation(len(indicators)).astype(np.int32) for _ in range(MOST_PASSES)])
    label_count = indicators.shape[1]

    def fit_block(first: int) -> np.ndarray:
        labels = np.arange(first, first + NARROW) % label_count
        signs = np.ascontiguousarray(np.where(indicators[:, labels], np.float32(1), np.float32(-1)))
        return fit_svms(
            tuple(rows), width, signs, np.ascontiguousarray(costs[:, labels], np.float32), orders, TOLERANCE
        )

    with ThreadPoolExecutor(usable_cores()) as pool:
        return np.hstack(list(pool.map(fit_block, range(0, label_count, NARROW))))[:, :label_count]
