"""A feed's predictions, added up as they stream past, in memory that does not grow with their number."""

import heapq
from typing import Any

import numpy as np

from newsclf.data.grouping import Grouping
from newsclf.evaluation.new_words import new_words
from newsclf.evaluation.shifts import shift_figures
from newsclf.inference.classifier import Classifier
from newsclf.inference.novelty import NOVEL
from newsclf.inference.predictions import Predictions

BINS = 20  # the last holds the novel texts
SAMPLED_TEXTS, SAMPLED_BYTES = 1000, 1500


class Feed:
    def __init__(self, classifier: Classifier) -> None:
        self.classifier, self.usual = classifier, classifier.require_novelty()
        self.blank = 0
        self.sums = np.zeros((1, 3))  # [group]: texts, novel texts, and their top probabilities
        self.counts = np.zeros((1, len(classifier.labels)), np.int64)  # [group, label]
        self.histogram = np.zeros(BINS, np.int64)
        self.sample: list[tuple[float, str]] = []  # the novel texts that drew the lowest lots
        self._rng = np.random.default_rng(0)

    @property
    def rows(self) -> int:
        return int(self.sums[:, 0].sum())

    @property
    def novel_texts(self) -> list[str]:
        """A random sample, each cut short."""
        return [text for _, text in self.sample]

    def add(self, predictions: Predictions, groups: np.ndarray) -> None:
        rows = np.flatnonzero(~predictions.blank)
        self.blank += len(predictions) - len(rows)
        if (more := groups.max(initial=0) + 1 - len(self.sums)) > 0:
            self.sums = np.pad(self.sums, [(0, more), (0, 0)])
            self.counts = np.pad(self.counts, [(0, more), (0, 0)])
        novelty = predictions.extras["novelty"][rows]
        for column, values in enumerate([None, novelty > NOVEL, predictions.scores[rows, 0]]):
            self.sums[:, column] += np.bincount(groups[rows], values, len(self.sums))
        np.add.at(self.counts, (groups[predictions.shown.nonzero()[0]], predictions.order[predictions.shown]), 1)
        self.histogram += np.bincount(np.searchsorted(np.arange(1, BINS) / BINS, novelty), minlength=BINS)

        novel = rows[novelty > NOVEL]
        lots = self._rng.random(len(novel))
        drawn = np.flatnonzero(lots < (self.sample[-1][0] if len(self.sample) == SAMPLED_TEXTS else 1))
        texts = (
            text[:SAMPLED_BYTES].tobytes().decode(errors="ignore") for text in predictions.texts.take(novel[drawn])
        )
        self.sample = heapq.nsmallest(SAMPLED_TEXTS, [*self.sample, *zip(lots[drawn].tolist(), texts, strict=True)])

    def metrics(self, grouping: Grouping | None) -> dict[str, Any]:
        """What `newsclf drift --json` prints."""
        usual_rows, usual_confidence, _ = self.usual.confidence.tolist()
        metrics = self._figures(slice(None), 1) | {"blank_rows": self.blank}
        metrics["usual"] = {
            "rows": int(usual_rows),
            "novel_share": round(1 - NOVEL, 6),
            "confidence": usual_confidence,
            "classes": self._shares(self.usual.class_counts, usual_rows),
        }
        metrics["new_words"] = new_words(self.classifier, self.novel_texts)
        if grouping:
            groups = [(name, number) for name, number in grouping.in_order() if self.sums[number, 0]]
            metrics["by"] = {name: self._figures(slice(at, at + 1), len(groups)) for name, at in groups}
        return metrics

    def _figures(self, groups: slice, comparisons: int) -> dict[str, Any]:
        (rows, novel, confidence), counts = self.sums[groups].sum(0).tolist(), self.counts[groups].sum(0)
        figures = shift_figures(self.usual, int(rows), int(novel), confidence / rows, counts, comparisons)
        return figures | {"classes": self._shares(counts, rows)}

    def _shares(self, counts: np.ndarray, rows: float) -> dict[str, float]:
        return dict(zip(self.classifier.labels, (counts.astype(float) / rows).tolist(), strict=True))
