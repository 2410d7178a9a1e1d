"""Results as HTML. Jinja escapes every value, and Gradio's toasts and Markdown are never given a user's text."""

from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
from jinja2 import Environment, PackageLoader, StrictUndefined

from newsclf.data.cells import as_text
from newsclf.evaluation.intervals import accuracy_interval
from newsclf.inference.explanation import Explanation
from newsclf.messages import counted

SHOWN_CHARACTERS = 40_000
FAINTEST_MARK = 0.12  # of the weightiest word
PREVIEW_ROWS, PREVIEW_COLUMNS, CELL_CHARACTERS = 5, 12, 160


def shorten(text: str) -> str:
    return text if len(text) <= CELL_CHARACTERS else f"{text[:CELL_CHARACTERS]}…"


def percent(share: float) -> str:
    """A model is never quite certain, so rounding must not say that it is."""
    return ">99.9%" if share > 0.999 else "<0.1%" if share < 0.001 else f"{share:.1%}"


def held_out_accuracy(scored: Mapping[str, Any] | None) -> str:
    if not scored:
        return "too few labels to measure it"
    low, high = accuracy_interval(scored)
    return f"{scored['accuracy']:.1%} right on {scored['rows']:,} held-out rows (95% interval {low:.1%} to {high:.1%})"


def marked(explanation: Explanation) -> Iterator[tuple[str, float, float]]:
    """The text in pieces, each with its weight and how strongly to mark it, from 0 to 1."""
    strongest, position = max((abs(word.weight) for word in explanation.words), default=0), 0
    text = explanation.text[:SHOWN_CHARACTERS]
    for word in explanation.words:
        if word.end <= len(text) and abs(word.weight) > FAINTEST_MARK * strongest:
            yield text[position : word.start], 0, 0
            yield word.text, word.weight, abs(word.weight) / strongest
            position = word.end
    yield text[position:] + "…" * (len(text) < len(explanation.text)), 0, 0


_templates = Environment(
    loader=PackageLoader("newsclf.app", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {"shorten": shorten, "percent": percent, "marked": marked, "counted": counted}


def render(view: str, *values: Any, views: str = "views.html", **named: Any) -> str:
    """Call a macro of a template."""
    html = getattr(_templates.get_template(views).module, view)(*values, **named)
    return html.encode(errors="replace").decode()  # JSON cannot carry a lone surrogate back


def preview(batch: pa.RecordBatch, notes: list[str]) -> str:
    names = batch.schema.names[:PREVIEW_COLUMNS]
    columns = [as_text(batch.column(name).slice(0, PREVIEW_ROWS)).to_pylist() for name in names]
    return render("preview", names, list(zip(*columns, strict=True)), notes)
