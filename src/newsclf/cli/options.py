"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Source = Annotated[
    str,
    typer.Argument(
        metavar="SOURCE", help="A recipe (a YAML file or a bundled name), or data: a file, a folder or a Hub id."
    ),
]
Overrides = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Recipe keys to change, such as training.epochs=3.")
]
Model = Annotated[str, typer.Argument(metavar="MODEL", help="A model folder or a Hub model id.")]
Data = Annotated[str, typer.Argument(metavar="DATA", help="A file, a folder or a Hub dataset id.")]
Text = Annotated[
    list[str] | None, typer.Option("--text", metavar="COL", help="The text column. Repeat to join several.")
]
Label = Annotated[
    list[str] | None, typer.Option("--label", metavar="COL", help="The label column. Repeat for columns of 0 and 1.")
]
Test = Annotated[str | None, typer.Option("--test", metavar="DATA", help="Test data, scored once at the end.")]
Pattern = Annotated[str | None, typer.Option(metavar="LAYOUT", help="How a line holds its label, such as text@label.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Results = Annotated[Path | None, typer.Option(metavar="DIR", help="The results folder. [default: a new one in runs/]")]
By = Annotated[
    str | None, typer.Option("--by", metavar="COL", help="Give figures for each value or period of a column.")
]
Period = Annotated[Literal["day", "week", "month", "year"], typer.Option(help="How --by groups dates.")]
Header = Annotated[bool | None, typer.Option("--header/--no-header", help="Whether the first row names the columns.")]
Classes = Annotated[
    list[str] | None,
    typer.Option(
        "--class", metavar="NAME[=DESCRIPTION]", help="A class, which needs no labelled rows. Repeat for each."
    ),
]
Fallback = Annotated[
    str | None, typer.Option(metavar="MODEL", help="A slower model, or any Hub classifier, to ask below --threshold.")
]
FallbackLabels = Annotated[
    list[str] | None, typer.Option("--fallback-label", metavar="ITS=OURS", help="Rename a label of the fallback.")
]
Port = Annotated[
    int | None, typer.Option(metavar="N", min=1, max=65535, help="[default: the first free one from 7860]")
]


def renamings(pairs: list[str] | None) -> dict[str, str]:
    if wrong := [pair for pair in pairs or () if "=" not in pair]:
        raise typer.BadParameter(f"expected ITS=OURS, but found '{wrong[0]}'.", param_hint="--fallback-label")
    return dict(pair.split("=", 1) for pair in pairs or ())
