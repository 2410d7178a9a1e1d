"""The page of `newsclf drift`."""

from typing import TYPE_CHECKING, Any

import numpy as np
import plotly.graph_objects as go

from newsclf.reports import plots
from newsclf.reports.pages import render_page

if TYPE_CHECKING:
    from newsclf.reports.drifting import Drift

EXAMPLES, CHARTED_CLASSES, STACKED_CLASSES, MOST_TICKS = 15, 15, 9, 24
PERCENT = {"tickformat": ".0%", "rangemode": "tozero"}
USUAL_LINE = {"color": plots.INK, "dash": "dot", "width": 1.5}


def render_drift(found: "Drift", histogram: np.ndarray, data: str, model: str) -> str:
    groups = found.metrics.get("by")
    return render_page(
        "drift.html",
        title=f"Drift of {data}",
        model=model,
        found=found,
        metrics=found.metrics,
        examples=list(dict.fromkeys(found.examples))[:EXAMPLES],
        novelty=_novelty_figure(histogram / histogram.sum()),
        classes=_classes_figure(found),
        trends=groups and {key: _trend_figure(found.metrics, key) for key in ("novel_share", "confidence")},
        mixes=groups and _mixes_figure(groups, found.moved_classes(STACKED_CLASSES)),
    )


def _novelty_figure(shares: np.ndarray) -> go.Figure:
    width = 1 / len(shares)
    bars = {"type": "bar", "x": (np.arange(len(shares)) * width + width / 2).tolist(), "y": shares.tolist()}
    colours = [plots.colour(0)] * (len(shares) - 1) + [plots.colour(1)]
    return plots.figure(
        [
            bars | {"name": "This data", "marker": {"color": colours}, "hovertemplate": "%{y:.1%} of texts"},
            {"x": [0, 1], "y": [width] * 2, "name": "Validation", "mode": "lines", "line": USUAL_LINE},
        ],
        bargap=0.08,
        xaxis={"title": "Novelty"},
        yaxis=PERCENT | {"title": "Share of texts"},
    )


def _classes_figure(found: "Drift") -> go.Figure:
    labels, metrics = found.moved_classes(CHARTED_CLASSES), found.metrics
    among = f" (the {len(labels)} that moved most)" if len(labels) < len(metrics["classes"]) else ""
    bar = {"type": "bar", "orientation": "h", "hovertemplate": "%{x:.1%}"}
    return plots.figure(
        [
            bar | {"x": [row["classes"][label] for label in labels], "name": name, "marker": {"color": colour}}
            for name, row, colour in (
                ("This data", metrics, plots.colour(0)),
                ("Validation", metrics["usual"], plots.INK),
            )
        ],
        height=max(360, 100 + 26 * len(labels)),
        xaxis={"tickformat": ".1~%", "title": f"Share of texts{among}"},
        yaxis=plots.named_axis(labels, autorange="reversed"),
    )


def _trend_figure(metrics: dict[str, Any], key: str) -> go.Figure:
    groups, sign = metrics["by"], "novelty" if key == "novel_share" else key
    colours = [plots.colour(sign in row["signs"]) for row in groups.values()]
    usual = {"x": [-0.5, len(groups) - 0.5], "y": [metrics["usual"][key]] * 2, "mode": "lines", "line": USUAL_LINE}
    bars = _group_bars(groups, [row[key] for row in groups.values()]) | {"marker": {"color": colours}}
    traces = [bars | {"name": "", "showlegend": False}, usual | {"name": "Validation"}]
    return plots.figure(traces, height=300, showlegend=True, xaxis=_group_axis(groups), yaxis=PERCENT)


def _mixes_figure(groups: dict[str, Any], labels: list[str]) -> go.Figure:
    traces = [
        _group_bars(groups, [row["classes"][label] for row in groups.values()])
        | {"name": plots.escape_tags(label, plots.LONGEST_NAME)}
        for label in labels
    ]
    layout = {"barmode": "stack", "legend": {"traceorder": "normal"}}
    return plots.figure(traces, xaxis=_group_axis(groups), yaxis=PERCENT, **layout)


def _group_bars(groups: dict[str, Any], shares: list[float]) -> dict[str, Any]:
    names = [plots.escape_tags(name, plots.LONGEST_NAME) for name in groups]
    return {"type": "bar", "y": shares, "hovertext": names, "hovertemplate": "%{hovertext}: %{y:.1%}"}


def _group_axis(groups: dict[str, Any]) -> dict[str, Any]:
    axis, step = plots.named_axis(list(groups)), 1 + len(groups) // MOST_TICKS
    return axis | {key: axis[key][::step] for key in ("tickvals", "ticktext")}
