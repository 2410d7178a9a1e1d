"""Guessing the labels of a pool of texts from their embeddings, the class names and any labelled rows.

    teacher = Teacher(encoder.embed(sample), encoder.embed_classes({"Sports": None, "Tech": "computers"}))
    probabilities = teacher.guess()                                   # from the names alone
    probabilities = teacher.guess(encoder.embed(texts), targets)      # and from labelled rows

Making a teacher takes seconds, and a guess a fraction of one.
"""

import numpy as np
from scipy import linalg, sparse, special

from newsclf.training.few_labels.discriminant import name_agreement
from newsclf.vectors.directions import unit

NEIGHBOURS, OWN_SHARE = 30, 0.25
RIDGE, SHARPNESS = 0.1, 1.5  # of the kernel regression
NAME_HOPS, MOST_HOPS, LAST_HOPS = 3, 4, 3
NAME_SAY, NAME_PULL = 350, 140  # beside labelled rows, in the first guesses and on the centres; both times agreement
ROUNDS, TIE = 5, 0.6
TEMPERATURE, ROW_TEMPERATURE, NAME_TEMPERATURE = 0.07, 0.05, 0.02
UNEVEN = 0.22  # the divergence of the classes' shares from equal ones, at which first guesses count as much as centres
BALANCE, BALANCING_ROUNDS = 0.3, 4
FAR_NEIGHBOUR, COMPARED_ROWS, LONELY_SHARE = 10, 500, 0.15
LEAST_PROBABILITY = 1e-4
BLOCK_ROWS = 1000


class Teacher:
    """Soft k-means refines first guesses, which come from the names or by kernel ridge regression from labelled rows.

    Both work on embeddings that are averaged with their nearest neighbours in the pool.
    """

    def __init__(self, pool: np.ndarray, classes: np.ndarray) -> None:
        """`pool` is [text, size] and `classes` is [class, size], both from a `SentenceEncoder`."""
        self._centre, self._names = pool.mean(0), unit(classes - classes.mean(0))
        self._similarity = pool @ self._names.T
        self._pool = unit(pool - self._centre)
        links = self._links(self._pool)
        links = links + links.T
        self._graph = sparse.diags_array(1 / links.sum(1)) @ links
        self._averaged_once = self._spread(pool - self._centre, 1)
        self._averaged = self._spread(pool - self._centre, 2)

    def guess(self, embeddings: np.ndarray | None = None, targets: np.ndarray | None = None) -> np.ndarray:
        """[pool text, class] probabilities. They rank the texts well, but are not calibrated.

        `embeddings` are those of the labelled texts, which may be in the pool or not. `targets` are their class
        numbers [row], or for multi-label data, indicators [row, class]. A class needs no labelled row.
        """
        if embeddings is None or targets is None or not len(targets):
            return self._clustered(self._spread(self._similarity, NAME_HOPS) / NAME_TEMPERATURE, self._names, 0)
        classes, rows = len(self._names), embeddings - self._centre
        wanted = (targets if targets.ndim == 2 else targets[:, None] == np.arange(classes)).astype(np.float32)
        averaged = OWN_SHARE * rows + (1 - OWN_SHARE) * (self._links(unit(rows)) @ self._averaged_once)
        if len(stand_ins := self._stand_ins(wanted)):
            rows, averaged = np.r_[rows, self._pool[stand_ins[:, 0]]], np.r_[averaged, self._averaged[stand_ins[:, 0]]]
            wanted = np.r_[wanted, np.eye(classes, dtype=np.float32)[stand_ins[:, 1]]]
        scores = self._regressed(_features(rows, averaged), wanted)
        # Far neighbours share a text's class only where classes are large.
        hops = int(np.clip(round(np.log2(len(self._pool) / classes / 100)), 0, MOST_HOPS))
        if targets.ndim == 2:  # as many labels to a text as the labelled rows have
            logits = self._spread(scores, hops) / ROW_TEMPERATURE
            return special.expit(logits - np.quantile(logits, 1 - wanted.mean()))
        sums = wanted.T @ unit(rows)
        agreement = name_agreement(sums, self._names)
        # A name that is near all the classes' rows, as one that means nothing can be, gains nothing by it.
        usual = (self._centre + (wanted.T @ rows / wanted.sum(0).clip(min=1)[:, None]).mean(0)) @ self._names.T
        scores += NAME_SAY * agreement / (len(rows) + 16) * (self._similarity - usual)
        start = unit(sums + NAME_PULL * agreement / classes * self._names)
        trust = 0.03 + 0.015 * (len(rows) * classes) ** 0.5  # k-means does little for many rows, or many classes
        return self._clustered(self._spread(scores, hops) / ROW_TEMPERATURE, start, trust)

    def revised(self, probabilities: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Guesses with another model's [pool text, class] scores added to their logits, and to their neighbours'."""
        return special.softmax(np.log(probabilities + LEAST_PROBABILITY) + (scores + self._graph @ scores) / 2, 1)

    def covers(self, embeddings: np.ndarray) -> bool:
        """Whether the pool has texts like these: most have neighbours as near as its own lonelier texts do."""
        count = min(FAR_NEIGHBOUR, len(self._pool))
        own, theirs = (
            np.partition(rows[:COMPARED_ROWS] @ self._pool.T, -count)[:, -count]
            for rows in (self._pool, unit(embeddings - self._centre))
        )
        return bool(np.median(theirs) > np.quantile(own, LONELY_SHARE))

    def closeness(self, probabilities: np.ndarray) -> np.ndarray:
        """[class]: the cosine of its name and the texts that were guessed to be of it."""
        means = probabilities.T @ self._averaged / (probabilities.sum(0)[:, None] + 1e-9)
        return (unit(means - means.mean(0)) * self._names).sum(1)

    def _stand_ins(self, wanted: np.ndarray) -> np.ndarray:
        """(Pool text, class) pairs for each class without rows, whose name alone would lose to the others' rows."""
        counts, pairs = wanted.sum(0), []
        if not counts.all():
            guessed, usual = self.guess().argmax(1), int(np.median(counts[counts > 0])) if counts.any() else 1
            for label in np.flatnonzero(counts == 0):
                texts = np.flatnonzero(guessed == label)
                nearer_half = texts[np.argsort(-self._similarity[texts, label])][: (len(texts) + 1) // 2]
                pairs += [(text, label) for text in nearer_half[:: max(1, len(nearer_half) // usual)][:usual]]
        return np.array(pairs)

    def _regressed(self, features: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """[pool text, class] scores. Each class's name counts as one more labelled row."""
        known, wanted = np.r_[features, self._names], np.r_[wanted, np.eye(len(self._names), dtype=np.float32)]
        gram = _kernel(known, known)
        gram[np.diag_indices_from(gram)] += RIDGE
        weights = linalg.cho_solve(linalg.cho_factor(gram.T, overwrite_a=True), wanted - wanted.mean())
        return np.concatenate(
            [_kernel(rows, known) @ weights for rows in _blocks(_features(self._pool, self._averaged))]
        )

    def _clustered(self, first_logits: np.ndarray, start: np.ndarray, trust: float) -> np.ndarray:
        """Soft k-means whose centres stay tied to their `start`. `trust` is the weight left to the first guesses.

        K-means would cut a dominant class up, so the more uneven the classes look, the less say it has.
        """
        points, probabilities = self._averaged, special.softmax(first_logits, 1)
        shares, squares = probabilities.mean(0), np.square(points).sum(1)
        unevenness = float((1 - special.entr(shares).sum() / np.log(len(shares))) / UNEVEN) ** 2
        for _ in range(ROUNDS):
            sizes = probabilities.sum(0)
            means = probabilities.T @ points / (sizes[:, None] + 1e-9)
            origin = means.mean(0)  # in which a small class counts as much as a large one
            centres = unit(unit(means - origin) + TIE * start)
            lengths = np.sqrt((squares - 2 * points @ origin + origin @ origin).clip(min=1e-9))
            cosines = (points @ centres.T - centres @ origin) / lengths[:, None]
            logits = cosines / TEMPERATURE + (trust + unevenness) * first_logits
            logits += min(unevenness, 1) * np.log(sizes + 1)
            probabilities = _balanced(special.softmax(logits, 1), BALANCE * max(0, 1 - unevenness))
        return self._spread(probabilities, LAST_HOPS)

    def _spread(self, own: np.ndarray, hops: int) -> np.ndarray:
        """Each pool text's values, mixed with those of its neighbours, and of theirs."""
        values = own
        for _ in range(hops):
            values = OWN_SHARE * own + (1 - OWN_SHARE) * (self._graph @ values)
        return values

    def _links(self, rows: np.ndarray) -> sparse.csr_array:
        """[row, pool text]: a share for each of the row's nearest texts, the nth nearest getting 1 / n."""
        count = min(NEIGHBOURS + 1, len(self._pool))  # one more, since a text of the pool is nearest to itself
        nearest = np.concatenate([_largest(block @ self._pool.T, count) for block in _blocks(rows)])
        shares = 1 / np.arange(count, dtype=np.float32).clip(min=1)
        entries = np.tile(shares / shares.sum(), len(rows)), nearest.ravel(), np.arange(len(rows) + 1) * count
        return sparse.csr_array(entries, (len(rows), len(self._pool)))


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """[row, count]: the columns of each row's largest values, largest first."""
    columns = np.argpartition(values, -count)[:, -count:]
    return np.take_along_axis(columns, np.argsort(-np.take_along_axis(values, columns, 1)), 1)


def _balanced(probabilities: np.ndarray, power: float) -> np.ndarray:
    """Sinkhorn's scaling, which at a power of 1 would give every class the same share, and at 0 changes nothing."""
    factors = np.ones(probabilities.shape[1], np.float32)
    for _ in range(BALANCING_ROUNDS):
        factors = (probabilities.T @ (1 / (probabilities @ factors)) + 1) ** -power
    scaled = probabilities * factors
    return scaled / scaled.sum(1, keepdims=True)


def _kernel(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The Gaussian kernel, for vectors of length 1."""
    products = left @ right.T
    products -= 1
    products *= SHARPNESS
    return np.exp(products, out=products)


def _features(own: np.ndarray, averaged: np.ndarray) -> np.ndarray:
    return unit(unit(own) + 2 * unit(averaged))


def _blocks(rows: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, range(BLOCK_ROWS, len(rows), BLOCK_ROWS))
