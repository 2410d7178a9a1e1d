"""Whether a feed differs from the validation texts. A sign counts only if it is both beyond chance and large.

Chance alone would raise an alarm on any large feed, since no two samples of real text are quite alike.
"""

from typing import Any

import numpy as np
from scipy import stats

from newsclf.inference.novelty import NOVEL, Novelty

CHANCE = 0.002  # of a false alarm, for each of the three signs
LEAST_NOVEL_RISE, LEAST_MIX_CHANGE, LEAST_CONFIDENCE_FALL = 0.05, 0.1, 0.05
SHUFFLES = 300
MOST_SHUFFLED = 10**8  # NumPy's limit is a billion


def shift_figures(
    usual: Novelty, rows: int, novel: int, confidence: float, counts: np.ndarray, comparisons: int = 1
) -> dict[str, Any]:
    """Of `rows` texts, `novel` were novel and `counts` got each label. `confidence` is their mean top probability.

    The chance of a false alarm is shared out among so many `comparisons` (Bonferroni).
    """
    (usual_rows, usual_confidence, spread), chance = usual.confidence.tolist(), CHANCE / comparisons
    usual_novel, sigmas = np.ceil(round((1 - NOVEL) * usual_rows, 6)), stats.norm.isf(chance)
    fisher = stats.hypergeom.sf(novel - 1, int(rows + usual_rows), int(novel + usual_novel), rows)
    change = float(_mix_change(counts, usual.class_counts))
    noise = sigmas * spread * np.sqrt(1 / rows + 1 / usual_rows)
    signs = {
        "novelty": novel / rows >= 1 - NOVEL + LEAST_NOVEL_RISE and fisher < chance,
        "classes": change >= LEAST_MIX_CHANGE and change >= _least_change(counts, usual.class_counts, sigmas),
        "confidence": usual_confidence - confidence >= max(LEAST_CONFIDENCE_FALL, noise),
    }
    return {
        "drifted": any(signs.values()),
        "signs": [name for name, is_raised in signs.items() if is_raised],
        "rows": rows,
        "novel_share": novel / rows,
        "mix_change": change,
        "confidence": confidence,
    }


def _mix_change(counts: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The share of labels that would have to change for two mixes to match: their total variation distance."""
    first, second = (each / each.sum(-1, keepdims=True).clip(min=1) for each in (counts, others))
    return np.abs(first - second).sum(-1) / 2


def _least_change(counts: np.ndarray, usual: np.ndarray, sigmas: float) -> float:
    """What counts as large, on top of the change that dealing the same labels out at random gives."""
    pooled = np.ceil(counts // (1 + counts.sum() // MOST_SHUFFLED) + usual).astype(np.int64)
    dealt = np.random.default_rng(0).multivariate_hypergeometric(pooled, int(usual.sum()), SHUFFLES)
    changes = _mix_change(dealt, pooled - dealt)
    return changes.mean() + max(LEAST_MIX_CHANGE, 1.25 * sigmas * changes.std())  # their tail is longer than a normal's
