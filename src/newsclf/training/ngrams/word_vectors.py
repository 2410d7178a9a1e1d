"""For few rows: a classifier of a text's summed word vectors, folded into a weight for each word.

A few rows cannot tell common words from rare ones, so a word counts by its rank in the encoder's vocabulary (Zipf's
law, as in Model2Vec). An encoder puts words and sentences in one space, so the rows' sentence embeddings and the
classes' names can help to place each class.
"""

from dataclasses import replace

import numpy as np

from newsclf.data.classes import class_descriptions
from newsclf.data.splitting import ranks_in_class
from newsclf.text.features import Featuriser
from newsclf.text.vocabulary import Vocabulary
from newsclf.training.few_labels.discriminant import class_means, discriminant
from newsclf.training.few_labels.sentences import SentenceEncoder
from newsclf.training.fitted import Fitted
from newsclf.training.fitting import FitRequest
from newsclf.training.ngrams.features import feature_matrix
from newsclf.training.ngrams.folding import words_by_key
from newsclf.vectors.directions import unit
from newsclf.vectors.encoder import Encoder

RANK_OFFSET = 10
EMBEDDED_ROWS = 24  # of each class, since whole sentences are slow to embed


def fit_word_vectors(request: FitRequest, linear: Fitted, sentences: SentenceEncoder) -> Fitted:
    """Other weights for the n-grams of `linear`, so that the two models add up to one of the same size."""
    arrays, vocabulary = linear.arrays, linear.vocabulary
    if "ngrams.columns" in arrays:  # it keeps only some words for each label
        return linear.scaled(0)
    featuriser = Featuriser(linear.parts["ngrams"], arrays["ngrams.keys"], arrays["ngrams.idf"])
    train, encoder = request.prepared.examples("train", vocabulary), sentences.encoder
    words = words_by_key(vocabulary, encoder, featuriser.settings["range"][1])
    columns = [at for at, key in enumerate(featuriser.keys.tolist()) if not words.get(key, "##").startswith("##")]
    if not columns:
        return linear.scaled(0)
    known = [words[key] for key in featuriser.keys[columns].tolist()]
    targets, classes, rows = train.split.targets, len(train.split.labels), feature_matrix(featuriser, train)[:, columns]

    says = _rarities(known, vocabulary, encoder) / featuriser.idf[columns]  # in place of the idf that rows have
    vectors = encoder.vectors(known) * says[:, None]
    averages = rows @ vectors / (rows @ says).clip(min=1e-9)[:, None]
    vectors -= says[:, None] * class_means(averages, targets, classes).mean(0)

    views, embedded = np.zeros_like(averages), ranks_in_class(targets) < EMBEDDED_ROWS
    views[embedded] = sentences.embed(train.split.take(embedded).texts.to_pylist())
    views[embedded] -= class_means(views[embedded], targets[embedded], classes).mean(0)
    names = sentences.embed_classes(class_descriptions(request.recipe.data, request.prepared.corpus.schema))
    folded = vectors @ discriminant(unit(rows @ vectors), targets, names, views).T

    weights = np.zeros_like(arrays["ngrams.embedding.weight"])
    weights[columns] = folded / max(1e-3, (rows @ folded).std())
    own = {"ngrams.embedding.weight": weights, "ngrams.bias": np.zeros_like(arrays["ngrams.bias"])}
    return replace(linear, arrays=arrays | own, details={})


def _rarities(words: list[str], vocabulary: Vocabulary, encoder: Encoder) -> np.ndarray:
    """The logarithm of each word's rank. Words that the encoder lacks come last, and numbers and marks first."""
    ranks: dict[str, int] = {}
    for ranked in (encoder.common_words(vocabulary.word_counts), encoder.unspaced_words(vocabulary.word_counts)):
        ranks |= {word.lower(): rank for rank, word in reversed([*enumerate(ranked)])}
    found = [ranks.get(word.lower(), len(ranks) * word[0].isalpha()) for word in words]
    return np.log(np.array(found, np.float32) + RANK_OFFSET)
