"""A second opinion from a slower model, for the texts that a quick one is unsure of."""

from collections.abc import Mapping

import numpy as np

from newsclf.data.schema import Schema
from newsclf.errors import NewsclfError
from newsclf.inference.other_models import OtherModel
from newsclf.text.ragged import Ragged

ITS_SHARE = 0.7  # of the log-probabilities. Two models err differently, so the mix beats the better one alone.
LEAST_PROBABILITY = 1e-7


def check_fallback_options(fallback: object, threshold: float | None, labels: object) -> None:
    """Before any model is opened."""
    if threshold is not None and not 0 <= threshold <= 1:
        raise NewsclfError(f"threshold is {threshold}. Expected a probability, from 0 to 1.")
    if fallback is not None and threshold is None:
        raise NewsclfError("--fallback needs --threshold, the probability below which it is asked. Try 0.9.")
    if labels and fallback is None:
        raise NewsclfError("--fallback-label renames the labels of a --fallback model, and none is given.")


class Fallback:
    def __init__(self, model: OtherModel, schema: Schema, threshold: float, labels: Mapping[str, str] | None) -> None:
        self.model, self._threshold, self._multi_label = model, threshold, schema.multi_label
        self._columns = model.columns(schema, labels or {}, "--fallback-label ")

    def revise(self, texts: Ragged, probabilities: np.ndarray, wanted: np.ndarray | bool = True) -> np.ndarray:
        """Change the unsure rows of `probabilities` in place, among those `wanted`, and return which they are."""
        multi_label = self._multi_label
        sureness = np.maximum(probabilities, 1 - probabilities).min(1) if multi_label else probabilities.max(1)
        asked = (sureness < self._threshold) & (texts.lengths > 0) & wanted
        if len(rows := np.flatnonzero(asked)):
            first, second = (
                probabilities[rows],
                self.model.probabilities(texts.take(rows), multi_label)[:, self._columns],
            )
            mixed = _geometric_mean(first, second)
            total = mixed + _geometric_mean(1 - first, 1 - second) if multi_label else mixed.sum(1, keepdims=True)
            probabilities[rows] = mixed / total
        return asked


def _geometric_mean(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first.clip(LEAST_PROBABILITY) ** (1 - ITS_SHARE) * second.clip(LEAST_PROBABILITY) ** ITS_SHARE
