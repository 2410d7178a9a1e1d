"""The pairs of classes that a model confuses most."""

from collections.abc import Sequence

import numpy as np

MOST_PAIRS = 10
Pair = tuple[str, str, int]  # the true class, the one predicted in its place, and on how many rows


def confused_pairs(predictions: np.ndarray, references: np.ndarray, labels: Sequence[str]) -> list[Pair]:
    """The arrays are as for `classification_metrics`. With several labels, a pair is one missed and one added."""
    if references.ndim == 2:
        missed, added = references > predictions, predictions > references
        both = np.flatnonzero(missed.any(1) & added.any(1))
        rows = [(true, other) for at in both for true in missed[at].nonzero()[0] for other in added[at].nonzero()[0]]
        references, predictions = np.array(rows, int).reshape(-1, 2).T
    codes, counts = np.unique(references.astype(np.int64) * len(labels) + predictions, return_counts=True)
    true, predicted = np.divmod(codes, len(labels))
    return most_confused(true, predicted, counts, labels)


def most_confused(true: np.ndarray, predicted: np.ndarray, counts: np.ndarray, labels: Sequence[str]) -> list[Pair]:
    """From the filled cells of a confusion matrix."""
    order = np.argsort(-counts, kind="stable")
    wrong = order[true[order] != predicted[order]][:MOST_PAIRS]
    return [(labels[true[at]], labels[predicted[at]], int(counts[at])) for at in wrong]
