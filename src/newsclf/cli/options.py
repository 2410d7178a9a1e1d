"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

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
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Results = Annotated[Path | None, typer.Option(metavar="DIR", help="The results folder. [default: a new one in runs/]")]
