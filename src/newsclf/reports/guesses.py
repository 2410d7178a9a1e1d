"""What a report shows of each class in the unlabelled text, so that a reader can judge the guesses by eye."""

import re
from collections import Counter
from math import log
from typing import Any

import numpy as np

from newsclf.data.split import Split

TEXTS, WORDS = 3, 8
MOST_CLASSES, READ_ROWS, READ_CHARACTERS = 200, 500, 600
SEPARATORS = r"[\s\d!-/:-@\[-`{-~\u00a1-\u00bf\u060c\u0964\u2010-\u205e\u3000-\u303f\uff01-\uff20]+"
UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")


def typical(guessed: Split) -> list[dict[str, Any]]:
    """For each of the largest classes: its share, texts from among its surer half, and the words that set it apart."""
    soft, found, everywhere = np.asarray(guessed.soft), {}, Counter[str]()
    for label in np.argsort(-guessed.class_counts, kind="stable")[:MOST_CLASSES]:
        rows = np.flatnonzero(guessed.indicators(np.array([label]))[:, 0])[:READ_ROWS]
        texts = guessed.take(rows).texts.to_pylist()
        counts = Counter(word for text in texts for word in _words(text[:READ_CHARACTERS]))
        surer = np.flatnonzero(soft[rows, label] >= np.median(soft[rows, label])) if len(rows) else rows
        found[label] = [texts[row] for row in surer[:TEXTS]], counts
        everywhere += counts
    return [
        {
            "name": guessed.labels[label],
            "share": guessed.class_counts[label] / len(guessed),
            "texts": texts,
            "words": _distinctive(counts, everywhere),
        }
        for label, (texts, counts) in found.items()
    ]


def _words(text: str) -> set[str]:
    """In a script without spaces, pairs of characters."""
    runs = re.split(SEPARATORS, text.lower())
    pairs = {run[at : at + 2] for run in runs if UNSPACED.search(run) for at in range(len(run) - 1)}
    return pairs | {run for run in runs if len(run) > 1 and not UNSPACED.search(run)}


def _distinctive(counts: Counter[str], everywhere: Counter[str]) -> list[str]:
    """Words that are common in a class, and much commoner there than elsewhere."""
    share = counts.total() / max(1, everywhere.total())
    lifts = {word: log(count / everywhere[word] / share) for word, count in counts.items() if count > 1}
    weights = {word: counts[word] * lift**3 for word, lift in lifts.items()}
    return sorted(weights, key=lambda word: (-weights[word], word))[:WORDS]
