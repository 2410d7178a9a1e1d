from pathlib import Path
from typing import Annotated, Literal

import typer

import newsclf
from newsclf.cli import options
from newsclf.console import note


def export(
    model: options.Model,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    format: Annotated[Literal["onnx", "service"], typer.Option(help="A service has a Dockerfile.")] = "onnx",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier export in --out.")] = False,
) -> None:
    """Export a model to ONNX, or as an HTTP service with a small install."""
    done = newsclf.export(model, out, format=format, overwrite=overwrite)
    if done.graph:
        note(f"In ONNX Runtime, its logits are within {done.largest_difference:.1e} of torch's.")
    else:
        note(f"{done.path / 'README.md'} says how to run it.")
    print(done.graph or done.path)
