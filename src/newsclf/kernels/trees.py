"""Decision trees over sparse features, for random forests and XGBoost alike."""

import numpy as np

from newsclf.kernels.jit import kernel

FEATURE, LEFT, RIGHT, IF_ZERO = range(4)  # an inner node's columns; a leaf is (LEAF, first vote, last vote + 1, 0)
LEAF = -1


@kernel
def sum_votes(
    matrix: tuple[np.ndarray, np.ndarray, np.ndarray],
    feature_count: int,
    trees: tuple[np.ndarray, np.ndarray, np.ndarray],
    votes: tuple[np.ndarray, np.ndarray],
    label_count: int,
) -> np.ndarray:
    """Add up the (label, weight) votes of the leaf that each text reaches in each tree. `<=` goes left."""
    values, columns, offsets = matrix
    roots, nodes, thresholds = trees
    labels, weights = votes
    result = np.zeros((len(offsets) - 1, label_count), np.float32)
    row = np.zeros(feature_count, np.float32)
    for text in range(len(offsets) - 1):
        present = columns[offsets[text] : offsets[text + 1]]
        row[present] = values[offsets[text] : offsets[text + 1]]
        for node in roots:
            while nodes[node, FEATURE] != LEAF:
                value = row[nodes[node, FEATURE]]
                node = nodes[node, IF_ZERO if value == 0 else LEFT if value <= thresholds[node] else RIGHT]
            for vote in range(nodes[node, LEFT], nodes[node, RIGHT]):
                result[text, labels[vote]] += weights[vote]
        row[present] = 0
    return result
