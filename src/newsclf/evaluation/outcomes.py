"""Which rows a model got right, and how much of a score is the luck of the rows."""

from typing import NamedTuple

import datasets
import numpy as np

from newsclf.data.targets import label_names, targets
from newsclf.evaluation.intervals import wilson_interval
from newsclf.inference.classifier import Classifier

Z = 1.96  # of a 95% interval


class Outcomes(NamedTuple):
    """Each is [row, label], over the model's labels and any that only the split has."""

    truth: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray

    @property
    def right(self) -> np.ndarray:
        """[row]: whether every label was right."""
        return (self.truth == self.predicted).all(1)


def outcomes(classifier: Classifier, split: datasets.Dataset, probabilities: np.ndarray) -> Outcomes:
    truth, labels = targets(split), len(label_names(split))
    unseen = ((0, 0), (0, labels - probabilities.shape[1]))
    return Outcomes(
        truth == 1 if truth.ndim == 2 else truth[:, None] == np.arange(labels),
        np.pad(classifier.chosen(probabilities), unseen),
        np.pad(probabilities, unseen),
    )


def accuracy_interval(right: np.ndarray) -> tuple[float, float]:
    return wilson_interval(int(right.sum()), len(right))


def gap_interval(right: np.ndarray, other: np.ndarray) -> tuple[float, float]:
    """The 95% interval of one model's accuracy less another's on the same rows.

    Only rows on which they differ add noise. One row is added each way, so that a few rows never look certain.
    """
    rows = len(right) + 2
    wins, losses = ((right & ~other).sum() + 1) / rows, ((other & ~right).sum() + 1) / rows
    margin = Z * np.sqrt((wins + losses - (wins - losses) ** 2) / rows)
    return float(max(-1, wins - losses - margin)), float(min(1, wins - losses + margin))
