from pathlib import Path
from typing import Annotated

import typer

import newsclf
from newsclf.cli import options
from newsclf.console import note
from newsclf.messages import counted
from newsclf.outputs import check_file, new_path


def check(
    data: options.Data,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new file for the rows to look at. [default: a CSV in runs/]")
    ] = None,
    text: options.Text = None,
    label: options.Label = None,
    test: Annotated[str | None, typer.Option(metavar="DATA", help="Test data, to look for overlap with.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Let --output replace a file.")] = False,
) -> None:
    """Describe labelled data, and list the rows that look wrong."""
    output = output or new_path(data, "data", ending=".check.csv")
    import pyarrow as pa

    from newsclf.data.cells import string_batch
    from newsclf.data.formats.writing import choose_writer, write_batches
    from newsclf.experiments.findings import COLUMNS, Findings

    choose_writer(output)
    check_file(output, overwrite=overwrite)
    found = Findings(**vars(newsclf.check(data, text=text, label=label, test=test)), path=output)
    batches = pa.Table.from_pandas(found.problems, preserve_index=False).to_batches()
    write_batches(output, batches or [string_batch(dict.fromkeys(COLUMNS, ()))])
    found.show()
    note(f"\nListed {counted(len(found.problems), 'problem')} in {found.path}. Rows count from 1, after any header.")
