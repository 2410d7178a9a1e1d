"""`newsclf.evaluate`: a saved model's scores on labelled data."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from newsclf.console import progress
from newsclf.display import Blocks, Result
from newsclf.evaluation.tables import accuracy_text, metric_blocks
from newsclf.inference.classifier import Classifier, load


@dataclass(frozen=True)
class Evaluation(Result):
    """A model's scores on some data."""

    metrics: dict[str, Any]  # what `newsclf evaluate --json` prints

    @property
    def accuracy(self) -> float:
        return self.metrics["accuracy"]

    def __repr__(self) -> str:
        return f"<Evaluation: accuracy {accuracy_text(self.metrics)} on {self.metrics['rows']:,} rows>"

    def blocks(self) -> Blocks:
        return metric_blocks({"data": self.metrics})


def evaluate(
    model: str | os.PathLike | Classifier,
    data: Any,
    *,
    text: str | Sequence[str] | None = None,
    label: str | Sequence[str] | None = None,
    header: bool | None = None,
    pattern: str | None = None,
) -> Evaluation:
    """Score a model on labelled data: a file or folder, a Hub dataset id, a DataFrame or a Dataset.

    Of data with splits, it takes the test split. `text` and `label` name columns other than those of training.
    `header` and `pattern` are as a recipe's `data.header` and `data.pattern`.
    """
    classifier = model if isinstance(model, Classifier) else load(model)
    from newsclf.data.labelled import load_labelled
    from newsclf.evaluation.scored import ScoredSplit

    rows = load_labelled(data, classifier.schema, text=text, label=label, header=header, pattern=pattern)
    with progress(f"Scoring {len(rows):,} texts"):
        return Evaluation(ScoredSplit.of(classifier, rows).metrics())
