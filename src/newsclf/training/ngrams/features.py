"""Choosing a model's n-grams from the training rows."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from newsclf.errors import NewsclfError
from newsclf.kernels.counting import count_ngrams
from newsclf.kernels.rows import rescale_rows
from newsclf.recipe.kinds import NgramSpec
from newsclf.text.features import STATISTICS, Featuriser, SparseRows
from newsclf.training.preprocessing import Examples

LEAST_INFORMATION = 0.01  # so that no n-gram is weighted out altogether
MOST_WEIGHTS = 12_000_000  # features x classes, so that hundreds of classes still fit in memory
SAMPLE_TOKENS = 10_000_000  # bounds the counting table. The train split is shuffled, so its first rows are a sample


def fit_featuriser(spec: NgramSpec, train: Examples) -> Featuriser:
    """The commonest n-grams, with scikit-learn's smoothed idf: log((1 + texts) / (1 + texts with it)) + 1."""
    sample = next(train.tokens.blocks(SAMPLE_TOKENS))
    keys, counts, text_counts = count_ngrams(sample.values, sample.offsets, *spec.ngrams).T
    kept = np.flatnonzero(text_counts >= min(spec.min_texts, text_counts.max(initial=1)))
    if not len(kept):
        raise NewsclfError(
            f"The training texts share no n-gram of {spec.ngrams[0]} known tokens. "
            "Lower model.ngrams or tokenizer.min_count, or check the text column."
        )
    kept = kept[np.argsort(keys[kept])]
    room = min(spec.max_features, MOST_WEIGHTS // train.label_count)
    if len(kept) > room:
        kept = kept[np.sort(np.argsort(-counts[kept], kind="stable")[:room])]
    idf = np.log((1 + len(sample)) / (1 + text_counts[kept])) + 1
    settings = {
        "range": spec.ngrams,
        "weighting": "sublinear_tfidf" if spec.features == "tfidf" and spec.sublinear else spec.features,
        "size": len(kept),
        "statistics": STATISTICS * spec.statistics,
        "hidden": getattr(spec, "hidden", []),
        "dropout": getattr(spec, "dropout", 0),
    }
    return Featuriser(settings, keys[kept], (idf if spec.features == "tfidf" else np.ones_like(idf)).astype(np.float32))


def feature_matrix(featuriser: Featuriser, examples: Examples) -> sparse.csr_matrix:
    rows = examples.features(featuriser)
    return sparse.csr_matrix(tuple(rows), shape=(len(examples.texts), featuriser.width))


def linear_scores(featuriser: Featuriser, arrays: dict[str, np.ndarray], examples: Examples) -> np.ndarray:
    """[row, label] scores of a linear model that is not saved yet."""
    return feature_matrix(featuriser, examples) @ arrays["ngrams.embedding.weight"] + arrays["ngrams.bias"]


def featuriser_arrays(featuriser: Featuriser) -> dict[str, np.ndarray]:
    return {"ngrams.keys": featuriser.keys, "ngrams.idf": featuriser.idf}


def emphasised(spec: NgramSpec, featuriser: Featuriser, train: Examples) -> tuple[Featuriser, SparseRows]:
    """The featuriser with the n-grams that tell classes apart favoured in its idf, and its training rows."""
    rows = train.features(featuriser)
    emphasis = (_information(rows, featuriser.width, train) + LEAST_INFORMATION) ** spec.emphasis
    emphasis = (emphasis / emphasis.max()).astype(np.float32)[: len(featuriser.keys)]
    featuriser = replace(featuriser, idf=featuriser.idf * emphasis)
    if spec.statistics:  # their columns are no part of a row's length, so the short cut below would not do
        rows = train.features(featuriser)
    else:
        rescale_rows(*rows, emphasis, spec.features == "tfidf")
    return featuriser, rows


def _information(rows: SparseRows, width: int, train: Examples) -> np.ndarray:
    """For each n-gram, the KL divergence of its texts' labels (plus one average text) from those of all n-grams."""
    counts = np.zeros((width, train.label_count), np.float32)
    for block, _ in train.blocks():
        offsets = rows.offsets[block.start : block.stop + 1]
        columns = rows.columns[offsets[0] : offsets[-1]]
        present = sparse.csr_matrix(
            (np.ones(len(columns), np.float32), columns, offsets - offsets[0]), (len(offsets) - 1, width)
        )
        counts += present.T @ train.indicators(block).astype(np.float32)
    usual = (counts.sum(0) + 1) / (counts.sum() + counts.shape[1])
    shares = (counts + usual) / (counts.sum(1, keepdims=True) + 1)
    return (shares * np.log(shares / usual)).sum(1).clip(min=0)
