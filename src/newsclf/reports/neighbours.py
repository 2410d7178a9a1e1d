"""`newsclf.embeddings`: a model's word vectors, the nearest words to some, and their maps."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from newsclf.console import note
from newsclf.display import Blocks, Result, Table
from newsclf.errors import NewsclfError
from newsclf.inference.classifier import Classifier, load
from newsclf.inference.embeddings import WordVectors


@dataclass(frozen=True)
class Embeddings(Result):
    """A model's word vectors, and what was looked up in them."""

    vectors: WordVectors
    nearest: dict[str, list[tuple[str, float]]]  # a word -> other words and their distances, nearest first
    distance: str
    files: list[Path]  # the maps, then the Embedding Projector's two files; none without `out`

    def __repr__(self) -> str:
        return f"<Embeddings: {len(self.vectors.words):,} words, {len(self.nearest)} looked up>"

    def blocks(self) -> Blocks:
        for word, nearest in self.nearest.items():
            rows = [[other, f"{gap:.3f}"] for other, gap in nearest]
            yield Table([f"Nearest to '{word}'", f"{self.distance.title()} distance"], rows)


def embeddings(
    model: str | os.PathLike | Classifier,
    words: str | Sequence[str] = (),
    *,
    count: int = 10,
    distance: str = "cosine",
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
) -> Embeddings:
    """Find the `count` nearest words to each of `words`, by "cosine" or "euclidean" distance.

    The folder `out`, if given, gets the maps and the Embedding Projector's files.
    """
    classifier = model if isinstance(model, Classifier) else load(model)
    if (vectors := WordVectors.of(classifier)) is None:
        raise NewsclfError(
            f"'{classifier.folder.name}' is a {classifier.kind} model, which has no word vectors. "
            "Train a network: model.kind=cnn."
        )
    nearest = {word: vectors.nearest(word, count, distance) for word in ([words] if isinstance(words, str) else words)}
    for word in nearest:
        if len(vectors.token_ids(word)) > 1:
            note(f"'{word}' has no vector of its own, so this is the mean of its pieces.")
    if out is None:
        return Embeddings(vectors, nearest, distance, [])
    from newsclf.reports.maps import write_maps

    files = write_maps(vectors, Path(out).expanduser(), nearest, distance, overwrite=overwrite)
    return Embeddings(vectors, nearest, distance, files)
