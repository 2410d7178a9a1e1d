"""What a quick model makes of rows that it never saw."""

from contextlib import suppress
from typing import cast

import numpy as np
from scipy import special

from newsclf.data.splitting import fold_masks
from newsclf.errors import NewsclfError
from newsclf.recipe.kinds import WeightedSvm
from newsclf.recipe.schema import build_recipe
from newsclf.training.calibration import fit_calibration
from newsclf.training.ngrams.features import fit_featuriser
from newsclf.training.ngrams.weighted_svm import fit_svm
from newsclf.training.preprocessing import PreparedCorpus


def out_of_fold_probabilities(prepared: PreparedCorpus, folds: int, seed: int) -> np.ndarray:
    """Calibrated [row, label] probabilities. Each fold of the train split is scored by an SVM fitted on the others."""
    recipe = build_recipe({"model": {"kind": "weighted_svm"}})
    spec, vocabulary = cast(WeightedSvm, recipe.model), prepared.vocabulary(recipe)  # it sees no label
    examples = prepared.examples("train", vocabulary)
    count = len(examples.split)
    scores = np.zeros((count, len(examples.split.labels)), np.float32)
    for held in fold_masks(examples.split, folds, np.random.default_rng(seed)):
        train = examples.take(np.flatnonzero(~held))
        with suppress(NewsclfError):  # in a tiny file, a fold may have no words to learn from
            model = fit_svm(spec, fit_featuriser(spec, vocabulary, train), train, "auto", seed)
            scores[held] = model.scores(examples.take(np.flatnonzero(held)))
    calibration = fit_calibration(scores, np.ones(count), [0.0], examples.split.targets)
    logits = scores * calibration.scale + calibration.shift
    return special.expit(logits) if examples.split.multi_label else special.softmax(logits, 1)
