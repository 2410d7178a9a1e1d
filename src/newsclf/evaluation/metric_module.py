"""Our metrics as an `evaluate` module, which needs no download."""

from collections.abc import Sequence
from typing import Any

import datasets
import evaluate
import numpy as np

from newsclf.evaluation.metrics import classification_metrics


class ClassificationMetrics(evaluate.Metric):
    """Accuracy with its interval, F1 and each class's figures.

    `compute(predictions=..., references=...)` takes class numbers, and optionally the classes' names as `labels`.
    `ClassificationMetrics("multilabel")` takes rows of 0 and 1.
    """

    def _info(self) -> evaluate.MetricInfo:
        value = datasets.List(datasets.Value("int8")) if self.config_name == "multilabel" else datasets.Value("int64")
        features = datasets.Features({"predictions": value, "references": value})
        return evaluate.MetricInfo(description=self.__doc__, citation="", features=features)

    def _compute(self, predictions: Any, references: Any, labels: Sequence[str] | None = None) -> dict[str, Any]:
        predicted, true = np.array(predictions[:]), np.array(references[:])
        count = true.shape[1] if true.ndim == 2 else max(predicted.max(), true.max()) + 1
        return classification_metrics(predicted, true, labels or [*map(str, range(count))])
