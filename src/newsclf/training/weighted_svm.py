"""The `fast` preset's model: a linear SVM on TF-IDF that gives more room to the n-grams that tell classes apart."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from scipy import sparse

from newsclf.data.scratch import Spool
from newsclf.inference.batching import usable_cores
from newsclf.kernels.rows import rescale_rows
from newsclf.kernels.simd import NARROW
from newsclf.kernels.svm import fit_svms
from newsclf.recipe.kinds import WeightedSvm
from newsclf.text.features import Featuriser, SparseRows
from newsclf.training.materials import Examples

LEAST_INFORMATION = 0.01  # so that no n-gram is weighted out altogether
MOST_PASSES = 6
TOLERANCE = 0.1


def fit_weighted_svm(
    spec: WeightedSvm, featuriser: Featuriser, train: Examples, class_weights: np.ndarray, seed: int
) -> tuple[Featuriser, dict[str, np.ndarray]]:
    """The featuriser with the emphasis folded into its idf, and the weights."""
    rows = train.features(featuriser)
    emphasis = (information(rows, featuriser.width, train) + LEAST_INFORMATION) ** spec.emphasis
    emphasis = (emphasis / emphasis.max()).astype(np.float32)[: len(featuriser.keys)]
    featuriser = replace(featuriser, idf=featuriser.idf * emphasis)
    if spec.statistics:  # their columns are no part of a row's length, so the short cut below would not do
        rows = train.features(featuriser)
    else:
        rescale_rows(*rows, emphasis, spec.features == "tfidf")

    def answers(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        indicators = train.indicators(labels=labels)
        if train.targets.ndim == 1:
            return indicators, spec.c * class_weights[train.targets, None]
        return indicators, spec.c * np.where(indicators, class_weights[labels].clip(min=1), np.float32(1))

    weights = fit_one_against_rest(rows, featuriser.width, train.label_count, answers, seed)
    arrays = {"ngrams.embedding.weight": weights[:-1], "ngrams.bias": weights[-1]}
    return featuriser, arrays


def information(rows: SparseRows, width: int, train: Examples) -> np.ndarray:
    """For each n-gram, the KL divergence of its texts' labels (plus one average text) from those of all n-grams."""
    counts = np.zeros((width, train.label_count), np.float32)
    for block, _ in train.blocks():
        offsets = rows.offsets[block.start : block.stop + 1]
        columns = rows.columns[offsets[0] : offsets[-1]]
        present = sparse.csr_matrix(
            (np.ones(len(columns), np.float32), columns, offsets - offsets[0]), (len(offsets) - 1, width)
        )
        counts += present.T @ train.indicators(block).astype(np.float32)
    usual = (counts.sum(0) + 1) / (counts.sum() + counts.shape[1])
    shares = (counts + usual) / (counts.sum(1, keepdims=True) + 1)
    return (shares * np.log(shares / usual)).sum(1).clip(min=0)


def fit_one_against_rest(
    rows: SparseRows,
    width: int,
    label_count: int,
    answers: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    seed: int,
) -> np.ndarray:
    """Weights [feature, label], with the bias as the last row.

    For a few labels at a time, `answers` gives whether each row has each, and the cost of an error there.
    """
    random, passes = np.random.default_rng(seed), Spool()
    for _ in range(MOST_PASSES):
        passes.add(random.permutation(len(rows.offsets) - 1).astype(np.int32))
    orders = passes.array().reshape(MOST_PASSES, -1)

    def fit_block(first: int) -> np.ndarray:
        indicators, costs = answers(np.arange(first, first + NARROW) % label_count)
        signs = np.ascontiguousarray(np.where(indicators, np.float32(1), np.float32(-1)))
        costs = np.array(np.broadcast_to(costs, signs.shape), np.float32, order="C")
        return fit_svms(tuple(rows), width, signs, costs, orders, TOLERANCE)

    with ThreadPoolExecutor(usable_cores()) as pool:
        return np.hstack(list(pool.map(fit_block, range(0, label_count, NARROW))))[:, :label_count]
