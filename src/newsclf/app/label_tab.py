"""Label: answer one text at a time, then train on the answers and download the labelled file."""

import asyncio
import functools
import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr

from newsclf.app.desk import Desk
from newsclf.app.file_tab import Doubts
from newsclf.app.models import RUNS
from newsclf.app.shared import HEADERS, PRIVATE, QUIET, ModelPicker, html
from newsclf.app.train_tab import offer_columns
from newsclf.app.training import Training
from newsclf.app.training_panel import TrainingPanel
from newsclf.app.uploads import FORMATS, OUTPUTS, download_path, uploaded_file
from newsclf.app.views import render
from newsclf.app.wording import collected_notes, for_page
from newsclf.errors import NewsclfError
from newsclf.labelling.labeller import Labeller
from newsclf.messages import parse_classes
from newsclf.outputs import writing_file
from newsclf.recipe.loading import DEFAULT_PRESET, PRESETS

WELCOME = "Upload a table, and name its classes. It may have some labels already. The file itself is never changed."


class LabelTab:
    """Every event is given the folder that its page has open."""

    def __init__(self, desk: Desk, picker: ModelPicker, panel: TrainingPanel) -> None:
        self.desk, self.picker, self.folder = desk, picker, gr.Textbox(visible=False)
        with gr.Row(visible=False) as self.work:
            with gr.Column(scale=3, min_width=300):
                self._build_card()
                self._build_tools()
                self._build_results(panel)
            with gr.Column(scale=2, min_width=300):
                self.overview = html(elem_id="label-overview")
        with gr.Accordion("Open a file to label") as self.form, gr.Row():
            self._build_form()

    def connect(self, page: gr.Blocks, tabs: gr.Tabs, doubts: Doubts) -> None:
        def correct(path: str, text: list[str], first_row: str, model: str, pressed: gr.EventData) -> dict[Any, Any]:
            return self._start(path, "", model, False, text, [], first_row, pressed.rows) | {
                tabs: gr.Tabs(selected="Label")
            }

        def offer() -> dict[Any, Any]:
            return self._opened(self.desk.latest) if self.desk.latest else self._offered()

        opened = [self.folder, self.work, self.form, self.card, self.said, self.earlier, self.model, self.old_name]
        page.load(offer, outputs=opened, **QUIET)
        self.start.click(self._start, self._choices, opened, **PRIVATE)
        self.earlier.input(self._opened, self.earlier, opened, **PRIVATE)
        doubts.summary.click(correct, [*doubts.inputs, self.picker.choice], [*opened, tabs], **PRIVATE)
        timer = gr.Timer(2, active=False)
        changes = [self.card.submit, self.folder.change, timer.tick, self.picker.choice.change]
        gr.on(changes, self._overview, self.folder, [self.overview, timer], trigger_mode="always_last", **QUIET)

    def _build_card(self) -> None:
        async def act(request: dict[str, Any]) -> str:
            return await asyncio.to_thread(self.desk.act, request)

        script = Path(__file__).with_name("label.js").read_text(encoding="utf-8")
        self.card = html(elem_id="label-card", js_on_load=script, server_functions=[act])

    def _build_tools(self) -> None:
        def search(folder: str, query: str) -> str:
            found = self.desk[folder].search(query)
            return self.desk.ask(folder, found, f"“{query}”", "" if found else f"No text has “{query}”.")

        def doubt(folder: str) -> str:
            found = self.desk[folder].likely_wrong()
            return self.desk.ask(folder, found, "Likely wrong", "" if found else "No label from the file looks wrong.")

        def add(folder: str, name: str) -> dict[Any, Any]:
            self.desk[folder].add_class(*next(iter(_classes(name).items()), ("", "")))
            return classes_changed(folder)

        def rename(folder: str, old: str | None, name: str) -> dict[Any, Any]:
            self.desk[folder].rename_class(old or "", name)
            return classes_changed(folder)

        def classes_changed(folder: str) -> dict[Any, Any]:
            names = gr.update(choices=self.desk[folder].classes, value=None)
            return {self.card: self.desk.ask(folder), self.old_name: names, name: ""}

        query = gr.Textbox(label="Search the texts", placeholder="Words of a rare class", submit_btn=True, max_lines=1)
        wrong = gr.Button("Review the file's likely wrong labels")
        with gr.Accordion("Add, rename or merge classes", open=False):
            name = gr.Textbox(label="New name", info="Renaming a class to another's name merges them.", max_lines=1)
            self.old_name = gr.Dropdown([], label="Class to rename")
            with gr.Row():
                adding, renaming = gr.Button("Add the class", min_width=120), gr.Button("Rename", min_width=120)
        outputs = [self.card, self.old_name, name]
        query.submit(self._reporting(search), [self.folder, query], self.card, **PRIVATE).then(
            None, js="() => document.activeElement.blur()", **PRIVATE
        )
        wrong.click(self._reporting(doubt), self.folder, self.card, **PRIVATE)
        adding.click(self._reporting(add), [self.folder, name], outputs, **PRIVATE)
        renaming.click(self._reporting(rename), [self.folder, self.old_name, name], outputs, **PRIVATE)

    def _build_results(self, panel: TrainingPanel) -> None:
        def train(folder: str, preset: str) -> Training:
            with collected_notes() as notes:
                plan = self.desk[folder].plan()
            return Training(plan.overrides, preset, plan.out, plan.rows, notes)

        def save(folder: str, suffix: str) -> dict[Any, Any]:
            labeller = self.desk[folder]
            target = labeller.save(download_path(Path(labeller.source or "data"), suffix))
            if not labeller.models():
                gr.Info("No model has been trained on your answers yet. Train one for better labels on the other rows.")
            return {download: gr.update(value=str(target), visible=True)}

        presets = [(f"{name} preset", name) for name in PRESETS]
        compact: dict[str, Any] = {"container": False, "filterable": False, "min_width": 160}
        with gr.Row(equal_height=True):
            preset = gr.Dropdown(presets, value=DEFAULT_PRESET, label="Preset", **compact)
            panel.start_on(gr.Button("Train a model", variant="primary", min_width=130), train, [self.folder, preset])
        panel.build("label-status")
        with gr.Row(equal_height=True):
            output = gr.Dropdown(list(OUTPUTS.items()), value=".xlsx", label="Save as", **compact)
            saving = gr.Button("Label every row", min_width=150)
        download = gr.DownloadButton("Download the labelled file", visible=False)
        saving.click(self._reporting(save), [self.folder, output], [download, self.card], **PRIVATE)
        # A download never stays on show beside answers that it lacks.
        changes = [self.card.submit, output.input, self.picker.choice.change]
        gr.on(changes, None, outputs=download, js="() => ({__type__: 'update', visible: false})", **QUIET)

    def _build_form(self) -> None:
        with gr.Column(scale=2, min_width=300):
            self.earlier = gr.Dropdown([], label="Carry on with", visible=False)
            upload = gr.File(label=FORMATS, height=170, elem_id="label-upload")
            classes = gr.Textbox(label="Classes", info="One on each line, as name or name=description.", lines=4)
            self.model = gr.Dropdown([], label="Start from a model")
            several = gr.Checkbox(label="A text may have several labels")
            text = gr.Dropdown([], multiselect=True, label="Text columns", info="Several are joined.")
            label = gr.Dropdown([], multiselect=True, label="Label column", info="If any, and not found by itself.")
            header = gr.Dropdown(list(HEADERS), label="First row", filterable=False)
            self.start = gr.Button("Start labelling", variant="primary")
        with gr.Column(scale=3, min_width=300):
            self.said = html(render("hint", WELCOME), elem_id="label-rows")
        self._choices = [upload, classes, self.model, several, text, label, header]
        offer = functools.partial(offer_columns, welcome=WELCOME, needs_labels=False)
        gr.on([upload.change, header.change], offer, [upload, header], [text, label, self.said], **PRIVATE)

    def _start(
        self,
        path: str | None,
        classes: str,
        model: str | None,
        several: bool,
        text: list[str],
        label: list[str],
        first_row: str,
        doubtful: list[int] | None = None,
    ) -> dict[Any, Any]:
        source = None
        try:
            source = _kept(uploaded_file(path))
            start = self.picker.models[model].folder.name if model else None
            columns: dict[str, Any] = {"text": text, "label": label, "header": HEADERS[first_row]}
            with collected_notes(source) as notes:
                labeller = Labeller(source, _classes(classes), model=start, multi_label=several, **columns)
        except (NewsclfError, OSError) as error:
            return {self.said: render("problem", for_page(error, source)), self.form: gr.Accordion(open=True)}
        folder = self.desk.add(labeller)
        card = self.desk.ask(folder, labeller.items(doubtful or ()), "Least certain")
        return self._opened(folder, card) | {
            self.said: "".join(render("hint", each) for each in notes),
            self.form: gr.Accordion(open=bool(notes)),
        }

    def _opened(self, folder: str, card: str = "") -> dict[Any, Any]:
        try:
            card, names = card or self.desk.ask(folder), self.desk[folder].classes
        except NewsclfError as error:
            return self._offered() | {self.said: render("problem", for_page(error))}
        shown = {self.folder: folder, self.work: gr.update(visible=True), self.form: gr.Accordion(open=False)}
        return self._offered(folder) | shown | {self.card: card, self.old_name: gr.update(choices=names, value=None)}

    def _offered(self, folder: str | None = None) -> dict[Any, Any]:
        folders, models = self.desk.folders(), [(name, name) for name in self.picker.models.names()]
        return {
            self.earlier: gr.update(choices=folders, value=folder, visible=bool(folders)),
            self.model: gr.update(choices=[("None", ""), *models], value=""),
        }

    def _overview(self, folder: str) -> Any:
        return (self.desk.overview(folder), gr.Timer(active=self.desk[folder].is_busy)) if folder else gr.skip()

    def _reporting(self, action: Callable[..., Any]) -> Callable[..., Any]:
        """The action, with any mistake shown on the card."""

        @functools.wraps(action)
        def run(folder: str, *values: Any) -> Any:
            try:
                return action(folder, *values)
            except NewsclfError as error:
                return {self.card: self.desk.ask(folder, problem=for_page(error))}

        return run


def _classes(lines: str) -> dict[str, str]:
    return parse_classes(filter(str.strip, lines.splitlines()))


def _kept(upload: Path) -> str:
    """A copy that outlives the app. The same content has the same path, and so finds its answers again."""
    with upload.open("rb") as file:
        path = RUNS / "uploads" / hashlib.file_digest(file, "sha256").hexdigest()[:12] / upload.name
        if not path.exists():
            file.seek(0)
            with writing_file(path) as copy:
                shutil.copyfileobj(file, copy)
    return str(path)
