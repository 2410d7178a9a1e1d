"""Choosing a model's n-grams from the training rows."""

import numpy as np
from scipy import sparse

from newsclf.errors import NewsclfError
from newsclf.kernels.ngrams import count_ngrams
from newsclf.recipe.kinds import NgramSpec
from newsclf.text.features import STATISTICS, Featuriser
from newsclf.training.materials import Examples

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


def featuriser_arrays(featuriser: Featuriser) -> dict[str, np.ndarray]:
    return {"ngrams.keys": featuriser.keys, "ngrams.idf": featuriser.idf}
