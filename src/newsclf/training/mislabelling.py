"""Labels that the other rows contradict, found by a model that never saw the row it judges."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import special

from newsclf.console import progress
from newsclf.data.corpus import Corpus, folds
from newsclf.errors import NewsclfError
from newsclf.inference.batching import map_blocks
from newsclf.recipe.kinds import WeightedSvm
from newsclf.recipe.schema import Recipe
from newsclf.text.ragged import concatenate
from newsclf.training.calibration import fit_calibration
from newsclf.training.features import fit_featuriser, linear_scores
from newsclf.training.materials import Examples, Materials
from newsclf.training.weighted_svm import fit_weighted_svm

FOLDS = 5
LEAST_DOUBT = 0.5
LEAST_DOUBT_OF_MANY = 0.8  # with several labels, a row has as many chances to look wrong
# Doubts about a class count only if the model knows it: its own rows get this probability on average.
LEAST_FAMILIARITY = 0.25


class Doubts(NamedTuple):
    scores: np.ndarray  # [row]: how much likelier the suggestion is than the given label, up to 1
    likely: np.ndarray  # [row]: whether that is enough to list the row
    suggested: np.ndarray  # [row, label]
    judged: np.ndarray  # [label]: whether the model knows the class well enough to doubt its rows


def out_of_fold_probabilities(recipe: Recipe, corpus: Corpus, truth: np.ndarray, distinct_texts: int) -> np.ndarray:
    """Calibrated [row, label] probabilities for train then validation, whose indicators are `truth`."""
    spec, multi_label, materials = recipe.model, corpus.schema.multi_label, Materials(corpus)
    assert isinstance(spec, WeightedSvm)
    # The tokenizer never sees a label, so one serves every fold.
    scanner = materials.vocabulary(recipe.tokenizer).scanner
    texts = concatenate([materials.texts("train"), materials.texts("validation")])
    tokens = concatenate(map_blocks(scanner, texts))
    answers = truth.astype(np.int8) if multi_label else truth.argmax(1)
    scores, count = np.zeros(truth.shape, np.float32), min(FOLDS, distinct_texts)
    with progress("Looking for mislabelled rows", count) as advance:
        for fold in folds(corpus, count, recipe.seed):
            train, held = (
                Examples(texts.take(rows), tokens.take(rows), answers[rows], truth.shape[1])
                for rows in (fold.positions["train"], fold.positions["validation"])
            )
            with suppress(NewsclfError):  # in a tiny file, a fold may have no words to learn from
                weights = train.class_weights(recipe.training.class_weights)
                featuriser, arrays = fit_weighted_svm(spec, fit_featuriser(spec, train), train, weights, recipe.seed)
                scores[fold.positions["validation"]] = linear_scores(featuriser, arrays, held)
            advance(1)
    calibration = fit_calibration(scores, np.ones(len(truth)), [0.0], answers)
    logits = scores * calibration["scale"] + calibration["shift"]
    return special.expit(logits) if multi_label else special.softmax(logits, 1)


def doubts(probabilities: np.ndarray, truth: np.ndarray, multi_label: bool) -> Doubts:
    judged = (probabilities * truth).sum(0) >= LEAST_FAMILIARITY * truth.sum(0)
    if multi_label:
        against = np.where(truth, 1 - 2 * probabilities, 2 * probabilities - 1) * judged
        wrong = against >= LEAST_DOUBT_OF_MANY
        return Doubts(against.max(1), wrong.any(1), truth ^ wrong, judged)
    suggested = np.arange(truth.shape[1]) == probabilities.argmax(1)[:, None]
    scores = (probabilities[suggested] - probabilities[truth]) * judged[truth.argmax(1)]
    return Doubts(scores, scores >= LEAST_DOUBT, suggested, judged)
