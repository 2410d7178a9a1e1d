"""A model's answers on labelled rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from newsclf.data.split import Split
from newsclf.evaluation.metrics import classification_metrics, reliability, rows_right
from newsclf.inference.classifier import Classifier

BLOCK_SCORES = 8_000_000  # rows x labels, held at a time


@dataclass(frozen=True)
class ScoredSplit:
    """`predicted` and `confidence` have the shape of the split's targets: [row], or [row, label] if multi-label."""

    split: Split
    predicted: np.ndarray
    confidence: np.ndarray  # the probability of the predicted class, or of each label

    @classmethod
    def of(cls, classifier: Classifier, split: Split, probabilities: Iterable[np.ndarray] | None = None) -> Self:
        """`probabilities`, in blocks of rows, replace the classifier's own. Labels that it lacks count as errors."""
        if probabilities is None:
            step = max(1, BLOCK_SCORES // len(classifier.labels))
            probabilities = (classifier.predict_proba(split.texts[at : at + step]) for at in range(0, len(split), step))
        if not split.multi_label:
            blocks = [(block.argmax(1), block.max(1)) for block in probabilities]
        else:
            unseen = ((0, 0), (0, len(split.labels) - len(classifier.labels)))
            blocks = [(np.pad(classifier.chosen(block), unseen), np.pad(block, unseen)) for block in probabilities]
        return cls(split, *map(np.concatenate, zip(*blocks, strict=True)))

    @property
    def right(self) -> np.ndarray:
        """[row]: whether every label was right."""
        return rows_right(self.predicted, self.split.targets)

    def claims(self) -> tuple[np.ndarray, np.ndarray]:
        """The probability of each label that was predicted, and whether it was right."""
        if self.split.multi_label:
            return self.confidence[self.predicted], self.split.targets[self.predicted] == 1
        return self.confidence, self.right

    def take(self, rows: np.ndarray) -> Self:
        split = self.split.take(rows)
        return replace(self, split=split, predicted=self.predicted[rows], confidence=self.confidence[rows])

    def metrics(self, copied: np.ndarray | None = None) -> dict[str, Any]:
        """Rows that are `copied` from the training data flatter a score, so it is also measured without them."""
        metrics = classification_metrics(self.predicted, self.split.targets, self.split.labels)
        metrics["calibration"] = reliability(*self.claims())
        if copied is not None and copied.any() and not copied.all():
            new = self.take(~copied).metrics()
            metrics["new_texts"] = {key: new[key] for key in ("accuracy", "interval", "macro_f1", "micro_f1", "rows")}
        return metrics
