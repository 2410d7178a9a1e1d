"""The results of a comparison: its ranking, table and page."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import plotly.graph_objects as go
import pyarrow as pa

from newsclf.data.formats.writing import write_batches
from newsclf.evaluation.intervals import gap_interval, wilson_interval
from newsclf.reports import plots
from newsclf.reports.pages import render_page

Record = Mapping[str, Any]  # what training noted of one model; `right` has a 0 or 1 for each row of each split
GREY = "#a3acb9"


@dataclass(frozen=True)
class Standing:
    """One model's results. `low` and `high` bound 95% intervals, and `gap` is accuracy less the best model's."""

    rank: int
    model: str
    kind: str
    validation_accuracy: float
    validation_low: float
    validation_high: float
    gap: float
    gap_low: float
    gap_high: float
    within_noise: bool  # of the best model
    validation_macro_f1: float
    test_accuracy: float | None
    test_low: float | None
    test_high: float | None
    test_macro_f1: float | None
    training_seconds: float | None  # None when training was stopped and resumed
    texts_per_second: float
    megabytes: float
    path: Path

    @property
    def verdict(self) -> str:
        return "best" if self.rank == 1 else f"{'~ ' * self.within_noise}{100 * self.gap:.2f}"


def rank(records: Sequence[Record], folder: Path) -> list[Standing]:
    """By validation accuracy, then macro F1. Test figures are shown, and decide nothing."""
    ranked = sorted(records, key=lambda r: (-_right(r, "validation").sum(), -r["macro_f1"]["validation"]))
    best, standings = _right(ranked[0], "validation"), []
    for place, record in enumerate(ranked, 1):
        right = _right(record, "validation")
        gap_low, gap_high = gap_interval(right, best) if place > 1 else (0.0, 0.0)
        figures: dict[str, Any] = {}
        for split in ("validation", "test"):
            found: Sequence[float | None] = [None] * 4
            if split in record["right"]:
                rows = _right(record, split)
                found = [float(rows.mean()), *wilson_interval(float(rows.mean()), len(rows)), record["macro_f1"][split]]
            figures |= dict(
                zip((f"{split}_{end}" for end in ("accuracy", "low", "high", "macro_f1")), found, strict=True)
            )
        standings.append(
            Standing(
                rank=place,
                model=record["name"],
                kind=record["kind"],
                gap=float(right.mean() - best.mean()),
                gap_low=gap_low,
                gap_high=gap_high,
                within_noise=gap_high >= 0,
                training_seconds=record["training_seconds"],
                texts_per_second=record["texts_per_second"],
                megabytes=record["bytes"] / 1e6,
                path=folder / record["folder"],
                **figures,
            )
        )
    return standings


def write_table(path: Path, standings: Sequence[Standing], failures: Mapping[str, str]) -> None:
    rows = [asdict(standing) | {"path": standing.path.name, "error": None} for standing in standings]
    rows = [{key: round(cell, 5) if isinstance(cell, float) else cell for key, cell in row.items()} for row in rows]
    rows += [{"model": name, "error": error} for name, error in failures.items()]
    write_batches(path, [pa.RecordBatch.from_pylist(rows)])


def render_comparison(
    title: str, records: Sequence[Record], standings: Sequence[Standing], failures: Mapping[str, str]
) -> str:
    histories = {record["name"]: record["history"] for record in records if record["history"]}
    return render_page(
        "comparison.html",
        title=f"Comparison: {title}",
        standings=standings,
        failures=failures,
        rows={split: len(rows) for split, rows in records[0]["right"].items()},
        bars=_bars_figure(standings),
        speed=_speed_figure(standings),
        curves=histories and plots.curves_figure(histories),
    )


def _right(record: Record, split: str) -> np.ndarray:
    return np.frombuffer(record["right"][split].encode(), np.uint8) == ord("1")


def _groups(standings: Sequence[Standing]) -> list[tuple[str, str, list[Standing]]]:
    return [
        ("The best, or within noise of it", plots.colour(0), [one for one in standings if one.within_noise]),
        ("Behind the best", GREY, [one for one in standings if not one.within_noise]),
    ]


def _bars_figure(standings: Sequence[Standing]) -> go.Figure:
    bars = [
        {
            "type": "bar",
            "orientation": "h",
            "name": name,
            "marker": {"color": colour},
            "x": [one.validation_accuracy for one in group],
            "y": [one.rank - 1 for one in group],
            "error_x": {
                "array": [one.validation_high - one.validation_accuracy for one in group],
                "arrayminus": [one.validation_accuracy - one.validation_low for one in group],
                "color": plots.colour(1),
                "thickness": 2,
            },
            "texttemplate": "%{x:.1%}",
            "textposition": "inside",
            "insidetextanchor": "start",
            "hovertemplate": "%{x:.2%}<extra></extra>",
        }
        for name, colour, group in _groups(standings)
    ]
    return plots.figure(
        bars,
        height=120 + 28 * len(standings),
        barmode="overlay",
        xaxis={"title": "Validation accuracy, with its 95% interval", "tickformat": ".0%", "range": [0, 1.005]},
        yaxis=plots.named_axis([one.model for one in standings], 48, autorange="reversed"),
    )


def _speed_figure(standings: Sequence[Standing]) -> go.Figure:
    points = [
        {
            "name": name,
            "mode": "markers+text",
            "marker": {"color": colour, "size": 21, "opacity": 0.9},
            "x": [one.texts_per_second for one in group],
            "y": [one.validation_accuracy for one in group],
            "text": [str(one.rank) for one in group],
            "textfont": {"color": "#1c2330" if colour == GREY else "#fff", "size": 11},
            "hovertext": [plots.escape_tags(one.model) for one in group],
            "hovertemplate": "%{hovertext}<br>%{y:.2%}, %{x:,.0f} texts a second<extra></extra>",
        }
        for name, colour, group in _groups(standings)
    ]
    speeds = [one.texts_per_second for one in standings]
    fastest, span = np.maximum.accumulate(speeds), np.log10([min(speeds) / 2.5, max(speeds) * 2.5]).tolist()
    frontier = [one for one, speed in zip(standings, fastest, strict=True) if one.texts_per_second == speed]
    names = [
        {"x": np.log10(one.texts_per_second), "y": one.validation_accuracy, "text": plots.escape_tags(one.model, 32)}
        | {"ax": 0, "ay": -28 - 18 * (number % 3), "standoff": 11, "arrowcolor": GREY, "arrowwidth": 1}
        for number, one in enumerate(frontier)
    ]
    return plots.figure(
        points,
        height=460,
        xaxis={"title": "Texts a second (log scale)", "type": "log", "tickformat": "~s", "dtick": "D2", "range": span},
        annotations=names,
        yaxis={"title": "Validation accuracy", "tickformat": ".1~%"},
    )
