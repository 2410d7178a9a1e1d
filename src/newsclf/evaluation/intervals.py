"""How much of an accuracy is the luck of the rows."""

from scipy import stats


def wilson_interval(right: int, rows: int) -> tuple[float, float]:
    """The 95% interval, which stays honest for few rows and for an accuracy near 1."""
    low, high = stats.binomtest(right, rows).proportion_ci(method="wilson")
    return float(low), float(high)
