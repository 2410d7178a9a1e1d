from pathlib import Path
from typing import Annotated

import typer

import newsclf
from newsclf.cli import options
from newsclf.console import note


def export(
    model: options.Model,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier export in --out.")] = False,
) -> None:
    """Export a model and its tokenizer to ONNX."""
    done = newsclf.export(model, out, overwrite=overwrite)
    note(f"In ONNX Runtime, its logits are within {done.largest_difference:.1e} of torch's.")
    print(done.graph)
