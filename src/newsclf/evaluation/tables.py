"""Metrics as tables, for a terminal or a notebook."""

from collections.abc import Mapping
from typing import Any

from newsclf.display import Blocks, Table
from newsclf.evaluation.intervals import accuracy_interval
from newsclf.messages import listing

MOST_CLASSES = 30
WIDEST_MATRIX = 8
Metrics = Mapping[str, Any]  # of one split


def split_title(split: str, metrics: Metrics) -> str:
    return "Cross-validation" if metrics.get("folds") else split.title()


def accuracy_text(metrics: Metrics) -> str:
    """Such as `91.20% (88.4-93.4)`, with the 95% interval."""
    low, high = accuracy_interval(metrics)
    return f"{metrics['accuracy']:.2%} ({100 * low:.1f}-{100 * high:.1f})"


def held_out(metrics: Metrics) -> dict[str, Any]:
    """What a split's figures rest on, without the figures."""
    return {key: metrics[key] for key in ("rows", "folds", "unmeasured") if key in metrics}


def unmeasured_blocks(split: str, metrics: Metrics) -> Blocks:
    if names := metrics.get("unmeasured"):
        yield f"Too few {split_title(split, metrics).lower()} rows, so could not be measured: {listing(names)}."


def metric_blocks(splits: Mapping[str, Metrics]) -> Blocks:
    """The last split's classes and confusion matrix, then each split's headline figures."""
    name, metrics = list(splits.items())[-1]
    classes = list(metrics["per_class"].items())
    shown = classes if len(classes) <= MOST_CLASSES else sorted(classes, key=lambda c: -c[1]["support"])[:MOST_CLASSES]
    yield Table(
        [
            f"Class ({split_title(name, metrics).lower()})" if len(splits) > 1 else "Class",
            "Precision",
            "Recall",
            "F1",
            "Rows",
        ],
        [
            [label, *(f"{row[key]:.2%}" for key in ("precision", "recall", "f1")), f"{row['support']:,}"]
            for label, row in shown
        ],
    )
    if len(shown) < len(classes):
        yield f"... and {len(classes) - len(shown):,} smaller classes"
    if "confusion_matrix" in metrics and len(classes) <= WIDEST_MATRIX:
        labels, counts = metrics["confusion_matrix"]["labels"], metrics["confusion_matrix"]["counts"]
        rows = [[label, *(f"{count:,}" for count in row)] for label, row in zip(labels, counts, strict=True)]
        yield Table(["True \\ predicted", *labels], rows)
    yield Table(
        ["", "Accuracy (95% interval)", "Macro F1", "Micro F1", "Rows"],
        [
            [title, accuracy_text(row), f"{row['macro_f1']:.2%}", f"{row['micro_f1']:.2%}", f"{row['rows']:,}"]
            for split, whole in splits.items()
            for title, row in ((split_title(split, whole), whole), ("  not in train", whole.get("new_texts")))
            if row
        ],
    )
    for split, whole in splits.items():
        yield from unmeasured_blocks(split, whole)
