"""The last step of every prediction, in one call, since a single text cannot afford several NumPy ones."""

import numpy as np

from newsclf.kernels.jit import borrowing


@borrowing
def most_evidence(evidence: np.ndarray, ids: np.ndarray, offsets: np.ndarray, result: np.ndarray) -> None:
    """Each text's greatest evidence. Most texts reach 1 at their first token."""
    for text in range(len(result)):
        best, at = np.float32(0), offsets[text]
        while best < 1 and at < offsets[text + 1]:
            best, at = max(best, evidence[ids[at]]), at + 1
        result[text] = best


@borrowing
def finish_scores(
    scores: np.ndarray,
    evidence: np.ndarray,
    scale: float,
    shift: float,
    noise: float,
    priors: np.ndarray,
    independent: bool,
    result: np.ndarray,
) -> None:
    """Calibrate, pull towards the priors where evidence is short, then take the softmax or each label's sigmoid."""
    for text in range(len(scores)):
        row, highest, total = result[text], np.float32(-np.inf), np.float32(0)
        for label in range(len(row)):
            row[label] = priors[label] + evidence[text] * (scores[text, label] * scale + shift - priors[label])
            highest = max(highest, row[label])
        for label in range(len(row)):
            row[label] = 1 / (1 + np.exp(-row[label])) if independent else np.exp(row[label] - highest)
            total += row[label]
        spread = np.float32(noise * evidence[text])
        kept, even = (1 - spread) / total, spread / len(row)
        for label in range(0 if independent else len(row)):
            row[label] = row[label] * kept + even
