from typing import Annotated

import typer

import newsclf
from newsclf.cli import options
from newsclf.console import note


def compare(
    source: options.Source,
    overrides: options.Overrides = None,
    out: options.Results = None,
    text: options.Text = None,
    label: options.Label = None,
    test: options.Test = None,
    resume: Annotated[bool, typer.Option("--resume", help="Train the models that --out still lacks.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the comparison in --out.")] = False,
) -> None:
    """Train many models on one split, and rank them.

    Choose the models with compare=svm,cnn,gru, or in a recipe's `compare` section.
    """
    found = newsclf.compare(
        source, overrides or (), out=out, text=text, label=label, test=test, resume=resume, overwrite=overwrite
    )
    found.show()
    best = found.standings[0].path
    note(f"\nThe best model is in {best}. See {found.path / 'report.html'} and {found.path / 'results.csv'}.")
