"""A model's answers on labelled rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from newsclf.data.split import Split
from newsclf.evaluation.metrics import classification_metrics, reliability, rows_right
from newsclf.inference.batching import map_blocks
from newsclf.inference.classifier import Classifier

NOVELTY_LIMITS = (0.9, 0.95, 0.99)


@dataclass(frozen=True)
class ScoredSplit:
    """`predicted` and `confidence` have the shape of the split's targets: [row], or [row, label] if multi-label."""

    split: Split
    predicted: np.ndarray
    confidence: np.ndarray  # the probability of the predicted class, or of each label
    novelty: np.ndarray  # [row], or NaN

    @classmethod
    def of(cls, classifier: Classifier, split: Split, probabilities: np.ndarray | None = None) -> Self:
        """`probabilities` replace the classifier's own. Labels that it lacks count as errors."""

        def answers(block: np.ndarray, novelty: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            if not split.multi_label:
                return block.argmax(1), block.max(1), novelty
            unseen = ((0, 0), (0, len(split.labels) - len(classifier.labels)))
            return np.pad(classifier.chosen(block), unseen), np.pad(block, unseen), novelty

        if probabilities is not None:
            return cls(split, *answers(probabilities, np.full(len(split), np.nan)))
        blocks = map_blocks(lambda texts: answers(*classifier.assess(texts)), split.texts, len(classifier.labels))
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
        return type(self)(self.split.take(rows), self.predicted[rows], self.confidence[rows], self.novelty[rows])

    def predicted_labels(self) -> list[str] | list[list[str]]:
        return replace(self.split, targets=self.predicted).row_labels()

    def metrics(self, copied: np.ndarray | None = None) -> dict[str, Any]:
        """Rows that are `copied` from the training data flatter a score, so it is also measured without them."""
        metrics = classification_metrics(self.predicted, self.split.targets, self.split.labels)
        metrics["calibration"] = reliability(*self.claims())
        if not np.isnan(self.novelty).any():
            metrics["novelty"] = [self._turning_away(limit) for limit in NOVELTY_LIMITS]
        if copied is not None and copied.any() and not copied.all():
            new = self.take(~copied).metrics()
            metrics["new_texts"] = {key: new[key] for key in ("accuracy", "interval", "macro_f1", "micro_f1", "rows")}
        return metrics

    def _turning_away(self, max_novelty: float) -> dict[str, Any]:
        """What `--max-novelty` costs on these rows. An accuracy is None if there are no rows to measure it on."""
        novel, right = self.novelty > max_novelty, self.right
        accuracies = {"accuracy_kept": right[~novel], "accuracy_turned_away": right[novel]}
        measured = {name: float(rows.mean()) if len(rows) else None for name, rows in accuracies.items()}
        return {"max_novelty": max_novelty, "turned_away": float(novel.mean())} | measured
