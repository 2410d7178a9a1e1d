import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import newsclf
from newsclf.cli import options
from newsclf.console import note
from newsclf.messages import counted

if TYPE_CHECKING:
    from newsclf import Predictions


def predict(
    model: options.Model,
    texts: Annotated[list[str] | None, typer.Argument(metavar="[TEXT]...", help="Texts to classify.")] = None,
    source: Annotated[
        str | None, typer.Option("--input", metavar="DATA", help="Data, or - for standard input.")
    ] = None,
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the rows with their predictions.")] = None,
    text: options.Text = None,
    header: Annotated[
        bool | None, typer.Option("--header/--no-header", help="Whether the first row names the columns.")
    ] = None,
    top_k: Annotated[int | None, typer.Option(metavar="K", min=1, help="Give the K likeliest labels.")] = None,
    threshold: Annotated[
        float | None, typer.Option(metavar="P", min=0, max=1, help="Give no label below P, or ask --fallback.")
    ] = None,
    fallback: options.Fallback = None,
    fallback_labels: options.FallbackLabels = None,
    max_novelty: Annotated[
        float | None,
        typer.Option(metavar="N", min=0, max=1, help="Give no label to a text unlike the training data: try 0.95."),
    ] = None,
    as_json: options.Json = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Let --output replace any file.")] = False,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Share out the input's files on Ray: local or HOST:PORT.")
    ] = None,
) -> None:
    """Classify texts or a file: one result for each row, in order."""

    def show(predictions: "Predictions") -> None:
        sys.stdout.write(predictions.to_json() if as_json else predictions.to_text())

    summary = newsclf.predict(
        model,
        texts or None,
        input=source,
        output=output,
        text=text,
        header=header,
        top_k=top_k,
        threshold=threshold,
        max_novelty=max_novelty,
        fallback=fallback,
        fallback_labels=options.renamings(fallback_labels),
        overwrite=overwrite,
        ray=ray,
        on_batch=show if as_json or not output else None,
    )
    if fallback and source:
        note(f"Asked the fallback about {summary.used_fallback:,} of {counted(summary.rows, 'row')}.")
    if output:
        unlabelled = summary.blank + summary.counts[None]
        note(f"Wrote {output}: {counted(summary.rows, 'row')}{f', {unlabelled:,} with no label' * bool(unlabelled)}.")
