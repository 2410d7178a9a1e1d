"""Labels that the other rows contradict, found by a model that never saw the row it judges."""

from typing import NamedTuple

import numpy as np

from newsclf.console import progress
from newsclf.data.corpus import Corpus
from newsclf.recipe.schema import Recipe
from newsclf.training.ngrams.cross_validation import out_of_fold_probabilities
from newsclf.training.preprocessing import PreparedCorpus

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


def unseen_probabilities(recipe: Recipe, corpus: Corpus) -> np.ndarray:
    """Calibrated [row, label] probabilities for the train split."""
    with progress("Looking for mislabelled rows"):
        return out_of_fold_probabilities(PreparedCorpus(corpus), FOLDS, recipe.seed)


def doubts(probabilities: np.ndarray, truth: np.ndarray, multi_label: bool) -> Doubts:
    judged = (probabilities * truth).sum(0) >= LEAST_FAMILIARITY * truth.sum(0)
    if multi_label:
        against = np.where(truth, 1 - 2 * probabilities, 2 * probabilities - 1) * judged
        wrong = against >= LEAST_DOUBT_OF_MANY
        return Doubts(against.max(1), wrong.any(1), truth ^ wrong, judged)
    suggested = np.arange(truth.shape[1]) == probabilities.argmax(1)[:, None]
    scores = (probabilities[suggested] - probabilities[truth]) * judged[truth.argmax(1)]
    return Doubts(scores, scores >= LEAST_DOUBT, suggested, judged)
