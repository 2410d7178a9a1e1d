"""File: classify every row of an upload, sum the result up, and offer it for download."""

import heapq
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import gradio as gr
import numpy as np

from newsclf.app.models import Models
from newsclf.app.shared import HEADERS, PRIVATE, ModelPicker, html
from newsclf.app.uploads import FORMATS, OUTPUTS, download_path, first_batch, uploaded_file
from newsclf.app.views import percent, preview, render, shorten
from newsclf.app.wording import collected_notes, for_page
from newsclf.data.formats import xlsx
from newsclf.data.guessing.columns import find_text_columns
from newsclf.data.schema import PLACES_KEY, Hints
from newsclf.errors import NewsclfError
from newsclf.inference.predicting import predict
from newsclf.inference.predictions import Predictions

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
DOUBTFUL_ROWS = 20
WELCOME = "Upload a table to label all its rows. The result keeps your columns and adds the label and its score."
PRESS = (
    "element.onclick = ({target}) => target.dataset.rows && trigger('click', {rows: JSON.parse(target.dataset.rows)})"
)


class Doubts(NamedTuple):
    """A click on `summary` has the least certain `rows`, of the upload as `inputs` describe it."""

    summary: gr.HTML
    inputs: list[Any]


def build(picker: ModelPicker) -> Doubts:
    with gr.Row():
        with gr.Column(scale=2, min_width=300):
            upload = gr.File(label=FORMATS, height=170, elem_id="file-upload")
            columns = gr.Dropdown([], multiselect=True, label="Text columns", info="Several are joined.")
            header = gr.Dropdown(list(HEADERS), label="First row", filterable=False)
            threshold = gr.Slider(0, 1, 0, step=0.01, label="Give no label below this score")
            output = gr.Dropdown(list(OUTPUTS.items()), label="Download as", filterable=False)
            button = gr.Button("Classify the file", variant="primary")
        with gr.Column(scale=3, min_width=300):
            download = gr.DownloadButton("Download the result", visible=False)
            summary = html(render("hint", WELCOME), elem_id="file-summary", js_on_load=PRESS)

    def label_rows(path: str | None, text: list[str], first_row: str, least: float, suffix: str, name: str) -> tuple:
        try:
            source = uploaded_file(path)
            if not text:
                with collected_notes(path) as notes:
                    batch = first_batch(path, Hints(header=HEADERS[first_row]))
                rows = preview(batch, notes)
                return render("problem", "Choose the column that holds the text.") + rows, _no_download()
            options = {"text": text, "header": HEADERS[first_row], "threshold": least or None}
            report = _classify_file(picker.models, name, source, target := download_path(source, suffix), options)
        except NewsclfError as error:
            return render("problem", for_page(error, path)), _no_download()
        return report, gr.update(value=str(target), visible=True)

    def receive(path: str | None, first_row: str, name: str) -> tuple:
        """The columns to offer, with a guess at the text; `label_rows` reports whatever is wrong with the file."""
        schema, names, text = picker.models[name].schema, [], []
        try:
            batch = first_batch(path, schema.hints(header=HEADERS[first_row]))
            names = batch.schema.names
            text = find_text_columns(batch, remembered=schema.text_columns)
        except NewsclfError:
            pass
        as_workbook = ".xlsx" if Path(path or "").suffix.lower() in WORKBOOK_SUFFIXES else gr.skip()
        return gr.update(choices=names, value=text), render("hint", "Classifying…"), _no_download(), as_workbook

    inputs = [upload, columns, header, threshold, output, picker.choice]
    event = {"fn": label_rows, "inputs": inputs, "outputs": [summary, download], "concurrency_id": "file", **PRIVATE}
    offered = [columns, summary, download, output]
    gr.on([upload.upload, header.change], receive, [upload, header, picker.choice], offered, **PRIVATE).then(**event)
    button.click(**event)
    # A result never stays on show beside settings that did not make it.
    changes = [columns.input, threshold.change, output.input, picker.choice.change]
    gr.on(changes, _withdraw, upload, [summary, download], **PRIVATE)
    upload.clear(
        lambda: (gr.update(choices=[], value=[]), render("hint", WELCOME), _no_download()),
        outputs=[columns, summary, download],
        **PRIVATE,
    )
    return Doubts(summary, [upload, columns, header])


def _classify_file(models: Models, name: str, source: Path, target: Path, options: dict[str, Any]) -> str:
    """Write the labelled rows a batch at a time, and return their summary."""
    doubtful: list[tuple[float, int, str, str]] = []
    classifier, done, progress = models[name], 0, gr.Progress()

    def watch(predictions: Predictions) -> None:
        nonlocal done, doubtful
        scores = predictions.scores[:, 0]
        rows = np.argsort(scores, kind="stable")[:DOUBTFUL_ROWS]
        rows = rows[~predictions.blank[rows]]
        for row, content in zip(rows.tolist(), predictions.texts.take(rows).strings(), strict=True):
            doubtful.append((scores[row], done + row, shorten(content), predictions.classes[predictions.order[row, 0]]))
        doubtful, done = heapq.nsmallest(DOUBTFUL_ROWS, doubtful), done + len(predictions)
        progress((done, None), unit="rows")

    with collected_notes(str(source)) as notes:
        summary = predict(classifier, input=source, output=target, on_batch=watch, **options)
    counts = [("(no label)" if label is None else label, count) for label, count in summary.counts.most_common()]
    place = _places(source, classifier.schema.hints(options["text"], header=options["header"]), target)
    table = [(place(row), content, label, percent(score)) for score, row, content, label in doubtful]
    rows = [row for _, row, _, _ in doubtful if models.with_runs]  # to correct, where there is a Label tab
    return render("file_summary", summary.rows - summary.blank, summary.blank, counts, table, notes, name, rows)


def _places(source: Path, hints: Hints, target: Path) -> Callable[[int], str]:
    """Names a row of data as a spreadsheet does: by its place in the workbook, or else in the download."""
    if source.suffix.lower() in WORKBOOK_SUFFIXES and (
        found := (first_batch(str(source), hints).schema.metadata or {}).get(PLACES_KEY)
    ):
        sheets = [xlsx.Place(**each) for each in json.loads(found)]
        return [f"{each.sheet} {row}" if sheets[1:] else str(row) for each in sheets for row in each.rows].__getitem__
    return lambda row: str(row + (2 if target.suffix in (".csv", ".xlsx") else 1))


def _no_download() -> dict[str, Any]:
    return gr.update(value=None, visible=False)


def _withdraw(path: str | None) -> tuple[str, dict[str, Any]]:
    return render("hint", "Press “Classify the file” to use these settings." if path else WELCOME), _no_download()
