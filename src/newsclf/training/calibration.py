"""What is fitted on the validation split after the weights: honest probabilities, and multi-label thresholds."""

from typing import Any

import numpy as np
from scipy import optimize, special

CANDIDATES = np.arange(0.05, 0.96, 0.025)
# A label's own threshold counts as much as the shared one once validation holds this many of its rows.
TRUSTED_ROWS = 30
MIX_PRIOR = 8


def prior_logits(class_counts: np.ndarray, rows: int, multi_label: bool) -> list[float]:
    shares = (class_counts + 0.5) / (rows + 1)
    return (special.logit(shares) if multi_label else np.log(shares)).tolist()


def fit_calibration(
    scores: np.ndarray, evidence: np.ndarray, priors: list[float], truth: np.ndarray
) -> dict[str, float]:
    """The scale (and for multi-label models, the shift) of the scores that makes the validation labels likeliest."""
    multi_label = truth.ndim == 2
    spread = float(scores.std()) or 1.0

    def loss(point: np.ndarray) -> float:
        logits = priors + evidence[:, None] * (scores.astype(float) * np.exp(point[0]) / spread + point[1] - priors)
        return _log_loss(logits, truth)

    best = optimize.minimize(loss, [0, 0], method="L-BFGS-B", bounds=[(-3, 6), (-50, 50) if multi_label else (0, 0)]).x
    return {"scale": float(np.exp(best[0]) / spread), "shift": float(best[1])}


def fit_mix(parts: np.ndarray, truth: np.ndarray) -> list[float]:
    """A weight for each part of [part, row, label] scores. Few rows keep the mix near an equal say for each."""
    ones = np.ones(len(truth))
    alone = [fit_calibration(scores, ones, [0.0], truth)["scale"] for scores in parts]
    scaled = parts.astype(float) * np.array(alone)[:, None, None] / len(parts)

    def loss(point: np.ndarray) -> float:
        logits = np.tensordot(np.exp(point[1:]), scaled, 1) + point[0]
        return _log_loss(logits, truth) + MIX_PRIOR * point[1:].var() / len(truth)

    best = optimize.minimize(
        loss, np.zeros(1 + len(parts)), method="L-BFGS-B", bounds=[(-50, 50)] + [(-4, 4)] * len(parts)
    )
    return (np.exp(best.x[1:]) * alone / len(parts)).tolist()


def _log_loss(logits: np.ndarray, truth: np.ndarray) -> float:
    """As in Platt's method, targets stop short of 0 and 1, so that a small split without errors gives no certainty."""
    doubt = 1 / (len(truth) + 2)
    if truth.ndim == 2:
        wanted = truth + doubt * (1 - 2 * truth) / truth.shape[1]
        return (np.logaddexp(0, logits) - wanted * logits).sum(1).mean()
    logs = special.log_softmax(logits, 1)
    return -(1 - doubt) * logs[np.arange(len(truth)), truth].mean() - doubt * logs.mean()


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
