"""A model's charts. Each has a clear background and mid-tone ink, so that it reads on a light or a dark page."""

import html
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

COLOURS = ("#3b82f6", "#f97316", "#10b981", "#ec4899", "#8b5cf6", "#d4a20a", "#06b6d4", "#ef4444", "#84a816", "#a1785c")
INK, GRID, CLEAR = "#788291", "rgba(128,138,153,0.2)", "rgba(0,0,0,0)"
UNWANTED_BUTTONS = ["sendChartToCloud", "select2d", "lasso2d", "zoomIn2d", "zoomOut2d", "autoScale2d"]
LONGEST_NAME = 28
MOST_CLASSES = 30  # in one chart
_TITLE = {"standoff": 10, "font": {"size": 13}}
_AXIS = {"gridcolor": GRID, "linecolor": GRID, "zeroline": False, "automargin": True, "ticks": "", "title": _TITLE}
THEME = {
    "paper_bgcolor": CLEAR,
    "plot_bgcolor": CLEAR,
    "colorway": COLOURS,
    "font": {"family": "system-ui, sans-serif", "size": 13, "color": INK},
    "margin": {"l": 10, "r": 20, "t": 30, "b": 10},
    "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom", "x": 0},
    "dragmode": False,  # so that a swipe scrolls the page; the toolbar turns zooming on
    "hoverlabel": {"namelength": -1},
    # Plotly's "Share chart" button would upload the chart's data, and the others would cover the legend.
    "modebar": {"bgcolor": CLEAR, "color": INK, "activecolor": COLOURS[0], "remove": UNWANTED_BUTTONS},
    "xaxis": _AXIS,
    "yaxis": _AXIS,
}


def figure(traces: Sequence[Any], **layout: Any) -> go.Figure:
    return go.Figure(list(traces), {"template": {"layout": THEME}, "height": 360} | layout)


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def escape_tags(text: str, longest: int | None = None) -> str:
    """Plotly reads tags in any text it draws."""
    return html.escape(text if longest is None or len(text) <= longest else f"{text[: longest - 1]}…", quote=False)


def named_axis(names: Sequence[str], longest: int = LONGEST_NAME, **axis: Any) -> dict[str, Any]:
    """Names at 0, 1, 2...: left to itself, Plotly would read some names as numbers or dates."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [escape_tags(name, longest) for name in names]}
    return ticks | {"showgrid": False, "ticklabelstandoff": 6} | axis


def message_figure(message: str) -> go.Figure:
    hidden = {"visible": False}
    return figure([], height=120, xaxis=hidden, yaxis=hidden, annotations=[{"text": message, "showarrow": False}])


def curves_figure(histories: Mapping[str, Sequence[Mapping[str, float]] | None]) -> go.Figure:
    """Accuracy and loss by epoch, for each model that has a history: validation solid, train dotted."""
    drawn = {name: history for name, history in histories.items() if history}
    if not drawn:
        return message_figure("No training curves: this kind of model is fitted in one step.")
    traces = []
    for number, (name, history) in enumerate(drawn.items()):
        for measure, axis, form in (("accuracy", "", ".2%"), ("loss", "2", ".3f")):
            for split in ("validation", "train"):
                points = [entry for entry in history if f"{split}_{measure}" in entry]
                alone, solid = len(drawn) == 1, split == "validation"
                traces.append(
                    {
                        "x": [entry["epoch"] for entry in points],
                        "y": [entry[f"{split}_{measure}"] for entry in points],
                        "xaxis": f"x{axis}",
                        "yaxis": f"y{axis}",
                        "name": split.title() if alone else escape_tags(name),
                        "legendgroup": split if alone else str(number),
                        "showlegend": not axis and (alone or solid),
                        "mode": "lines+markers",
                        "marker": {"size": 6 if solid else 3},
                        "line": {"color": colour(number + (alone and not solid)), "dash": "solid" if solid else "dot"},
                        "hovertemplate": f"Epoch %{{x:.3~g}}: {split} {measure} %{{y:{form}}}",
                    }
                )
    last = max(entry["epoch"] for history in drawn.values() for entry in history)
    epochs = {"title": "Epoch", "dtick": max(1, round(last / 8))}
    return figure(
        traces,
        height=360 + 20 * (len(drawn) // 2),
        xaxis=epochs | {"domain": [0, 0.44]},
        xaxis2=epochs | {"domain": [0.56, 1]},
        yaxis={"title": "Accuracy", "tickformat": ".1~%"},
        yaxis2={"title": "Loss", "anchor": "x2"},
    )


def reliability_figure(metrics: Mapping[str, Any]) -> go.Figure:
    """How often predictions of each confidence were right. A well-calibrated model lies on the diagonal."""
    bins = metrics["calibration"]["bins"]
    rows = np.array([row["rows"] for row in bins], int)
    ideal = {"x": [0, 1], "y": [0, 1], "name": "Perfectly calibrated", "mode": "lines", "hoverinfo": "skip"}
    found = {
        "x": [row["confidence"] for row in bins],
        "y": [row["accuracy"] for row in bins],
        "customdata": rows.tolist(),
        "name": "This model (larger dots hold more rows)",
        "mode": "lines+markers",
        "line": {"color": colour(0)},
        "marker": {"size": (6 + 16 * np.sqrt(rows / rows.max(initial=1))).tolist(), "opacity": 1, "line": {"width": 0}},
        "hovertemplate": "%{customdata:,} predictions, %{x:.1%} confident, %{y:.1%} right<extra></extra>",
    }
    percent = {"tickformat": ".0%", "range": [-0.02, 1.06]}
    return figure(
        [ideal | {"line": {"color": INK, "dash": "dot", "width": 1}}, found],
        xaxis=percent | {"title": "Confidence"},
        yaxis=percent | {"title": "Share that was right"},
    )
