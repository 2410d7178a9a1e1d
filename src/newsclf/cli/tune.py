import shlex
from typing import Annotated, Literal

import typer

import newsclf
from newsclf.cli import options
from newsclf.console import note


def tune(
    source: options.Source,
    overrides: options.Overrides = None,
    out: options.Results = None,
    trials: Annotated[
        int | None, typer.Option(metavar="N", help="Stop after this many trials. [default: 20, or ten minutes]")
    ] = None,
    seconds: Annotated[float | None, typer.Option(metavar="S", help="Start no trial after this much time.")] = None,
    folds: Annotated[int | None, typer.Option(metavar="K", help="Score by K-fold cross-validation.")] = None,
    method: Annotated[Literal["tpe", "random"] | None, typer.Option(help="How to search. [default: tpe]")] = None,
    preset: Annotated[str | None, typer.Option(metavar="NAME", help="The preset to start from.")] = None,
    text: options.Text = None,
    label: options.Label = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the search in --out.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the search in --out.")] = False,
) -> None:
    """Search settings, and write the winner as a recipe.

    Choose what to search with 'tune.space.model.filters=[32,64,128]', or in a recipe's `tune` section.
    """
    found = newsclf.tune(
        source,
        overrides or (),
        out=out,
        trials=trials,
        seconds=seconds,
        folds=folds,
        method=method,
        preset=preset,
        text=text,
        label=label,
        resume=resume,
        overwrite=overwrite,
    )
    found.show()
    note(
        f"\nEvery trial is in {found.path / 'report.html'} and {found.path / 'trials.csv'}. To train the winner:\n"
        f"  newsclf train {shlex.quote(found.recipe_path.as_posix())}"
    )
