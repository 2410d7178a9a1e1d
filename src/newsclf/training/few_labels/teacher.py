"""Guessing the labels of a pool of texts from their embeddings, the class names and any labelled rows.

    teacher = Teacher(encoder.embed(sample), encoder.embed_classes({"Sports": None, "Tech": "computers"}))
    probabilities = teacher.guess()                                   # from the names alone
    probabilities = teacher.guess(encoder.embed(texts), targets)      # and from labelled rows

Making a teacher takes seconds, and a guess a fraction of one.
"""

import numpy as np
from scipy import linalg, sparse, special

NEIGHBOURS, OWN_SHARE = 10, 0.25
RIDGE, REGRESSION_WEIGHT = 0.05, 2
ROUNDS, TIE, TEMPERATURE = 5, 0.5, 0.05
BLOCK_ROWS = 1000


class Teacher:
    """Kernel ridge regression from the labelled rows, joined to soft k-means that starts at the class names.

    Both work on embeddings that are centred, and averaged with their nearest neighbours in the pool.
    """

    def __init__(self, pool: np.ndarray, classes: np.ndarray) -> None:
        """`pool` is [text, size] and `classes` is [class, size], both from a `SentenceEncoder`."""
        self._centre = pool.mean(0)
        self._names = _unit(classes - classes.mean(0))
        self._pool = _unit(pool - self._centre)
        links = self._links(self._pool)
        links = links + links.T
        links = sparse.diags_array(1 / links.sum(1)) @ links
        self._averaged_once = _mixed(self._pool, links @ self._pool)
        self._averaged = _unit(_mixed(self._pool, links @ self._averaged_once))

    def guess(self, embeddings: np.ndarray | None = None, targets: np.ndarray | None = None) -> np.ndarray:
        """[pool text, class] probabilities. They rank the texts well, but are not calibrated.

        `embeddings` are those of the labelled texts, which may be in the pool or not. `targets` are their class
        numbers [row], or for multi-label data, indicators [row, class]. A class needs no labelled row.
        """
        if embeddings is None or targets is None or not len(targets):
            return self._clustered(self._names, 0)
        wanted = (targets if targets.ndim == 2 else targets[:, None] == np.arange(len(self._names))).astype(np.float32)
        rows = _unit(embeddings - self._centre)
        scores = self._regressed(rows, wanted)
        if targets.ndim == 1:
            return self._clustered(_unit(self._names + wanted.T @ rows), REGRESSION_WEIGHT * scores)
        threshold = np.quantile(scores, 1 - wanted.mean())  # as many labels to a text as the labelled rows have
        return special.expit((scores - threshold) / TEMPERATURE)

    def _regressed(self, rows: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """[pool text, class] scores. Each class's name counts as one more labelled row."""
        averaged = _unit(_mixed(rows, self._links(rows) @ self._averaged_once))
        known = np.concatenate([_unit(rows + averaged), self._names])
        wanted = np.concatenate([wanted, np.eye(len(self._names), dtype=np.float32)])
        gram = _kernel(known, known)
        gram[np.diag_indices_from(gram)] += RIDGE
        weights = linalg.cho_solve(linalg.cho_factor(gram, overwrite_a=True), wanted - wanted.mean())
        return np.concatenate(
            [_kernel(block, known) @ weights for block in _blocks(_unit(self._pool + self._averaged))]
        )

    def _clustered(self, start: np.ndarray, scores: np.ndarray | float) -> np.ndarray:
        """Soft k-means whose centres stay tied to their `start`. No class is assumed to be as large as another."""
        centres = start
        for _ in range(ROUNDS + 1):
            probabilities = special.softmax((self._averaged @ centres.T + scores) / TEMPERATURE, 1)
            centres = _unit(_unit(probabilities.T @ self._averaged) + TIE * start)
        return probabilities

    def _links(self, rows: np.ndarray) -> sparse.csr_array:
        """[row, pool text]: equal shares for each row's nearest texts."""
        count = min(NEIGHBOURS + 1, len(self._pool))
        nearest = [np.argpartition(block @ self._pool.T, -count)[:, -count:].copy() for block in _blocks(rows)]
        shares, starts = np.full(len(rows) * count, 1 / count, np.float32), np.arange(len(rows) + 1) * count
        return sparse.csr_array((shares, np.concatenate(nearest).ravel(), starts), (len(rows), len(self._pool)))


def _kernel(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The Gaussian kernel, for vectors of length 1."""
    products = left @ right.T
    products -= 1
    return np.exp(products, out=products)


def _mixed(own: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    return OWN_SHARE * own + (1 - OWN_SHARE) * neighbours


def _blocks(rows: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, range(BLOCK_ROWS, len(rows), BLOCK_ROWS))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)
