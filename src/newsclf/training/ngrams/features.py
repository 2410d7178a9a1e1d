"""Choosing a model's n-grams from the training rows."""

from dataclasses import replace
from typing import cast

import numpy as np
from scipy import sparse

from newsclf.data.split import Split
from newsclf.errors import NewsclfError
from newsclf.kernels.counting import count_ngrams
from newsclf.kernels.lexicon import UNKNOWN_ID
from newsclf.kernels.rows import rescale_rows
from newsclf.messages import counted
from newsclf.recipe.kinds import NgramSpec
from newsclf.text.features import STATISTICS, Featuriser, NgramSettings, SparseRows
from newsclf.text.ragged import Ragged
from newsclf.text.vocabulary import Vocabulary
from newsclf.training.fitting import FitRequest
from newsclf.training.preprocessing import BLOCK_TOKENS, Examples

LEAST_INFORMATION = 0.01  # so that no n-gram is weighted out altogether
# Up to this many labels, the number of n-grams is cut to fit. With more, a rare class would lose its own.
MOST_WEIGHTS, DENSE_LABELS = 12_000_000, 100
SAMPLE_TOKENS = 10_000_000  # bounds the counting table. The train split is shuffled, so its first rows are a sample


def fit_featuriser(
    spec: NgramSpec, vocabulary: Vocabulary, train: Examples, keep_rare_text: bool = False
) -> Featuriser:
    """The commonest n-grams. Those that a single text holds are left out: it could be pieced together from them."""
    sizes, labels = spec.ngrams or [1, 3 if vocabulary.reads_letters else 2], len(train.split.labels)
    sample, least = next(train.tokens.blocks(SAMPLE_TOKENS)), max(spec.min_texts, 1 if keep_rare_text else 2)
    keys, counts, text_counts = count_ngrams(sample.values, sample.offsets, train.split.groups, *sizes).T
    kept = np.flatnonzero(text_counts >= least)
    if not len(kept) and vocabulary.has_common_words:  # their vectors can do without n-grams; one token stands in
        keys, text_counts, kept = np.array([UNKNOWN_ID + 1]), np.zeros(1), np.arange(1)
    if not len(kept):
        raise NewsclfError(
            f"No n-gram of {counted(sizes[0], 'known token')} is in {least} different training texts. Add more texts, "
            "lower model.ngrams, or use --preset balanced. For a model that you will not publish, you can add "
            "training.keep_rare_text=true model.min_texts=1 tokenizer.min_count=1"
        )
    kept = kept[np.argsort(keys[kept])]
    room = min(spec.max_features, MOST_WEIGHTS // labels) if labels <= DENSE_LABELS else spec.max_features
    if len(kept) > room:
        kept = kept[np.sort(np.argsort(-counts[kept], kind="stable")[:room])]
    idf = smooth_idf(text_counts[kept], len(sample))
    settings = NgramSettings(
        range=sizes,
        weighting="sublinear_tfidf" if spec.features == "tfidf" and spec.sublinear else spec.features,
        size=len(kept),
        statistics=STATISTICS * spec.statistics,
        hidden=getattr(spec, "hidden", []),
        dropout=getattr(spec, "dropout", 0),
    )
    return Featuriser(settings, keys[kept], idf if spec.features == "tfidf" else np.ones_like(idf))


def ngram_inputs(request: FitRequest) -> tuple[Vocabulary, Examples, Featuriser]:
    """What a model on n-grams alone is fitted from. Any emphasis is in the featuriser."""
    spec, vocabulary = cast(NgramSpec, request.recipe.model), request.prepared.vocabulary(request.recipe)
    train = request.prepared.examples("train", vocabulary)
    featuriser = fit_featuriser(spec, vocabulary, train, request.recipe.training.keep_rare_text)
    return vocabulary, train, emphasised(spec, featuriser, train)[0] if spec.emphasis else featuriser


def feature_matrix(featuriser: Featuriser, examples: Examples) -> sparse.csr_matrix:
    rows = examples.features(featuriser)
    return sparse.csr_matrix(tuple(rows), shape=(len(examples.tokens), featuriser.width))


def smooth_idf(text_counts: np.ndarray, texts: int) -> np.ndarray:
    """As scikit-learn has it."""
    return (np.log((1 + texts) / (1 + text_counts)) + 1).astype(np.float32)


def emphasised(spec: NgramSpec, featuriser: Featuriser, train: Examples) -> tuple[Featuriser, SparseRows]:
    """The featuriser with the n-grams that tell classes apart favoured in its idf, and its training rows."""
    rows = train.features(featuriser)
    factors = emphasis(rows, featuriser.width, train.split, spec.emphasis)
    factors = (factors / factors.max())[: len(featuriser.keys)]
    featuriser = replace(featuriser, idf=featuriser.idf * factors)
    if spec.statistics:  # their columns are no part of a row's length, so the short cut below would not do
        rows = train.features(featuriser)
    else:
        rescale_rows(*rows, factors, spec.features == "tfidf")
    return featuriser, rows


def emphasis(rows: SparseRows, width: int, split: Split, power: float) -> np.ndarray:
    """(0.01 + KL) ** power for each column: KL is the divergence of its texts' labels from those of all columns."""
    members, labels = split.memberships()
    has = sparse.csr_matrix((np.ones(len(labels), np.float32), (members, labels)), (len(split), len(split.labels)))
    counts, start = sparse.csr_matrix((len(split.labels), width), dtype=np.float32), 0
    for block in Ragged(rows.columns, rows.offsets).blocks(BLOCK_TOKENS):
        columns, offsets = block.values[block.offsets[0] : block.offsets[-1]], block.offsets - block.offsets[0]
        present = sparse.csr_matrix((np.ones(len(columns), np.float32), columns, offsets), (len(block), width))
        counts += has[start : (start := start + len(block))].T.tocsr() @ present
    # Each column is smoothed with one average text. The labels that none of its texts has then sum in closed form.
    found = counts.tocoo()
    totals = np.bincount(found.col, found.data, width) + 1
    usual = ((np.asarray(counts.sum(1))[:, 0] + 1) / (counts.sum() + len(split.labels)))[found.row]
    shares = (found.data + usual) / totals[found.col]
    absent = (1 - np.bincount(found.col, usual, width)) * -np.log(totals) / totals
    divergence = np.bincount(found.col, shares * np.log(shares / usual), width) + absent
    return ((divergence.clip(min=0) + LEAST_INFORMATION) ** power).astype(np.float32)
