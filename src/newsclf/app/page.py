"""The page: a heading, the choice of model, and the tabs."""

from pathlib import Path
from typing import Any

import gradio as gr

from newsclf.app import classify_tab, file_tab, model_tab, words_tab
from newsclf.app.models import Models
from newsclf.app.shared import PRIVATE, ModelPicker, html
from newsclf.app.views import render

KEEP_FILES_SECONDS = 3600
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


def build_page(served: Models, *, with_training: bool) -> gr.Blocks:
    # Given an address in place of an upload, Gradio would download it, whatever its size. It has no setting for this.
    gr.processing_utils.async_ssrf_protected_download = _refuse_address
    title = f"{next(iter(served))} · newsclf"
    with gr.Blocks(title=title, analytics_enabled=False, delete_cache=(300, KEEP_FILES_SECONDS)) as page:
        with gr.Row():
            with gr.Column(min_width=300):
                heading = html(render("heading", *next(iter(served.items()))))
            choice = gr.Dropdown(
                list(served), label="Model", visible=len(served) > 1, filterable=False, scale=0, min_width=240
            )
        picker = ModelPicker(served, gr.State({}), choice)
        choice.change(
            lambda own, name: render("heading", name, picker.pick(own, name)), picker.inputs, heading, **PRIVATE
        )
        with gr.Tabs() as tabs:
            with gr.Tab("Classify", id="Classify"):
                classify_tab.build(picker)
            with gr.Tab("File"):
                file_tab.build(picker)
            with gr.Tab("Model") as tab:
                model_tab.build(picker, tab)
            with gr.Tab("Words") as tab:
                words_tab.build(picker, tab)
            if with_training:
                from newsclf.app import train_tab

                with gr.Tab("Train"):
                    train_tab.build(picker, tabs)
    return page.queue(default_concurrency_limit=4, max_size=200)


async def _refuse_address(url: str, cache_dir: str) -> str:
    raise gr.Error("This app reads uploaded files, not addresses.", print_exception=False)
