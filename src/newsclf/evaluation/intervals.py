"""How much of an accuracy, or of a gap between two, is the luck of the rows."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

Z = 1.959964  # of a 95% interval


def wilson_interval(accuracy: float, rows: int) -> tuple[float, float]:
    """The 95% interval of Wilson (1927), which stays honest for few rows and for an accuracy near 1."""
    centre = (accuracy * rows + Z**2 / 2) / (rows + Z**2)
    margin = Z * math.sqrt(accuracy * (1 - accuracy) * rows + Z**2 / 4) / (rows + Z**2)
    return max(0.0, centre - margin), min(1.0, centre + margin)


def accuracy_interval(metrics: Mapping[str, Any]) -> tuple[float, float]:
    """The interval of one split's figures."""
    return wilson_interval(metrics["accuracy"], metrics["rows"])


def mcnemar_p_value(wins: int, losses: int) -> float:
    """How often two equally good models would differ by as much, on the rows that only one gets right (exact)."""
    from scipy import special

    return min(1.0, 2 * float(special.bdtr(min(wins, losses), wins + losses, 0.5)))


def gap_interval(right: np.ndarray, other: np.ndarray) -> tuple[float, float]:
    """The 95% interval of one model's accuracy less another's on the same rows (Bonett and Price 2012).

    Only rows on which they differ add noise. One row is added each way, so that a few rows never look certain.
    """
    rows = len(right) + 2
    wins, losses = ((right & ~other).sum() + 1) / rows, ((other & ~right).sum() + 1) / rows
    margin = Z * np.sqrt((wins + losses - (wins - losses) ** 2) / rows)
    return float(max(-1, wins - losses - margin)), float(min(1, wins - losses + margin))
