"""Choosing a model's n-grams from the training rows."""

from dataclasses import replace
from typing import cast

import numpy as np
from scipy import sparse

from newsclf.errors import NewsclfError
from newsclf.kernels.counting import count_ngrams
from newsclf.kernels.rows import rescale_rows
from newsclf.messages import counted
from newsclf.recipe.kinds import NgramSpec
from newsclf.text.features import STATISTICS, Featuriser, NgramSettings, SparseRows
from newsclf.text.vocabulary import Vocabulary
from newsclf.training.fitting import FitRequest
from newsclf.training.preprocessing import Examples

LEAST_INFORMATION = 0.01  # so that no n-gram is weighted out altogether
SAMPLE_TOKENS = 10_000_000  # bounds the counting table. The train split is shuffled, so its first rows are a sample


def fit_featuriser(spec: NgramSpec, train: Examples, keep_rare_text: bool = False) -> Featuriser:
    """The commonest n-grams, with scikit-learn's smoothed idf: log((1 + texts) / (1 + texts with it)) + 1.

    N-grams that a single text holds are left out: that text could be pieced together from them.
    """
    sample, least = next(train.tokens.blocks(SAMPLE_TOKENS)), max(spec.min_texts, 1 if keep_rare_text else 2)
    keys, counts, text_counts = count_ngrams(sample.values, sample.offsets, train.split.groups, *spec.ngrams).T
    kept = np.flatnonzero(text_counts >= least)
    if not len(kept):
        raise NewsclfError(
            f"No n-gram of {counted(spec.ngrams[0], 'known token')} is in {least} training texts, "
            "copies apart. Add more texts, lower model.ngrams or model.min_texts, or check the text column."
        )
    kept = kept[np.argsort(keys[kept])]
    if len(kept) > spec.max_features:
        kept = kept[np.sort(np.argsort(-counts[kept], kind="stable")[: spec.max_features])]
    idf = np.log((1 + len(sample)) / (1 + text_counts[kept])) + 1
    settings = NgramSettings(
        range=spec.ngrams,
        weighting="sublinear_tfidf" if spec.features == "tfidf" and spec.sublinear else spec.features,
        size=len(kept),
        statistics=STATISTICS * spec.statistics,
        hidden=getattr(spec, "hidden", []),
        dropout=getattr(spec, "dropout", 0),
    )
    return Featuriser(settings, keys[kept], (idf if spec.features == "tfidf" else np.ones_like(idf)).astype(np.float32))


def ngram_inputs(request: FitRequest) -> tuple[Vocabulary, Examples, Featuriser]:
    """What a model on n-grams alone is fitted from. Any emphasis is in the featuriser."""
    spec, vocabulary = cast(NgramSpec, request.recipe.model), request.prepared.vocabulary(request.recipe)
    train = request.prepared.examples("train", vocabulary)
    featuriser = fit_featuriser(spec, train, request.recipe.training.keep_rare_text)
    return vocabulary, train, emphasised(spec, featuriser, train)[0] if spec.emphasis else featuriser


def feature_matrix(featuriser: Featuriser, examples: Examples) -> sparse.csr_matrix:
    rows = examples.features(featuriser)
    return sparse.csr_matrix(tuple(rows), shape=(len(examples.tokens), featuriser.width))


def linear_scores(featuriser: Featuriser, arrays: dict[str, np.ndarray], examples: Examples) -> np.ndarray:
    """[row, label] scores of a linear model that is not saved yet."""
    return feature_matrix(featuriser, examples) @ arrays["ngrams.embedding.weight"] + arrays["ngrams.bias"]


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
    counts = sparse.csr_matrix((width, len(train.split.labels)), dtype=np.float32)
    members, labels = train.split.memberships()
    has = sparse.csr_matrix((np.ones(len(labels), np.float32), (members, labels)), (len(train.split), counts.shape[1]))
    for block, _ in train.blocks():
        offsets = rows.offsets[block.start : block.stop + 1]
        columns = rows.columns[offsets[0] : offsets[-1]]
        present = sparse.csr_matrix(
            (np.ones(len(columns), np.float32), columns, offsets - offsets[0]), (len(offsets) - 1, width)
        )
        counts += (has[block].T.tocsr() @ present).T
    totals, found = np.asarray(counts.sum(1))[:, 0] + 1, counts.tocoo()
    usual = ((np.asarray(counts.sum(0))[0] + 1) / (counts.sum() + counts.shape[1]))[found.col]
    shares = (found.data + usual) / totals[found.row]
    # A label that no text of the n-gram has gets the share usual / total, so those terms sum in closed form.
    absent = (1 - np.bincount(found.row, usual, width)) * -np.log(totals) / totals
    return (np.bincount(found.row, shares * np.log(shares / usual), width) + absent).clip(min=0)
