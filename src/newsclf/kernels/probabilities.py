"""The last step of every prediction, in one call, since a single text cannot afford several NumPy ones."""

import numpy as np

from newsclf.kernels.jit import kernel


@kernel
def finish_scores(
    scores: np.ndarray, evidence: np.ndarray, scale: float, shift: float, priors: np.ndarray, independent: bool
) -> np.ndarray:
    """Calibrate, pull towards the priors where evidence is short, then take the softmax or each label's sigmoid."""
    result = np.empty(scores.shape, np.float32)
    for text in range(len(scores)):
        row, highest, total = result[text], np.float32(-np.inf), 0.0
        for label in range(len(row)):
            row[label] = priors[label] + evidence[text] * (scores[text, label] * scale + shift - priors[label])
            highest = max(highest, row[label])
        for label in range(len(row)):
            row[label] = 1 / (1 + np.exp(-row[label])) if independent else np.exp(row[label] - highest)
            total += row[label]
        if not independent:
            for label in range(len(row)):
                row[label] /= total
    return result
