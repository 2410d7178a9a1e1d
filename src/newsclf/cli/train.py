from pathlib import Path
from typing import Annotated

import typer

import newsclf
from newsclf.cli import options
from newsclf.console import note
from newsclf.messages import parse_classes


def train(
    source: options.Source,
    overrides: options.Overrides = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The model folder. [default: a new one in runs/]")
    ] = None,
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help="fast, balanced (the default) or accurate.")
    ] = None,
    text: options.Text = None,
    label: options.Label = None,
    test: options.Test = None,
    classes: options.Classes = None,
    unlabelled: Annotated[str | None, typer.Option(metavar="DATA", help="More texts, without labels.")] = None,
    add: Annotated[
        list[str] | None, typer.Option(metavar="DATA", help="More labelled rows, whose labels win. Repeat for several.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue an interrupted run in --out.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the model in --out, on success.")] = False,
) -> None:
    """Train a model from a recipe, from labelled data, or from texts and the names of their classes."""
    from newsclf.training.distributed import is_main_process

    run = newsclf.train(
        source,
        overrides or (),
        out=out,
        preset=preset,
        text=text,
        label=label,
        test=test,
        classes=parse_classes(classes),
        unlabelled=unlabelled,
        add=add or (),
        resume=resume,
        overwrite=overwrite,
    )
    if is_main_process():
        run.show()
        note(f"\nSaved the model in {run.path}, and its report in {run.path}.report.html")
