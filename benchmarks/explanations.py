"""Whether explanations name the words that matter: remove five from each of 300 AG News test texts, and score again."""

from pathlib import Path

import numpy as np
from common import parser, print_header, print_row, test_texts

import newsclf

TEXTS, REMOVED = 300, 5


def without(text: str, words: list, removed: list[int]) -> str:
    for word in (words[at] for at in sorted(removed, reverse=True)):
        text = f"{text[: word.start]} {text[word.end :]}"
    return text


def main(data: Path, model: Path) -> None:
    classifier, random = newsclf.load(model), np.random.default_rng(0)
    texts = random.choice(test_texts(data, "ag_news"), TEXTS, False).tolist()
    labels, shortened = classifier.predict_proba(texts).argmax(1), {}
    for text, label in zip(texts, labels, strict=True):
        words = classifier.explain(text).words
        alone = classifier.predict_proba([without(text, words, [at]) for at in range(len(words))])[:, label]
        orders = {
            "None": np.arange(0),
            "Five at random": random.permutation(len(words)),
            "The five whose removal, one at a time, hurts most": alone.argsort(),
            "The five with the highest weights": np.argsort([-word.weight for word in words]),
        }
        for name, order in orders.items():
            shortened.setdefault(name, []).append(without(text, words, order[:REMOVED].tolist()))
    print_header("Words removed", "Mean probability of the predicted label", "Predictions that change")
    for name, rows in shortened.items():
        found = classifier.predict_proba(rows)
        print_row(name, f"{found[np.arange(TEXTS), labels].mean():.2f}", f"{(found.argmax(1) != labels).mean():.0%}")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("model", type=Path)
    given = arguments.parse_args()
    main(given.data, given.model)
