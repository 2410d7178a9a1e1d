"""The page: a heading, the choice of model, and the tabs."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import gradio as gr

from newsclf.app import classify_tab, file_tab, model_tab, words_tab
from newsclf.app.models import Models
from newsclf.app.shared import PRIVATE, ModelPicker, html
from newsclf.app.views import render
from newsclf.errors import NewsclfError

if TYPE_CHECKING:
    from newsclf.labelling.labeller import Labeller

KEEP_FILES_SECONDS = 3600
# A chart that was drawn in a hidden tab is 700 px wide, and Plotly measures again only when the window is resized.
REMEASURE = "() => requestAnimationFrame(() => window.dispatchEvent(new Event('resize')))"
# From Gradio's own files, not from a font service.
FONTS = [
    gr.themes.LocalFont("IBM Plex Sans", weights=(400, 700)),
    gr.themes.Font("system-ui"),
    gr.themes.Font("sans-serif"),
]
LOOK: dict[str, Any] = {
    "theme": gr.themes.Default(primary_hue="indigo", neutral_hue="slate", font=FONTS).set(
        body_text_color_subdued="*neutral_500", body_text_color_subdued_dark="*neutral_400"
    ),
    "css_paths": Path(__file__).with_name("style.css"),
    "footer_links": ["api"],
}


def build_page(models: Models, labeller: "Labeller | None" = None) -> gr.Blocks:
    # Given an address in place of an upload, Gradio would download it, whatever its size. It has no setting for this.
    gr.processing_utils.async_ssrf_protected_download = _refuse_address
    first = next(iter(models.served))
    title = f"{labeller.path.name if labeller else first} · newsclf"
    with gr.Blocks(title=title, analytics_enabled=False, delete_cache=(300, KEEP_FILES_SECONDS)) as page:
        with gr.Row(elem_id="model-row"):
            with gr.Column(min_width=300):
                heading = html(render("heading", first, models[first]))
            choice = gr.Dropdown(
                list(models.served),
                label="Model",
                filterable=False,
                scale=0,
                min_width=260,
                visible=len(models.served) > 1,
            )
        picker = ModelPicker(models, choice)
        page.load(lambda: picker.offered(), outputs=choice, **PRIVATE)
        choice.change(lambda name: _heading(models, name), choice, heading, **PRIVATE)
        with gr.Tabs(selected="Label" if labeller else "Classify") as tabs:
            with gr.Tab("Classify", id="Classify"):
                classify_tab.build(picker)
            with gr.Tab("File"):
                doubts = file_tab.build(picker)
            with gr.Tab("Model") as tab:
                model_tab.build(picker, tab)
            with gr.Tab("Words") as tab:
                words_tab.build(picker, tab)
            if models.with_runs:
                from newsclf.app import train_tab
                from newsclf.app.desk import Desk
                from newsclf.app.label_tab import LabelTab
                from newsclf.app.training_panel import TrainingPanel

                panel = TrainingPanel(picker)
                with gr.Tab("Label", id="Label", elem_id="label-tab"):
                    labelling = LabelTab(Desk(labeller), picker, panel)
                with gr.Tab("Train"):
                    train_tab.build(panel)
        if models.with_runs:  # outside the tabs, since Gradio would count their timers as tabs
            labelling.connect(page, tabs, doubts)
            panel.connect(page, tabs)
        tabs.change(None, js=REMEASURE, **PRIVATE)
    return page.queue(default_concurrency_limit=4, max_size=200)


def _heading(models: Models, name: str) -> str:
    try:
        return render("heading", name, models[name])
    except NewsclfError as error:
        return render("problem", error)


async def _refuse_address(url: str, cache_dir: str) -> str:
    raise gr.Error("This app reads uploaded files, not addresses.", print_exception=False)
