"""What every tab is given."""

from dataclasses import dataclass
from typing import Any

import gradio as gr

from newsclf.app.models import Models

# For each event that only the page itself uses.
PRIVATE: dict[str, Any] = {"api_visibility": "private", "show_progress": "minimal"}
QUIET: dict[str, Any] = PRIVATE | {"show_progress": "hidden"}
HEADERS = {"Work it out": None, "Names the columns": True, "Is data": False}  # what a table's first row is


@dataclass
class ModelPicker:
    """The models that a visitor can choose from."""

    models: Models
    choice: gr.Dropdown

    def offered(self, name: str | None = None) -> dict[str, Any]:
        """The list as it is now, with `name` or else the default chosen."""
        names = self.models.names()
        return gr.update(choices=names, value=name or names[0], visible=len(names) > 1)


def html(value: str = "", js_on_load: str | None = None, **options: Any) -> gr.HTML:
    return gr.HTML(value, apply_default_css=False, js_on_load=js_on_load, **options)


def chart(title: str) -> gr.Plot:
    """Hidden until `show_figure` fills it: the browser fetches Plotly only then."""
    return gr.Plot(label=title, visible=False, min_width=300, elem_classes="nc-chart")


def show_figure(figure: Any) -> dict[str, Any]:
    return gr.update(value=figure, visible=figure is not None)
