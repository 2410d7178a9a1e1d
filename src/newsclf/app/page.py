"""The page: a heading, the choice of model, and the tabs."""

from pathlib import Path
from typing import Any

import gradio as gr

from newsclf.app import classify_tab, file_tab, model_tab, words_tab
from newsclf.app.models import Models
from newsclf.app.shared import Shelf, html
from newsclf.app.views import render

KEEP_FILES_SECONDS = 3600
LOOK: dict[str, Any] = {
    # The default theme's fonts come from Gradio's own files, not from a font service.
    "theme": gr.themes.Default(primary_hue="indigo", neutral_hue="slate").set(
        body_text_color_subdued="*neutral_500", body_text_color_subdued_dark="*neutral_400"
    ),
    "css_paths": Path(__file__).with_name("style.css"),
    "footer_links": ["api", "settings"],
}


def build_page(served: Models, *, with_training: bool) -> gr.Blocks:
    title = f"{next(iter(served))} · newsclf"
    with gr.Blocks(title=title, analytics_enabled=False, delete_cache=(300, KEEP_FILES_SECONDS)) as page:
        with gr.Row():
            html(render("heading", served), scale=3, min_width=300)
            choice = gr.Dropdown(list(served), label="Model", visible=len(served) > 1, filterable=False, scale=1)
        shelf = Shelf(served, gr.State({}), choice)
        with gr.Tabs() as tabs:
            with gr.Tab("Classify", id="Classify"):
                classify_tab.build(shelf)
            with gr.Tab("File"):
                file_tab.build(shelf)
            with gr.Tab("Model") as tab:
                model_tab.build(shelf, tab)
            with gr.Tab("Words") as tab:
                words_tab.build(shelf, tab)
            if with_training:
                from newsclf.app import train_tab

                with gr.Tab("Train"):
                    train_tab.build(shelf, tabs)
    return page.queue(default_concurrency_limit=4, max_size=200)
