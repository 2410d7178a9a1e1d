"""Which classes a model confuses, as HTML for the report and the app. Unlike a chart, a table scrolls on a phone."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from markupsafe import Markup

from newsclf.evaluation.confusions import most_confused
from newsclf.reports.pages import render_part
from newsclf.reports.plots import MOST_CLASSES


def render_confusion(metrics: Mapping[str, Any]) -> Markup:
    """One split's most confused pairs and its matrix. Of many classes, the matrix has the most confused."""
    if not {"confusion_matrix", "confused_pairs"} & metrics.keys():
        return Markup()
    matrix = metrics.get("confusion_matrix", {"labels": [], "counts": np.zeros((0, 0), int)})
    names, counts = matrix["labels"], np.array(matrix["counts"])
    true, predicted = np.nonzero(counts)  # format 1 saved no pairs
    pairs = metrics.get("confused_pairs") or most_confused(true, predicted, counts[true, predicted], names)
    shares = counts / counts.sum(1, keepdims=True).clip(min=1)
    errors = counts.sum(0) + counts.sum(1) - 2 * counts.diagonal()
    kept = np.sort(np.argsort(-errors, kind="stable")[:MOST_CLASSES]).tolist()
    return render_part("confusion.html", pairs=pairs, names=names, kept=kept, counts=counts, shares=shares)
