import json
from pathlib import Path
from typing import Annotated

import typer

import newsclf
from newsclf.cli import options


def evaluate(
    model: options.Model,
    data: options.Data,
    against: Annotated[str | None, typer.Option(metavar="MODEL", help="An older model to compare it with.")] = None,
    by: options.By = None,
    period: options.Period = "month",
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the rows on which the two differ.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Let --output replace a file.")] = False,
    text: options.Text = None,
    label: options.Label = None,
    header: options.Header = None,
    pattern: options.Pattern = None,
    as_json: options.Json = False,
) -> None:
    """Score a model on labelled data.

    Of data with splits, it takes the test split.
    """
    found = newsclf.evaluate(
        model,
        data,
        text=text,
        label=label,
        header=header,
        pattern=pattern,
        against=against,
        by=by,
        period=period,
        output=output,
        overwrite=overwrite,
    )
    if as_json:
        print(json.dumps(found.metrics, ensure_ascii=False))
    else:
        found.show()
