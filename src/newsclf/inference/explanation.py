"""The words behind a label, found by scoring the text with random halves of its words left out."""

import os
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from tokenizers import Regex, pre_tokenizers

from newsclf.display import Blocks, Result, Table
from newsclf.errors import NewsclfError, suggest
from newsclf.inference.classifier import Classifier, load
from newsclf.text.cleaning import TAG, UNSPACED

SECONDS = 3.0
BAR_WIDTH = 24
MOST_CHARACTERS = 200_000
PASSAGE_WORDS = 64  # weighed together. The cost then grows with a text's length, not with its square
PAIRS_A_ROUND, FEWEST_ROUNDS, MOST_ROUNDS = 16, 12, 48
RIDGE = 4  # keeps the weights sane when time allows no more pairs than there are words
LONGEST_WORD, LONGEST_GAP = 100, 12  # characters that are kept in the scored variants

_LETTERS = rf"[\p{{L}}\p{{M}}\p{{N}}\x{{200C}}&&[^\p{{Han}}{UNSPACED}]]+"
# Nothing marks the words of an unspaced script, so each Chinese character stands alone, as it does for the tokenizer.
_WORD = (
    rf"{TAG}|(?=[\p{{Han}}\p{{So}}])\X|[\p{{Katakana}}ー]+|(?:(?=[{UNSPACED}])(?!\p{{Katakana}})\X){{1,4}}"
    rf"|{_LETTERS}(?:(?:['’]|(?<=\p{{N}})[.,](?=\p{{N}})){_LETTERS})*"
)
_SPLITTER = pre_tokenizers.Split(Regex(_WORD), "removed", invert=True)

Span = tuple[int, int]
Lead = Callable[[list[str]], np.ndarray]


class Word(NamedTuple):
    text: str  # the explained text's [start:end]
    weight: float  # above zero for the label, below zero against it
    start: int
    end: int


@dataclass(frozen=True)
class Explanation(Result):
    """The words of a text that speak for and against a label."""

    text: str
    label: str
    score: float  # the label's probability
    words: list[Word]  # in reading order
    complete: bool  # False if time ran out; the passages not reached then weigh 0
    listed: int = 10  # how many words are shown

    def __repr__(self) -> str:
        words = "".join(f", {word!r} {weight:+.2f}" for word, weight in self.top(3))
        return f"<Explanation: {self.label!r} at {self.score:.1%}{words}>"

    def blocks(self) -> Blocks:
        if ranked := self.top():
            unit = abs(ranked[0][1]) / BAR_WIDTH
            rows = [[word, "-+"[weight > 0] * round(abs(weight) / unit), f"{weight:+.2f}"] for word, weight in ranked]
            yield Table(["Word", "For (+) or against (-)", "Weight"], rows, left=2)
        else:
            yield "No word of this text sways the model."
        if not self.complete:
            yield "There was time to weigh only the most telling part of this text."

    def top(self, count: int | None = None) -> list[tuple[str, float]]:
        """The weightiest words, for or against. A repeated word appears once, with the sum of its weights."""
        totals: dict[str, float] = defaultdict(float)
        spellings: dict[str, str] = {}
        for word in self.words:
            totals[spellings.setdefault(word.text.casefold(), word.text)] += word.weight
        weighted = [(word, round(total, 4)) for word, total in totals.items() if total]
        return sorted(weighted, key=lambda pair: -abs(pair[1]))[: self.listed if count is None else count]


def explain(
    model: str | os.PathLike | Classifier, text: str, *, label: str | None = None, top: int = 10
) -> Explanation:
    """Weigh each word by how much it adds, on average, to the lead of `label` over the other labels.

    `label` is by default the likeliest one. Every word is weighed, and the `top` weightiest are shown.
    """
    classifier = model if isinstance(model, Classifier) else load(model)
    deadline = time.monotonic() + SECONDS
    if not isinstance(text, str):
        raise NewsclfError(f"Expected one text to explain, but found {type(text).__name__}. Pass a string.")
    if label is not None and label not in classifier.labels:
        raise NewsclfError(f"The model has no label '{label}'. {suggest(label, classifier.labels)}")
    probabilities = classifier.predict_proba([text])[0]
    target = int(probabilities.argmax()) if label is None else classifier.labels.index(label)
    lead = _lead_function(classifier, target)

    # Lone surrogates become "?", one for one, so that positions hold.
    head = text[:MOST_CHARACTERS].encode(errors="replace").decode()
    spans = [span for _, span in _SPLITTER.pre_tokenize_str(head)]
    passages = _passages_read(classifier, head, spans)
    leads = lead([head[spans[part[0]][0] : spans[part[-1]][1]] for part in passages]) if passages else np.zeros(0)
    rounds = max(FEWEST_ROUNDS, MOST_ROUNDS // max(1, len(passages)))
    weights, complete = np.zeros(len(spans)), len(head) == len(text)
    # The passages that speak most for the label come first, in case time runs out.
    for rank, passage in enumerate(passages[number] for number in np.argsort(-leads, kind="stable")):
        if rank and time.monotonic() > deadline:
            complete = False
            break
        found, settled = _weigh(lead, _pieces(head, spans, passage), rounds, deadline)
        weights[passage] = found if settled or not rank else 0  # a rough answer is only better than none
        complete &= settled
    words = [Word(text[a:b], weight, a, b) for (a, b), weight in zip(spans, weights.round(4).tolist(), strict=True)]
    return Explanation(text, classifier.labels[target], float(probabilities[target]), words, complete, top)


def _lead_function(classifier: Classifier, target: int) -> Lead:
    """The label's log-odds, which keep moving where its probability has rounded to 0 or 1."""
    calibration, priors = classifier.folder.config.calibration, np.array(classifier.folder.config.priors)

    def lead(texts: list[str]) -> np.ndarray:
        scores, evidence = classifier.raw_scores(texts)
        calibrated = scores.astype(float) * calibration.scale + calibration.shift
        scores = priors + evidence[:, None] * (calibrated - priors)  # a text with no known word gets the priors
        if classifier.multi_label:
            return scores[:, target]
        return scores[:, target] - np.logaddexp.reduce(np.delete(scores, target, 1), 1)

    return lead


def _passages_read(classifier: Classifier, text: str, spans: list[Span]) -> list[np.ndarray]:
    """Word numbers in even passages, up to where the model stops reading: the rest cannot have swayed it."""
    if not spans:
        return []
    passages = np.array_split(np.arange(len(spans)), -(-len(spans) // PASSAGE_WORDS))
    whole, _ = classifier.raw_scores([text])

    def scores_as_whole(passage: np.ndarray) -> bool:
        return np.array_equal(classifier.raw_scores([text[: spans[passage[-1]][1]]])[0], whole)

    return passages[: bisect_left(passages, True, hi=len(passages) - 1, key=scores_as_whole) + 1]


def _pieces(text: str, spans: list[Span], passage: np.ndarray) -> np.ndarray:
    """Each word of a passage, followed by the spaces and punctuation after it."""
    pieces = []
    for number in passage:
        start, end = spans[number]
        following = spans[number + 1][0] if number + 1 < len(spans) else len(text)
        pieces += [text[start:end][:LONGEST_WORD], text[end:following][:LONGEST_GAP]]
    return np.array(pieces, object)


def _weigh(lead: Lead, pieces: np.ndarray, rounds: int, deadline: float) -> tuple[np.ndarray, bool]:
    """Least-squares Banzhaf values, and whether there was time to settle them.

    Leaving out one word at a time would miss words that stand in for each other.
    """
    random, count = np.random.default_rng(0), len(pieces) // 2
    signs, differences = [], []
    for _ in range(rounds):
        half = random.random((PAIRS_A_ROUND, count)) < 0.5
        # Setting each half against the other cancels the effects of word pairs, which would be noise here.
        variants = np.tile(pieces, (2 * PAIRS_A_ROUND, 1))
        variants[:, ::2][np.concatenate([~half, half])] = " "
        kept, others = np.split(lead(["".join(variant) for variant in variants.tolist()]), 2)
        signs.append(2.0 * half - 1)
        differences.append(kept - others)
        if time.monotonic() > deadline:
            break
    design = np.concatenate(signs)
    weights = np.linalg.solve(design.T @ design + RIDGE * np.eye(count), design.T @ np.concatenate(differences))
    return weights, len(design) >= 2 * count
