"""File: classify every row of an upload, sum the result up, and offer it for download."""

import heapq
import os
import secrets
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gradio as gr
import numpy as np
import pyarrow as pa

from newsclf.app.models import Models
from newsclf.app.shared import PRIVATE, ModelPicker, html
from newsclf.app.uploads import FORMATS, first_batch, uploaded_file, without_folder
from newsclf.app.views import percent, preview, render, shorten
from newsclf.data.formats.writing import write_batches
from newsclf.data.guessing.columns import find_text_columns, join_text
from newsclf.errors import NewsclfError
from newsclf.inference.classifier import Classifier
from newsclf.inference.tables import scored_batches, with_predictions

OUTPUTS = {"CSV": ".csv", "Excel": ".xlsx", "JSON Lines": ".jsonl", "Parquet": ".parquet"}
DOUBTFUL_ROWS = 20
WELCOME = "Upload a table to label all its rows. The result keeps your columns and adds the label and its score."


def build(picker: ModelPicker) -> None:
    with gr.Row():
        with gr.Column(scale=2, min_width=300):
            upload = gr.File(label=FORMATS, height=170, elem_id="file-upload")
            columns = gr.Dropdown([], multiselect=True, label="Text columns", info="Several are joined.")
            threshold = gr.Slider(0, 1, 0, step=0.01, label="Give no label below this score")
            output = gr.Dropdown(list(OUTPUTS.items()), label="Download as", filterable=False)
            button = gr.Button("Classify the file", variant="primary")
        with gr.Column(scale=3, min_width=300):
            download = gr.DownloadButton("Download the result", visible=False)
            summary = html(render("hint", WELCOME), elem_id="file-summary")

    def label_rows(path: str | None, text: list[str], least: float, suffix: str, own: Models, name: str) -> tuple:
        try:
            source = uploaded_file(path)
            if not text:
                return render("problem", "Choose the column that holds the text.") + preview(
                    first_batch(path)
                ), _no_download()
            # In Gradio's folder, so that it expires with the uploads, and under a name that nobody can guess.
            target = Path(os.environ["GRADIO_TEMP_DIR"], secrets.token_hex(), f"{source.stem[:40]}-labelled{suffix}")
            report = _classify_file(picker.pick(own, name), source, text, least or None, target)
        except NewsclfError as error:
            return render("problem", without_folder(error, path)), _no_download()
        return report, gr.update(value=str(target), visible=True)

    def receive(path: str, own: Models, name: str) -> tuple:
        """The columns to offer, with a guess at the text; `label_rows` reports whatever is wrong with the file."""
        schema, names, text = picker.pick(own, name).schema, [], []
        try:
            batch = first_batch(path, schema.hints())
            names = batch.schema.names
            text = find_text_columns(batch, remembered=schema.text_columns)
        except NewsclfError:
            pass
        return gr.update(choices=names, value=text), render("hint", "Classifying…"), _no_download()

    inputs = [upload, columns, threshold, output, *picker.inputs]
    event = {"fn": label_rows, "inputs": inputs, "outputs": [summary, download], "concurrency_id": "file", **PRIVATE}
    upload.upload(receive, [upload, *picker.inputs], [columns, summary, download], **PRIVATE).then(**event)
    button.click(**event)
    # A result never stays on show beside settings that did not make it.
    changes = [columns.input, threshold.input, output.input, picker.choice.change]
    gr.on(changes, _withdraw, upload, [summary, download], **PRIVATE)
    upload.clear(
        lambda: (gr.update(choices=[], value=[]), render("hint", WELCOME), _no_download()),
        outputs=[columns, summary, download],
        **PRIVATE,
    )


def _classify_file(classifier: Classifier, source: Path, text: list[str], threshold: float | None, target: Path) -> str:
    """Write the labelled rows a batch at a time, and return their summary."""
    counts: Counter[str] = Counter()
    doubtful: list[tuple[float, int, str, str]] = []
    rows, progress = 0, gr.Progress()

    def labelled() -> Iterator[pa.RecordBatch]:
        nonlocal rows, doubtful
        for batch, probabilities in scored_batches(classifier, source, text):
            chosen, scores = classifier.chosen(probabilities, threshold=threshold), probabilities.max(1)
            counts.update(dict(zip(classifier.labels, chosen.sum(0).tolist(), strict=True)))
            counts["(no label)"] += int((~chosen.any(1)).sum())
            for row in np.argsort(scores, kind="stable")[:DOUBTFUL_ROWS].tolist():
                content = shorten(join_text(batch.slice(row, 1), text)[0].as_py())
                doubtful.append((scores[row], rows + row + 1, content, classifier.labels[probabilities[row].argmax()]))
            doubtful, rows = heapq.nsmallest(DOUBTFUL_ROWS, doubtful), rows + len(batch)
            progress((rows, None), unit="rows")
            yield with_predictions(classifier, batch, probabilities, threshold=threshold)

    write_batches(target, labelled())
    table: list[Any] = [(f"{row:,}", content, label, percent(score)) for score, row, content, label in doubtful]
    return render("file_summary", rows, (+counts).most_common(), table)


def _no_download() -> dict[str, Any]:
    return gr.update(value=None, visible=False)


def _withdraw(path: str | None) -> tuple[str, dict[str, Any]]:
    return render("hint", "Press “Classify the file” to use these settings." if path else WELCOME), _no_download()
