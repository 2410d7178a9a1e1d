"""What a quick model makes of rows that it never saw."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from scipy import special

from newsclf.errors import NewsclfError
from newsclf.recipe.kinds import WeightedSvm
from newsclf.training.calibration import fit_calibration
from newsclf.training.ngrams.features import fit_featuriser, linear_scores
from newsclf.training.ngrams.weighted_svm import fit_svm
from newsclf.training.preprocessing import Examples


def out_of_fold_probabilities(examples: Examples, held_out: Iterable[np.ndarray], seed: int) -> np.ndarray:
    """Calibrated [row, label] probabilities. Each mask of `held_out` rows is scored by `fast`, fitted on the others."""
    spec, count = WeightedSvm(kind="weighted_svm"), len(examples.tokens)
    scores = np.zeros((count, len(examples.split.labels)), np.float32)
    for held in held_out:
        train = examples.take(np.flatnonzero(~held))
        with suppress(NewsclfError):  # in a tiny file, a fold may have no words to learn from
            weights = train.class_weights("sqrt")
            featuriser, arrays = fit_svm(spec, fit_featuriser(spec, train), train, weights, seed)
            scores[held] = linear_scores(featuriser, arrays, examples.take(np.flatnonzero(held)))
    calibration = fit_calibration(scores, np.ones(count), [0.0], examples.split.targets)
    logits = scores * calibration.scale + calibration.shift
    return special.expit(logits) if examples.split.multi_label else special.softmax(logits, 1)
