"""What a quick model makes of rows that it never saw."""

from contextlib import suppress
from typing import cast

import numpy as np
from scipy import special

from newsclf.data.split import Split
from newsclf.data.splitting import fold_masks
from newsclf.errors import NewsclfError
from newsclf.recipe.kinds import WeightedSvm
from newsclf.recipe.schema import build_recipe
from newsclf.text.ragged import pack_column
from newsclf.text.vocabulary import Vocabulary
from newsclf.training.calibration import fit_calibration
from newsclf.training.ngrams.features import fit_featuriser
from newsclf.training.ngrams.weighted_svm import fit_svm
from newsclf.training.ngrams.weights import LinearModel
from newsclf.training.preprocessing import Examples, PreparedCorpus

QUICK = build_recipe({"model": {"kind": "weighted_svm"}})


def out_of_fold_probabilities(prepared: PreparedCorpus, folds: int, seed: int) -> np.ndarray:
    """Calibrated [row, label] probabilities. Each fold of the train split is scored by an SVM fitted on the others."""
    scores, split = out_of_fold_scores(prepared, folds, seed), prepared.split("train")
    calibration = fit_calibration(scores, np.ones(len(split)), [0.0], split.targets)
    logits = scores * calibration.scale + calibration.shift
    return special.expit(logits) if split.multi_label else special.softmax(logits, 1)


def out_of_fold_scores(prepared: PreparedCorpus, folds: int, seed: int, usable: np.ndarray | bool = True) -> np.ndarray:
    """Those SVMs' own scores. They learn only from the `usable` rows."""
    vocabulary = prepared.vocabulary(QUICK)  # it sees no label
    examples = prepared.examples("train", vocabulary)
    scores = np.zeros((len(examples.split), len(examples.split.labels)), np.float32)
    for held in fold_masks(examples.split, folds, np.random.default_rng(seed)):
        train = examples.take(np.flatnonzero(~held & usable))
        with suppress(NewsclfError):  # in a tiny file, a fold may have no words to learn from
            scores[held] = _quick_model(vocabulary, train, seed).scores(examples.take(np.flatnonzero(held)))
    return scores


def quick_scores(prepared: PreparedCorpus, others: Split, seed: int) -> np.ndarray:
    """[row, label] scores of other rows, from an SVM fitted on the train split."""
    vocabulary = prepared.vocabulary(QUICK)
    model = _quick_model(vocabulary, prepared.examples("train", vocabulary), seed)
    return model.scores(Examples(others, vocabulary.scanner(pack_column(others.texts))))


def _quick_model(vocabulary: Vocabulary, train: Examples, seed: int) -> LinearModel:
    spec = cast(WeightedSvm, QUICK.model)
    return fit_svm(spec, fit_featuriser(spec, vocabulary, train), train, "auto", seed)
