"""What is fitted on the validation split after the weights: honest probabilities, and multi-label thresholds."""

from typing import Any

import numpy as np
from scipy import optimize, special

CANDIDATES = np.arange(0.05, 0.96, 0.025)
# A label's own threshold counts as much as the shared one once validation holds this many of its rows.
TRUSTED_ROWS = 30


def prior_logits(class_counts: np.ndarray, rows: int, multi_label: bool) -> list[float]:
    shares = (class_counts + 0.5) / (rows + 1)
    return (special.logit(shares) if multi_label else np.log(shares)).tolist()


def fit_calibration(
    scores: np.ndarray, evidence: np.ndarray, priors: list[float], truth: np.ndarray
) -> dict[str, float]:
    """The scale (and for multi-label models, the shift) of the scores that makes the validation labels likeliest.

    As in Platt's method the targets stop short of 0 and 1, so that a small split without errors gives no certainty.
    """
    multi_label = truth.ndim == 2
    wanted = truth if multi_label else np.eye(scores.shape[1])[truth]
    doubt = 1 / (len(truth) + 2) / scores.shape[1]
    wanted = wanted * (1 - doubt * (2 if multi_label else scores.shape[1])) + doubt
    spread = float(scores.std()) or 1.0

    def loss(point: np.ndarray) -> float:
        logits = priors + evidence[:, None] * (scores.astype(float) * np.exp(point[0]) / spread + point[1] - priors)
        if multi_label:
            return (np.logaddexp(0, logits) - wanted * logits).sum(1).mean()
        return -(wanted * special.log_softmax(logits, 1)).sum(1).mean()

    best = optimize.minimize(loss, [0, 0], method="L-BFGS-B", bounds=[(-3, 6), (-50, 50) if multi_label else (0, 0)]).x
    return {"scale": float(np.exp(best[0]) / spread), "shift": float(best[1])}


def fit_thresholds(probabilities: np.ndarray, truth: np.ndarray, at_least_one: bool) -> dict[str, Any]:
    """The threshold with the best mean of micro and macro F1, moved towards each label's own best as its rows allow."""
    likeliest = (np.arange(truth.shape[1]) == probabilities.argmax(1)[:, None]) & at_least_one
    chosen = [(probabilities >= candidate) | likeliest for candidate in CANDIDATES]
    hits, sizes = np.array([(rows & (truth == 1)).sum(0) for rows in chosen]), np.sum(chosen, 1) + truth.sum(0)
    f1 = 2 * hits / sizes.clip(min=1)
    overall = 2 * hits.sum(1) / sizes.sum(1).clip(min=1) + f1.sum(1) / max(1, truth.any(0).sum())
    shared = _best_near(overall, 0.5)
    own = np.array([_best_near(column, shared) for column in f1.T])
    trust = truth.sum(0) / (truth.sum(0) + TRUSTED_ROWS)
    return {"thresholds": (shared + trust * (own - shared)).round(4).tolist(), "at_least_one": at_least_one}


def _best_near(quality: np.ndarray, usual: float) -> float:
    best = CANDIDATES[quality == quality.max()]
    return float(best[np.abs(best - usual).argmin()])
