"""Classification metrics as an `evaluate` module that needs no download."""

import tempfile
from typing import Any

import datasets
import numpy as np
from sklearn import metrics

from newsclf.data.targets import label_names, targets
from newsclf.evaluation.library import evaluate
from newsclf.inference.classifier import Classifier
from newsclf.text.ragged import pack_column

BINS = 10
PRECISIONS = (0.95, 0.99)
LARGEST_CONFUSION_MATRIX = 200  # classes


class ClassificationMetrics(evaluate.Metric):
    """Accuracy, F1, per-class figures and the confusion matrix, from class numbers or multi-label indicator rows."""

    def _info(self) -> evaluate.MetricInfo:
        value = datasets.List(datasets.Value("int8")) if self.config_name == "multilabel" else datasets.Value("int32")
        features = datasets.Features({"predictions": value, "references": value})
        return evaluate.MetricInfo(description=self.__doc__, citation="", features=features)

    def _compute(self, predictions: Any, references: Any, names: list[str]) -> dict[str, Any]:
        truth, predicted, classes = np.array(references[:]), np.array(predictions[:]), np.arange(len(names))
        precision, recall, f1, support = metrics.precision_recall_fscore_support(
            truth, predicted, labels=classes, zero_division=0
        )
        # As in scikit-learn, a class that is neither present nor predicted has no say in the macro average.
        met = (support > 0) | (predicted.any(0) if predicted.ndim == 2 else np.isin(classes, predicted))
        result = {
            "accuracy": metrics.accuracy_score(truth, predicted),
            "macro_f1": float(f1[met].mean()) if met.any() else 0.0,
            "micro_f1": metrics.f1_score(truth, predicted, labels=classes, average="micro", zero_division=0),
            "per_class": {
                name: {"precision": float(p), "recall": float(r), "f1": float(f), "support": int(rows)}
                for name, p, r, f, rows in zip(names, precision, recall, f1, support, strict=True)
            },
        }
        if truth.ndim == 1 and len(names) <= LARGEST_CONFUSION_MATRIX:
            matrix = metrics.confusion_matrix(truth, predicted, labels=classes)
            result["confusion_matrix"] = {"labels": names, "counts": matrix.tolist()}  # a row for each true label
        return result


def measure(classifier: Classifier, split: datasets.Dataset, probabilities: np.ndarray | None = None) -> dict[str, Any]:
    """One metrics object. Labels that the model has never seen count as errors."""
    if probabilities is None:
        probabilities = classifier.predict_proba(pack_column(split.data["text"]))
    truth, names = targets(split), label_names(split)
    if classifier.multi_label:
        chosen = classifier.chosen(probabilities)
        predicted = np.pad(chosen, ((0, 0), (0, len(names) - chosen.shape[1]))).astype(np.int8)
        confidence, right = probabilities[chosen], truth[:, : chosen.shape[1]][chosen] == 1
    else:
        predicted = probabilities.argmax(1)
        confidence, right = probabilities.max(1), predicted == truth
    with tempfile.TemporaryDirectory() as scratch:
        module = ClassificationMetrics(
            "multilabel" if truth.ndim == 2 else None, cache_dir=scratch, keep_in_memory=True
        )
        result = module.compute(predictions=predicted, references=truth, names=names)
    return result | {"rows": len(split), "calibration": reliability(confidence, right)}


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
