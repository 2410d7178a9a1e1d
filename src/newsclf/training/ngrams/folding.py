"""Features that are linear in a text's tokens: their spelling, and their pretrained vectors.

A linear model learns a weight for each such feature, and then adds those up into each token's own weight. Prediction
reads token ids alone, as before, and a token that training hardly met still gets a weight.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from newsclf.kernels.lexicon import UNKNOWN_ID
from newsclf.kernels.ngrams import NGRAM_BASE
from newsclf.text.features import Featuriser, SparseRows
from newsclf.text.ragged import pack_strings
from newsclf.text.spelling import EDGE, character_ngrams
from newsclf.text.vocabulary import Vocabulary
from newsclf.training.ngrams.features import emphasis, feature_matrix, smooth_idf
from newsclf.training.preprocessing import Examples
from newsclf.vectors.directions import unit
from newsclf.vectors.encoder import Encoder

SPELLING_SIZES = 2, 5  # characters
DIMENSIONS = 128
NAME_SIZE, LEAST_LIKENESS = 0.4, 0.1  # beside the vectors; as a cosine
VECTOR_SIZE = 0.5  # of a text's summed vectors, beside the length of its TF-IDF row, which is 1


class WordVectorTable(NamedTuple):
    keys: np.ndarray  # of tokens, and of the n-grams that are words of an unspaced script
    vectors: np.ndarray


class Folding(NamedTuple):
    """The training rows as `featuriser` gives them, and the [column, feature] matrices that map those to features."""

    featuriser: Featuriser
    rows: sparse.csr_matrix
    spelling: sparse.csr_matrix  # each column's own feature, then the character n-grams
    vectors: np.ndarray

    def features(self) -> sparse.csr_matrix:
        return sparse.hstack([self.rows @ self.spelling, sparse.csr_matrix(self.rows @ self.vectors)], "csr")

    def folded(self, weights: np.ndarray) -> np.ndarray:
        """[feature, label] weights as [column, label] weights that give the same scores."""
        return self.spelling @ weights[: self.spelling.shape[1]] + self.vectors @ weights[self.spelling.shape[1] :]


def words_by_key(vocabulary: Vocabulary, encoder: Encoder, longest: int) -> dict[int, str]:
    """The tokens, and the n-grams of up to `longest` tokens that are words of an unspaced script."""
    words = dict(enumerate(vocabulary.tokens[2:], 2))
    unspaced = encoder.unspaced_words(vocabulary.word_counts)
    for word, ids in zip(unspaced, vocabulary.scanner(pack_strings(unspaced)), strict=True):
        if 1 < len(ids) <= min(longest, 3) and ids.min() > UNKNOWN_ID:
            words[sum(token * NGRAM_BASE**place for place, token in enumerate(ids[::-1].tolist()))] = word
    return words


def word_vector_table(vocabulary: Vocabulary, encoder: Encoder, longest: int, labels: list[str]) -> WordVectorTable:
    """Each word's vector, followed by how like each label's name it is."""
    words = words_by_key(vocabulary, encoder, longest)
    names = [label.replace("_", " ").replace("/", " ").lstrip("#") for label in labels]
    vectors, named = np.split(encoder.components([*words.values(), *names]), [len(words)])
    likeness = np.maximum(unit(vectors) @ unit(named).T - LEAST_LIKENESS, 0)
    vectors = vectors[:, :DIMENSIONS]
    vectors = vectors * np.linalg.norm(vectors, axis=1, keepdims=True)  # a word far from the average says more
    likeness *= NAME_SIZE * np.linalg.norm(vectors) / max(np.linalg.norm(likeness), 1e-9)
    return WordVectorTable(np.array([*words]), np.hstack([vectors, likeness]))


def fold_features(
    featuriser: Featuriser,
    tokens: list[str],
    train: Examples,
    power: float,
    spelling_size: float,
    table: WordVectorTable | None,
) -> Folding:
    """`power` is the emphasis. A character n-gram has `spelling_size` times the weight of a word that is as telling."""
    keys = np.unique(
        np.concatenate([featuriser.keys, np.arange(2, len(tokens)), table.keys if table else featuriser.keys])
    )
    own, token_columns = keys.searchsorted(featuriser.keys), keys.searchsorted(np.arange(2, len(tokens)))
    wider = replace(
        featuriser, settings=featuriser.settings | {"size": len(keys)}, keys=keys, idf=np.ones(len(keys), "f")
    )
    counts = feature_matrix(wider, train)

    # A column that fewer than two texts hold gets no feature of its own, and the weight of one that none holds.
    is_own, plain_idf = np.zeros(len(keys), np.float32), np.full(len(keys), featuriser.idf.max())
    is_own[own], plain_idf[own] = 1, featuriser.idf
    idf = plain_idf * emphasis(SparseRows.of(counts @ sparse.diags(is_own)), len(keys), train.split, power)
    spelling = _spelling(tokens[2:], token_columns, len(keys), counts, train, power) * spelling_size

    # A row's length is taken as if no two of its tokens shared a character n-gram, so it needs one number a token.
    lengths = np.sqrt(idf**2 + np.asarray(spelling.power(2).sum(1))[:, 0], dtype=np.float32)
    wider = replace(wider, idf=lengths / lengths.max())
    rows = feature_matrix(wider, train)
    spelling = sparse.diags(1 / lengths) @ sparse.hstack([sparse.diags(idf * is_own), spelling], "csr")
    vectors = np.zeros((len(keys), table.vectors.shape[1] if table else 0), np.float32)
    if table:
        vectors[keys.searchsorted(table.keys)] = table.vectors
        vectors *= (plain_idf / lengths)[:, None]
        vectors *= VECTOR_SIZE / np.sqrt(np.square(rows @ vectors).sum(1).mean()).clip(min=1e-9)
    return Folding(wider, rows, spelling.astype(np.float32), vectors)


def _spelling(
    tokens: list[str], columns: np.ndarray, width: int, counts: sparse.csr_matrix, train: Examples, power: float
) -> sparse.csr_matrix:
    """[column, character n-gram] counts times the n-gram's emphasised idf, for those that two texts hold."""
    marked = [(token[2:] if token.startswith("##") else EDGE + token) + EDGE for token in tokens]
    found = character_ngrams(
        [mark * (len(token) > 1) for mark, token in zip(marked, tokens, strict=True)], *SPELLING_SIZES
    )
    shape = width, found.numbers.max(initial=0) + 1
    spelling = sparse.csr_matrix(
        (np.ones(len(found.numbers), np.float32), (columns[found.owners], found.numbers)), shape
    )
    distinct = np.unique(train.split.groups, return_index=True)[1]  # one copy of each text
    present = counts[distinct] @ spelling
    texts = np.bincount(present.indices, minlength=shape[1])
    weights = smooth_idf(texts, len(distinct)) * emphasis(
        SparseRows.of(present), shape[1], train.split.take(distinct), power
    )
    return (spelling @ sparse.diags(weights))[:, texts > 1]
