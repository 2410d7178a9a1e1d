"""The results of a search: its ranking, table and page."""

import itertools
import json
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import plotly.graph_objects as go
import pyarrow as pa

from newsclf.data.formats.writing import write_batches
from newsclf.evaluation.tables import accuracy_text
from newsclf.reports import plots
from newsclf.reports.pages import render_page

METRIC_NAMES = {"accuracy": "Accuracy", "macro_f1": "Macro F1", "micro_f1": "Micro F1"}


@dataclass(frozen=True)
class Trial:
    number: int
    settings: dict[str, Any]
    scores: list[float]  # one for each fold; none if it failed
    seconds: float
    error: str | None
    held_out: dict[str, Any] = field(default_factory=dict)  # the `rows` scored, and any `folds` and `unmeasured`

    @property
    def score(self) -> float | None:
        return statistics.fmean(self.scores) if self.scores else None

    @property
    def result(self) -> str:
        """The score, and its standard deviation if there are folds."""
        spread = f" ± {100 * statistics.stdev(self.scores):.2f}" if len(self.scores) > 1 else ""
        return "failed" if self.score is None else f"{self.score:.2%}{spread}"

    def score_text(self, metric: str) -> str:
        """An accuracy comes with its 95% interval."""
        return (
            accuracy_text(self.held_out | {metric: self.score}) if metric == "accuracy" and self.scores else self.result
        )

    @property
    def overrides(self) -> str:
        return " ".join(f"{key}={self.shown(key)}" for key in self.settings)

    def shown(self, key: str) -> str:
        """A setting as it would be typed."""
        value = self.settings.get(key, "")
        return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def ranked(trials: Sequence[Trial]) -> list[Trial]:
    """Of equal scores the earliest wins, so the recipe's own settings give way only to better ones."""
    return sorted(trials, key=lambda trial: (trial.score is None, -(trial.score or 0), trial.number))


def write_trials(path: Path, trials: Sequence[Trial], keys: Sequence[str], metric: str) -> None:
    rows = [
        {"trial": trial.number, metric: trial.score}
        | {f"fold_{number}": score for number, score in enumerate(trial.scores, 1) if len(trial.scores) > 1}
        | {key: trial.shown(key) for key in keys}
        | {"seconds": trial.seconds, "error": trial.error}
        for trial in trials
    ]
    write_batches(path, [pa.RecordBatch.from_pylist(rows)])


def render_search(title: str, trials: Sequence[Trial], keys: Sequence[str], metric: str) -> str:
    name = METRIC_NAMES[metric]
    shown = {"trials": trials, "keys": keys, "metric": metric, "metric_name": name, "chart": _figure(trials, name)}
    return render_page("search.html", title=f"Search: {title}", **shown)


def _figure(trials: Sequence[Trial], metric: str) -> go.Figure:
    scored = sorted((trial for trial in trials if trial.scores), key=lambda trial: trial.number)
    numbers, scores = [trial.number for trial in scored], [trial.score or 0 for trial in scored]
    leading = {"x": numbers, "y": list(itertools.accumulate(scores, max)), "name": "Best so far", "hoverinfo": "skip"}
    points = {
        "x": numbers,
        "y": scores,
        "name": "Trial",
        "mode": "markers",
        "marker": {"size": 9, "color": plots.colour(0)},
        "hovertext": [plots.escape_tags(one.overrides).replace(" ", "<br>") for one in scored],
        "hovertemplate": "%{y:.2%}<br>%{hovertext}<extra></extra>",
    }
    return plots.figure(
        [leading | {"mode": "lines", "line": {"shape": "hv", "color": plots.colour(1)}}, points],
        xaxis={"title": "Trial", "dtick": max(1, len(trials) // 10)},
        yaxis={"title": metric, "tickformat": ".1~%"},
    )
