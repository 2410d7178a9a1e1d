"""A run's report: one page on the data, the training and the held-out results."""

import math
from typing import Any

import numpy as np
import plotly.graph_objects as go
import pyarrow.compute as pc
import yaml

from newsclf.data.corpus import Corpus
from newsclf.data.split import Split
from newsclf.evaluation.scored import ScoredSplit
from newsclf.evaluation.tables import teaching_remarks
from newsclf.inference.classifier import Classifier
from newsclf.reports import plots
from newsclf.reports.confusion import render_confusion
from newsclf.reports.guesses import typical
from newsclf.reports.pages import render_page
from newsclf.text.cleaning import UNSPACED

MISTAKES = 25
MEASURED_TEXTS = 2000  # the train split is shuffled, so its first rows are a fair sample
WORD = rf"[\p{{Han}}{UNSPACED}]|[^\s\p{{Han}}{UNSPACED}]+"  # in a script without spaces, a character


def render_report(
    title: str, classifier: Classifier, corpus: Corpus, scored: dict[str, ScoredSplit], guessed: Split | None = None
) -> str:
    """The page is about the test split, if there is one. `guessed` are unlabelled texts that the model learnt from."""
    metrics, split = classifier.metrics, "test" if "test" in scored else "validation"
    common = {
        "title": title,
        "kind": classifier.kind,
        "class_count": len(classifier.labels),
        "metrics": metrics,
        "remarks": teaching_remarks(metrics) if "teaching" in metrics else [],
        "guesses": typical(guessed) if guessed else [],
        "settings": yaml.safe_dump(metrics["settings"], sort_keys=False, allow_unicode=True, default_flow_style=None),
    }
    if not scored:
        return render_page("unmeasured.html", **common)
    found = scored[split]
    thresholds = metrics["validation"]["calibration"]["accepted"] if "validation" in scored else []
    return render_page(
        "report.html",
        **common,
        multi_label=classifier.multi_label,
        split=split,
        confusion=render_confusion(metrics[split]),
        accepted=[_tried(row, found) for row in thresholds],
        reliability=plots.reliability_figure(metrics[split]),
        curves=metrics.get("history") and plots.curves_figure({title: metrics["history"]}),
        mistakes=_mistakes(found),
        mistake_count=int((~found.right).sum()),
        counts=_counts_figure(corpus),
        lengths=_lengths(guessed or corpus.splits["train"]),
    )


def _tried(accepted: dict[str, Any], found: ScoredSplit) -> dict[str, Any]:
    """One of validation's thresholds, as a user would type it, and how it fares on the rows of `found`."""
    if accepted["threshold"] is None:
        return accepted
    threshold, (confidence, right) = math.floor(accepted["threshold"] * 1e5) / 1e5, found.claims()
    right = right[confidence >= threshold]
    share, precision = len(right) / max(1, len(confidence)), right.sum() / max(1, len(right))
    return accepted | {"threshold": threshold, "tried_share": share, "tried_precision": precision}


def _mistakes(found: ScoredSplit) -> list[dict[str, Any]]:
    """Ranked by the probability of a wrong label or, where one was only left out, by how surely it was."""
    wrong = found.take(np.flatnonzero(~found.right))
    rank = confidence = wrong.confidence
    if wrong.split.multi_label:
        added = (confidence * (wrong.predicted > wrong.split.targets)).max(1)
        missed = ((1 - confidence) * (wrong.predicted < wrong.split.targets)).max(1)
        confidence = np.where(added > 0, added, missed)
        rank = confidence + (added > 0)
    rows = np.argsort(-rank, kind="stable")[:MISTAKES]
    shown = wrong.take(rows)
    predicted = shown.predicted_labels()
    columns = zip(shown.split.texts.to_pylist(), shown.split.row_labels(), predicted, confidence[rows], strict=True)
    return [dict(zip(("text", "labels", "predicted", "confidence"), row, strict=True)) for row in columns]


def _counts_figure(corpus: Corpus) -> go.Figure:
    labels = corpus.schema.labels
    counts = {name: split.class_counts[: len(labels)] for name, split in corpus.splits.items()}
    kept = np.argsort(-counts["train"], kind="stable")[: plots.MOST_CLASSES]
    bar = {"type": "bar", "orientation": "h", "hovertemplate": "%{x:,} rows"}
    among = f" (the {len(kept)} largest of {len(labels):,} classes)" if len(kept) < len(labels) else ""
    return plots.figure(
        [bar | {"x": rows[kept].tolist(), "name": name.title()} for name, rows in counts.items()],
        height=max(340, 100 + 20 * len(kept)),
        barmode="stack",
        legend={"traceorder": "normal"},
        xaxis={"title": f"Rows{among}"},
        yaxis=plots.named_axis([labels[at] for at in kept], autorange="reversed"),
    )


def _lengths(train: Split) -> dict[str, Any]:
    words = pc.count_substring_regex(train.texts[:MEASURED_TEXTS], WORD).to_numpy()
    median, most, drawn = np.quantile(words, [0.5, 0.95, 0.99], method="higher").tolist()
    bins = {"start": -0.5, "size": drawn // 40 + 1}
    chart = plots.figure(
        [{"type": "histogram", "x": words[words <= drawn].tolist(), "xbins": bins}],
        height=300,
        bargap=0.08,
        xaxis={"title": "Words in a text (without the longest 1%)"},
        yaxis={"title": "Texts"},
    )
    return {"texts": len(words), "median": median, "most": most, "longest": int(words.max()), "chart": chart}
