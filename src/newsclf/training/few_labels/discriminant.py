"""A linear classifier of embeddings from a few rows a class and the classes' names."""

import numpy as np
from scipy import linalg

from newsclf.vectors.directions import unit

SHRINKAGE = 2
NAME_ROWS = 80  # that the names count as, shared among the classes and times their agreement: they help few, broad ones


def name_agreement(sums: np.ndarray, names: np.ndarray) -> float:
    """How well the worse names point at their classes' rows: a cosine, which is 0 for names such as 1, 2 and Q3.

    Both are [class, size]: the sum or mean of each class's rows, and the embedding of its name.
    """
    cosines = (unit(unit(sums) - unit(sums).mean(0)) * unit(names - names.mean(0))).sum(1)
    return max(0.0, float(np.quantile(cosines, 0.1)))  # one bad name can take texts from every class


def discriminant(
    rows: np.ndarray, targets: np.ndarray, names: np.ndarray, views: np.ndarray | None = None
) -> np.ndarray:
    """[class, size] weights for embeddings less the mean of the classes' means, by linear discriminant analysis.

    The covariance is shrunk towards the identity, and each mean towards its name. Scores are cosines once whitened,
    since few rows say little of how far out a class lies. `views` are other embeddings of the same rows, in the same
    space, which steady the means.
    """
    counts, size = np.bincount(targets, minlength=len(names))[:, None], rows.shape[1]
    residuals = rows - class_means(rows, targets, len(names))[targets]
    covariance = residuals.T @ residuals
    covariance *= size / max(1e-9, np.trace(covariance))
    covariance[np.diag_indices(size)] += SHRINKAGE * (1 + size / len(rows))
    means = class_means(rows if views is None else rows + views, targets, len(names))
    means = (means - means[counts[:, 0] > 0].mean(0)) * (counts > 0)
    name_rows = (1 + NAME_ROWS / len(names)) * name_agreement(means, names) + (counts == 0)
    named = unit(names - names.mean(0)) * np.sqrt(np.square(means).sum(1).mean())
    means = (counts * means + name_rows * named) / (counts + name_rows)
    weights = linalg.solve(covariance, means.T, assume_a="pos").T
    return weights / np.sqrt((weights * means).sum(1, keepdims=True)).clip(min=1e-9)


def class_means(rows: np.ndarray, targets: np.ndarray, classes: int) -> np.ndarray:
    members = (targets == np.arange(classes)[:, None]).astype(rows.dtype)
    return members @ rows / members.sum(1, keepdims=True).clip(min=1)
