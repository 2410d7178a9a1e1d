from pathlib import Path
from typing import Annotated, Literal

import typer

from newsclf.cli import options
from newsclf.cli.results import print_table
from newsclf.console import note
from newsclf.errors import NewsclfError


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
    import json

    import newsclf
    from newsclf.inference.embeddings import WordVectors

    classifier = newsclf.load(model)
    vectors = WordVectors.of(classifier)
    if vectors is None:
        raise NewsclfError(
            f"'{model}' is a {classifier.kind} model, which has no word vectors. Train a network: model.kind=cnn."
        )
    neighbours = {word: vectors.nearest(word, count, distance) for word in words or ()}
    for word, nearest in neighbours.items():
        if len(vectors.token_ids(word)) > 1:
            note(f"'{word}' has no vector of its own, so this is the mean of its pieces.")
        if as_json:
            found = {"word": word, "nearest": [other for other, _ in nearest], "distances": [gap for _, gap in nearest]}
            print(json.dumps(found, ensure_ascii=False))
        else:
            rows = ([other, f"{gap:.3f}"] for other, gap in nearest)
            print_table([f"Nearest to '{word}'", f"{distance.title()} distance"], rows)
    if out is None and words:
        note("\nAdd --out DIR for the maps and the Embedding Projector files.")
        return

    from newsclf.outputs import new_path
    from newsclf.reports.maps import write_maps

    out = (out or new_path(model, "model", tag="-embeddings")).expanduser()
    page, *tables = write_maps(vectors, out, neighbours, distance, overwrite=overwrite)
    note(f"Wrote the maps to {page}. For projector.tensorflow.org, load {tables[0]} and {tables[1]}.")
