import json
from pathlib import Path
from typing import Annotated, Literal

import typer

import newsclf
from newsclf.cli import options
from newsclf.console import note
from newsclf.outputs import new_path


def embeddings(
    model: options.Model,
    words: Annotated[list[str] | None, typer.Argument(metavar="[WORD]...", help="Words to look up.")] = None,
    count: Annotated[int, typer.Option(metavar="N", min=1, help="Nearest words for each.")] = 10,
    distance: Annotated[Literal["cosine", "euclidean"], typer.Option(help="How nearness is measured.")] = "cosine",
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Where the maps and Projector files go. [default: without WORD, a new one in runs/]"
        ),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace earlier maps and files in --out.")] = False,
    as_json: options.Json = False,
) -> None:
    """Show a model's nearest words, or write maps of them."""
    out = out or (None if words else new_path(model, "model", tag="-embeddings"))
    found = newsclf.embeddings(model, words or (), count=count, distance=distance, out=out, overwrite=overwrite)
    if as_json:
        for word, nearest in found.nearest.items():
            line = {"word": word, "nearest": [other for other, _ in nearest], "distances": [gap for _, gap in nearest]}
            print(json.dumps(line, ensure_ascii=False))
    else:
        found.show()
    if found.files:
        note("Wrote the maps to {}. For projector.tensorflow.org, load {} and {}.".format(*found.files))
    else:
        note("\nAdd --out DIR for the maps and the Embedding Projector files.")
