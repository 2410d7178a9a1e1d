"""`embeddings.source`, resolved and turned into a matrix."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from newsclf.console import note, progress
from newsclf.downloads import HubUnavailable, download, looks_like_hub_id
from newsclf.errors import NewsclfError
from newsclf.recipe.sections import DEFAULT_ENCODER, EmbeddingsSpec
from newsclf.text.ragged import pack_strings
from newsclf.text.vocabulary import Vocabulary
from newsclf.vectors.encoder import Encoder, encoder_for
from newsclf.vectors.files import VectorFile

GLOVE_REPO = "stanfordnlp/glove"
GLOVE_ARCHIVES = {
    **{f"glove.6B.{dim}d": "glove.6B.zip" for dim in (50, 100, 200, 300)},
    **{f"glove.twitter.27B.{dim}d": "glove.twitter.27B.zip" for dim in (25, 50, 100, 200)},
    **{name: f"{name}.zip" for name in ("glove.42B.300d", "glove.840B.300d")},
}
PRETRAINED_SCALE = 0.4  # root mean square, about GloVe's own, so that one learning rate suits every source
RANDOM_SCALE = 0.1

VectorSource = VectorFile | Encoder | None  # None: random vectors


@dataclass(frozen=True)
class Vectors:
    matrix: np.ndarray
    summary: dict[str, Any]  # safe to publish


def open_vector_source(spec: EmbeddingsSpec, word_counts: Counter[str]) -> VectorSource:
    """Fetch and check the source. The words decide which encoder is the default."""
    try:
        return _open(spec, word_counts)
    except HubUnavailable as error:
        if not spec.optional:
            raise
        note(f"{error} Starting from random vectors instead, which is less accurate.")
        return None


def _open(spec: EmbeddingsSpec, word_counts: Counter[str]) -> VectorSource:
    name, path = spec.source, Path(spec.source).expanduser()
    if name == "random":
        return None
    if name == DEFAULT_ENCODER:
        return encoder_for(word_counts)
    if name in ("glove", GLOVE_REPO):
        name = f"glove.6B.{spec.dim or 300}d"
    if name in GLOVE_ARCHIVES:
        dim = int(name.rsplit(".", 1)[1].removesuffix("d"))
        if spec.dim not in (None, dim):
            raise NewsclfError(f"{name} has vectors of size {dim}, but embeddings.dim is {spec.dim}. Remove one.")
        return VectorFile(download(GLOVE_REPO, [GLOVE_ARCHIVES[name]]) / GLOVE_ARCHIVES[name], dim)
    if path.is_file():
        return VectorFile(path, spec.dim)
    if path.is_dir() or (looks_like_hub_id(name) and not re.search(r"\.(txt|vec|gz|zip|bin)$", name)):
        return Encoder(name)
    raise NewsclfError(
        f"embeddings.source '{name}' is not a file. Give a vector file, a Hub encoder (owner/name), random, "
        f"or one of: {', '.join(GLOVE_ARCHIVES)}."
    )


def starting_vectors(
    source: VectorSource, spec: EmbeddingsSpec, vocabulary: Vocabulary, seed: int, usual_dim: int
) -> Vectors:
    summary: dict[str, Any] = {"source": "random"}
    if isinstance(source, VectorFile):
        matrix, coverage = _from_file(source, vocabulary)
        summary = {"source": spec.source if spec.source in GLOVE_ARCHIVES else "a vector file", **coverage}
        note(
            f"The vectors cover {coverage['word_coverage']:.1%} of the distinct training words "
            f"and {coverage['text_coverage']:.1%} of the running text."
        )
    elif isinstance(source, Encoder):
        components = source.components(vocabulary.tokens[2:], spec.dim or usual_dim)
        if (spec.dim or 0) > (size := components.shape[1]):
            raise NewsclfError(f"The encoder has vectors of size {size}, but embeddings.dim is {spec.dim}.")
        matrix = np.pad(components, ((2, 0), (0, 0)))
        summary = {"source": "a local encoder" if Path(source.name).expanduser().exists() else source.name}
    else:
        matrix = np.zeros((len(vocabulary.tokens), spec.dim or usual_dim), np.float32)
    found = matrix.any(1)
    if found.any():
        matrix *= PRETRAINED_SCALE / np.sqrt(np.square(matrix[found]).mean())
    matrix[~found] = np.random.default_rng(seed).normal(0, RANDOM_SCALE, matrix[~found].shape)
    matrix[:2] = 0
    return Vectors(matrix, summary | {"dim": matrix.shape[1]})


def _from_file(file: VectorFile, vocabulary: Vocabulary) -> tuple[np.ndarray, dict[str, float]]:
    """A token's own vector, or for a piece that the file lacks, the mean of the training words that it is part of."""
    counts = vocabulary.word_counts
    ids = {token: index for index, token in enumerate(vocabulary.tokens)}
    split_words = [word for word in counts if word not in ids]
    pieces = dict(zip(split_words, vocabulary.scanner(pack_strings(split_words)), strict=True))
    own, pooled = np.zeros((2, len(ids), file.dim), np.float32)
    uses = np.zeros((len(ids), 1), np.float32)
    covered = []
    wanted = ids.keys() | pieces.keys()
    with progress(f"Reading {file.path.name}", len(wanted)) as advance:
        for word, vector in file.read(wanted, lowercase=all(word == word.lower() for word in counts)):
            if word in ids:
                own[ids[word]] = vector
            else:
                pooled[pieces[word]] += vector
                uses[pieces[word]] += 1
            if word in counts:
                covered.append(counts[word])
            advance(1)
    coverage = {"word_coverage": len(covered) / len(counts), "text_coverage": sum(covered) / counts.total()}
    return np.where(own.any(1, keepdims=True), own, pooled / uses.clip(min=1)), coverage
