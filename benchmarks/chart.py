"""Draw the README's chart from what accuracy.py and inference.py saved. It needs Chromium."""

import argparse
import json
import shutil
from pathlib import Path

import plotly.graph_objects as go
from accuracy import PRESETS, mean, read_results
from playwright.sync_api import sync_playwright

WIDTH, HEIGHT = 760, 400


def figure(results: Path, models: Path) -> go.Figure:
    accuracies, slow = read_results(results), json.loads((models / "pipelines-1.json").read_text())
    speeds = json.loads((models / "python-1.json").read_text())["AG News | 7,600"]
    speeds |= {"accurate": slow["accurate, newsclf.load"], "TF-IDF + SVM": slow["TF-IDF + SVM, scikit-learn"]}
    chart = go.Figure()
    groups = {"newsclf": (PRESETS, "#4f46e5"), "Peers": (("fastText", "TF-IDF + SVM", "Model2Vec"), "#64748b")}
    for group, (names, colour) in groups.items():
        chart.add_scatter(
            name=group,
            x=[speeds[name] for name in names],
            y=[100 * mean(accuracies["AG News", name], "micro_f1") for name in names],
            text=list(names),
            mode="markers+text",
            textposition="top center",
            textfont={"color": colour},
            marker={"color": colour, "size": 12},
            cliponaxis=False,
        )
    return chart.update_layout(
        template="plotly_white",
        font={"size": 14},
        xaxis={"type": "log", "dtick": 1, "title": "Texts a second, on one core"},
        yaxis={"title": "AG News test accuracy (%)"},
        margin={"l": 70, "r": 20, "t": 30, "b": 60},
        width=WIDTH,
        height=HEIGHT,
    )


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("models", type=Path, help="inference.py's --models folder")
    arguments.add_argument("--results", type=Path, default=Path("runs/accuracy.jsonl"))
    given = arguments.parse_args()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(device_scale_factor=2)
        page.set_content(figure(given.results, given.models).to_html(config={"staticPlot": True}))
        page.locator(".plotly-graph-div").screenshot(path="docs/images/accuracy-speed.png")
