"""The last steps of every prediction, as kernels, since a single text cannot afford several NumPy calls."""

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
def calibrate(
    scores: np.ndarray, evidence: np.ndarray, scale: float, shift: float, priors: np.ndarray, logits: np.ndarray
) -> None:
    """Scale and shift the scores, and pull them towards the priors where evidence is short."""
    scale, shift = np.float32(scale), np.float32(shift)
    for text in range(len(scores)):
        for label in range(np.uint64(len(priors))):
            logits[text, label] = priors[label] + evidence[text] * (scores[text, label] * scale + shift - priors[label])


@borrowing
def normalise_logits(logits: np.ndarray, evidence: np.ndarray, noise: float, independent: bool) -> None:
    """In place: each label's sigmoid, or else the softmax with a share of `noise` spread evenly."""
    for text in range(len(logits)):
        row, highest, total = logits[text], np.float32(-np.inf), np.float32(0)
        for label in range(len(row)):
            highest = max(highest, row[label])
        for label in range(len(row)):
            row[label] = 1 / (1 + np.exp(-row[label])) if independent else np.exp(row[label] - highest)
            total += row[label]
        spread = np.float32(noise * evidence[text])
        kept, even = (1 - spread) / total, spread / len(row)
        for label in range(0 if independent else len(row)):
            row[label] = row[label] * kept + even
