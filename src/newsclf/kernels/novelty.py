"""How unlike the training data each text is. `inference/novelty.py` explains the tables."""

import numpy as np

from newsclf.kernels.jit import borrowing

STAMPS = 255


def familiarity(
    ids: np.ndarray, offsets: np.ndarray, scores: np.ndarray, values: np.ndarray, lifts: np.ndarray, stride: int
) -> np.ndarray:
    """[text, 2]: the mean value of a text's distinct tokens in its likeliest class, and that class's score.

    The mean counts one unknown token more, of value 0, since a couple of known words show little.
    """
    result = np.empty((len(scores), 2), np.float32)
    _fill_familiarity(ids, offsets, scores, values, lifts, stride, np.zeros(len(values), np.uint8), result)
    return result


@borrowing
def _fill_familiarity(
    ids: np.ndarray,
    offsets: np.ndarray,
    scores: np.ndarray,
    values: np.ndarray,
    lifts: np.ndarray,
    stride: int,
    seen: np.ndarray,
    result: np.ndarray,
) -> None:
    for text in range(len(scores)):
        best, top = 0, scores[text, 0]
        for label in range(1, scores.shape[1]):
            best, top = label if scores[text, label] > top else best, max(top, scores[text, label])
        stamp = np.uint8(1 + text % STAMPS)  # marks the tokens met in this text, so that `seen` is seldom cleared
        if text and stamp == 1:
            for token in range(np.uint64(len(seen))):
                seen[token] = 0
        start, total, distinct = np.uint64(best * stride), 0, 0
        for at in range(np.uint64(offsets[text]), np.uint64(offsets[text + 1])):
            token = np.uint64(np.uint32(ids[at]))
            is_new = np.int64(seen[token] != stamp)
            seen[token] = stamp
            total += is_new * (np.int64(values[token]) + np.int64(lifts[start + token]))
            distinct += is_new
        result[text, 0], result[text, 1] = total / (distinct + 1), top


def strangeness(signs: np.ndarray, scaling: np.ndarray) -> np.ndarray:
    """A soft maximum of the two signs of `familiarity`, each times a slope plus an intercept: either can tell."""
    _fill_strangeness(signs, scaling, result := np.empty(len(signs), np.float32))
    return result


@borrowing
def _fill_strangeness(signs: np.ndarray, scaling: np.ndarray, result: np.ndarray) -> None:
    for text in range(len(signs)):
        first = min(signs[text, 0] * scaling[0, 0] + scaling[1, 0], np.float32(50))
        second = min(signs[text, 1] * scaling[0, 1] + scaling[1, 1], np.float32(50))
        result[text] = np.exp(first) + np.exp(second)


def shares_below(reference: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """`np.searchsorted(reference, numbers) / len(reference)`, with no branch to mispredict."""
    _fill_shares_below(reference, numbers, result := np.empty(len(numbers)))
    return result


@borrowing
def _fill_shares_below(reference: np.ndarray, numbers: np.ndarray, result: np.ndarray) -> None:
    for at in range(len(numbers)):
        first, size = np.uint64(0), np.uint64(len(reference))
        while size > 1:
            half = size >> np.uint64(1)
            first, size = first + half * np.uint64(reference[first + half] < numbers[at]), size - half
        result[at] = (first + np.uint64(reference[first] < numbers[at])) / len(reference)
