"""Seeded, stratified splits that keep the copies of a text together."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from newsclf.data.labels import Labels

VALIDATION_ROWS = 2000  # enough to tell models a point apart
MIN_VALIDATION_SHARE, MAX_VALIDATION_SHARE = 0.05, 0.15
MOST_VALIDATION_ROWS = 20_000  # more would only slow every epoch
HASHED_ROWS = 4096


def default_validation_share(rows: int) -> float:
    return min(MAX_VALIDATION_SHARE, max(MIN_VALIDATION_SHARE, VALIDATION_ROWS / rows), MOST_VALIDATION_ROWS / rows)


def text_groups(*columns: pa.Array) -> np.ndarray:
    """A number for each row of the columns in turn, shared by texts that differ only in case or in outer space."""
    blocks = (texts[start : start + HASHED_ROWS] for texts in columns for start in range(0, len(texts), HASHED_ROWS))
    plain = (pc.utf8_lower(pc.utf8_trim_whitespace(block)).cast(pa.large_binary()) for block in blocks)
    hashes = [pd.util.hash_array(block.to_numpy(zero_copy_only=False), categorize=False) for block in plain]
    return pd.factorize(np.concatenate(hashes))[0].astype(np.int32)


def _line_up(groups: np.ndarray, labels: Labels, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Number the groups class by class, at random within a class. Gives each row's number, and each group's class.

    A row with several labels goes by its rarest.
    """
    counts = labels.counts()
    rank = {label: index for index, label in enumerate(sorted(counts, key=lambda label: (counts[label], label)))}
    rarest = [min((rank.get(label, len(rank)) for label in cell or ()), default=len(rank)) for cell in labels.cells]
    _, first_rows, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
    strata = np.array(rarest)[labels.codes[first_rows]]
    order = np.lexsort((rng.permutation(len(strata)), strata))
    return np.argsort(order)[group_of_row], strata[order]


def hold_out(groups: np.ndarray, labels: Labels, share: float, rng: np.random.Generator) -> np.ndarray:
    """A mask of about `share` of the rows that leaves every class a row. It is empty if no row can be spared."""
    number, strata = _line_up(groups, labels, rng)
    sizes = np.bincount(number)
    # Taking groups by how far through their class they lie takes the same share of every class.
    totals = np.bincount(strata, weights=sizes)
    depth = (np.cumsum(sizes) - sizes / 2 - (np.cumsum(totals) - totals)[strata]) / totals[strata]
    queue = np.lexsort((rng.permutation(len(sizes)), depth))
    queue = queue[~np.isin(queue, _anchors(np.argsort(queue)[number], labels, queue))]

    wanted = math.ceil(round(share * len(groups), 6))
    taken = np.zeros(len(sizes), dtype=bool)
    left = queue
    while len(left := left[sizes[left] <= wanted]):  # pass over any group that would overshoot
        count = np.searchsorted(np.cumsum(sizes[left]), wanted, side="right")
        taken[left[:count]] = True
        wanted -= sizes[left[:count]].sum()
        left = left[count:]
    if len(queue) and not taken.any():
        taken[queue[np.argmin(sizes[queue])]] = True
    return taken[number]


def _anchors(place_of_row: np.ndarray, labels: Labels, queue: np.ndarray) -> np.ndarray:
    """For each class, the last group in the queue that has it. These stay behind."""
    last_of_cell = np.full(len(labels.cells), -1)
    np.maximum.at(last_of_cell, labels.codes, place_of_row)
    last: dict[str, int] = {}
    for cell, place in zip(labels.cells, last_of_cell.tolist(), strict=True):
        for label in cell or ():
            last[label] = max(place, last.get(label, -1))
    return queue[[place for place in last.values() if place >= 0]]


def fold_masks(groups: np.ndarray, labels: Labels, k: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """`k` masks that between them hold each row once."""
    number, _ = _line_up(groups, labels, rng)
    return (number % k == fold for fold in range(k))
