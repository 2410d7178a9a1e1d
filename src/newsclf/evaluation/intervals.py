"""How much of an accuracy is the luck of the rows."""

from collections.abc import Mapping
from typing import Any


def wilson_interval(right: int, rows: int) -> tuple[float, float]:
    """The 95% interval, which stays honest for few rows and for an accuracy near 1."""
    from scipy import stats

    low, high = stats.binomtest(right, rows).proportion_ci(method="wilson")
    return float(low), float(high)


def accuracy_interval(metrics: Mapping[str, Any]) -> tuple[float, float]:
    """The interval of one split's figures."""
    return wilson_interval(round(metrics["accuracy"] * metrics["rows"]), metrics["rows"])
