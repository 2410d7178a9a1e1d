"""Train: an upload becomes a model in `runs/`."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import gradio as gr

from newsclf.app.shared import HEADERS, PRIVATE, html
from newsclf.app.training import Training
from newsclf.app.training_panel import TrainingPanel
from newsclf.app.uploads import FORMATS, training_sample, uploaded_file
from newsclf.app.views import preview, render
from newsclf.app.wording import collected_notes, for_page
from newsclf.data.guessing.columns import find_label_column, find_text_columns
from newsclf.data.schema import as_names
from newsclf.errors import NewsclfError
from newsclf.outputs import new_path
from newsclf.recipe.kinds import KINDS
from newsclf.recipe.loading import DEFAULT_PRESET, PRESETS

WELCOME = "Upload a table with a text column and a label column. It is trained on here, and sent nowhere."


def build(panel: TrainingPanel) -> None:
    methods = [
        *((f"{name} preset", name) for name in PRESETS),
        *((name, name) for name in KINDS if name not in PRESETS),
    ]
    with gr.Row():
        with gr.Column(scale=2, min_width=300):
            upload = gr.File(label=FORMATS, height=170, elem_id="train-upload")
            text = gr.Dropdown([], multiselect=True, label="Text columns", info="Several are joined.")
            label = gr.Dropdown([], multiselect=True, label="Label column", info="Or several, each of 0 and 1.")
            header = gr.Dropdown(list(HEADERS), label="First row", filterable=False)
            method = gr.Dropdown(methods, value=DEFAULT_PRESET, label="Preset or model kind")
            start = gr.Button("Start training", variant="primary")
        with gr.Column(scale=3, min_width=300):
            panel.build("train-status")
            rows = html(render("hint", WELCOME), elem_id="train-rows")

    gr.on([upload.change, header.change], offer_columns, [upload, header], [text, label, rows], **PRIVATE)
    panel.start_on(start, _train, [upload, text, label, header, method])


def _train(path: str | None, columns: list[str], labels: list[str], first_row: str, method: str) -> Training:
    source = uploaded_file(path)
    if not columns or not labels or set(labels) & set(columns):
        raise NewsclfError("Choose the text columns, and a different column for the label.")
    # An upload expires, and the Label tab needs these rows to train on them again with its corrections.
    out = new_path(source, "model")
    out.parent.mkdir(exist_ok=True)
    kept = Path(tempfile.mkdtemp(prefix=f"{out.name}.data-", dir=out.parent.absolute()))
    data = {"source": shutil.copy(source, kept), "text": columns, "label": labels, "header": HEADERS[first_row]}
    return Training({"data": data}, method, out, kept)


def offer_columns(
    path: str | None, first_row: str, *, welcome: str = WELCOME, needs_labels: bool = True
) -> tuple[Any, Any, str]:
    """The lists of text and label columns, each with a guess, and the first rows."""
    names, text, labels = [], [], []
    try:
        with collected_notes(path) as notes:
            batch = training_sample(path, HEADERS[first_row])
    except NewsclfError as error:
        message = render("problem", for_page(error, path)) if path else render("hint", welcome)
    else:
        names = batch.schema.names
        with suppress(NewsclfError):  # where the data does not settle a column, the visitor does
            labels = as_names(find_label_column(batch)) if needs_labels else []
        with suppress(NewsclfError):
            text = find_text_columns(batch, label=labels)
        message = (
            "" if (text and labels) or not needs_labels else render("problem", "Choose the text and label columns.")
        )
        message += preview(batch.select(list(dict.fromkeys([*text, *labels, *names]))), notes)
    return gr.update(choices=names, value=text), gr.update(choices=names, value=labels), message
