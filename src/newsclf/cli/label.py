from pathlib import Path
from typing import Annotated, Any

import typer

import newsclf
from newsclf.cli import options
from newsclf.messages import parse_classes


def label(
    data: options.Data,
    classes: options.Classes = None,
    model: Annotated[
        str | None, typer.Option("--model", metavar="MODEL", help="A model to start from, and to improve on.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder for answers and models. [default: runs/NAME-labels]")
    ] = None,
    port: options.Port = None,
    text: options.Text = None,
    label: options.Label = None,
    header: options.Header = None,
    multi_label: Annotated[bool, typer.Option("--multi-label", help="A text may have several labels.")] = False,
) -> None:
    """Label texts in the browser, and train on the answers."""
    columns: dict[str, Any] = {"text": text, "label": label, "header": header}
    newsclf.label(
        data, parse_classes(classes), model=model, out=out, port=port, multi_label=multi_label, **columns
    ).wait()
