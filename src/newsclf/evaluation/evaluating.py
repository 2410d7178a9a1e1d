"""`newsclf.evaluate`: a saved model's scores on labelled data."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from newsclf.console import progress
from newsclf.display import Blocks, Result
from newsclf.errors import NewsclfError
from newsclf.evaluation.tables import accuracy_text, group_table, metric_blocks, paired_blocks
from newsclf.inference.classifier import Classifier, load
from newsclf.outputs.paths import check_file

if TYPE_CHECKING:
    import pyarrow as pa

SHOWN_CHANGES = 8


@dataclass(frozen=True)
class Evaluation(Result):
    """A model's scores on some data."""

    metrics: dict[str, Any]  # what `newsclf evaluate --json` prints
    changes: "pa.Table | None" = None  # with `against`, the rows whose answer changed: those now wrong first

    @property
    def accuracy(self) -> float:
        return self.metrics["accuracy"]

    def __repr__(self) -> str:
        return f"<Evaluation: accuracy {accuracy_text(self.metrics)} on {self.metrics['rows']:,} rows>"

    def blocks(self) -> Blocks:
        yield from metric_blocks({"data": self.metrics})
        if "by" in self.metrics:
            yield group_table(self.metrics["by"])
        if self.changes is not None:
            yield from paired_blocks(self.metrics, self.changes[:SHOWN_CHANGES].to_pylist())


def evaluate(
    model: str | os.PathLike | Classifier,
    data: Any,
    *,
    text: str | Sequence[str] | None = None,
    label: str | Sequence[str] | None = None,
    header: bool | None = None,
    pattern: str | None = None,
    against: str | os.PathLike | Classifier | None = None,
    by: str | None = None,
    period: str = "month",
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
) -> Evaluation:
    """Score a model on labelled data: a file or folder, a Hub dataset id, a DataFrame or a Dataset.

    Of data with splits, it takes the test split. `text` and `label` name columns other than those of training.
    `header` and `pattern` are as a recipe's `data.header` and `data.pattern`.

    `against` is an older model to compare it with, row by row, and `output` a file for the rows whose answer changed.
    `by` is a column whose values each get figures of their own; dates are grouped by `period`.
    """
    classifier = model if isinstance(model, Classifier) else load(model)
    other = against if against is None or isinstance(against, Classifier) else load(against)
    from newsclf.data.formats.writing import choose_writer, write_batches
    from newsclf.data.grouping import Grouping
    from newsclf.data.labelled import load_labelled
    from newsclf.evaluation.paired import changed_rows, compare_answers, score_other
    from newsclf.evaluation.scored import ScoredSplit

    if path := output and Path(output).expanduser():
        if other is None:
            raise NewsclfError("--output lists the rows on which two models differ. Name the other with --against.")
        choose_writer(path)
        check_file(path, overwrite=overwrite)
    kept: list[pa.RecordBatch] = []
    reading: dict[str, Any] = {"text": text, "label": label}
    rows = load_labelled(data, classifier.schema, header=header, pattern=pattern, by=by, kept=kept, **reading)
    grouping = Grouping(by, period) if by else None
    groups = np.concatenate([*map(grouping, kept)])[rows.positions] if grouping else None
    with progress(f"Scoring {len(rows):,} texts"):
        old = other and score_other(other, classifier.schema, rows, kept, reading)
        new = ScoredSplit.of(classifier, rows)

    def figures(at: np.ndarray) -> dict[str, Any]:
        return new.take(at).metrics() | ({"against": compare_answers(new.take(at), old.take(at))} if old else {})

    metrics = figures(np.arange(len(rows)))
    if grouping:
        members = ((name, np.flatnonzero(groups == number)) for name, number in grouping.in_order())
        metrics["by"] = {name: _headline(figures(at)) for name, at in members if len(at)}
    changes = changed_rows(new, old) if old else None
    if path and changes is not None:
        write_batches(path, changes.to_batches())
    return Evaluation(metrics, changes)


def _headline(metrics: dict[str, Any]) -> dict[str, Any]:
    """Without the figures for each class, which many groups would multiply."""
    headline = {key: metrics[key] for key in ("accuracy", "interval", "macro_f1", "micro_f1", "rows")}
    if "against" in metrics:
        headline["against"] = {key: value for key, value in metrics["against"].items() if key != "f1_gaps"}
    return headline
