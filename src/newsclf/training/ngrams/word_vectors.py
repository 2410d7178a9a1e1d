"""Pretrained vectors for a linear model, so that what it learns of a word carries over to words of like meaning."""

from dataclasses import replace

import numpy as np

from newsclf.kernels.lexicon import UNKNOWN_ID
from newsclf.kernels.ngrams import NGRAM_BASE
from newsclf.text.features import Featuriser
from newsclf.text.ragged import pack_strings
from newsclf.text.vocabulary import Vocabulary
from newsclf.vectors.encoder import Encoder
from newsclf.vectors.sources import principal_components

DIMENSIONS = 128


def with_word_vectors(
    featuriser: Featuriser, vocabulary: Vocabulary, encoder: Encoder
) -> tuple[Featuriser, np.ndarray]:
    """The featuriser, with every word that the encoder knows added as a rare n-gram, and [column, vector]."""
    words = dict(enumerate(vocabulary.tokens[2:], 2))
    if featuriser.settings["range"][1] > 1:
        pairs = encoder.chinese_words()
        for word, ids in zip(pairs, vocabulary.scanner(pack_strings(pairs)), strict=True):
            if len(ids) == 2 and ids.min() > UNKNOWN_ID:
                words[int(ids[0]) * NGRAM_BASE + int(ids[1])] = word
    keys = np.union1d(featuriser.keys, [*words])
    idf = np.full(len(keys), featuriser.idf.max())
    idf[keys.searchsorted(featuriser.keys)] = featuriser.idf
    components = principal_components(encoder.vectors([*words.values()]))[:, :DIMENSIONS]
    vectors = np.zeros((len(keys) + featuriser.settings["statistics"], components.shape[1]), np.float32)
    vectors[keys.searchsorted([*words])] = components
    return replace(featuriser, settings=featuriser.settings | {"size": len(keys)}, keys=keys, idf=idf), vectors
