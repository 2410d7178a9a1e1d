"""A table of fixed keys whose lookup has no branch (hash and displace, as in PTHash).

Keys fall into small buckets. Each bucket has a pilot, found by trial, that sends all its keys to free rows.
"""

import numpy as np

from newsclf.kernels.hashing import ABSENT, GOLDEN, scatter
from newsclf.kernels.jit import inlined, kernel

KEYS_PER_BUCKET = 3
ROWS_PER_KEY = 1.25
HALF = np.uint64(32)


@inlined
def _bucket(key: int, buckets: int) -> np.uint64:
    return (scatter(key) * np.uint64(buckets)) >> HALF


@inlined
def _row(key: int, pilot: int, rows: int) -> np.uint64:
    mixed = (np.uint64(key) + np.uint64(pilot) * GOLDEN) * np.uint64(0xD6E8FEB86659FD93)
    return (scatter(mixed ^ (mixed >> HALF)) * np.uint64(rows)) >> HALF


@inlined
def row_of(pilots: np.ndarray, rows: int, key: int) -> np.uint64:
    """The only row that can hold `key`."""
    return _row(key, pilots[_bucket(key, len(pilots))], rows)


def build_perfect_table(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pilots, and rows of (key, its position in `keys`). The keys must be distinct."""
    table = np.full((int(len(keys) * ROWS_PER_KEY) + 8, 2), ABSENT, np.int64)
    return _place(keys, table), table


@kernel
def _place(keys: np.ndarray, table: np.ndarray) -> np.ndarray:
    pilots = np.zeros(len(keys) // KEYS_PER_BUCKET + 1, np.uint32)
    sizes, last, earlier = (
        np.zeros(len(pilots), np.int32),
        np.empty(len(pilots), np.int32),
        np.empty(len(keys), np.int32),
    )
    for entry in range(len(keys)):  # a linked list for each bucket
        bucket = _bucket(keys[entry], len(pilots))
        earlier[entry], last[bucket] = last[bucket], entry
        sizes[bucket] += 1
    taken = np.zeros(len(table), np.bool_)
    members, rows = np.empty(sizes.max(), np.int32), np.empty(sizes.max(), np.uint64)
    for size in range(sizes.max(), 0, -1):  # the large buckets go first, while there is room
        for bucket in np.flatnonzero(sizes == size):
            for member in range(size):
                members[member] = earlier[members[member - 1]] if member else last[bucket]
            placed = 0
            while placed < size:
                rows[placed] = _row(keys[members[placed]], pilots[bucket], len(table))
                if taken[rows[placed]]:
                    for member in range(placed):
                        taken[rows[member]] = False
                    placed, pilots[bucket] = 0, pilots[bucket] + 1
                else:
                    taken[rows[placed]] = True
                    placed += 1
            for member in range(size):
                table[rows[member], 0], table[rows[member], 1] = keys[members[member]], members[member]
    return pilots
