"""Classification metrics, from arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from newsclf.evaluation.confusions import confused_pairs
from newsclf.evaluation.intervals import wilson_interval

BINS = 10
PRECISIONS = (0.95, 0.99)
LARGEST_CONFUSION_MATRIX = 200  # classes
FEWEST_ROWS_TO_MEASURE = 5  # of a class


def classification_metrics(predictions: np.ndarray, references: np.ndarray, labels: Sequence[str]) -> dict[str, Any]:
    """Accuracy with its 95% interval, F1, and each class's figures, as scikit-learn defines them.

    The arrays hold class numbers [row] or, for multi-label data, indicators [row, label]. `unmeasured` lists the
    classes with too few rows for their figures to mean anything.
    """
    count, right = len(labels), rows_right(predictions, references)
    hits = predictions * references if references.ndim == 2 else references[right]
    found, predicted, support = (
        each.sum(0) if references.ndim == 2 else np.bincount(each, minlength=count)
        for each in (hits, predictions, references)
    )
    precision, recall = found / predicted.clip(min=1), found / support.clip(min=1)
    f1, met = 2 * found / (predicted + support).clip(min=1), predicted + support > 0
    metrics = {
        "accuracy": float(right.mean()),
        "interval": list(wilson_interval(float(right.mean()), len(right))),
        "macro_f1": float(f1[met].mean()) if met.any() else 0.0,
        "micro_f1": float(2 * found.sum() / max(1, predicted.sum() + support.sum())),
        "rows": len(right),
        "per_class": {
            name: {"precision": float(p), "recall": float(r), "f1": float(f), "support": int(rows)}
            for name, p, r, f, rows in zip(labels, precision, recall, f1, support, strict=True)
        },
        "unmeasured": [name for name, rows in zip(labels, support, strict=True) if rows < FEWEST_ROWS_TO_MEASURE],
    }
    metrics["confused_pairs"] = [*map(list, confused_pairs(predictions, references, labels))]
    if references.ndim == 1 and count <= LARGEST_CONFUSION_MATRIX:  # a row for each true label
        counts = np.bincount(references * count + predictions, minlength=count**2).reshape(count, count)
        metrics["confusion_matrix"] = {"labels": list(labels), "counts": counts.tolist()}
    return metrics


def rows_right(predictions: np.ndarray, references: np.ndarray) -> np.ndarray:
    """[row]: whether every label was right."""
    return (predictions == references).reshape(len(references), -1).all(1)


def reliability(confidence: np.ndarray, right: np.ndarray) -> dict[str, Any]:
    """How well the predicted labels' probabilities match their accuracy, and how many can be accepted unseen."""
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    rows = [
        {"confidence": float(confidence[at].mean()), "accuracy": float(right[at].mean()), "rows": int(at.sum())}
        for at in (bins == number for number in np.unique(bins))
    ]
    error = sum(row["rows"] * abs(row["confidence"] - row["accuracy"]) for row in rows) / max(1, len(right))
    order = np.argsort(-confidence, kind="stable")
    ranked, running = confidence[order], np.cumsum(right[order]) / np.arange(1, len(order) + 1)
    can_cut = np.diff(ranked, append=-1) != 0  # a threshold cannot part equal probabilities
    accepted = []
    for precision in PRECISIONS:
        count = int(np.flatnonzero((running >= precision) & can_cut).max(initial=-1)) + 1
        threshold = float(ranked[count - 1]) if count else None
        accepted.append({"precision": precision, "share": count / max(1, len(order)), "threshold": threshold})
    return {"expected_error": error, "bins": rows, "accepted": accepted}
