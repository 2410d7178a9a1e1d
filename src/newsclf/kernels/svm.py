"""A linear SVM for each label, by dual coordinate descent on the squared hinge loss (Hsieh et al. 2008).

It solves the problem that liblinear does, but four labels share each pass over a row.
"""

import numpy as np

from newsclf.kernels.jit import borrowing, inlined
from newsclf.kernels.simd import NARROW, load_narrow, prefetch, store

CACHE_LINE = 16  # four-byte numbers


@inlined
def _fetch_ahead(matrix: tuple, order: np.ndarray, turn: int, by_row: tuple) -> None:
    """Rows come in random order, so each would start with cache misses."""
    values, columns, offsets = matrix
    prefetch(offsets, order[min(turn + 4, len(order) - 1)])
    row = order[min(turn + 2, len(order) - 1)]
    for array in by_row:
        prefetch(array, row * NARROW)
    for entry in range(offsets[row], offsets[row + 1] + CACHE_LINE, CACHE_LINE):
        prefetch(values, entry)
        prefetch(columns, entry)


def fit_svms(
    matrix: tuple[np.ndarray, ...],
    feature_count: int,
    signs: np.ndarray,
    costs: np.ndarray,
    orders: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    """Weights [feature, NARROW], with the bias as the last row.

    `signs` (1 or -1) and `costs` are [row, NARROW]. Each of `orders` lists the rows for one pass. The passes end
    once no row's gradient exceeds `tolerance`.
    """
    weights, duals = np.zeros((feature_count + 1, NARROW), np.float32), np.zeros(signs.shape, np.float32)
    _descend(matrix, signs, costs, orders, tolerance, weights, duals, *np.empty((2, NARROW), np.float32))
    return weights


@borrowing
def _descend(
    matrix: tuple[np.ndarray, np.ndarray, np.ndarray],
    signs: np.ndarray,
    costs: np.ndarray,
    orders: np.ndarray,
    tolerance: float,
    weights: np.ndarray,
    duals: np.ndarray,
    scores: np.ndarray,
    steps: np.ndarray,
) -> None:
    (values, columns, offsets), bias = matrix, weights[-1]
    for order in orders:
        worst = 0.0
        for turn, row in enumerate(order):
            _fetch_ahead(matrix, order, turn, (signs, costs, duals))
            start, end = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
            total, squares = load_narrow(bias, 0), np.float32(1)
            for entry in range(start, end):
                total += load_narrow(weights, columns[entry] * NARROW) * values[entry]
                squares += values[entry] * values[entry]
            store(scores, 0, total)
            for label in range(NARROW):
                damping = 0.5 / costs[row, label]
                gradient = signs[row, label] * scores[label] - 1 + damping * duals[row, label]
                change = max(-gradient / (squares + damping), -duals[row, label])
                worst = max(worst, abs(change) * (squares + damping))
                duals[row, label] += change
                steps[label] = change * signs[row, label]
                bias[label] += steps[label]
            if steps[0] or steps[1] or steps[2] or steps[3]:
                step = load_narrow(steps, 0)
                for entry in range(start, end):
                    at = columns[entry] * NARROW
                    store(weights, at, load_narrow(weights, at) + step * values[entry])
        if worst < tolerance:
            break
