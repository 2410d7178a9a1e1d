"""Seeded, stratified splits and folds, and splits by date, that keep the copies of a text together."""

import math

import numpy as np

from newsclf.console import note
from newsclf.data.split import Split
from newsclf.errors import NewsclfError
from newsclf.messages import listing

VALIDATION_ROWS = 2000  # enough to tell models a point apart
MIN_VALIDATION_SHARE, MAX_VALIDATION_SHARE = 0.05, 0.15
MOST_VALIDATION_ROWS = 20_000  # more would only slow every epoch
MOST_VALIDATION_SCORES = 20_000_000  # rows x classes, which are held in memory


def default_validation_share(rows: int, classes: int) -> float:
    most = min(MOST_VALIDATION_ROWS, MOST_VALIDATION_SCORES / classes)
    return min(MAX_VALIDATION_SHARE, max(MIN_VALIDATION_SHARE, VALIDATION_ROWS / rows), most / rows)


def rarest_labels(split: Split) -> np.ndarray:
    """Each row's stratum: the rank by size of its rarest label, or a rank of its own for a row with none."""
    rank, (rows, labels) = np.argsort(np.argsort(split.class_counts, kind="stable")), split.memberships()
    strata = np.full(len(split), len(rank))
    np.minimum.at(strata, rows, rank[labels])
    return strata


def ranks_in_class(classes: np.ndarray) -> np.ndarray:
    """For each row, how many earlier rows have its class."""
    order = np.argsort(classes, kind="stable")
    return np.argsort(order) - np.searchsorted(classes[order], classes)


def hold_out(split: Split, share: float, rng: np.random.Generator) -> np.ndarray:
    """A mask of about `share` of the rows that leaves every class a row. It is empty if no row can be spared."""
    number, strata = _number_groups(split, rng)
    sizes = np.bincount(number)
    # Taking groups by how far through their class they lie takes the same share of every class.
    totals = np.bincount(strata, weights=sizes)
    depth = (np.cumsum(sizes) - sizes / 2 - (np.cumsum(totals) - totals)[strata]) / totals[strata]
    queue = np.lexsort((rng.permutation(len(sizes)), depth))
    queue = np.delete(queue, _last_places(split, np.argsort(queue)[number]))

    wanted = math.ceil(round(share * len(split), 6))
    taken = np.zeros(len(sizes), dtype=bool)
    left = queue
    while len(left := left[sizes[left] <= wanted]):  # pass over any group that would overshoot
        count = np.searchsorted(np.cumsum(sizes[left]), wanted, side="right")
        taken[left[:count]] = True
        wanted -= int(sizes[left[:count]].sum())
        left = left[count:]
    if len(queue) and not taken.any():
        taken[queue[np.argmin(sizes[queue])]] = True
    return taken[number]


def hold_out_latest(split: Split, share: float, times: np.ndarray, name: str) -> np.ndarray:
    """A mask of the latest rows, as near to `share` of them as can be without parting those of one time.

    A text is as old as its first copy. A class with no earlier row is not held out, so that the model has it.
    """
    group_of_row = np.unique(split.groups, return_inverse=True)[1]
    first_seen = np.full(len(split), np.inf)
    np.minimum.at(first_seen, group_of_row, times)
    times = first_seen[group_of_row]
    starts, counts = np.unique(times, return_counts=True)
    later = len(split) - np.cumsum(counts)[:-1]  # rows from each start on, but the first
    held = times >= (starts[1 + np.abs(later - share * len(split)).argmin()] if len(later) else np.inf)
    rows, labels = split.memberships()
    is_new = ~np.isin(labels, labels[~held[rows]])
    held &= ~np.isin(split.groups, split.groups[rows[is_new]])
    if not held.any() or held.mean() > max(0.5, 2 * share):
        raise NewsclfError(
            f"Cannot hold out the latest {share:.0%} of the rows for the {name} split: too many have the same date, or "
            "none, or the latest are all of new classes. Check the column, or leave data.date out."
        )
    if new := [split.labels[label] for label in np.unique(labels[is_new])]:
        note(f"Only the latest rows have the class {listing(new)}, so its rows are trained on, and not held out.")
    return held


def fold_masks(split: Split, k: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Up to `k` masks that between them hold each row once, but for those that a class cannot be trained without."""
    folds, (rows, labels) = _number_groups(split, rng)[0] % k, split.memberships()
    masks = []
    for fold in range(k):
        held = folds == fold
        left = np.bincount(labels[~held[rows]], minlength=len(split.labels))
        masks.append(held & ~np.isin(split.groups, split.groups[rows[left[labels] == 0]]))
    return [held for held in masks if held.any()]


def _number_groups(split: Split, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Number the groups class by class, at random within a class. Gives each row's number, and each group's class."""
    _, first_rows, group_of_row = np.unique(split.groups, return_index=True, return_inverse=True)
    strata = rarest_labels(split)[first_rows]
    order = np.lexsort((rng.permutation(len(strata)), strata))
    return np.argsort(order)[group_of_row], strata[order]


def _last_places(split: Split, place_of_row: np.ndarray) -> np.ndarray:
    """For each class, the last place in the queue of a group that has it."""
    last, (rows, labels) = np.full(len(split.labels), -1), split.memberships()
    np.maximum.at(last, labels, place_of_row[rows])
    return last[last >= 0]
