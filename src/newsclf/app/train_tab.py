"""Train: an upload becomes a model in `runs/`, by the `newsclf train` command in a process of its own."""

import asyncio
import os
import shutil
import sys
import tempfile
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any

import gradio as gr
import yaml

from newsclf.app.models import Models, shown_name
from newsclf.app.shared import HEADERS, PRIVATE, ModelPicker, html
from newsclf.app.uploads import FORMATS, training_sample, uploaded_file, without_folder
from newsclf.app.views import preview, render
from newsclf.data.guessing.columns import find_label_column, find_text_columns
from newsclf.data.schema import as_names
from newsclf.errors import NewsclfError
from newsclf.inference.classifier import load
from newsclf.outputs import new_path
from newsclf.recipe.kinds import KINDS
from newsclf.recipe.loading import DEFAULT_PRESET, PRESETS
from newsclf.training.workspace import Workspace

WELCOME = "Upload a table with a text column and a label column. It is trained on here, and sent nowhere."
LOG_LINES = 200
COMMAND = "import sys, newsclf.cli.main as cli; cli.main(errors=sys.stdout)"  # an error then comes apart from the notes


def build(picker: ModelPicker, tabs: gr.Tabs) -> None:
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
            with gr.Row():
                start = gr.Button("Start training", variant="primary", scale=2)
                stop = gr.Button("Stop", min_width=80, interactive=False)
        with gr.Column(scale=3, min_width=300):
            attempt = gr.Button("Try the model", variant="primary", visible=False)
            status = html(render("hint", WELCOME), elem_id="train-status")

    def shown(content: str, *, running: bool = False, trained: bool = False) -> dict[Any, Any]:
        return {status: content, stop: gr.update(interactive=running), attempt: gr.update(visible=trained)}

    async def train(
        path: str | None, columns: list[str], labels: list[str], first_row: str, how: str, own: Models
    ) -> AsyncIterator:
        try:
            source = uploaded_file(path)
            if not columns or not labels or set(labels) & set(columns):
                raise NewsclfError("Choose the text columns, and a different column for the label.")
            out = new_path(source, "model")
            data = {"source": str(source), "text": columns, "label": labels, "header": HEADERS[first_row]}
            started, lines = time.monotonic(), list[str]()
            async with aclosing(_run(data, how, out)) as log:
                async for new in log:
                    lines = [*lines, *(without_folder(line, path) for line in new)][-LOG_LINES:]
                    title = f"Training, {time.monotonic() - started:.0f} s so far. Keep this page open."
                    yield shown(render("training", title, lines, running=True), running=True)
            classifier = await asyncio.to_thread(load, out)
        except NewsclfError as error:
            yield shown(render("problem", without_folder(error, path)))
            return
        name, scored = shown_name(classifier, picker.served | own), classifier.metrics["validation"]
        own = {name: classifier} | own
        title = f"Trained {out}: {scored['accuracy']:.1%} right on {scored['rows']:,} held-out rows."
        yield shown(render("training", title, lines), trained=True) | {
            picker.own: own,
            picker.choice: gr.update(choices=[*own, *picker.served], value=name, visible=True),
        }

    gr.on([upload.change, header.change], _offer_columns, [upload, header], [text, label, status], **PRIVATE)
    inputs, outputs = (
        [upload, text, label, header, method, picker.own],
        [status, stop, attempt, picker.own, picker.choice],
    )
    running = start.click(train, inputs, outputs, concurrency_limit=1, **PRIVATE)
    stop.click(lambda: shown(render("hint", "Stopped.")), outputs=[status, stop, attempt], cancels=running, **PRIVATE)
    attempt.click(lambda: gr.Tabs(selected="Classify"), outputs=tabs, **PRIVATE)


def _offer_columns(path: str | None, first_row: str) -> tuple[Any, Any, str]:
    names, text, labels = [], [], []
    try:
        batch = training_sample(path, HEADERS[first_row])
    except NewsclfError as error:
        message = render("problem", without_folder(error, path)) if path else render("hint", WELCOME)
    else:
        names = batch.schema.names
        with suppress(NewsclfError):  # where the data does not settle a column, the visitor does
            labels = as_names(find_label_column(batch))
        with suppress(NewsclfError):
            text = find_text_columns(batch, label=labels)
        message = "" if text and labels else render("problem", "Choose the text and label columns.")
        message += preview(batch.select(list(dict.fromkeys([*text, *labels, *names]))))
    return gr.update(choices=names, value=text), gr.update(choices=names, value=labels), message


async def _run(data: dict[str, Any], method: str, out: Path) -> AsyncGenerator[list[str], None]:
    """The command's new lines, at least once a second. Closing this generator ends the command."""
    with tempfile.TemporaryDirectory(prefix="newsclf-") as scratch:
        # As `data.source` the upload is only ever data. As the command's SOURCE, a .yaml one would be a recipe.
        recipe, log, result = (Path(scratch, name) for name in ("recipe.yaml", "log", "result"))
        recipe.write_text(yaml.safe_dump({"data": data}), "utf-8")
        choice = f"--preset={method}" if method in PRESETS else f"model.kind={method}"
        with log.open("wb") as sink, result.open("wb") as output, log.open(encoding="utf-8", errors="replace") as notes:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-c", COMMAND, "train", recipe, choice, f"--out={out}"),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=output,
                stderr=sink,
                env=os.environ | {"PYTHONIOENCODING": "utf-8"},
            )
            try:
                while process.returncode is None:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(process.wait(), 0.5)
                    yield notes.read().splitlines()
            finally:
                if process.returncode is None:
                    process.terminate()
                    await process.wait()
                    shutil.rmtree(Workspace(out).folder, ignore_errors=True)  # the app cannot resume a run
        if process.returncode:
            said, error = (path.read_text(encoding="utf-8", errors="replace") for path in (log, result))
            raise NewsclfError(error.strip() or f"Training stopped unexpectedly.\n{said[-2000:]}")
