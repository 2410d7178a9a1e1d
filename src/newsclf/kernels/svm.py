"""A linear SVM for each label, by dual coordinate descent on the squared hinge loss (Hsieh et al. 2008).

It solves the problem that liblinear does, but four labels share each pass over a row.
"""

import numpy as np

from newsclf.kernels.jit import kernel
from newsclf.kernels.simd import NARROW


@kernel
def fit_svms(
    matrix: tuple[np.ndarray, np.ndarray, np.ndarray],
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
    values, columns, offsets = matrix
    weights = np.zeros((feature_count + 1, NARROW), np.float32)
    duals = np.zeros(signs.shape, np.float32)
    scores, steps, bias = np.empty(NARROW, np.float32), np.empty(NARROW, np.float32), weights[feature_count]
    for order in orders:
        worst = 0.0
        for row in order:
            start, end = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
            a, b, c, d, squares = bias[0], bias[1], bias[2], bias[3], np.float32(1)
            for entry in range(start, end):
                at, value = np.uint32(columns[entry]), values[entry]
                a, b = a + value * weights[at, 0], b + value * weights[at, 1]
                c, d = c + value * weights[at, 2], d + value * weights[at, 3]
                squares += value * value
            scores[0], scores[1], scores[2], scores[3] = a, b, c, d
            for label in range(NARROW):
                damping = 0.5 / costs[row, label]
                gradient = signs[row, label] * scores[label] - 1 + damping * duals[row, label]
                change = max(-gradient / (squares + damping), -duals[row, label])
                worst = max(worst, abs(change) * (squares + damping))
                duals[row, label] += change
                steps[label] = change * signs[row, label]
                bias[label] += steps[label]
            a, b, c, d = steps[0], steps[1], steps[2], steps[3]
            if a or b or c or d:
                for entry in range(start, end):
                    at, value = np.uint32(columns[entry]), values[entry]
                    weights[at, 0] += value * a
                    weights[at, 1] += value * b
                    weights[at, 2] += value * c
                    weights[at, 3] += value * d
        if worst < tolerance:
            break
    return weights
