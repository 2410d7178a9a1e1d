"""`newsclf.drift`: whether unlabelled text has moved away from what a model was trained on."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from newsclf.console import progress
from newsclf.data.grouping import Grouping
from newsclf.data.schema import as_names
from newsclf.display import Blocks, Result, Table
from newsclf.errors import NewsclfError
from newsclf.evaluation.feed import Feed
from newsclf.inference.classifier import Classifier, load
from newsclf.inference.tables import predicted_batches
from newsclf.messages import counted, listing, one_line
from newsclf.outputs.paths import check_file, writing_file

SHOWN_CLASSES = 10
FEW_VALIDATION_ROWS = 150
SIGNS = {
    "novelty": "more texts are unlike the training data",
    "classes": "the mix of classes has changed",
    "confidence": "the model is less sure",
}


@dataclass(frozen=True)
class Drift(Result):
    """How some data differs from a model's validation texts."""

    metrics: dict[str, Any]  # what `newsclf drift --json` prints
    examples: list[str]  # a random sample of the novel texts, each cut short
    by: str | None
    path: Path | None = None  # of the page

    @property
    def drifted(self) -> bool:
        return self.metrics["drifted"]

    @property
    def novel_share(self) -> float:
        return self.metrics["novel_share"]

    @property
    def verdict(self) -> str:
        if reasons := "; ".join(SIGNS[sign] for sign in self.metrics["signs"]):
            return f"Drifted: {reasons}."
        if groups := [name for name, row in self.metrics.get("by", {}).items() if row["drifted"]]:
            return f"No drift in the data as a whole, but there is in {listing(groups, 5)}."
        return "No drift: no difference is both large and beyond chance."

    def moved_classes(self, count: int) -> list[str]:
        """Those whose share has changed most."""
        shares, usual = self.metrics["classes"], self.metrics["usual"]["classes"]
        return sorted(shares, key=lambda label: -abs(shares[label] - usual[label]))[:count]

    def __repr__(self) -> str:
        rows = counted(self.metrics["rows"], "text")
        return f"<Drift: {'drifted' if self.drifted else 'none'}, {self.novel_share:.1%} of {rows} are novel>"

    def blocks(self) -> Blocks:
        metrics, usual = self.metrics, self.metrics["usual"]
        yield Table(
            ["Predicted class", "Validation", "This data"],
            [
                [label, f"{usual['classes'][label]:.1%}", f"{metrics['classes'][label]:.1%}"]
                for label in self.moved_classes(SHOWN_CLASSES)
            ],
        )
        rows = [("Validation", usual), ("This data", metrics), *metrics.get("by", {}).items()]
        yield Table(
            ["", "Drift in", "Novel", "Mix change", "Confidence", "Texts"],
            [
                [
                    "  " * (number > 1) + one_line(name),
                    ", ".join(row.get("signs", ())),
                    *(f"{row[key]:.1%}" if key in row else "" for key in ("novel_share", "mix_change", "confidence")),
                    f"{row['rows']:,}",
                ]
                for number, (name, row) in enumerate(rows)
            ],
            left=2,
        )
        if self.drifted and metrics["new_words"]:
            yield f"New words: {', '.join(row['word'] for row in metrics['new_words'])}."
        yield self.verdict
        if not self.drifted and usual["rows"] < FEW_VALIDATION_ROWS:
            yield f"With {counted(usual['rows'], 'validation text')} to compare with, only a large change would show."


def drift(
    model: str | os.PathLike | Classifier,
    data: Any,
    *,
    by: str | None = None,
    period: str = "month",
    text: str | Sequence[str] | None = None,
    header: bool | None = None,
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
) -> Drift:
    """Compare data with the model's validation texts in novelty, the mix of classes and confidence, without labels.

    Args:
        model: A model folder, a Hub model id or a loaded `Classifier`.
        data: A file, a folder, a Hub dataset id, a table, or "-" for standard input. It is streamed.
        by: A column whose values each get figures of their own. The verdict is still that of all the rows.
        period: How dates in that column are grouped: by "day", "week", "month" or "year".
        text: The column or columns that hold the text, if they are not the model's.
        header: Whether the first row of a CSV file or a sheet names the columns. By default the content decides.
        output: An HTML file to write the charts to.
        overwrite: Let `output` replace a file.
    """
    path = None if output is None else Path(output).expanduser()
    if path:
        if path.suffix.lower() not in (".html", ".htm"):
            raise NewsclfError(f"The output is a web page, but its name is '{path.name}'. End it with .html.")
        check_file(path, overwrite=overwrite)
    classifier = model if isinstance(model, Classifier) else load(model)
    feed, grouping, columns = Feed(classifier), Grouping(by, period) if by else None, as_names(text) or None
    hints = classifier.schema.hints(columns, header=header, by=by)
    with progress("Classifying") as advance:
        for batch, predictions in predicted_batches(classifier, data, hints, columns, {"top_k": None}):
            feed.add(predictions, grouping(batch) if grouping and len(batch) else np.zeros(len(batch), int))
            advance(len(batch))
    if not feed.rows:
        raise NewsclfError("There is no text in the data, so there is nothing to compare. Check the file, and --text.")
    found = Drift(feed.metrics(grouping), feed.novel_texts, by)
    if path is None:
        return found
    from newsclf.reports.drift_page import render_drift

    name = Path(data).name if isinstance(data, str | os.PathLike) else "the data"
    with writing_file(path) as file:
        file.write(
            render_drift(found, feed.histogram, name, Path(classifier.folder.name).name).encode(errors="replace")
        )
    return replace(found, path=path)
