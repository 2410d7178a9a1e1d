"""The words that novel texts have, and the training texts seldom had."""

from collections import Counter
from typing import Any

import numpy as np

from newsclf.inference.classifier import Classifier
from newsclf.recipe.sections import TokenizerSpec
from newsclf.text.cleaning import split_words, untrained_tokenizer
from newsclf.text.ragged import pack_strings

CANDIDATES, SHOWN = 1000, 20
FEWEST_TEXTS, LEAST_RATIO, RARE_SHARE = 3, 5, 0.0005


def new_words(classifier: Classifier, texts: list[str]) -> list[dict[str, Any]]:
    """Each with the share of `texts` that hold it, and at most how many training texts did. The most telling first."""
    splitter, known = untrained_tokenizer(TokenizerSpec()), classifier.require_novelty().token_shares
    splitter.normalizer = classifier.folder.tokenizer.normalizer or splitter.normalizer
    holders = Counter(word for text in texts for word in sorted(set(split_words(text, splitter))) if word[0].isalpha())
    words = sorted((word for word in holders if holders[word] >= FEWEST_TEXTS), key=lambda word: (-holders[word], word))
    if not (words := words[:CANDIDATES]):
        return []
    # A word is no commoner than its rarest piece. One with no pieces is a stop word.
    usual = np.array([known[pieces].min(initial=1) for pieces in classifier.tokens(pack_strings(words))], float)
    shares = np.array([holders[word] for word in words]) / len(texts)
    longer = max(1, holders.total() / len(texts) / max(1, known.sum()))  # a longer text holds more of all words
    ratios = shares / longer / (usual + RARE_SHARE)
    order = [at for at in np.argsort(-shares * np.log(ratios / LEAST_RATIO), kind="stable") if ratios[at] > LEAST_RATIO]
    return [{"word": words[at], "share": float(shares[at]), "training_share": float(usual[at])} for at in order[:SHOWN]]
