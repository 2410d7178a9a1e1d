import json
from pathlib import Path
from typing import Annotated

import typer

import newsclf
from newsclf.cli import options
from newsclf.console import note
from newsclf.outputs import new_path


def drift(
    model: options.Model,
    data: options.Data,
    by: options.By = None,
    period: options.Period = "month",
    text: options.Text = None,
    header: options.Header = None,
    output: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The page of charts. [default: without --json, a new one in runs/]"),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Let --output replace a file.")] = False,
    as_json: options.Json = False,
) -> None:
    """Tell whether new text has moved away from the training data.

    It needs no labels. The exit status is 1 if the data has drifted, 0 if not, and 2 for an error.
    """
    output = output or (None if as_json else new_path(data, "data", ending=".drift.html"))
    found = newsclf.drift(
        model, data, by=by, period=period, text=text, header=header, output=output, overwrite=overwrite
    )
    if as_json:
        print(json.dumps(found.metrics, ensure_ascii=False))
    else:
        found.show()
    if found.path:
        note(f"Wrote the charts to {found.path}")
    raise typer.Exit(int(found.drifted))
