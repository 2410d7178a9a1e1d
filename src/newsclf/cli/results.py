"""Tables for the terminal."""

from collections.abc import Iterable, Sequence
from typing import Any

MOST_CLASSES = 30
WIDEST_MATRIX = 8


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], *, left: int = 1) -> None:
    """The first `left` columns are text and the others figures. Cells are never read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, name in enumerate(header):
        table.add_column(Text(name), justify="left" if position < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console()
    Console(width=None if console.is_terminal else 200).print("", table)


def print_metrics(splits: dict[str, dict[str, Any]]) -> None:
    """The last split's classes and confusion matrix, then each split's headline figures."""
    name, metrics = list(splits.items())[-1]
    classes = list(metrics["per_class"].items())
    shown = classes if len(classes) <= MOST_CLASSES else sorted(classes, key=lambda c: -c[1]["support"])[:MOST_CLASSES]
    print_table(
        [f"Class ({name})" if len(splits) > 1 else "Class", "Precision", "Recall", "F1", "Rows"],
        (
            [label, *(f"{row[key]:.2%}" for key in ("precision", "recall", "f1")), f"{row['support']:,}"]
            for label, row in shown
        ),
    )
    if len(shown) < len(classes):
        print(f"... and {len(classes) - len(shown):,} smaller classes")
    if "confusion_matrix" in metrics and len(classes) <= WIDEST_MATRIX:
        labels, counts = metrics["confusion_matrix"]["labels"], metrics["confusion_matrix"]["counts"]
        rows = ([label, *(f"{count:,}" for count in row)] for label, row in zip(labels, counts, strict=True))
        print_table(["True \\ predicted", *labels], rows)
    print_table(
        ["", "Accuracy", "Macro F1", "Micro F1", "Rows"],
        (
            [title, *(f"{row[key]:.2%}" for key in ("accuracy", "macro_f1", "micro_f1")), f"{row['rows']:,}"]
            for split, whole in splits.items()
            for title, row in ((split.title(), whole), ("  not in train", whole.get("new_texts")))
            if row
        ),
    )
