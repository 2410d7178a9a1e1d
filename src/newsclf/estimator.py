"""newsclf as a scikit-learn classifier."""

import tempfile
import threading
from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets, is_multilabel
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from newsclf.console import silenced
from newsclf.data.cells import string_array
from newsclf.data.guessing.columns import join_text
from newsclf.errors import NewsclfError
from newsclf.inference.classifier import load
from newsclf.training.run import train

_ONE_FIT = threading.Lock()  # a fit sets the process's random seeds and the logger's level


class TextClassifier(ClassifierMixin, BaseEstimator):
    """Takes raw texts: a list, an array, a Series, or a table whose columns are joined.

    `y` is a label for each text, or a [text, label] matrix of 0 and 1. `preset` and `overrides` are as in
    `newsclf.train`, such as `preset="fast", overrides={"model.c": 0.5}`.
    """

    def __init__(
        self,
        preset: str | None = None,
        *,
        overrides: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = 42,
        verbose: bool = False,
    ) -> None:
        self.preset = preset
        self.overrides = overrides
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        texts = _texts(X)
        check_classification_targets(y)
        # Training is given class numbers, since it would merge `Sports` with `sports` and split `a|b`.
        if is_multilabel(y):
            matrix = y.toarray() if sparse.issparse(y) else np.asarray(y)
            classes, dtype = np.arange(matrix.shape[1]), matrix.dtype
            labels = pa.array([np.flatnonzero(row > 0) for row in matrix], pa.list_(pa.int64()))
        else:
            classes, labels = np.unique(column_or_1d(y, warn=True), return_inverse=True)
            dtype = classes.dtype
        check_consistent_length(texts, labels)
        if len(classes) < 2:
            raise NewsclfError(f"Training needs two classes or more, but y has only {classes.tolist()}.")
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        data, overrides = pa.table({"text": texts, "label": labels}), {"seed": int(seed), **(self.overrides or {})}
        with _ONE_FIT, silenced(not self.verbose), tempfile.TemporaryDirectory(prefix="newsclf-") as scratch:
            saved = train(data, overrides, out=Path(scratch, "model"), preset=self.preset).path
            self._model = load(saved)
        self.classes_, self._dtype = classes, dtype
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated [text, label] probabilities, with columns ordered as `classes_`."""
        check_is_fitted(self)
        return self._in_class_order(self._model.predict_proba(_texts(X)), np.dtype(np.float32))

    def predict(self, X: Any) -> np.ndarray:
        """Labels of the same values and type as `y` had."""
        check_is_fitted(self)
        if self._model.multi_label:
            return self._in_class_order(self._model.chosen(self._model.predict_proba(_texts(X))), self._dtype)
        return self.classes_[self.predict_proba(X).argmax(1)]

    def _in_class_order(self, columns: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """A class that had no text to learn from gets zeros."""
        ordered = np.zeros((len(columns), len(self.classes_)), dtype)
        ordered[:, list(map(int, self._model.labels))] = columns
        return ordered

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = tags.input_tags.allow_nan = True
        tags.classifier_tags.multi_label = True
        return tags


def _texts(X: Any) -> pa.Array:
    table = None if sparse.issparse(X) else pd.DataFrame([X] if isinstance(X, str) else X)
    if table is None or 0 < table.count().sum() == table.select_dtypes("number").count().sum():
        raise NewsclfError("X holds numbers. Give TextClassifier the texts themselves, with no vectoriser before it.")
    columns = [string_array(column.astype(object).fillna("").map(str)) for _, column in table.items()]
    names = list(map(str, range(len(columns))))
    return join_text(pa.record_batch(columns, names=names), names) if columns else string_array([])
