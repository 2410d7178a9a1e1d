import json
from typing import Annotated

import typer

import newsclf
from newsclf.cli import options

Header = Annotated[bool | None, typer.Option("--header/--no-header", help="Whether the first row names the columns.")]
Pattern = Annotated[str | None, typer.Option(metavar="LAYOUT", help="How a line holds its label, such as text@label.")]


def evaluate(
    model: options.Model,
    data: options.Data,
    text: options.Text = None,
    label: options.Label = None,
    header: Header = None,
    pattern: Pattern = None,
    as_json: options.Json = False,
) -> None:
    """Score a model on labelled data.

    Of data with splits, it takes the test split.
    """
    found = newsclf.evaluate(model, data, text=text, label=label, header=header, pattern=pattern)
    if as_json:
        print(json.dumps(found.metrics, ensure_ascii=False))
    else:
        found.show()
