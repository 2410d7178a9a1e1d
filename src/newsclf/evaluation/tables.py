"""Metrics as tables, for a terminal or a notebook."""

from collections.abc import Mapping
from typing import Any

from newsclf.display import Blocks, Table
from newsclf.evaluation.intervals import accuracy_interval
from newsclf.messages import counted, listing, one_line

MOST_CLASSES = 30
WIDEST_MATRIX = 8
MOVED_CLASSES = 5  # each way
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


def teaching_remarks(metrics: Mapping[str, Any]) -> list[str]:
    """How a run learnt from unlabelled text, what looks wrong and what to do next. `metrics` are the whole run's."""
    teaching, remarks = metrics["teaching"], []
    if "guessed_shares" in teaching:
        rows, named = teaching["labelled_rows"], teaching["classes_without_rows"]
        also = f"and by {counted(rows, 'labelled row')}" if rows else "alone"
        remarks.append(
            f"The model learnt from labels that were guessed for {counted(teaching['unlabelled_rows'], 'text')}, "
            f"going by the names of the classes {also}."
            + (f" No row is labelled {listing(named)}." if rows and named else "")
        )
    if "accuracy_with_unlabelled" in teaching:
        remarks.append(
            f"On held-out labelled rows, accuracy was {teaching['accuracy_with_unlabelled']:.1%} with the unlabelled "
            f"text and {teaching['accuracy_without_unlabelled']:.1%} without"
            + ("." if "guessed_shares" in teaching else ", so the model learnt from the labelled rows alone.")
        )
    if lost := teaching.get("found_nothing"):
        remarks.append(
            f"No texts were found that are clearly about {listing(lost)}. "
            "Describe such a class in a few plain words (--class NAME=DESCRIPTION), or drop it."
        )
    if pairs := teaching.get("overlapping"):
        both = "; ".join(f"{first!r} and {second!r}" for first, second in pairs)
        remarks.append(f"Many texts could be either of {both}. Describe what sets them apart, or merge them.")
    if "validation" not in metrics:
        unknown = "Its" if "test" in metrics else "Too few rows are labelled to measure its accuracy, and its"
        remarks.append(
            f"{unknown} probabilities are not calibrated. Next, label some rows with `newsclf label`, or give "
            "labelled rows to `newsclf train --add` to improve the model, or to `newsclf evaluate` to measure it."
        )
    return remarks


def teaching_blocks(metrics: Mapping[str, Any]) -> Blocks:
    if shares := sorted(metrics["teaching"].get("guessed_shares", {}).items(), key=lambda item: -item[1]):
        yield Table(["Class", "Guessed share"], [[label, f"{share:.1%}"] for label, share in shares[:MOST_CLASSES]])
    yield from teaching_remarks(metrics)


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


def group_table(groups: Mapping[str, Metrics]) -> Table:
    rows = []
    for name, row in groups.items():
        old = row.get("against")
        paired = [f"{old['accuracy']:.2%}", _gap_text(old)] if old else []
        rows.append([one_line(name), accuracy_text(row), *paired, f"{row['macro_f1']:.2%}", f"{row['rows']:,}"])
    compared = ["Old model", "Gap in points"] * len(paired[:1])
    return Table(["Group", "Accuracy (95% interval)", *compared, "Macro F1", "Rows"], rows)


def paired_blocks(metrics: Metrics, changes: list[dict[str, Any]]) -> Blocks:
    """The classes that moved most, some of the rows that changed, and the verdict."""
    old = metrics["against"]
    moved = sorted(((label, gap) for label, gap in old["f1_gaps"].items() if gap), key=lambda pair: -pair[1])
    del moved[MOVED_CLASSES:-MOVED_CLASSES]
    if moved:
        rows = [[label, f"{metrics['per_class'][label]['f1']:.2%}", f"{100 * gap:+.2f}"] for label, gap in moved]
        yield Table(["Classes that gained and lost", "F1", "Gap in points"], rows)
    if changes:
        cells = ([", ".join(cell) if isinstance(cell, list) else str(cell) for cell in row.values()] for row in changes)
        yield Table(["Row", "Change", "Text", "Label", "Old", "New"], [[*map(one_line, row)] for row in cells], left=6)
    low, high = old["gap_interval"]
    verdict = "is better" if low > 0 else "is worse" if high < 0 else "is within noise of the old one"
    yield (
        f"The answer changed on {counted(old['changed'], 'row')}: {old['fixed']:,} fixed, {old['broken']:,} broken.\n"
        f"This model {verdict}: {metrics['accuracy']:.2%} against {old['accuracy']:.2%}, "
        f"a gap of {_gap_text(old)} points, p = {old['p_value']:.2g}."
    )


def _gap_text(old: Metrics) -> str:
    low, high = old["gap_interval"]
    return f"{100 * old['gap']:+.2f} ({100 * low:+.1f} to {100 * high:+.1f})"
