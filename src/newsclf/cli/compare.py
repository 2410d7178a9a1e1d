from typing import Annotated

import typer

from newsclf.cli import options
from newsclf.cli.results import print_table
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
    from newsclf.experiments import comparison

    found = comparison.compare(
        source, overrides or (), out=out, text=text, label=label, test=test, resume=resume, overwrite=overwrite
    )
    best, *others = found.standings
    rows = [
        {
            "Model": one.model,
            "Validation %\n(95% interval)": f"{100 * one.validation_accuracy:.2f} "
            f"({100 * one.validation_low:.1f}-{100 * one.validation_high:.1f})",
            "Gap": one.verdict,
            "Macro\nF1 %": f"{100 * one.validation_macro_f1:.2f}",
            **({} if one.test_accuracy is None else {"Test\n%": f"{100 * one.test_accuracy:.2f}"}),
            "Train\ns": "-" if one.training_seconds is None else f"{one.training_seconds:.1f}",
            "Texts a\nsecond": f"{one.texts_per_second:,.0f}",
            "MB": f"{one.megabytes:.1f}",
        }
        for one in found.standings
    ]
    print_table(list(rows[0]), [*([*row.values()] for row in rows), *([name, "failed"] for name in found.failures)])
    if any(one.within_noise for one in others):
        print("\n~ within noise of the best: on these validation rows, the gap could be chance.")
    for name, error in found.failures.items():
        note(f"\n{name} failed. {error}")
    note(f"\nThe best model is in {best.path}. See {found.path / 'report.html'} and {found.path / 'results.csv'}.")
