"""The `fast` preset's model: a linear SVM on TF-IDF that gives more room to the n-grams that tell classes apart."""

from collections.abc import Callable
from typing import cast

import numpy as np
from scipy import sparse

from newsclf.cores import on_all_cores
from newsclf.data.spill import Spool
from newsclf.kernels.simd import NARROW
from newsclf.kernels.svm import fit_svms
from newsclf.recipe.kinds import WeightedSvm
from newsclf.text.features import Featuriser, SparseRows
from newsclf.training.fitted import Fitted
from newsclf.training.fitting import FitRequest
from newsclf.training.ngrams.features import emphasised, fit_featuriser
from newsclf.training.preprocessing import Examples

MOST_PASSES = 6
TOLERANCE = 0.1
MEANING_SIZE = 0.2  # beside the length of a TF-IDF row, which is 1


def fit_weighted_svm(request: FitRequest) -> Fitted:
    recipe, spec = request.recipe, cast(WeightedSvm, request.recipe.model)
    vocabulary = request.prepared.vocabulary(recipe)
    train = request.prepared.examples("train", vocabulary)
    featuriser = fit_featuriser(spec, train, recipe.training.keep_rare_text)
    class_weights = train.class_weights(recipe.training.class_weights)
    return Fitted.on_ngrams(vocabulary, *fit_svm(spec, featuriser, train, class_weights, recipe.seed))


def fit_svm(
    spec: WeightedSvm,
    featuriser: Featuriser,
    train: Examples,
    class_weights: np.ndarray,
    seed: int,
    meanings: np.ndarray | None = None,
) -> tuple[Featuriser, dict[str, np.ndarray]]:
    """The featuriser with the emphasis folded into its idf, and the weights.

    `meanings` has a vector for each n-gram. Their sum over a text is more features, whose weights fold into the others.
    """
    plain_idf, (featuriser, rows), width = featuriser.idf, emphasised(spec, featuriser, train), featuriser.width
    if meanings is not None:
        meanings[: len(plain_idf)] *= (plain_idf / featuriser.idf)[:, None]
        matrix = sparse.csr_matrix(tuple(rows), shape=(len(train.tokens), width))
        meanings *= MEANING_SIZE / np.sqrt(np.square(matrix @ meanings).sum(1).mean()).clip(min=1e-9)
        matrix = sparse.hstack([matrix, matrix @ meanings], "csr")
        rows, width = SparseRows(matrix.data, matrix.indices, matrix.indptr.astype(np.int64)), matrix.shape[1]

    def answers(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        indicators = train.split.indicators(labels)
        if not train.split.multi_label:
            return indicators, spec.c * class_weights[train.split.targets, None]
        return indicators, spec.c * np.where(indicators, class_weights[labels].clip(min=1), np.float32(1))

    weights = fit_one_against_rest(rows, width, len(train.split.labels), answers, seed)
    own, of_meanings, bias = weights[: featuriser.width], weights[featuriser.width : -1], weights[-1]
    own = own if meanings is None else own + meanings @ of_meanings
    return featuriser, {"ngrams.embedding.weight": own, "ngrams.bias": bias}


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

    return np.hstack(on_all_cores(fit_block, range(0, label_count, NARROW)))[:, :label_count]
