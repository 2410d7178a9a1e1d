"""The `fast` preset's model: a linear SVM on TF-IDF that gives more room to the n-grams that tell classes apart."""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np

from newsclf.cores import on_all_cores
from newsclf.data.spill import Spool
from newsclf.evaluation.intervals import gap_interval
from newsclf.evaluation.metrics import rows_right
from newsclf.kernels.simd import NARROW
from newsclf.kernels.svm import fit_svms
from newsclf.recipe.kinds import SMALL_DATA_ROWS, WeightedSvm
from newsclf.text.features import Featuriser, SparseRows
from newsclf.text.vocabulary import Vocabulary
from newsclf.training.fitted import Fitted
from newsclf.training.fitting import FitRequest
from newsclf.training.ngrams.features import emphasised, fit_featuriser
from newsclf.training.ngrams.folding import fold_features, word_vector_table
from newsclf.training.ngrams.weights import LinearModel, joined, kept_weights, pruned
from newsclf.training.preprocessing import Examples

MOST_PASSES = 6
TOLERANCE = 0.1
FEW_TO_MANY_ROWS, COSTS, WEIGHT_POWERS = (1000, 4000), (0.4, 0.75), (1, 0.5)
SPELLING_SIZE = 0.5
MOST_FOLDED_LABELS = 500  # every token gets a weight for each label
FEWEST_ROWS_TO_JUDGE = 300  # of validation, for it to turn spelling down


def fit_weighted_svm(request: FitRequest) -> Fitted:
    return fit_svm_on(request, cast(WeightedSvm, request.recipe.model), request.prepared.vocabulary(request.recipe))


def fit_svm_on(request: FitRequest, spec: WeightedSvm, vocabulary: Vocabulary) -> Fitted:
    """With the spelling of the vocabulary's tokens, and an encoder's vectors for them, where those help."""
    recipe, prepared = request.recipe, request.prepared
    train, encoder = prepared.examples("train", vocabulary), prepared.encoder(recipe)
    featuriser = fit_featuriser(spec, vocabulary, train, recipe.training.keep_rare_text)
    labels, (shortest, longest) = len(train.split.labels), featuriser.settings["range"]
    can_fold = shortest == 1 and not spec.statistics and labels <= MOST_FOLDED_LABELS
    can_fold &= not kept_weights(featuriser.width, labels)
    table = None
    if can_fold and encoder and len(train.split) < SMALL_DATA_ROWS and train.are_short:
        table = word_vector_table(vocabulary, encoder, longest, train.split.labels)

    def fitted(spelling: float) -> LinearModel:
        scheme, seed = recipe.training.class_weights, recipe.seed
        if not (spelling or table):
            return fit_svm(spec, featuriser, train, scheme, seed)
        folding = fold_features(featuriser, vocabulary.tokens, train, spec.emphasis, spelling, table)
        matrix = folding.features()
        weights = np.hstack(_solve(spec, SparseRows.of(matrix), matrix.shape[1], train, scheme, seed, np.array))
        return LinearModel(folding.featuriser, folding.folded(weights[:-1, :labels]), weights[-1, :labels])

    spelling = _spelling_size(request, spec, vocabulary) if can_fold else 0
    model, validation_rows = fitted(spelling), len(prepared.corpus.splits.get("validation", ()))
    if spelling and spec.spelling == "auto" and validation_rows >= FEWEST_ROWS_TO_JUDGE:
        plain = fitted(0)
        if _is_clearly_better(plain, model, prepared.examples("validation", vocabulary)):
            model, spelling = plain, 0
    return Fitted.on_ngrams(vocabulary, *model.saved(), details={"spelling": spelling})


def _spelling_size(request: FitRequest, spec: WeightedSvm, vocabulary: Vocabulary) -> float:
    if spec.spelling != "auto":
        return spec.spelling
    if request.earlier:  # a refit has no validation rows to judge by
        return request.earlier.details.get("spelling", 0)
    return SPELLING_SIZE if vocabulary.needs_spelling else 0


def fit_svm(spec: WeightedSvm, featuriser: Featuriser, train: Examples, class_weights: str, seed: int) -> LinearModel:
    """On the n-grams alone. The emphasis is folded into the featuriser's idf."""
    (featuriser, rows), labels = emphasised(spec, featuriser, train), len(train.split.labels)
    keep = partial(pruned, featuriser, kept=kept_weights(featuriser.width, labels))
    return joined(_solve(spec, rows, featuriser.width, train, class_weights, seed, keep), labels)


def _solve[Block](
    spec: WeightedSvm,
    rows: SparseRows,
    width: int,
    train: Examples,
    scheme: str,
    seed: int,
    keep: Callable[[np.ndarray], Block],
) -> list[Block]:
    """One SVM for each label against the rest. `keep` gets [feature, label] weights a few at a time, bias last."""
    split, size = train.split, np.log(len(train.split))
    # Few rows are fitted almost exactly, which slights the small classes unless their rows weigh much more.
    cost = spec.c or np.interp(size, np.log(FEW_TO_MANY_ROWS), COSTS)
    class_weights = train.class_weights(scheme, auto_power=np.interp(size, np.log(FEW_TO_MANY_ROWS), WEIGHT_POWERS))
    random, passes = np.random.default_rng(seed), Spool()
    for _ in range(MOST_PASSES):
        passes.add(random.permutation(len(split)).astype(np.int32))
    orders = passes.array().reshape(MOST_PASSES, -1)

    def fit_block(first: int) -> Block:
        labels = np.arange(first, first + NARROW) % len(split.labels)
        has = split.indicators(labels)
        weights = (
            np.where(has, class_weights[labels].clip(min=1), 1)
            if split.multi_label
            else class_weights[split.targets, None]
        )
        signs = np.ascontiguousarray(np.where(has, np.float32(1), np.float32(-1)))
        costs = np.array(np.broadcast_to(cost * weights, signs.shape), np.float32, order="C")
        return keep(fit_svms(tuple(rows), width, signs, costs, orders, TOLERANCE))

    return on_all_cores(fit_block, range(0, len(split.labels), NARROW))


def _is_clearly_better(model: LinearModel, other: LinearModel, validation: Examples) -> bool:
    """Whether it is ahead by more than one standard error, which is a quarter of the gap's 95% interval."""
    truth = validation.split.targets
    answers = (each.scores(validation) for each in (model, other))
    low, high = gap_interval(*(rows_right(s > 0 if truth.ndim == 2 else s.argmax(1), truth) for s in answers))
    return (low + high) / 2 > (high - low) / 4
