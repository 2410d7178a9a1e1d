from pathlib import Path
from typing import Annotated

import typer

import newsclf
from newsclf.cli import options
from newsclf.console import note
from newsclf.messages import counted
from newsclf.outputs import new_path


def check(
    data: options.Data,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new file for the rows to look at. [default: a CSV in runs/]")
    ] = None,
    text: options.Text = None,
    label: options.Label = None,
    header: options.Header = None,
    pattern: options.Pattern = None,
    test: Annotated[str | None, typer.Option(metavar="DATA", help="Test data, to look for overlap with.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Let --output replace a file.")] = False,
) -> None:
    """Describe labelled data, and list the rows that look wrong."""
    output = output or new_path(data, "data", ending=".check.csv")
    found = newsclf.check(
        data, output=output, text=text, label=label, header=header, pattern=pattern, test=test, overwrite=overwrite
    )
    found.show()
    note(f"\nListed {counted(len(found.problems), 'problem')} in {found.path}. Rows count from 1, after any header.")
